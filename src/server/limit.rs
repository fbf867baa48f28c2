//! The caps on open connections and descriptors, and the signals that go out to all connections.
//!
//! Each socket takes a descriptor when it opens, so a request on open ones counts nothing.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::{Notify, Semaphore, SemaphorePermit, watch};
use tokio_util::sync::CancellationToken;

use crate::clock;
use crate::events::Throttle;

const EVICTION_INTERVAL: Duration = Duration::from_millis(250);
/// Longer than eviction takes to make room, so that a burst does not take the gate out of service.
const FULL_AFTER: Duration = Duration::from_secs(3);
/// A shortage is over once no listener has met it for this long.
const SHORTAGE_GAP: Duration = Duration::from_secs(1);

/// The limit of the public listeners. Descriptors are the process's, so forwarding draws on it too.
pub static PUBLIC: OnceLock<ConnectionLimit> = OnceLock::new();

/// A client connection's place and descriptor.
pub type Permit = [SemaphorePermit<'static>; 2];

/// The right to keep a WebSocket or event stream open. Those are never evicted, so they are rationed.
pub struct Lease(&'static ConnectionLimit, Option<IpAddr>);

#[derive(Default)]
struct Leases {
    count: usize,
    by_client: HashMap<Option<IpAddr>, usize>,
}

pub struct ConnectionLimit {
    places: Semaphore,
    descriptors: Semaphore,
    max_places: usize,
    max_descriptors: usize,
    leases: Mutex<Leases>,
    last_lease_returned: Notify,
    pub end_event_streams: CancellationToken,
    /// When the latest shortage was first and last met.
    shortage: Mutex<Option<(Instant, Instant)>>,
    /// True once the server is stopping. Sent again while false to close idle and slow connections.
    signals: watch::Sender<bool>,
    /// Whether new connections go elsewhere, and so should the next request of those that are open.
    is_closed: AtomicBool,
    closing: CancellationToken,
    evictions: Throttle,
}

impl ConnectionLimit {
    pub fn new(connections: usize, descriptors: usize) -> Self {
        let [max_places, max_descriptors] =
            [connections, descriptors].map(|count| count.min(Semaphore::MAX_PERMITS));
        Self {
            places: Semaphore::new(max_places),
            descriptors: Semaphore::new(max_descriptors),
            max_places,
            max_descriptors,
            leases: Mutex::default(),
            last_lease_returned: Notify::new(),
            end_event_streams: CancellationToken::new(),
            shortage: Mutex::default(),
            signals: watch::Sender::new(false),
            is_closed: false.into(),
            closing: CancellationToken::new(),
            evictions: Throttle::new(EVICTION_INTERVAL, 1),
        }
    }

    /// The descriptors that no new client gets, so that those who are in can be forwarded.
    fn reserve(&self) -> usize {
        self.max_descriptors / 8
    }

    /// How many idle clients fit.
    pub fn capacity(&self) -> usize {
        self.max_places.min(self.max_descriptors - self.reserve())
    }

    /// The error says what has run out.
    pub fn try_acquire(&'static self) -> Result<Permit, &'static str> {
        let place = self.places.try_acquire().map_err(|_| "[limits] connections is reached")?;
        let has_spare = self.descriptors.available_permits() > self.reserve();
        let descriptor = has_spare.then(|| self.descriptors.try_acquire().ok()).flatten();
        Ok([place, descriptor.ok_or("the limit on open files is reached")?])
    }

    /// Waits for a descriptor to forward with, and makes room meanwhile.
    pub async fn descriptor(&'static self) -> Option<SemaphorePermit<'static>> {
        let mut permit = std::pin::pin!(self.descriptors.acquire());
        loop {
            match tokio::time::timeout(EVICTION_INTERVAL, &mut permit).await {
                Ok(permit) => return permit.ok(),
                Err(_) => self.evict_idle_and_slow(),
            }
        }
    }

    pub fn is_out_of_descriptors(&self) -> bool {
        self.descriptors.available_permits() == 0
    }

    /// Whether the last eighth of the room is in use, in which connections take turns.
    pub fn is_crowded(&self) -> bool {
        self.places.available_permits() <= self.max_places / 8
            || self.descriptors.available_permits() <= 2 * self.reserve()
    }

    /// Whether newcomers have had to wait for a while, and still do.
    pub fn is_full(&self) -> bool {
        (self.shortage.lock())
            .is_some_and(|(first, last)| last - first > FULL_AFTER && last.elapsed() < SHORTAGE_GAP)
    }

    /// Leases leave room for other requests, and a client holds no more than are left for others.
    /// `None` stands for all whose addresses are hidden, and has no share of its own.
    pub fn lease(&'static self, client: Option<IpAddr>) -> Option<Lease> {
        let mut leases = self.leases.lock();
        let left =
            (self.max_places - self.max_places / 4).min(self.max_descriptors / 3) - leases.count;
        let held = client.and(leases.by_client.get(&client)).map_or(0, |held| *held);
        // Clients that are already in must not find the whole reserve leased.
        let taken = self.max_places - self.places.available_permits() + leases.count;
        if held >= left || taken + self.reserve() / 2 >= self.max_descriptors {
            return None;
        }
        leases.count += 1;
        *leases.by_client.entry(client).or_default() += 1;
        Some(Lease(self, client))
    }

    pub async fn leases_returned(&self) {
        while self.leases.lock().count > 0 {
            self.last_lease_returned.notified().await;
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
            let (mut shortage, now) = (self.shortage.lock(), Instant::now());
            let ongoing = shortage.filter(|&(_, last)| now - last < SHORTAGE_GAP);
            *shortage = Some((ongoing.map_or(now, |(first, _)| first), now));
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

impl Drop for Lease {
    fn drop(&mut self) {
        let mut leases = self.0.leases.lock();
        leases.count -= 1;
        if leases.count == 0 {
            self.0.last_lease_returned.notify_one();
        }
        if let Some(held @ 2..) = leases.by_client.remove(&self.1) {
            leases.by_client.insert(self.1, held - 1);
        }
    }
}
