//! Whether one URL is being asked for all at once. A crowd shows here in milliseconds, before the
//! usual's allowance has filled the site with a second of work that its copy would have to wait behind.

use super::super::rate::SEVERAL;

/// The URL that asks for the most work, and how far that leads the others and the usual pace.
#[derive(Debug, Default)]
pub struct Rush {
    url: u64,
    lead: f64,
    /// The lead that chance explains.
    limit: f64,
}

impl Rush {
    pub fn is_on(&self) -> bool {
        self.lead > self.limit
    }

    /// Gives whether the request is part of it. `burst` is the work that may come at once on any day.
    pub fn note(&mut self, url: u64, work: f64, burst: f64) -> bool {
        if self.url != url && self.lead > work {
            self.lead -= work;
            return false;
        }
        let limit = burst + SEVERAL as f64 * work;
        *self = Self { url, limit, lead: (self.lead + work).min(2.0 * limit) };
        self.is_on()
    }

    /// `work` is what could have passed freely since the last tick.
    pub fn tick(&mut self, work: f64) {
        self.lead = (self.lead - work).max(0.0);
    }
}
