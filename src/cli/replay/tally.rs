//! Adding up decisions in bounded memory.

use std::collections::BTreeMap;

use serde::Serialize;

use super::record::Record;
use crate::engine::agent::{Class, Identity};
use crate::engine::decide::{Reason, Verdict};
use crate::engine::policy::Action;
use crate::engine::time::Moment;

/// Distinct rows in each table. Logs can hold any number of invented names.
const MAX_ROWS: usize = 5_000;
const MAX_BARS: usize = 96;
const OTHERS: &str = "(others)";

/// Rows by their labels. Once it is full, new labels are added up in one row.
pub struct Rows<const N: usize, T>(pub BTreeMap<[String; N], T>);

impl<const N: usize, T> Default for Rows<N, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<const N: usize, T: Default> Rows<N, T> {
    fn row(&mut self, labels: [String; N]) -> &mut T {
        let fits = self.0.len() < MAX_ROWS || self.0.contains_key(&labels);
        self.0.entry(if fits { labels } else { [OTHERS; N].map(str::to_owned) }).or_default()
    }
}

#[derive(Default, Serialize)]
pub struct Group {
    pub requests: u64,
    pub bytes: u64,
    /// The first request's address, target and User-Agent.
    pub example: String,
}

#[derive(Default, Serialize)]
pub struct Crawler {
    pub requests: u64,
    pub bytes: u64,
    pub verified: u64,
    pub impostor: u64,
    /// Requests that the gate would have answered itself.
    pub stopped: u64,
    pub stopped_bytes: u64,
}

#[derive(Default)]
pub struct Timeline {
    pub bar_seconds: u64,
    /// By the second at which each starts, in the order of `Action::ALL`.
    pub bars: BTreeMap<u64, [u64; Action::ALL.len()]>,
}

#[derive(Default)]
pub struct Tally {
    pub requests: u64,
    pub bytes: u64,
    pub first: Option<Moment>,
    pub clock: Moment,
    pub out_of_order: u64,
    /// Requests that some rule might have treated differently, had the log said more.
    pub uncertain: u64,
    pub saved: Group,
    pub actions: BTreeMap<Action, u64>,
    pub classes: BTreeMap<Class, u64>,
    pub identities: BTreeMap<Identity, u64>,
    pub timeline: Timeline,
    /// By action and reason.
    pub browsers: Rows<2, Group>,
    /// By name and class. Invented names have a table of their own to fill.
    pub crawlers: [Rows<2, Crawler>; 2],
    /// By client and reason.
    pub violations: Rows<2, Group>,
    /// By name and address.
    pub impostors: Rows<2, Group>,
    /// By client, before and after.
    pub changes: Option<Rows<3, Group>>,
    /// What crawlers were given of URLs with a query, by path.
    pub queries: Rows<1, Group>,
}

impl Group {
    fn add(&mut self, record: &Record) {
        if self.requests == 0 {
            let (client, agent) =
                (record.client.map(|client| client.to_string()), record.request().user_agent());
            let example = format!(
                "{} {} {}",
                client.unwrap_or_default(),
                record.target,
                String::from_utf8_lossy(agent)
            );
            self.example = example.trim().chars().take(240).collect();
        }
        (self.requests, self.bytes) = (self.requests + 1, self.bytes.saturating_add(record.bytes));
    }
}

impl Tally {
    pub fn new(compares: bool) -> Self {
        Self {
            changes: compares.then(Rows::default),
            timeline: Timeline { bar_seconds: 15, bars: BTreeMap::new() },
            ..Self::default()
        }
    }

    /// The clock never runs backwards.
    pub fn advance_clock(&mut self, time: Moment) -> Moment {
        self.out_of_order += u64::from(time.seconds() + 1 < self.clock.seconds());
        self.clock = self.clock.max(time);
        self.first.get_or_insert(time);
        self.clock
    }

    pub fn add(&mut self, record: &Record, verdict: &Verdict) {
        let (action, stopped) =
            (verdict.action(), verdict.action() != Action::Allow && verdict.status().is_some());
        (self.requests, self.bytes) = (self.requests + 1, self.bytes.saturating_add(record.bytes));
        self.uncertain += u64::from(verdict.uncertain);
        *self.actions.entry(action).or_default() += 1;
        *self.classes.entry(verdict.class).or_default() += 1;
        *self.identities.entry(verdict.identity).or_default() += 1;
        self.timeline.add(self.clock, action);
        if stopped {
            self.saved.add(record);
        }
        if stopped && verdict.class == Class::Browser {
            let doubt =
                if verdict.uncertain { " (depends on what the log does not record)" } else { "" };
            self.browsers
                .row([action.to_string(), format!("{}{doubt}", verdict.ruling.reason)])
                .add(record);
        }
        if matches!(verdict.ruling.reason, Reason::Robots(_) | Reason::Limit(..))
            && verdict.class != Class::Browser
        {
            self.violations.row([who(verdict), verdict.ruling.reason.to_string()]).add(record);
        }
        if verdict.identity == Identity::Impostor {
            self.impostors
                .row([
                    who(verdict),
                    verdict.client.map(|client| client.to_string()).unwrap_or_default(),
                ])
                .add(record);
        }
        if verdict.class.crawls() && !stopped && record.target.contains('?') {
            self.queries.row([record.request().path().chars().take(100).collect()]).add(record);
        }
        if verdict.crawler.is_some() {
            let is_invented = verdict.class == Class::Crawler;
            let row = self.crawlers[usize::from(is_invented)]
                .row([who(verdict), verdict.class.to_string()]);
            (row.requests, row.bytes) = (row.requests + 1, row.bytes.saturating_add(record.bytes));
            row.verified += u64::from(verdict.identity == Identity::Verified);
            row.impostor += u64::from(verdict.identity == Identity::Impostor);
            if stopped {
                (row.stopped, row.stopped_bytes) =
                    (row.stopped + 1, row.stopped_bytes.saturating_add(record.bytes));
            }
        }
    }

    /// A different reason for the same treatment is no change.
    pub fn compare(&mut self, record: &Record, old: &Verdict, new: &Verdict) {
        let describe = |verdict: &Verdict| match verdict.action() {
            Action::Allow => treatment(verdict),
            _ => format!("{} ({})", treatment(verdict), verdict.ruling.reason),
        };
        if let Some(changes) = self.changes.as_mut().filter(|_| treatment(old) != treatment(new)) {
            changes.row([who(new), describe(old), describe(new)]).add(record);
        }
    }
}

fn who(verdict: &Verdict) -> String {
    verdict.crawler().map_or_else(|| format!("({})", verdict.class), str::to_owned)
}

fn treatment(verdict: &Verdict) -> String {
    let effects = verdict.effects.as_ref().filter(|_| verdict.status().is_none());
    let parts = [
        effects.and_then(|effects| effects.emails).map(|emails| format!("emails: {emails}")),
        effects
            .filter(|effects| !effects.robots_tags.is_empty())
            .map(|effects| format!("robots_tag: {:?}", effects.robots_tags)),
        effects.filter(|effects| effects.bound_crawler.is_some()).map(|_| "page rules".to_owned()),
    ];
    parts
        .into_iter()
        .flatten()
        .fold(verdict.action().to_string(), |text, part| format!("{text}, {part}"))
}

impl Timeline {
    /// Doubles the bars' width as often as it takes to keep them few.
    fn add(&mut self, now: Moment, action: Action) {
        let start = self.bars.keys().next().copied().unwrap_or(now.seconds());
        while (now.seconds() - start) / self.bar_seconds >= MAX_BARS as u64 {
            self.bar_seconds *= 2;
            for (second, counts) in std::mem::take(&mut self.bars) {
                let bar = self.bars.entry(second - second % self.bar_seconds).or_default();
                bar.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
            }
        }
        self.bars.entry(now.seconds() - now.seconds() % self.bar_seconds).or_default()
            [action as usize] += 1;
    }
}
