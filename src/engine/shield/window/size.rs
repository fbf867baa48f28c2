//! How many requests of the excess may be at the site: a congestion window.

use super::super::rate::FEW;

/// Where it starts: what the smallest sites work on at once.
const INITIAL: f64 = 4.0;
/// It shrinks when more than this share of a round's work is late. Less is chance.
const LATE_SHARE: f64 = 0.3;
/// The share that it loses then, which leaves the site busy. Until that first happens, it grows as fast.
const CUT: f64 = 0.25;
/// The places that it gains in a round after that. Each that is too many makes people wait.
const GROWTH: f64 = 0.5;

#[derive(Debug)]
pub struct Size {
    places: f64,
    has_shrunk: bool,
    /// The mean cost of the excess, which measures a round: cheap files say little of the workers.
    cost: f64,
    /// This round's work, and the late part of it.
    work: f64,
    late: f64,
}

impl Default for Size {
    fn default() -> Self {
        Self { places: INITIAL, has_shrunk: false, cost: 0.0, work: 0.0, late: 0.0 }
    }
}

impl Size {
    pub fn places(&self) -> usize {
        self.places as usize
    }

    pub fn note_start(&mut self, cost: f64) {
        self.cost += (cost - self.cost) / if self.cost == 0.0 { 1.0 } else { self.round() };
    }

    /// Notes any request's answer, or that it is late, while so many places are `used`.
    pub fn note(&mut self, cost: f64, is_late: bool, used: usize) {
        // One costly request is not a round by itself.
        let work = cost.min(self.cost);
        (self.work, self.late) = (self.work + work, self.late + f64::from(is_late) * work);
        if self.work <= self.round() * self.cost {
            return;
        }
        if self.late > LATE_SHARE * self.work {
            self.places = ((1.0 - CUT) * self.places.min(used as f64 + FEW)).max(1.0);
            self.has_shrunk = true;
        } else if used as f64 + 1.0 >= self.places {
            self.places =
                if self.has_shrunk { self.places + GROWTH } else { self.places / (1.0 - CUT) };
        }
        (self.work, self.late) = (0.0, 0.0);
    }

    /// The answers after which a change has shown its effect.
    fn round(&self) -> f64 {
        self.places + FEW
    }
}
