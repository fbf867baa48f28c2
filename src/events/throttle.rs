//! A cap on how often something is logged.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::engine::rate::Quota;
use crate::engine::time::Moment;

#[derive(Debug)]
pub struct Throttle {
    quota: Quota,
    paid_until: AtomicU64,
    skipped: AtomicU64,
}

impl Throttle {
    pub const fn new(interval: Duration, burst: u32) -> Self {
        let quota = Quota { interval: interval.as_nanos() as u64, burst };
        Self { quota, paid_until: AtomicU64::new(0), skipped: AtomicU64::new(0) }
    }

    /// `None` if this line is to be skipped; else how many were since the last.
    pub fn pass(&self, now: Moment) -> Option<u64> {
        let taken = self.paid_until.fetch_update(Relaxed, Relaxed, |until| {
            let mut until = Moment(until);
            self.quota.take(&mut until, now).ok().map(|()| until.0)
        });
        if taken.is_err() {
            self.skipped.fetch_add(1, Relaxed);
        }
        taken.ok().map(|_| self.skipped.swap(0, Relaxed))
    }
}
