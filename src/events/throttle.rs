//! A cap on how often something is logged.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use crate::engine::limit::Quota;
use crate::engine::time::Moment;

#[derive(Debug)]
pub struct Throttle {
    quota: Quota,
    refilled_at: AtomicU64,
}

impl Throttle {
    pub const fn new(interval: Duration, burst: u32) -> Self {
        Self::of(Quota { interval: interval.as_nanos() as u64, burst })
    }

    pub const fn of(quota: Quota) -> Self {
        Self { quota, refilled_at: AtomicU64::new(0) }
    }

    /// Whether one more may be logged now. A refusal writes nothing, so threads in a flood do not contend.
    pub fn admits(&self, now: Moment) -> bool {
        let taken = self.refilled_at.fetch_update(Relaxed, Relaxed, |until| {
            let mut until = Moment(until);
            self.quota.take(&mut until, now).ok().map(|()| until.0)
        });
        taken.is_ok()
    }
}
