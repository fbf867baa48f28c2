//! Closing a connection whose time is up.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::activity::Activity;
use crate::config::settings::Limits;

/// The longest time between two checks of a connection.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

/// How a connection is to be closed.
pub enum Close {
    /// Answer what is in flight, then close.
    Gracefully,
    Now,
}

/// Returns when the connection is past its deadline or evicted, or the server is stopping.
pub async fn watch(
    limits: &Limits,
    activity: &Activity,
    signals: &mut watch::Receiver<bool>,
) -> Close {
    // The deadline can move closer, but by no more than this between two checks.
    let interval =
        limits.header_time.min(limits.body_time).min(limits.idle_time).min(POLL_INTERVAL);
    loop {
        let (now, deadline) = (Instant::now(), activity.lock().deadline(limits, interval));
        if deadline.is_some_and(|deadline| deadline <= now) {
            return Close::Now;
        }
        if activity.lock().check_peer {
            // The connection runs first on the next turn, and does the check.
            tokio::task::yield_now().await;
        }
        let next_check = deadline.map_or(now + interval, |deadline| deadline.min(now + interval));
        if tokio::time::timeout_at(next_check.into(), signals.changed()).await.is_ok() {
            if *signals.borrow() {
                return Close::Gracefully;
            } else if activity.lock().is_idle_or_slow() {
                return Close::Now;
            } else if activity.lock().http2 {
                // HTTP/2's way to say `Connection: close`.
                return Close::Gracefully;
            }
        }
    }
}
