//! Whether some traffic is enough to be looked into.

use super::super::rate::{Headcount, NOTICEABLE, Rate, Tick};

#[derive(Clone, Copy, Debug, Default)]
pub struct Demand {
    work: Rate,
    /// Since the work was last slight.
    visitors: Headcount,
}

impl Demand {
    pub fn workers(&self) -> f64 {
        self.work.per_second
    }

    pub fn is_noticeable(&self) -> bool {
        self.workers() > NOTICEABLE && self.visitors.is_several()
    }

    pub fn add(&mut self, visitor: u64, work: f64) {
        self.work.add(work);
        self.visitors.add(visitor);
    }

    pub fn tick(&mut self, tick: Tick) {
        self.work.tick(tick.elapsed, tick.moment);
        if self.workers() < NOTICEABLE / 2.0 {
            self.visitors = Headcount::default();
        }
    }
}
