//! Telling the owner what the gate does. Nothing here blocks a request.

mod hints;
mod throttle;

use std::time::Duration;

use self::hints::Hints;
pub use self::throttle::Throttle;
use crate::engine::time::Moment;
use crate::engine::verdict::{Action, Verdict};
use crate::engine::visit::Visit;

/// Clients' text is cut to this many bytes in logs.
const LONGEST_TEXT: usize = 512;

#[derive(Debug)]
pub struct Events {
    refusals: Throttle,
    hints: Hints,
}

impl Events {
    pub fn new() -> Self {
        Self { refusals: Throttle::new(Duration::from_millis(20), 500), hints: Hints::default() }
    }

    pub fn record(&self, visit: &Visit, verdict: &Verdict, now: Moment) {
        self.hints.notice(visit);
        if verdict.action() == Action::Allow {
            return;
        }
        let Some(skipped) = self.refusals.pass(now) else { return };
        tracing::info!(
            target: "crawlgate::decision",
            status = verdict.status().map(|status| status.as_u16()),
            client = verdict.client.map(tracing::field::display),
            class = %verdict.class,
            crawler = verdict.crawler(),
            method = %visit.request.method,
            host = clip(visit.request.authority.as_bytes()),
            path = clip(visit.request.path().as_bytes()),
            ua = clip(visit.request.user_agent()),
            reason = verdict.reason.to_string(),
            skipped = (skipped > 0).then_some(skipped),
            "{}{}",
            if verdict.enforced() { "" } else { "would " },
            verdict.action(),
        );
    }

    /// The site's response was kept from the client.
    pub fn withheld(
        &self,
        status: http::StatusCode,
        crawler: Option<&str>,
        path: &str,
        reason: &str,
        now: Moment,
    ) {
        if self.refusals.pass(now).is_some() {
            let (status, path) = (status.as_u16(), clip(path.as_bytes()));
            tracing::info!(target: "crawlgate::decision", status, crawler, path, reason, "withheld");
        }
    }
}

fn clip(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(LONGEST_TEXT)]).into_owned()
}

/// Text for a terminal, with control and direction characters spelled out.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control()
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
        {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    safe
}
