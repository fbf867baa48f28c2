//! Totals as rows with named labels, for the report and the dashboard.

use std::collections::BTreeMap;

use serde::Serialize;

use super::summary::Siege;
use super::totals::{Counts, Topic, Totals};
use crate::engine::policy::Action;
use crate::engine::time::Moment;
use crate::events::entry::timestamp;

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
    pub fn new(Siege { from, to, totals }: &Siege) -> Self {
        let (swarm, rows) = (totals.sum(Topic::Urls), |topic, name| {
            rows(totals, topic, &[name], |counts| counts.requests)
        });
        Self {
            from: time(*from),
            to: time(*to),
            requests: swarm.requests,
            stopped: swarm.stopped,
            observed: totals.sum(Topic::Observed).stopped,
            actions: requests(totals.traffic_by(0)),
            people_wait_p95_ms: totals.wait_ms(95),
            urls: rows(Topic::Urls, "url"),
            networks: rows(Topic::Networks, "network"),
            agents: rows(Topic::Agents, "ua"),
        }
    }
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
