//! Figures about people's page loads, and the targets for them.

use std::collections::HashSet;
use std::fmt;
use std::time::Duration;

use crate::support::audience::Visit;
use crate::support::browsing::Load;

/// So many of so many.
#[derive(Clone, Copy)]
pub struct Share(pub usize, pub usize);

impl Share {
    pub fn of(outcomes: impl Iterator<Item = bool>) -> Self {
        outcomes.fold(Self(0, 0), |Self(part, all), is| Self(part + usize::from(is), all + 1))
    }

    pub fn percent(self) -> f64 {
        100.0 * self.0 as f64 / self.1 as f64
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.1}% ({} of {})", self.percent(), self.0, self.1)
    }
}

pub struct Loads<'a>(Vec<(&'a Visit, Load)>);

impl<'a> Loads<'a> {
    /// Those that were due before that second, and the rest.
    pub fn split(visits: &'a [Visit], loads: &[Load], second: f64) -> (Self, Self) {
        let all = visits.iter().zip(loads.iter().copied());
        let (before, after) = all.partition(|(visit, _)| visit.at < second);
        (Self(before), Self(after))
    }

    pub fn served(&self) -> Share {
        Share::of(self.0.iter().map(|(_, load)| load.wait.is_some()))
    }

    /// Of people, not of their pages.
    pub fn saw_our_page(&self) -> Share {
        let people = |counts: fn(&Load) -> bool| {
            let loads = self.0.iter().filter(|(_, load)| counts(load));
            loads.map(|(visit, _)| visit.visitor.address).collect::<HashSet<_>>().len()
        };
        Share(people(|load| load.saw_our_page), people(|_| true))
    }

    /// In seconds, by nearest rank. A failure is an endless wait.
    fn percentile(&self, percent: usize) -> f64 {
        let seconds = |load: &Load| load.wait.as_ref().map_or(f64::INFINITY, Duration::as_secs_f64);
        let mut waits: Vec<_> = self.0.iter().map(|(_, load)| seconds(load)).collect();
        waits.sort_by(f64::total_cmp);
        waits[(waits.len() * percent).div_ceil(100) - 1]
    }

    /// A percentile of the waits as a multiple of a calm day's, and a table's cell that gives both.
    pub fn against(&self, calm: &Self, percent: usize) -> (f64, String) {
        let (calm, now) = (calm.percentile(percent), self.percentile(percent));
        let cell = match (calm.is_finite(), now.is_finite()) {
            (true, true) => format!("{calm:.3} s, {now:.3} s: {:.2}", now / calm),
            (true, false) => format!("{calm:.3} s, failed"),
            (false, _) => return (f64::INFINITY, "failed when calm".to_owned()),
        };
        (now / calm, cell)
    }
}

/// A table's cells after the app and front, and each target with whether it was met.
pub struct Row {
    pub cells: Vec<String>,
    pub targets: Vec<(&'static str, bool)>,
}
