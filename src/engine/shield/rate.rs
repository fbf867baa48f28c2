//! The shield's common measures, and rates that forget.

/// What counts as now: long enough to even out chance, and short enough to catch a swarm's onset.
pub const MOMENT: f64 = 3.0;
/// How long a finding stands without new evidence. Longer than a swarm's pauses, so nothing flaps.
pub const HOLD: f64 = 30.0;
/// What counts as lately: longer than any burst, and short against the day's rise and fall.
pub const LATELY: f64 = 600.0;
/// What counts as lasting: longer than a link brings a crowd.
pub const LASTING: f64 = 6.0 * 3600.0;

/// The workers that the excess must ask for before it is looked into. Less harms no site.
pub const NOTICEABLE: f64 = 0.6;
/// Fewer visitors than this leave too much to chance, and one person's tabs or one crawler are no swarm.
pub const SEVERAL: usize = 8;

/// The time as the parts are told it.
#[derive(Clone, Copy, Debug)]
pub struct Tick {
    pub now: f64,
    pub elapsed: f64,
    /// [`MOMENT`], or longer where pages are so slow that it would hold too few of them.
    pub moment: f64,
}

/// About how many visitors there have been, as a bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub struct Headcount(u64);

impl Headcount {
    pub fn add(&mut self, visitor: u64) {
        self.0 |= 1_u64.rotate_left(visitor as u32);
    }

    pub fn is_several(self) -> bool {
        self.0.count_ones() as usize >= SEVERAL
    }
}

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

    /// Gives what that adds to the rate.
    pub fn add(&mut self, amount: f64) -> f64 {
        self.per_second += amount / self.span;
        amount / self.span
    }

    pub fn tick(&mut self, elapsed: f64, span: f64) {
        *self = Self { per_second: self.per_second * (-elapsed / span).exp(), span };
    }
}

impl Default for Rate {
    fn default() -> Self {
        Self::over(MOMENT)
    }
}
