//! Idle connections to upstreams. Each thread keeps its own, so taking one needs no lock.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::time::Instant;

use super::connection::Connection;
use crate::engine::net::Upstream;
use crate::server::limit::PUBLIC;

/// For each thread. It is lowered so that all threads keep at most an eighth of the descriptors.
static MAX_IDLE: AtomicUsize = AtomicUsize::new(256);
/// How long a connection is reused, so that a name's new address is found under steady load.
const LIFETIME: Duration = Duration::from_secs(30);

thread_local! {
    static IDLE: RefCell<Vec<Connection>> = const { RefCell::new(Vec::new()) };
}

/// Lowers the number of connections that each thread keeps.
pub fn limit_idle(max: usize) {
    MAX_IDLE.fetch_min(max.max(1), Ordering::Relaxed);
}

/// Takes the most recently used connection, which the origin is least likely to have closed.
pub fn take(upstream: &Arc<Upstream>) -> Option<Connection> {
    let now = Instant::now();
    IDLE.with_borrow_mut(|idle| {
        let usable = |one: &Connection| one.is_ready() && one.upstream == *upstream;
        std::iter::from_fn(|| idle.iter().rposition(usable).map(|index| idle.remove(index)))
            .find(|one| is_fresh(one, now))
    })
}

/// Returns a connection whose response has just been read to its end.
pub fn release(connection: Connection) {
    // A request on another thread may be waiting for its descriptor.
    if connection.is_closed() || PUBLIC.get().is_some_and(|limit| limit.is_out_of_descriptors()) {
        return;
    }
    let _ = IDLE.try_with(|idle| {
        let mut idle = idle.borrow_mut();
        if idle.len() >= MAX_IDLE.load(Ordering::Relaxed) {
            idle.remove(0);
        }
        idle.push(connection);
    });
}

/// Closes this thread's idle connections that are past their time, for as long as it runs.
pub async fn close_expired() {
    loop {
        tokio::time::sleep(LIFETIME / 6).await;
        let now = Instant::now();
        IDLE.with_borrow_mut(|idle| idle.retain(|one| is_fresh(one, now) && !one.is_closed()));
    }
}

fn is_fresh(connection: &Connection, now: Instant) -> bool {
    now < connection.opened + LIFETIME
}
