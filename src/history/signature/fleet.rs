//! Fleets too small for the shield to notice: browsers whose share of a day's usual page loads has leapt.

use std::collections::BTreeMap;

use super::super::totals::{Counts, OTHERS, Row, Topic, Totals};
use super::{CLEARLY, SOME, traits};

/// The browsers of the usual page loads, by the second at which each day starts.
pub type Days = BTreeMap<u64, Totals>;

/// A day is compared with so many before it that had no fleet. The fewest hold a weekday.
const USUAL_DAYS: usize = 7;
const MIN_DAYS: usize = 3;
/// A fleet's browser is so many times as common as usually, which no weekend explains.
const LEAP: f64 = 4.0;
/// The least share of page loads, or of their site time, that a fleet takes.
const TAKES: f64 = 0.1;
/// One keen reader makes fewer page loads in a day, and fewer usual ones are too rough a measure.
const MIN_LOADS: u64 = 200;
/// If the other page loads are so many times those of the busiest usual day, a crowd has come.
const CROWD: f64 = 1.5;

pub struct Fleet {
    /// Its first and last day.
    pub days: (u64, u64),
    /// The browsers of its own page loads, of everyone's meanwhile, and of those before it.
    pub own: Totals,
    pub all: Totals,
    pub usual: Totals,
}

impl Fleet {
    /// Those that lasted beyond one day, oldest first.
    pub fn find(days: &Days) -> Vec<Self> {
        let (mut fleets, mut calm, mut is_open) = (Vec::<Self>::new(), Vec::new(), false);
        let (empty, loads) =
            (|| Totals::new(usize::MAX), |day: &Totals| day.sum(Topic::Looks).requests);
        for (&time, day) in days {
            // A fleet may have begun late on the day before.
            let end = calm.len() - usize::from(calm.len() > MIN_DAYS);
            let (before, mut usual) = (&calm[end.saturating_sub(USUAL_DAYS)..end], empty());
            before.iter().for_each(|day: &&Totals| usual.extend(day.all().cloned()));
            let sizes: [fn(&Counts) -> u64; 2] = [|it| it.requests, |it| it.site_us];
            let pool = sizes.into_iter().find_map(|size| leapt(day, before, &usual, size));
            let own: u64 = pool.iter().flatten().map(|row| row.counts.requests).sum();
            let busiest = before.iter().map(|day| loads(day)).max().unwrap_or_default();
            let is_crowd = (loads(day) - own) as f64 > CROWD * busiest as f64;
            if !is_open && end >= MIN_DAYS && own.min(loads(&usual)) >= MIN_LOADS && !is_crowd {
                fleets.push(Self { days: (time, time), own: empty(), all: empty(), usual });
                is_open = true;
            }
            // A fleet may pause, or a crowd may hide it. It must not become the usual meanwhile.
            let may_return = |&Self { days: (first, last), .. }: &Self| {
                last > first && days.range(last..time).count() <= USUAL_DAYS
            };
            if pool.is_none() && fleets.last().is_some_and(may_return) {
                continue;
            }
            is_open &= pool.is_some();
            match fleets.last_mut().filter(|_| is_open) {
                Some(fleet) => {
                    fleet.days.1 = time;
                    fleet.own.extend(pool.into_iter().flatten().cloned());
                    fleet.all.extend(day.all().cloned());
                }
                None => calm.push(day),
            }
        }
        fleets.retain(|fleet| fleet.days.1 > fleet.days.0);
        fleets
    }
}

/// The browsers that have leapt by this measure, if together they take enough.
fn leapt<'d>(
    day: &'d Totals,
    before: &[&Totals],
    usual: &Totals,
    size: fn(&Counts) -> u64,
) -> Option<Vec<&'d Row>> {
    let share = |totals: &Totals, counts: &dyn Fn(&str) -> bool| {
        let rows = totals.all().filter(|row| counts(&row.labels[0]));
        rows.map(|row| size(&row.counts) as f64).sum::<f64>()
            / size(&totals.sum(Topic::Looks)) as f64
    };
    let whole = size(&day.sum(Topic::Looks)) as f64;
    let part = |row: &Row| size(&row.counts) as f64 / whole;
    let has_leapt = |row: &&Row| {
        let look = &*row.labels[0];
        // An update only moves people up from older versions, so it adds nothing to their sum.
        let with_older = |day| share(day, &|other| traits::may_update(other, look));
        part(row) >= SOME
            && !matches!(look, "" | OTHERS)
            && part(row) >= LEAP * share(usual, &|other| other == look)
            && before.iter().all(|usual| with_older(day) >= CLEARLY * with_older(usual))
    };
    let pool: Vec<_> = day.all().filter(has_leapt).collect();
    (pool.iter().map(|row| part(row)).sum::<f64>() >= TAKES).then_some(pool)
}
