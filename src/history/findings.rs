//! Totals as rows with named labels, for the report and the dashboard.

use std::collections::BTreeMap;

use serde::Serialize;

use super::signature::Signature;
use super::summary::Siege;
use super::totals::{Counts, Topic, Totals};
use crate::engine::policy::Action;
use crate::engine::time::Moment;
use crate::events::entry::timestamp;
use crate::events::people::{Fate, People};

/// A network with less than one in so many of a swarm's requests says nothing of it.
const NETWORK_SHARE: u64 = 100;

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten, serialize_with = "as_map")]
    pub labels: Vec<(&'static str, String)>,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub example: String,
}

fn as_map<S: serde::Serializer>(
    labels: &[(&'static str, String)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(labels.iter().cloned())
}

impl Row {
    pub fn label(&self, index: usize) -> &str {
        &self.labels[index].1
    }
}

#[derive(Serialize)]
pub struct SiegeFindings {
    pub from: jiff::Timestamp,
    pub to: jiff::Timestamp,
    /// The swarm's.
    pub requests: u64,
    pub stopped: u64,
    /// What observe mode let through, and would have stopped.
    pub observed: u64,
    /// Everyone's requests.
    pub actions: BTreeMap<Action, u64>,
    pub people_wait_p95_ms: Option<u64>,
    /// `None` if no person came, or their fates are not known, as in a log.
    pub people: Option<People>,
    /// Always, since a swarm does not name its members.
    pub estimated: bool,
    #[serde(flatten)]
    pub signature: Signature,
    pub urls: Vec<Row>,
    pub networks: Vec<Row>,
    pub agents: Vec<Row>,
}

pub fn rows(
    totals: &Totals,
    topic: Topic,
    names: &[&'static str],
    size: fn(&Counts) -> u64,
) -> Vec<Row> {
    let rows = totals.top(topic, size).into_iter().map(|row| Row {
        labels: names.iter().copied().zip(row.labels.iter().map(ToString::to_string)).collect(),
        counts: row.counts,
        example: row.example.clone(),
    });
    rows.collect()
}

pub fn time(second: u64) -> jiff::Timestamp {
    timestamp(Moment::from_seconds(second))
}

pub fn requests<T: Ord>(sums: BTreeMap<T, Counts>) -> BTreeMap<T, u64> {
    sums.into_iter().map(|(label, counts)| (label, counts.requests)).collect()
}

impl SiegeFindings {
    pub fn new(siege @ Siege { from, to, totals, signature }: &Siege) -> Self {
        let rows = |topic, name| rows(totals, topic, &[name], |counts| counts.requests);
        let count = |topic, label: &str| -> u64 {
            let rows = totals.all().filter(|row| row.topic == topic && row.labels[0] == label);
            rows.map(|row| row.counts.requests).sum()
        };
        let (swarm, stopped) = siege.swarm();
        let mut networks = rows(Topic::Networks, "network");
        networks.retain(|row| {
            let own = row.counts.requests.saturating_sub(count(Topic::Cleared, row.label(0)));
            own * NETWORK_SHARE >= swarm
        });
        let fate = |fate: Fate| count(Topic::Fates, fate.as_str());
        let people = People::new(to.saturating_sub(*from), fate, totals.wait_ms(95), true);
        Self {
            from: time(*from),
            to: time(*to),
            requests: swarm,
            stopped,
            observed: totals.sum(Topic::Observed).stopped,
            actions: requests(totals.traffic_by(0)),
            people_wait_p95_ms: totals.wait_ms(95),
            people: (totals.sum(Topic::Fates).requests > 0).then_some(people),
            estimated: true,
            signature: signature.clone(),
            urls: rows(Topic::Urls, "url"),
            networks,
            agents: rows(Topic::Agents, "ua"),
        }
    }
}

/// The requests that never reached the site. One that was served after a challenge saved nothing.
pub fn saved_requests(totals: &Totals) -> u64 {
    totals.sum(Topic::Traffic).stopped.saturating_sub(totals.sum(Topic::Passes).requests)
}

/// An estimate of the pages that a running gate did not send: each as large as those served of its kind of URL.
pub fn saved_bytes(totals: &Totals) -> u64 {
    let mean = |counts: &Counts| {
        let served = counts.requests.checked_sub(counts.stopped).filter(|&served| served > 0)?;
        Some(counts.bytes.saturating_sub(counts.stopped_bytes) as f64 / served as f64)
    };
    let mut kinds = BTreeMap::<&str, Counts>::new();
    for row in totals.all().filter(|row| row.topic == Topic::Urls) {
        kinds.entry(&row.labels[0]).or_default().add(&row.counts);
    }
    let (all, observed) = (totals.sum(Topic::Traffic), totals.sum(Topic::Observed));
    let unsent = |kind: &Counts| kind.stopped as f64 * mean(kind).or(mean(&all)).unwrap_or(0.0);
    let each = kinds.values().map(unsent).sum::<f64>() / all.stopped.max(1) as f64;
    // Observe mode has sent the pages, and so knows their size.
    let unseen = saved_requests(totals).saturating_sub(observed.stopped);
    observed.stopped_bytes.saturating_add((each * unseen as f64) as u64)
}

/// Costliest first.
pub fn crawlers(totals: &Totals) -> Vec<Row> {
    rows(totals, Topic::Crawlers, &["name", "class"], |counts| counts.site_us)
}

/// Costliest first.
pub fn clients(totals: &Totals) -> Vec<Row> {
    rows(totals, Topic::Clients, &["address", "client"], |counts| counts.site_us)
}

/// Costliest first.
pub fn urls(totals: &Totals) -> Vec<Row> {
    rows(totals, Topic::Urls, &["url", "who"], |counts| counts.site_us)
}
