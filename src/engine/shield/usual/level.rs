//! How many requests a second are usual at this hour.

use super::super::rate::{CLEARLY, LASTING, LATELY, Rate, Tick};
use crate::engine::time::DAY_SECONDS;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Level {
    /// For each hour of the day, the pace of its busier days. Zero until that hour has been seen.
    hours: [f64; 24],
    hour: usize,
    /// Requests a second, over the last minutes of learning.
    pace: f64,
    /// How long it has learned.
    pub seconds: f64,
    /// Those known to be people while nothing else is learned, and for how long that has been.
    #[serde(skip)]
    people: Rate,
    #[serde(skip)]
    pause: f64,
}

impl Level {
    pub fn per_second(&self) -> f64 {
        self.hours[self.hour]
    }

    pub fn is_sound(&self) -> bool {
        let mut figures = self.hours.iter().chain([&self.pace, &self.seconds]);
        self.hour < self.hours.len() && figures.all(|figure| figure.is_finite() && *figure >= 0.0)
    }

    /// Counts a person among traffic that is not learned from. That can only raise the level.
    pub fn count_person(&mut self) {
        self.people.add(1.0);
    }

    /// Learns that so many requests came in so many seconds.
    pub fn learn(&mut self, count: f64, elapsed: f64) {
        // At first the span is short, since returning visitors only begin to be known.
        let span = (self.seconds / 2.0).min(LATELY);
        self.pace = (self.pace * span + count) / (span + elapsed);
        (self.seconds, self.people, self.pause) = (self.seconds + elapsed, Rate::default(), 0.0);
        // It rises at once. It falls over a week, in which this hour comes seven times.
        let kept = if span < LATELY { 0.0 } else { (-elapsed / LASTING).exp() };
        let level = &mut self.hours[self.hour];
        *level = self.pace + (*level - self.pace).max(0.0) * kept;
    }

    pub fn tick(&mut self, tick @ Tick { now, elapsed, moment }: Tick) {
        self.hour = ((now / DAY_SECONDS as f64).fract() * self.hours.len() as f64) as usize;
        let level = &mut self.hours[self.hour];
        if *level == 0.0 {
            *level = self.pace;
        }
        // The level keeps this rate's peaks, so its span grows until those are no longer chance.
        self.pause += elapsed;
        let moment = (self.pause / CLEARLY).min(LATELY).max(CLEARLY * moment);
        self.people.tick(Tick { moment, ..tick });
        self.pace = self.pace.max(self.people.per_second);
        *level = level.max(self.people.per_second);
    }
}
