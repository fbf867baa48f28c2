//! How many connections are open, and the calls that go out to all of them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};

use crate::clock;
use crate::events::Throttle;

pub struct Occupancy {
    seats: Arc<Semaphore>,
    /// True once the server is stopping. A change that leaves it false asks dawdlers to leave.
    calls: watch::Sender<bool>,
    room_calls: Throttle,
}

impl Occupancy {
    pub fn new(seats: usize) -> Self {
        let seats = Arc::new(Semaphore::new(seats.min(Semaphore::MAX_PERMITS)));
        Self {
            seats,
            calls: watch::Sender::new(false),
            room_calls: Throttle::new(Duration::from_millis(250), 1),
        }
    }

    pub fn seat(&self) -> Option<OwnedSemaphorePermit> {
        self.seats.clone().try_acquire_owned().ok()
    }

    /// Holding the result also makes `drain` wait.
    pub fn listen(&self) -> watch::Receiver<bool> {
        let mut calls = self.calls.subscribe();
        if *calls.borrow() {
            calls.mark_changed();
        }
        calls
    }

    pub fn make_room(&self) {
        if self.room_calls.admits(clock::now()) {
            self.calls.send_modify(|_| {});
        }
    }

    pub async fn stopping(&self) {
        let _ = self.listen().wait_for(|stopping| *stopping).await;
    }

    /// Stops the listeners, and waits until every request in flight is answered.
    pub async fn drain(&self) {
        self.calls.send_replace(true);
        self.calls.closed().await;
    }
}
