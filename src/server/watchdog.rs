//! Ending a connection that overstays its limits.

use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::activity::Activity;
use crate::config::settings::Limits;

/// How often a connection is looked at, at the least.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

pub enum Call {
    /// Answer what is in flight, then close.
    Finish,
    Close,
}

/// Returns when the connection has overstayed, or the server is stopping.
pub async fn watch(
    limits: &Limits,
    activity: &Activity,
    calls: &mut watch::Receiver<bool>,
) -> Call {
    // The deadline can move closer, but by no more than this between two looks.
    let look_every =
        limits.header_time.min(limits.body_time).min(limits.idle_time).min(POLL_INTERVAL);
    loop {
        let (now, deadline) = (Instant::now(), activity.lock().look(limits, look_every));
        if deadline.is_some_and(|deadline| deadline <= now) {
            return Call::Close;
        }
        if activity.lock().check_peer {
            // The connection runs first on the next turn, and does the check.
            tokio::task::yield_now().await;
        }
        let next_look =
            deadline.map_or(now + look_every, |deadline| deadline.min(now + look_every));
        if tokio::time::timeout_at(next_look.into(), calls.changed()).await.is_ok() {
            if *calls.borrow() {
                return Call::Finish;
            } else if activity.lock().is_dawdling() {
                return Call::Close;
            }
        }
    }
}
