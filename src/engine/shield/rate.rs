//! The shield's spans of time, and rates that forget.

/// What counts as now: long enough to even out chance, and short enough to catch a swarm's onset.
pub const MOMENT: f64 = 3.0;
/// How long a finding stands without new evidence. Longer than a swarm's pauses, so nothing flaps.
pub const HOLD: f64 = 30.0;
/// What counts as lately: longer than any burst, and short against the day's rise and fall.
pub const LATELY: f64 = 600.0;
/// What counts as lasting: longer than a link brings a crowd.
pub const LASTING: f64 = 6.0 * 3600.0;

/// An amount per second, averaged exponentially over a span.
#[derive(Clone, Copy, Debug)]
pub struct Rate {
    pub per_second: f64,
    span: f64,
}

impl Rate {
    pub fn over(span: f64) -> Self {
        Self { per_second: 0.0, span }
    }

    pub fn add(&mut self, amount: f64) {
        self.per_second += amount / self.span;
    }

    pub fn tick(&mut self, elapsed: f64) {
        self.per_second *= (-elapsed / self.span).exp();
    }
}

impl Default for Rate {
    fn default() -> Self {
        Self::over(MOMENT)
    }
}
