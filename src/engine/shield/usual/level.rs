//! How many requests a second are usual at this hour.

use super::super::rate::{LASTING, LATELY, Rate, Tick};

const HOUR: f64 = 3600.0;

#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Level {
    /// For each hour of the day, the pace of its busier days. Zero until that hour has been seen.
    hours: [f64; 24],
    hour: usize,
    /// Requests a second, over the last minutes of learning.
    pace: f64,
    /// How long it has learned.
    pub seconds: f64,
    /// Those known to be people while nothing else is learned.
    #[serde(skip)]
    people: Option<Rate>,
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
        self.people.get_or_insert(Rate::over(LATELY)).add(1.0);
    }

    /// Learns that so many requests came in so many seconds.
    pub fn learn(&mut self, count: f64, elapsed: f64) {
        // At first the span is short, since returning visitors only begin to be known.
        let span = (self.seconds / 2.0).min(LATELY);
        self.pace = (self.pace * span + count) / (span + elapsed);
        (self.seconds, self.people) = (self.seconds + elapsed, None);
        // It rises at once. It falls over a week, in which this hour comes seven times.
        let kept = if span < LATELY { 0.0 } else { (-elapsed / LASTING).exp() };
        let level = &mut self.hours[self.hour];
        *level = self.pace + (*level - self.pace).max(0.0) * kept;
    }

    pub fn tick(&mut self, Tick { now, elapsed, moment }: Tick) {
        self.hour = (now / HOUR) as usize % self.hours.len();
        let level = &mut self.hours[self.hour];
        if *level == 0.0 {
            *level = self.pace;
        }
        if let Some(people) = &mut self.people {
            people.tick(elapsed, 2.0 * moment);
            self.pace = self.pace.max(people.per_second);
            *level = level.max(people.per_second);
        }
    }
}
