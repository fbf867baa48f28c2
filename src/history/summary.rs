//! A span of time: its totals, their course, and its sieges.

use std::collections::BTreeMap;

use serde::Serialize;

use super::observation::{Observation, Who};
use super::signature::{Days, Fleet, LASTING, STUDIED, Signature, UNPROVEN, share};
use super::totals::{Counts, OTHERS, Row, Topic, Totals};
use crate::engine::policy::Action;
use crate::engine::shield::InSiege;

pub const DAY: u64 = 86_400;
const MAX_ROWS: usize = 5_000;
/// The browsers of one day of a log.
const DAY_ROWS: usize = 512;
const MAX_BARS: u64 = 96;
pub const MAX_SIEGES: usize = 50;
pub const SIEGE_ROWS: usize = 100;
/// A siege has ended after this many seconds without a sign of it.
pub const SIEGE_GAP: u64 = 30;
/// Fewer requests were only a burst.
pub const MIN_SIEGE_REQUESTS: u64 = 50;

/// Times are in seconds since the epoch.
pub struct Summary {
    pub from: u64,
    pub to: u64,
    pub totals: Totals,
    pub timeline: Timeline,
    /// Oldest first.
    pub sieges: Vec<Siege>,
    /// Of a log: the traits of its usual page loads, and how many of those came in the latest second.
    pub(super) usual: Totals,
    pub(super) studied: (u64, u64),
    pub(super) days: Days,
}

pub struct Siege {
    pub from: u64,
    pub to: u64,
    /// `Traffic` and `Waits` are everyone's. `Urls`, `Networks` and `Agents` are the swarm's.
    /// An unproven one holds only the excess's page loads.
    pub totals: Totals,
    pub signature: Signature,
}

#[derive(Serialize)]
pub struct Timeline {
    pub bar_seconds: u64,
    /// By the second at which each starts.
    pub bars: BTreeMap<u64, Bar>,
}

/// In the orders of `Action::ALL` and `Who::ALL`.
#[derive(Default, Serialize)]
pub struct Bar {
    pub actions: [u64; Action::ALL.len()],
    pub requests: [u64; Who::ALL.len()],
    pub site_us: [u64; Who::ALL.len()],
}

impl Siege {
    fn of_fleet(Fleet { days, own: mut totals, all, usual }: Fleet, now: u64) -> Self {
        let [counts, all] = [&totals, &all].map(|totals| totals.sum(Topic::Looks));
        totals.extend([
            Row::new(Topic::Proof, UNPROVEN, counts),
            Row::new(Topic::Urls, OTHERS, counts),
        ]);
        let takes = share(counts.requests, all.requests).max(share(counts.site_us, all.site_us));
        let signature = Signature { takes: Some(takes), ..Signature::new(&totals, &usual, false) };
        Self { from: days.0, to: now.min(days.1 + DAY), totals, signature }
    }

    /// The swarm's requests, and those of them that were stopped. A challenge that was passed stopped
    /// nobody: it was a person's, or the page that followed counts in its place.
    pub fn swarm(&self) -> (u64, u64) {
        let swarm = self.totals.sum(Topic::Urls);
        let passed = self.totals.sum(Topic::Passes).requests.min(swarm.stopped);
        (swarm.requests - passed, swarm.stopped - passed)
    }

    pub fn has_swarm(&self) -> bool {
        self.swarm().0 > 0
    }
}

impl Summary {
    pub fn new(bar_seconds: u64) -> Self {
        let timeline = Timeline { bar_seconds, bars: BTreeMap::new() };
        let (totals, usual) = (Totals::new(MAX_ROWS), Totals::new(MAX_ROWS));
        let (sieges, days) = Default::default();
        Self { from: 0, to: 0, totals, timeline, sieges, usual, studied: (0, 0), days }
    }

    /// Adds a logged request. `second` never runs backwards.
    pub fn add(&mut self, seen: &Observation, second: u64) {
        (self.from, self.to) = (if self.totals.is_empty() { second } else { self.from }, second);
        self.totals.add(seen);
        self.timeline.add(second, seen.verdict.action(), seen.who(), &Counts::of(seen));
        let is_proven = seen.in_siege() != InSiege::No;
        let last = self.sieges.last().filter(|last| second <= last.to + SIEGE_GAP);
        let open = last.map(|last| last.signature.proven);
        if !is_proven && (!seen.is_unproven() || open == Some(true)) {
            // While a siege lasts, part of it passes for usual.
            if open.is_none() && seen.is_usual() {
                self.study(seen, second);
            }
            return;
        }
        if open != Some(is_proven) {
            self.keep_largest_sieges();
            // A log that is full from its start up to a siege has begun in that swarm.
            let age = second - self.from;
            if is_proven
                && age < 2 * LASTING
                && self.usual.sum(Topic::Looks).requests > age * STUDIED / 2
            {
                self.usual = Totals::new(MAX_ROWS);
            }
            let totals = Totals::new(SIEGE_ROWS);
            let signature = Signature { proven: is_proven, ..Signature::default() };
            self.sieges.push(Siege { from: second, to: second, totals, signature });
        }
        if let Some(siege) = self.sieges.last_mut() {
            siege.to = second;
            siege.totals.add_in_siege(seen);
        }
    }

    fn study(&mut self, seen: &Observation, second: u64) {
        self.studied = (second, if self.studied.0 == second { self.studied.1 + 1 } else { 1 });
        if self.studied.1 <= STUDIED {
            self.usual.add_traits(seen);
            let day = self.days.entry(second - second % DAY);
            day.or_insert_with(|| Totals::new(DAY_ROWS)).add_look(seen);
        }
    }

    /// Ends a log, and compares its sieges with all its usual page loads.
    pub fn finish(&mut self) {
        self.keep_largest_sieges();
        self.sieges.retain_mut(|siege| {
            siege.signature = Signature::new(&siege.totals, &self.usual, false);
            siege.signature.is_told(siege.to - siege.from)
        });
        self.add_fleets();
    }

    pub(super) fn add_fleets(&mut self) {
        let fleets = Fleet::find(&self.days).into_iter().map(|it| Siege::of_fleet(it, self.to));
        self.sieges.extend(fleets.filter(|it| it.to >= self.from && it.signature.rule.is_some()));
        self.sieges.sort_by_key(|siege| siege.from);
    }

    fn keep_largest_sieges(&mut self) {
        let size = |siege: &Siege| siege.totals.sum(Topic::Traffic).requests;
        let is_brief = |siege: &Siege| !siege.signature.proven && siege.to < siege.from + LASTING;
        self.sieges
            .pop_if(|last| is_brief(last) || size(last) < MIN_SIEGE_REQUESTS || !last.has_swarm());
        if self.sieges.len() > MAX_SIEGES {
            let worth = |siege: &Siege| (siege.signature.proven, size(siege));
            let smallest = (0..self.sieges.len()).min_by_key(|&index| worth(&self.sieges[index]));
            self.sieges.remove(smallest.unwrap_or_default());
        }
    }
}

impl Timeline {
    /// Doubles the bars' width as often as it takes to keep them few. Times come in order.
    pub fn add(&mut self, second: u64, action: Action, who: Who, counts: &Counts) {
        let start = self.bars.keys().next().copied().unwrap_or(second);
        while second.saturating_sub(start) / self.bar_seconds >= MAX_BARS {
            self.bar_seconds *= 2;
            for (second, old) in std::mem::take(&mut self.bars) {
                let bar = self.bar(second);
                let new = bar.actions.iter_mut().chain(&mut bar.requests).chain(&mut bar.site_us);
                let old = old.actions.into_iter().chain(old.requests).chain(old.site_us);
                new.zip(old).for_each(|(sum, count)| *sum = sum.saturating_add(count));
            }
        }
        let bar = self.bar(second);
        bar.actions[action as usize] += counts.requests;
        bar.requests[who as usize] += counts.requests;
        bar.site_us[who as usize] = bar.site_us[who as usize].saturating_add(counts.site_us);
    }

    fn bar(&mut self, second: u64) -> &mut Bar {
        self.bars.entry(second - second % self.bar_seconds).or_default()
    }
}
