//! Totals as rows with named labels, for the report and the dashboard.

use std::collections::BTreeMap;
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::signature::Signature;
use super::summary::Siege;
use super::totals::{self, Counts, Topic, Totals};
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

fn as_map<S: Serializer>(labels: &[(&str, String)], serializer: S) -> Result<S::Ok, S::Error> {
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

/// A topic's rows, with their labels under these names.
pub fn busiest(totals: &Totals, topic: Topic, names: &[&'static str]) -> Vec<Row> {
    named(totals.top(topic, |counts| counts.requests), names)
}

/// The crawlers, the clients and the kinds of URL, each with the costliest first.
pub fn costliest(totals: &Totals) -> [Vec<Row>; 3] {
    let rows = |topic, names| named(totals.top(topic, |counts| counts.site_us), names);
    [
        rows(Topic::Crawlers, &["name", "class"]),
        rows(Topic::Clients, &["address", "client"]),
        rows(Topic::Urls, &["url", "who"]),
    ]
}

fn named(rows: Vec<&totals::Row>, names: &[&'static str]) -> Vec<Row> {
    let rows = rows.into_iter().map(|row| Row {
        labels: names.iter().copied().zip(row.labels.iter().map(ToString::to_string)).collect(),
        counts: row.counts,
        example: row.example.clone(),
    });
    rows.collect()
}

pub fn time(second: u64) -> jiff::Timestamp {
    timestamp(Moment::from_seconds(second))
}

/// All requests, by their label at this place.
pub fn requests_by<T: FromStr + Ord>(totals: &Totals, place: usize) -> BTreeMap<T, u64> {
    totals.sum_by(Topic::Traffic, place).into_iter().map(|(it, sum)| (it, sum.requests)).collect()
}

impl SiegeFindings {
    pub fn new(siege @ Siege { from, to, totals, signature }: &Siege) -> Self {
        let (swarm, stopped) = siege.swarm();
        let mut networks = busiest(totals, Topic::Networks, &["network"]);
        networks.retain(|row| {
            let cleared = totals.requests(Topic::Cleared, row.label(0));
            row.counts.requests.saturating_sub(cleared) * NETWORK_SHARE >= swarm
        });
        let fate = |fate: Fate| totals.requests(Topic::Fates, fate.as_str());
        let people = People::new(to.saturating_sub(*from), fate, totals.wait_ms(95), true);
        Self {
            from: time(*from),
            to: time(*to),
            requests: swarm,
            stopped,
            observed: totals.sum(Topic::Observed).stopped,
            actions: requests_by(totals, 0),
            people_wait_p95_ms: totals.wait_ms(95),
            people: (totals.sum(Topic::Fates).requests > 0).then_some(people),
            estimated: true,
            signature: signature.clone(),
            urls: busiest(totals, Topic::Urls, &["url"]),
            networks,
            agents: busiest(totals, Topic::Agents, &["ua"]),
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
    let kinds = totals.sum_by::<String>(Topic::Urls, 0);
    let (all, observed) = (totals.sum(Topic::Traffic), totals.sum(Topic::Observed));
    let unsent = |kind: &Counts| kind.stopped as f64 * mean(kind).or(mean(&all)).unwrap_or(0.0);
    let each = kinds.values().map(unsent).sum::<f64>() / all.stopped.max(1) as f64;
    // Observe mode has sent the pages, and so knows their size.
    let unseen = saved_requests(totals).saturating_sub(observed.stopped);
    observed.stopped_bytes.saturating_add((each * unseen as f64) as u64)
}
