//! Announcing what changes in the shields: in the log, and to `[notify] url`.

mod outbox;

use std::collections::BTreeMap;
use std::sync::Weak;
use std::thread;
use std::time::Duration;

pub use self::outbox::{Outbox, Trouble};
use super::Shared;
use crate::clock;
use crate::engine::policy::Mode;
use crate::engine::shield::{State, Status};
use crate::engine::time::Moment;
use crate::sources::fetch;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
const POST_TIME: Duration = Duration::from_secs(10);

/// How a name of `[tls] acme` stands, for the metrics and the dashboard.
#[derive(Clone)]
pub struct CertificateStatus {
    /// In seconds since 1970.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub expires: Option<i64>,
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub is_failing: bool,
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub text: String,
}

/// What has been announced of one upstream.
#[derive(Clone, Copy, Default, PartialEq)]
struct Announced {
    siege_since: Option<Moment>,
    is_down: bool,
    is_broken: bool,
}

/// Follows each troubled shield until it is calm again, which no request may be there to notice.
pub(super) fn follow_shields(shared: &Weak<Shared>) {
    let mut troubled = BTreeMap::<String, Announced>::new();
    while let Some(shared) = shared.upgrade() {
        let (config, now) = (shared.config.load_full(), clock::now());
        let mut polled = BTreeMap::new();
        for site in config.policy.sites.all() {
            let (shield, name) = (&site.shield.shared, &site.shield.shared.name);
            if (shield.is_troubled() || troubled.contains_key(name)) && !polled.contains_key(name) {
                let mut announced = troubled.remove(name).unwrap_or_default();
                let status = shield.with(|shield| shield.status(now));
                announced.update(&shared, name, site.mode, &status, now);
                polled.insert(name.clone(), announced);
            }
        }
        for name in troubled.keys() {
            for trouble in [Trouble::Siege, Trouble::Down] {
                let text = format!("{name} is no longer an upstream of this gate.");
                shared.outbox.lock().end(trouble, name, &text);
            }
        }
        polled.retain(|_, announced| *announced != Announced::default());
        troubled = polled;
        drop((config, shared));
        thread::sleep(POLL_INTERVAL);
    }
}

impl Announced {
    fn update(
        &mut self,
        shared: &Shared,
        upstream: &str,
        mode: Mode,
        status: &Status,
        now: Moment,
    ) {
        let outbox = || shared.outbox.lock();
        if status.is_siege && self.siege_since.is_none() {
            let workers_asked = status.demand.round() as u64;
            tracing::warn!(upstream, %mode, workers_asked, "a siege has begun");
            let observed = if mode == Mode::Enforce { "" } else { " The gate only observes." };
            let text = format!("A siege of {upstream} has begun.{observed}");
            outbox().begin(Trouble::Siege, upstream, &text);
            self.siege_since = Some(now);
        } else if let Some(since) = self.siege_since.take_if(|_| !status.is_siege) {
            let seconds = now.seconds().saturating_sub(since.seconds());
            tracing::info!(upstream, seconds, "the siege has ended");
            let text =
                format!("The siege of {upstream} has ended, after {} min.", seconds.div_ceil(60));
            outbox().end(Trouble::Siege, upstream, &text);
        }
        match (std::mem::replace(&mut self.is_down, status.state == State::Down), self.is_down) {
            (false, true) => {
                tracing::warn!(upstream, "the site is down");
                let text = format!("Down: {upstream} fails its usual traffic.");
                outbox().begin(Trouble::Down, upstream, &text);
            }
            (true, false) => {
                tracing::info!(upstream, "the site is back");
                outbox().end(Trouble::Down, upstream, &format!("Back: {upstream} answers again."));
            }
            _ => {}
        }
        if !std::mem::replace(&mut self.is_broken, !status.challenges_work) && self.is_broken {
            tracing::warn!(
                upstream,
                "returning visitors fail the shield's trial, so something in front of the gate drops \
                 cookies or queries; the shield challenges nobody, and only makes the excess wait"
            );
        }
    }
}

/// Posts what is due in the outbox. The URL is a secret, so no message holds it.
pub(super) fn deliver(shared: &Weak<Shared>) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let Ok(runtime) = runtime.inspect_err(|error| tracing::error!("cannot notify: {error}")) else {
        return;
    };
    while let Some(shared) = shared.upgrade() {
        let due = shared.outbox.lock().take(clock::now());
        let webhook = shared.config.load().settings.notify.clone();
        if let Some((message, webhook)) = due.zip(webhook) {
            let body = serde_json::json!({ "event": message.event, "text": message.text });
            match runtime.block_on(fetch::post(webhook, &body, POST_TIME)) {
                Ok(()) => shared.outbox.lock().delivered(&message),
                Err(error) => tracing::warn!("[notify] url did not get {}: {error}", message.event),
            }
        }
        drop(shared);
        thread::sleep(POLL_INTERVAL);
    }
}
