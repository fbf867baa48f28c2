//! How people's page loads fare, and their counts over the last minute.

use std::collections::VecDeque;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;

use crate::engine::shield::InSiege;
use crate::engine::text::named_enum;

const SPAN_SECONDS: u64 = 60;
/// Times are counted in steps of a fourth of a doubling, from a millisecond to a minute.
const STEPS_PER_DOUBLING: f64 = 4.0;
const STEPS: usize = 65;
/// A row has the count of each fate, and then that of each step.
const FATES: usize = Fate::ALL.len();
const ROW: usize = FATES + STEPS;

named_enum! {
    /// How a page load ended. The names are stored.
    Fate, "fate" {
        Served = "served",
        /// Served, after the shield had held it noticeably.
        Waited = "waited",
        Challenged = "challenged",
        TurnedAway = "turned_away",
        /// The client left before an answer.
        Gone = "gone",
        /// A 5xx.
        Failed = "failed",
    }
}

/// People's page loads, by their fate.
#[derive(Debug, Default, Serialize)]
pub struct People {
    pub seconds: u64,
    pub served: u64,
    pub waited: u64,
    pub challenged: u64,
    pub turned_away: u64,
    pub gone: u64,
    pub failed: u64,
    /// Within which 95% got their page, or left.
    pub wait_ms: Option<u64>,
    /// Whether a swarm had to be told from them.
    pub estimated: bool,
}

impl People {
    pub fn new(
        seconds: u64,
        count: impl Fn(Fate) -> u64,
        wait_ms: Option<u64>,
        estimated: bool,
    ) -> Self {
        Self {
            seconds,
            served: count(Fate::Served),
            waited: count(Fate::Waited),
            challenged: count(Fate::Challenged),
            turned_away: count(Fate::TurnedAway),
            gone: count(Fate::Gone),
            failed: count(Fate::Failed),
            wait_ms,
            estimated,
        }
    }
}

/// One thread's running totals: a row for people, and one for those in doubt.
pub struct Tally {
    rows: [[AtomicU64; ROW]; 2],
    in_siege: AtomicU64,
}

/// All threads' totals at one time.
#[derive(Clone)]
struct Mark {
    second: u64,
    rows: [[u64; ROW]; 2],
    in_siege: u64,
}

/// The marks of the last minute, oldest first.
#[derive(Default)]
pub struct LastMinute(Mutex<VecDeque<Mark>>);

impl Tally {
    pub const fn new() -> Self {
        Self {
            rows: [const { [const { AtomicU64::new(0) }; ROW] }; 2],
            in_siege: AtomicU64::new(0),
        }
    }

    pub fn count(&self, siege: InSiege, fate: Option<Fate>, time: Option<Duration>) {
        if siege.is_proven() {
            self.in_siege.fetch_add(1, Relaxed);
        }
        let Some(fate) = fate.filter(|_| siege != InSiege::Swarm) else { return };
        let row = &self.rows[usize::from(siege == InSiege::Doubted)];
        row[fate as usize].fetch_add(1, Relaxed);
        if siege == InSiege::Cleared {
            row[Fate::Challenged as usize].fetch_add(1, Relaxed);
        }
        if let Some(time) = time {
            let step = ((time.as_secs_f64() * 1e3).log2() * STEPS_PER_DOUBLING).ceil() as usize;
            row[FATES + step.min(STEPS - 1)].fetch_add(1, Relaxed);
        }
    }
}

impl Mark {
    fn new<'a>(second: u64, tallies: impl Iterator<Item = &'a Tally>) -> Self {
        let mut mark = Self { second, rows: [[0; ROW]; 2], in_siege: 0 };
        for tally in tallies {
            let counts = tally.rows.iter().flatten().map(|count| count.load(Relaxed));
            mark.rows.iter_mut().flatten().zip(counts).for_each(|(sum, count)| *sum += count);
            mark.in_siege += tally.in_siege.load(Relaxed);
        }
        mark
    }
}

impl LastMinute {
    /// To be called every few seconds, before that stretch's first request is counted.
    pub fn mark<'a>(&self, second: u64, tallies: impl Iterator<Item = &'a Tally>) {
        let mut marks = self.0.lock();
        marks.retain(|mark| mark.second + SPAN_SECONDS >= second);
        marks.push_back(Mark::new(second, tallies));
    }

    pub fn people<'a>(&self, second: u64, tallies: impl Iterator<Item = &'a Tally>) -> People {
        let marks = self.0.lock();
        let now = Mark::new(second, tallies);
        let then = marks.iter().find(|mark| mark.second + SPAN_SECONDS >= second).unwrap_or(&now);
        let is_siege = now.in_siege > then.in_siege;
        let since = |row: usize, at: usize| now.rows[row][at].saturating_sub(then.rows[row][at]);
        // Those in doubt were a crowd, unless a swarm has been proven.
        let count = |at| since(0, at) + if is_siege { 0 } else { since(1, at) };
        let mut left = ((FATES..ROW).map(count).sum::<u64>() * 95).div_ceil(100);
        let step = (left > 0).then(|| {
            (0..STEPS).position(|step| {
                left = left.saturating_sub(count(FATES + step));
                left == 0
            })
        });
        let wait_ms =
            step.flatten().map(|step| (step as f64 / STEPS_PER_DOUBLING).exp2().ceil() as u64);
        let estimated = is_siege || (0..FATES).any(|at| since(1, at) > 0);
        People::new(SPAN_SECONDS, |fate| count(fate as usize), wait_ms, estimated)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn those_in_doubt_are_people_until_a_swarm_is_proven_and_a_minute_forgets_all() {
        let (tally, minute) = ([Tally::new()], LastMinute::default());
        minute.mark(100, tally.iter());
        tally[0].count(InSiege::No, Some(Fate::Served), Some(Duration::from_millis(30)));
        tally[0].count(InSiege::Doubted, Some(Fate::Gone), Some(Duration::from_secs(8)));
        let seen = |second| {
            let people = minute.people(second, tally.iter());
            (people.served, people.gone, people.challenged, people.wait_ms, people.estimated)
        };
        assert_eq!(seen(101), (1, 1, 0, Some(8192), true));
        tally[0].count(InSiege::Swarm, Some(Fate::Challenged), None);
        tally[0].count(InSiege::Cleared, Some(Fate::Served), Some(Duration::ZERO));
        assert_eq!(seen(102), (2, 0, 1, Some(32), true));
        assert_eq!(seen(161), (0, 0, 0, None, false));
    }
}
