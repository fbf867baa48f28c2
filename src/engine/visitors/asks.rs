//! How often in a row a client has been challenged for one URL, and has not answered.

use super::Visitors;
use super::record::second;
use super::table::Entry;
use crate::engine::time::Moment;

/// Longer than one round of a challenge takes a slow phone.
const ROUND_SECONDS: u32 = 10;

#[derive(Clone, Copy, Debug, Default)]
pub struct Asks {
    until: u32,
    page: u16,
    count: u8,
}

impl Entry for Asks {
    fn expiry(&self) -> Moment {
        Moment::from_seconds(self.until.into())
    }
}

impl Visitors {
    /// Gives the count, with this one. The key stands for a client and a path.
    pub fn note_ask(&self, key: u64, target: &str, now: Moment) -> u8 {
        let (page, until) = (self.page(target), second(now).saturating_add(ROUND_SECONDS));
        self.asks.upsert(key, now, |asks| {
            let count = if asks.page == page { asks.count.saturating_add(1) } else { 1 };
            *asks = Asks { until, page, count };
            count
        })
    }

    pub fn forget_asks(&self, key: u64, now: Moment) {
        self.asks.update(key, now, |asks| asks.count = 0);
    }
}
