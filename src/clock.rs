//! The one place that reads the system's clock.
//!
//! Budgets, bans and all other deadlines run on [`now`], which never goes back. A time that others
//! read or wrote, as in a pass, a signature or the history, is a [`time_of_day`].

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use crate::engine::time::{Moment, SECOND};

/// How often the system's clock is consulted, so that most readings take one call and write nothing.
const CHECK_INTERVAL: u64 = SECOND / 1000;

static START: LazyLock<Instant> = LazyLock::new(Instant::now);
/// The latest time that the system's clock has implied for `START`.
static STARTED_AT: AtomicU64 = AtomicU64::new(0);
/// How far it has been set back from that.
static SETBACK: AtomicU64 = AtomicU64::new(0);
/// In nanoseconds from `START`.
static NEXT_CHECK: AtomicU64 = AtomicU64::new(0);

/// The time of day, except that it runs on when the system's clock is set back.
pub fn now() -> Moment {
    let since_start = || START.elapsed().as_nanos() as u64;
    let mut elapsed = since_start();
    if elapsed >= NEXT_CHECK.load(Acquire) {
        // In this order, a pause between the two readings cannot put the clock ahead.
        let system = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        elapsed = since_start();
        let started_at = (system.as_nanos() as u64).saturating_sub(elapsed);
        let setback = STARTED_AT.fetch_max(started_at, Relaxed).saturating_sub(started_at);
        SETBACK.store(if setback < SECOND { 0 } else { setback }, Relaxed);
        NEXT_CHECK.store(elapsed + CHECK_INTERVAL, Release);
    }
    Moment(STARTED_AT.load(Relaxed) + elapsed)
}

/// What the system's clock, as it is set now, shows at that moment.
pub fn shown_at(moment: Moment) -> Moment {
    Moment(moment.0.saturating_sub(SETBACK.load(Relaxed)))
}

pub fn time_of_day() -> Moment {
    shown_at(now())
}
