//! The cap on open connections, and the signals that go out to all of them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::clock;
use crate::events::Throttle;

pub struct ConnectionLimit {
    permits: Arc<Semaphore>,
    /// True once the server is stopping. Sent again while false to close idle and slow connections.
    signals: watch::Sender<bool>,
    evictions: Throttle,
}

impl ConnectionLimit {
    pub fn new(permits: usize) -> Self {
        let permits = Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS)));
        Self {
            permits,
            signals: watch::Sender::new(false),
            evictions: Throttle::new(Duration::from_millis(250), 1),
        }
    }

    pub fn try_acquire(&self) -> Option<OwnedSemaphorePermit> {
        self.permits.clone().try_acquire_owned().ok()
    }

    /// Receives the signals. `drain` waits until every receiver is dropped.
    pub fn subscribe(&self) -> watch::Receiver<bool> {
        let mut signals = self.signals.subscribe();
        if *signals.borrow() {
            signals.mark_changed();
        }
        signals
    }

    pub fn evict_idle_and_slow(&self) {
        if self.evictions.admits(clock::now()) {
            self.signals.send_modify(|_| {});
        }
    }

    pub async fn stopping(&self) {
        let _ = self.subscribe().wait_for(|stopping| *stopping).await;
    }

    /// Stops the listeners, and waits until every request in flight is answered.
    pub async fn drain(&self) {
        self.signals.send_replace(true);
        self.signals.closed().await;
    }
}
