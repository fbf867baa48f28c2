//! Rates that forget.

/// An amount per second, averaged exponentially over the recent past.
#[derive(Clone, Copy, Debug, Default)]
pub struct Average {
    pub per_second: f64,
    /// Added since the last tick.
    pending: f64,
}

impl Average {
    pub fn add(&mut self, amount: f64) {
        self.pending += amount;
    }

    /// Takes in the `elapsed` seconds since the last tick. `window` is how far back it remembers.
    pub fn tick(&mut self, elapsed: f64, window: f64) {
        if self.pending != 0.0 || self.per_second != 0.0 {
            let current = std::mem::take(&mut self.pending) / elapsed;
            self.per_second += (current - self.per_second) * weight(elapsed, window);
        }
    }
}

/// How much the last `elapsed` seconds count in an average over `window` seconds.
pub fn weight(elapsed: f64, window: f64) -> f64 {
    1.0 - (-elapsed / window).exp()
}
