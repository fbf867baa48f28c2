//! The strength at which hollow groups are challenged: the lowest that brings relief.

use super::average::Average;
use crate::engine::challenge::Strength;

/// How long a strength gets to show its effect, in seconds.
const TRIAL_SECONDS: f64 = 1.0;
/// How long a strength is kept before the next lower is tried. A failed try doubles it.
const MIN_HOLD_SECONDS: f64 = 30.0;
const MAX_HOLD_SECONDS: f64 = 600.0;

#[derive(Debug)]
pub struct Ladder {
    pub strength: Strength,
    /// The work that holders of a pass ask for, less those who go on to act as people.
    passing: Average,
    changed_at: f64,
    came_down: bool,
    hold_seconds: f64,
}

impl Default for Ladder {
    fn default() -> Self {
        Self {
            strength: Strength::Redirect,
            passing: Average::default(),
            changed_at: 0.0,
            came_down: false,
            hold_seconds: MIN_HOLD_SECONDS,
        }
    }
}

impl Ladder {
    pub fn note_pass(&mut self, cost: f64) {
        self.passing.add(cost);
    }

    /// `bearable` is the work, in workers, that may come through with passes.
    pub fn tick(&mut self, bearable: f64, elapsed: f64, now: f64) {
        self.passing.tick(elapsed, TRIAL_SECONDS);
        let (rung, held) = (self.strength as usize, now - self.changed_at);
        let next = match self.passing.per_second > bearable {
            true if held > TRIAL_SECONDS => rung + 1,
            false if held > self.hold_seconds => rung.wrapping_sub(1),
            _ => return,
        };
        let Some(&strength) = Strength::ALL.get(next) else { return };
        if next > rung && self.came_down && held < self.hold_seconds {
            self.hold_seconds = (2.0 * self.hold_seconds).min(MAX_HOLD_SECONDS);
        }
        (self.strength, self.changed_at, self.came_down) = (strength, now, next < rung);
        self.passing = Average::default();
    }
}
