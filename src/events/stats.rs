//! Counts for the dashboard and the metrics. Everything here is bounded.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use compact_str::CompactString;
use dashmap::DashMap;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;

use super::entry::Entry;
use super::people::{LastMinute, People, Tally};
use super::{Record, Throttle};
use crate::engine::agent::{Class, Identity};
use crate::engine::decide::Reason;
use crate::engine::policy::{Action, Mode};
use crate::engine::shield::Standing;
use crate::engine::time::Moment;

const TICK_SECONDS: u64 = 5;
const SHARDS: usize = 8;
/// Sampled decisions that are kept: this many allowed ones, and as many others.
const RECENT: usize = 200;
const SECONDS: [f64; 9] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// One thread's counts, so that threads do not fight over cache lines.
#[repr(align(128))]
struct Shard {
    /// By class, action, identity and mode.
    kinds: [[ByIdentity; Action::ALL.len()]; Class::ALL.len()],
    copies: AtomicU64,
    people: Tally,
}

type ByIdentity = [[AtomicU64; Mode::ALL.len()]; Identity::ALL.len()];

#[derive(Debug, Default)]
pub struct CrawlerCounts {
    /// In the order of `Identity::ALL`.
    pub identities: [AtomicU64; 3],
    /// Requests that broke robots.txt, whether a path or a pace.
    pub violations: AtomicU64,
}

pub struct Stats {
    shards: Box<[Shard]>,
    tick: AtomicU64,
    last_minute: LastMinute,
    pub catalogued: DashMap<(CompactString, Class), CrawlerCounts, foldhash::fast::RandomState>,
    /// Samples of what was allowed and of what was not, so that neither crowds out the other.
    recent: [(Throttle, Mutex<VecDeque<Entry>>); 2],
    /// In seconds, in the order of `Standing::ALL`.
    pub waits: [Histogram; Standing::ALL.len()],
    pub site_times: Histogram,
    /// Whether the traffic is partly the demo's own.
    pub has_samples: AtomicBool,
}

impl Default for Stats {
    fn default() -> Self {
        let ring = |milliseconds| {
            (Throttle::new(Duration::from_millis(milliseconds), 100), Mutex::default())
        };
        let shard = |_| Shard { kinds: Default::default(), copies: 0.into(), people: Tally::new() };
        Self {
            shards: (0..SHARDS).map(shard).collect(),
            tick: 0.into(),
            last_minute: LastMinute::default(),
            catalogued: DashMap::default(),
            recent: [ring(200), ring(50)],
            waits: std::array::from_fn(|_| Histogram::new(SECONDS)),
            site_times: Histogram::new(SECONDS),
            has_samples: false.into(),
        }
    }
}

impl Stats {
    pub fn count(&self, record: &Record, now: Moment) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        self.advance(now);
        let verdict = &record.verdict;
        let shard = &self.shards[SHARD.with(|shard| *shard)];
        let kinds = &shard.kinds[verdict.class as usize][verdict.action() as usize];
        kinds[verdict.identity as usize][verdict.mode as usize].fetch_add(1, Relaxed);
        if record.is_copy {
            shard.copies.fetch_add(1, Relaxed);
        }
        shard.people.count(record.siege, record.fate(), record.page_time());
        self.remember(record, now);
        if let Some(standing) =
            record.standing.filter(|_| record.site_time.is_some() || !record.wait.is_zero())
        {
            self.waits[standing as usize].observe(record.wait.as_secs_f64());
        }
        record.site_time.inspect(|time| self.site_times.observe(time.as_secs_f64()));
        let Some(name) = verdict.crawler.as_ref().filter(|_| verdict.catalogued) else { return };
        let counts = self.catalogued.entry((name.clone(), verdict.class)).or_default();
        counts.identities[verdict.identity as usize].fetch_add(1, Relaxed);
        counts
            .violations
            .fetch_add(matches!(verdict.ruling.reason, Reason::Robots(_)).into(), Relaxed);
    }

    fn remember(&self, record: &Record, now: Moment) {
        let (throttle, ring) = &self.recent[usize::from(record.verdict.action() != Action::Allow)];
        if throttle.admits(now) {
            let entry = Entry::new(record, now);
            let mut ring = ring.lock();
            ring.truncate(RECENT - 1);
            ring.push_front(entry);
        }
    }

    /// Notes the totals at the first request of each tick, so that no timer is needed.
    fn advance(&self, now: Moment) {
        let tick = now.seconds() / TICK_SECONDS;
        if self.tick.load(Relaxed) < tick && self.tick.fetch_max(tick, Relaxed) < tick {
            self.last_minute.mark(tick * TICK_SECONDS, self.tallies());
        }
    }

    fn tallies(&self) -> impl Iterator<Item = &Tally> {
        self.shards.iter().map(|shard| &shard.people)
    }

    pub fn people(&self, now: Moment) -> People {
        self.last_minute.people(now.seconds(), self.tallies())
    }

    /// The requests of one kind.
    pub fn total(&self, class: Class, action: Action, identity: Identity, mode: Mode) -> u64 {
        let kinds = self.shards.iter().map(|shard| &shard.kinds[class as usize][action as usize]);
        kinds.map(|kinds| kinds[identity as usize][mode as usize].load(Relaxed)).sum()
    }

    /// The requests that were answered from a copy.
    pub fn copies(&self) -> u64 {
        self.shards.iter().map(|shard| shard.copies.load(Relaxed)).sum()
    }

    /// Newest first.
    pub fn recent(&self) -> Vec<Entry> {
        let mut entries: Vec<_> =
            self.recent.iter().flat_map(|(_, ring)| ring.lock().clone()).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        entries
    }
}
