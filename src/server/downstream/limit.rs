//! The caps on open connections and descriptors, and the signals that go out to all connections.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use crate::clock;
use crate::events::Throttle;

const EVICTION_INTERVAL: Duration = Duration::from_millis(250);

/// A connection's place, and two descriptors: its own, and one to forward with.
pub struct Permit {
    _place: OwnedSemaphorePermit,
    _descriptors: OwnedSemaphorePermit,
}

pub struct ConnectionLimit {
    places: Arc<Semaphore>,
    descriptors: Arc<Semaphore>,
    /// True once the server is stopping. Sent again while false to close idle and slow connections.
    signals: watch::Sender<bool>,
    /// Whether new connections go elsewhere, and so should the next request of those that are open.
    is_closed: AtomicBool,
    closing: CancellationToken,
    evictions: Throttle,
}

impl ConnectionLimit {
    pub fn new(connections: usize, descriptors: usize) -> Self {
        let semaphore = |count: usize| Arc::new(Semaphore::new(count.min(Semaphore::MAX_PERMITS)));
        Self {
            places: semaphore(connections),
            descriptors: semaphore(descriptors),
            signals: watch::Sender::new(false),
            is_closed: false.into(),
            closing: CancellationToken::new(),
            evictions: Throttle::new(EVICTION_INTERVAL, 1),
        }
    }

    /// The error says what has run out.
    pub fn try_acquire(&self) -> Result<Permit, &'static str> {
        let place = self.places.clone().try_acquire_owned();
        let descriptors = self.descriptors.clone().try_acquire_many_owned(2);
        Ok(Permit {
            _place: place.map_err(|_| "[limits] connections is reached")?,
            _descriptors: descriptors.map_err(|_| "the limit on open files is reached")?,
        })
    }

    /// Waits for one more descriptor, and makes room meanwhile.
    pub async fn spare_descriptor(&self) -> Result<OwnedSemaphorePermit, AcquireError> {
        let mut permit = std::pin::pin!(self.descriptors.clone().acquire_owned());
        loop {
            match tokio::time::timeout(EVICTION_INTERVAL, &mut permit).await {
                Ok(permit) => return permit,
                Err(_) => self.evict_idle_and_slow(),
            }
        }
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

    /// Takes no lock, since every response asks.
    pub fn is_closed(&self) -> bool {
        self.is_closed.load(Relaxed)
    }

    pub async fn closed(&self) {
        self.closing.cancelled().await;
    }

    /// Stops the listeners.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
        self.closing.cancel();
    }

    /// Closes the idle connections, and waits until every request in flight is answered.
    pub async fn drain(&self) {
        self.close();
        self.signals.send_replace(true);
        self.signals.closed().await;
    }
}
