//! A report's findings, as its JSON has them.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use super::advice::Advice;
use crate::config::Config;
use crate::engine::agent::{Class, Identity};
use crate::engine::policy::Action;
use crate::history::findings::{self, requests_by, time};
pub use crate::history::findings::{Row, SiegeFindings};
use crate::history::{Counts, Summary, Timeline, Topic, Who};

/// What only a log has.
#[derive(Default, Serialize)]
pub struct LogFacts {
    pub unreadable: u64,
    pub unreadable_examples: Vec<Example>,
    pub out_of_order: u64,
    /// Requests that some rule might have treated differently, had the log said more.
    pub uncertain: u64,
    #[serde(skip)]
    pub compares: bool,
}

#[derive(Serialize)]
pub struct Example {
    pub place: String,
    pub cause: &'static str,
    pub text: String,
}

#[derive(Serialize)]
pub struct Report {
    #[serde(skip)]
    pub is_replay: bool,
    pub requests: u64,
    pub bytes: u64,
    pub from: jiff::Timestamp,
    pub to: jiff::Timestamp,
    pub actions: BTreeMap<Action, u64>,
    pub classes: BTreeMap<Class, u64>,
    pub identities: BTreeMap<Identity, u64>,
    pub who: BTreeMap<Who, Counts>,
    pub people_wait_p50_ms: Option<u64>,
    pub people_wait_p95_ms: Option<u64>,
    pub saved_requests: u64,
    pub saved_bytes: u64,
    /// The fields that are estimates.
    pub estimated: Vec<&'static str>,
    /// The bytes that would have been sent without the gate.
    #[serde(skip)]
    pub bytes_asked: u64,
    /// Requests that were answered from a copy.
    pub from_copies: u64,
    #[serde(flatten)]
    pub log: LogFacts,
    pub notes: Vec<String>,
    pub sieges: Vec<SiegeFindings>,
    pub browsers_refused: Vec<Row>,
    pub unnamed_refused: Vec<Row>,
    pub changes: Option<Vec<Row>>,
    pub crawlers: Vec<Row>,
    pub clients: Vec<Row>,
    pub urls: Vec<Row>,
    pub violations: Vec<Row>,
    pub impostors: Vec<Row>,
    pub suggestions: Advice,
    #[serde(skip)]
    pub timeline: Timeline,
}

impl Report {
    /// `log` is `None` for the history.
    pub fn new(
        summary: Summary,
        log: Option<LogFacts>,
        notes: Vec<String>,
        config: &Config,
    ) -> Self {
        let (totals, all) = (&summary.totals, summary.totals.sum(Topic::Traffic));
        let busiest = |topic, names: &[_]| findings::busiest(totals, topic, names);
        let [crawlers, clients, urls] = findings::costliest(totals);
        let queries = busiest(Topic::Queries, &["path"]);
        let identities = [
            (Identity::Verified, all.verified),
            (Identity::Unverified, all.requests.saturating_sub(all.verified + all.impostor)),
            (Identity::Impostor, all.impostor),
        ];
        let saved_bytes =
            if log.is_some() { all.stopped_bytes } else { findings::saved_bytes(totals) };
        let guesses = [
            ("saved_bytes", log.is_none() && all.stopped > totals.sum(Topic::Observed).stopped),
            ("who", !summary.sieges.is_empty()),
        ];
        Self {
            is_replay: log.is_some(),
            requests: all.requests,
            bytes: all.bytes,
            from: time(summary.from),
            to: time(summary.to),
            actions: requests_by(totals, 0),
            classes: requests_by(totals, 1),
            who: totals.sum_by(Topic::Traffic, 2),
            identities: identities.into_iter().filter(|(_, count)| *count > 0).collect(),
            people_wait_p50_ms: totals.wait_ms(50),
            people_wait_p95_ms: totals.wait_ms(95),
            saved_requests: findings::saved_requests(totals),
            saved_bytes,
            estimated: guesses.iter().filter(|it| it.1).map(|it| it.0).collect(),
            bytes_asked: all.bytes.saturating_sub(all.stopped_bytes).saturating_add(saved_bytes),
            from_copies: totals.sum(Topic::Copies).requests,
            notes,
            sieges: summary.sieges.iter().map(SiegeFindings::new).collect(),
            browsers_refused: busiest(Topic::Browsers, &["action", "reason"]),
            unnamed_refused: busiest(Topic::Unnamed, &["class", "action", "reason"]),
            changes: (log.as_ref().filter(|log| log.compares))
                .map(|_| busiest(Topic::Changes, &["client", "before", "after"])),
            clients,
            urls,
            violations: busiest(Topic::Violations, &["client", "reason"]),
            impostors: busiest(Topic::Impostors, &["claimed", "address"]),
            suggestions: Advice::new(&crawlers, &queries, all.requests, config),
            crawlers,
            log: log.unwrap_or_default(),
            timeline: summary.timeline,
        }
    }

    pub fn percent_saved(&self) -> (f64, f64) {
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        (percent(self.saved_requests, self.requests), percent(self.saved_bytes, self.bytes_asked))
    }

    /// What goes before the bytes saved.
    pub fn about(&self) -> &'static str {
        if self.estimated.contains(&"saved_bytes") { "an estimated " } else { "" }
    }

    pub fn outcome_title(&self) -> &'static str {
        if self.is_replay { "What the policy would have done" } else { "What the gate did" }
    }

    pub fn pastes(&self) -> impl Iterator<Item = (String, &str)> {
        let (mut pastes, mut offered) = (Vec::new(), BTreeSet::new());
        for SiegeFindings { from, signature, .. } in self.sieges.iter().rev() {
            if let Some(rule) = signature.rule.as_ref().filter(|rule| offered.insert(&rule.toml)) {
                let meets = rule.meets_usual.map(|share| format!("about {}", percent(share)));
                let meets = meets.as_deref().unwrap_or("an unknown share");
                let title = format!(
                    "A rule for the traffic from {from:.0}, which would meet {meets} of usual page loads"
                );
                pastes.push((title, rule.toml.trim()));
            }
        }
        let Advice { blocklist, robots_txt } = &self.suggestions;
        pastes.push(("Worth adding to the end of blocklist.toml".to_owned(), blocklist.trim()));
        pastes.push(("Worth adding to robots.txt".to_owned(), robots_txt.trim()));
        pastes.into_iter().filter(|(_, text)| !text.is_empty())
    }
}

pub fn percent(share: f64) -> String {
    format!("{:.*}%", usize::from(share > 0.0 && share < 0.01), 100.0 * share)
}
