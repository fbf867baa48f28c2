//! Counts for the dashboard and the metrics. Everything here is bounded.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::Duration;

use compact_str::CompactString;
use dashmap::DashMap;
use parking_lot::Mutex;
use prometheus_client::metrics::histogram::Histogram;
use quick_cache::sync::Cache;
use serde::Serialize;

use super::entry::Entry;
use super::people::{LastMinute, People, Tally};
use super::{Record, Throttle};
use crate::engine::agent::{Class, Identity};
use crate::engine::decide::Reason;
use crate::engine::policy::{Action, Mode};
use crate::engine::robots::Line;
use crate::engine::shield::Standing;
use crate::engine::time::Moment;

const TICK_SECONDS: u64 = 5;
/// Without a history, the traffic chart covers an hour.
const TICKS: usize = 720;
const SHARDS: usize = 8;
const KINDS: usize = Class::ALL.len() * Action::ALL.len() * Identity::ALL.len() * Mode::ALL.len();
/// Sampled decisions that are kept: this many allowed ones, and as many others.
const RECENT: usize = 200;
/// Names that are counted although no catalogue has them.
const UNCATALOGUED: usize = 256;
/// Lines of robots.txt whose refusals are counted.
const LINES: usize = 4096;
const SECONDS: [f64; 9] = [0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0];

/// One thread's counts, so that threads do not fight over cache lines.
#[repr(align(128))]
struct Shard {
    kinds: [AtomicU64; KINDS],
    copies: AtomicU64,
    people: Tally,
}

#[derive(Clone, Copy)]
pub struct Kind {
    pub class: Class,
    pub action: Action,
    pub identity: Identity,
    pub mode: Mode,
}

/// Running totals at the start of a tick.
#[derive(Clone, Default, Serialize)]
pub struct Tick {
    pub second: u64,
    pub actions: [u64; Action::ALL.len()],
    pub browsers: u64,
    /// Refused or challenged, and what observe mode would have.
    pub stopped: u64,
    pub observed: u64,
}

#[derive(Debug, Default, Serialize)]
pub struct CrawlerCounts {
    /// In the order of `Identity::ALL`.
    pub identities: [AtomicU64; 3],
    pub refused: AtomicU64,
    /// Requests that broke robots.txt, whether a path or a pace.
    pub violations: AtomicU64,
}

pub type CrawlerKey = (CompactString, Class);

pub struct Stats {
    shards: Box<[Shard]>,
    tick: AtomicU64,
    history: Mutex<VecDeque<Tick>>,
    last_minute: LastMinute,
    pub catalogued: DashMap<CrawlerKey, Arc<CrawlerCounts>, foldhash::fast::RandomState>,
    pub uncatalogued: Cache<CrawlerKey, Arc<CrawlerCounts>>,
    line_hits: Cache<(u64, Line), Arc<AtomicU64>>,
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
        let shard = |_| Shard {
            kinds: [const { AtomicU64::new(0) }; KINDS],
            copies: 0.into(),
            people: Tally::new(),
        };
        Self {
            shards: (0..SHARDS).map(shard).collect(),
            tick: 0.into(),
            history: Mutex::default(),
            last_minute: LastMinute::default(),
            catalogued: DashMap::default(),
            uncatalogued: Cache::new(UNCATALOGUED),
            line_hits: Cache::new(LINES),
            recent: [ring(200), ring(50)],
            waits: std::array::from_fn(|_| Histogram::new(SECONDS)),
            site_times: Histogram::new(SECONDS),
            has_samples: false.into(),
        }
    }
}

impl Kind {
    fn index(self) -> usize {
        let index = self.class as usize * Action::ALL.len() + self.action as usize;
        (index * Identity::ALL.len() + self.identity as usize) * Mode::ALL.len()
            + self.mode as usize
    }

    fn all() -> impl Iterator<Item = Self> {
        let pairs = Class::ALL
            .iter()
            .flat_map(|&class| Action::ALL.iter().map(move |&action| (class, action)));
        let triples =
            pairs.flat_map(|pair| Identity::ALL.iter().map(move |&identity| (pair, identity)));
        triples.flat_map(|((class, action), identity)| {
            Mode::ALL.iter().map(move |&mode| Self { class, action, identity, mode })
        })
    }
}

impl Stats {
    pub fn count(&self, record: &Record, now: Moment) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        self.advance(now);
        let verdict = &record.verdict;
        let kind = Kind {
            class: verdict.class,
            action: verdict.action(),
            identity: verdict.identity,
            mode: verdict.mode,
        };
        let shard = &self.shards[SHARD.with(|shard| *shard)];
        shard.kinds[kind.index()].fetch_add(1, Relaxed);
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
        let broken_line =
            if let Reason::Robots(line) = &verdict.ruling.reason { Some(line) } else { None };
        if let Some(line) = broken_line {
            let Ok(hits) = self.line_hits.get_or_insert_with(&(record.site, line.clone()), fresh);
            hits.fetch_add(1, Relaxed);
        }
        let Some(name) = &verdict.crawler else { return };
        let key = (name.clone(), verdict.class);
        let add = |counts: &CrawlerCounts| {
            counts.identities[verdict.identity as usize].fetch_add(1, Relaxed);
            counts.refused.fetch_add(
                matches!(kind.action, Action::Block | Action::Limit | Action::Withhold).into(),
                Relaxed,
            );
            counts.violations.fetch_add(broken_line.is_some().into(), Relaxed);
        };
        if verdict.catalogued {
            add(&self.catalogued.entry(key).or_default());
        } else {
            let Ok(counts) = self.uncatalogued.get_or_insert_with(&key, fresh);
            add(&counts);
        }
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
            let mut history = self.history.lock();
            history.truncate(TICKS - 1);
            history.push_front(self.totals_at(tick * TICK_SECONDS));
            self.last_minute.mark(tick * TICK_SECONDS, self.tallies());
        }
    }

    fn totals_at(&self, second: u64) -> Tick {
        let mut tick = Tick { second, ..Tick::default() };
        for (kind, count) in self.totals() {
            if kind.class == Class::Browser {
                tick.browsers += count;
            }
            if matches!(
                kind.action,
                Action::Block | Action::Limit | Action::Withhold | Action::Challenge
            ) {
                tick.stopped += count;
                if kind.mode == Mode::Observe {
                    tick.observed += count;
                }
            }
            tick.actions[kind.action as usize] += count;
        }
        tick
    }

    fn tallies(&self) -> impl Iterator<Item = &Tally> {
        self.shards.iter().map(|shard| &shard.people)
    }

    pub fn people(&self, now: Moment) -> People {
        self.last_minute.people(now.seconds(), self.tallies())
    }

    /// The kinds that have occurred.
    pub fn totals(&self) -> impl Iterator<Item = (Kind, u64)> {
        let total = |kind: Kind| {
            (kind, self.shards.iter().map(|shard| shard.kinds[kind.index()].load(Relaxed)).sum())
        };
        Kind::all().map(total).filter(|(_, count)| *count > 0)
    }

    /// The requests that were answered from a copy.
    pub fn copies(&self) -> u64 {
        self.shards.iter().map(|shard| shard.copies.load(Relaxed)).sum()
    }

    /// Oldest first, ending with the totals now.
    pub fn history(&self, now: Moment) -> Vec<Tick> {
        self.history.lock().iter().rev().cloned().chain([self.totals_at(now.seconds())]).collect()
    }

    /// Newest first.
    pub fn recent(&self) -> Vec<Entry> {
        let mut entries: Vec<_> =
            self.recent.iter().flat_map(|(_, ring)| ring.lock().clone()).collect();
        entries.sort_by_key(|entry| std::cmp::Reverse(entry.time));
        entries
    }

    /// The requests that each line of a site's robots.txt has refused.
    pub fn line_hits(&self, site: u64) -> Vec<(Line, u64)> {
        let of_site = self.line_hits.iter().filter(|((scope, _), _)| *scope == site);
        of_site.map(|((_, line), hits)| (line, hits.load(Relaxed))).collect()
    }
}

fn fresh<T: Default>() -> Result<Arc<T>, Infallible> {
    Ok(Arc::default())
}
