//! The state of a client's connection or HTTP/2 stream, which sets its deadline.
//!
//! Requests only note the time here. One timer per connection checks now and then, which is cheaper
//! than a timer per read, and covers HTTP/2 and bodies, as hyper's header timeout does not.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use super::heads::Heads;
use crate::config::settings::Limits;
use crate::layer::view::Presence;

/// At the connection limit, a client gets this long, and must then move `MIN_RATE` bytes a second.
const GRACE: Duration = Duration::from_secs(2);
const MIN_RATE: u64 = 1024;

#[derive(Debug)]
pub struct Activity(Mutex<State>);

#[derive(Debug)]
pub struct State {
    pub in_flight: u32,
    /// Bodies that are waiting for the client to send or to read.
    pub stalls: u32,
    pub progressed: Instant,
    /// When the head now being read began, or the requests in flight did.
    began: Option<Instant>,
    /// Body bytes since then.
    pub moved: u64,
    pub heads: Heads,
    pub http2: bool,
    /// The client may still be sending a body that nobody reads.
    pub unread_body: bool,
    /// A response ended early, so the connection must not end cleanly.
    pub broken: bool,
    /// Whether to check that the client is still there, since it is queued or the site is quiet.
    pub check_peer: bool,
    /// The next write, which starts a response, may wait for those of other connections.
    pub may_queue: bool,
}

impl Activity {
    pub fn new() -> Self {
        let now = Instant::now();
        Self(Mutex::new(State {
            in_flight: 0,
            stalls: 0,
            progressed: now,
            began: Some(now),
            moved: 0,
            heads: Heads::default(),
            http2: false,
            unread_body: false,
            broken: false,
            check_peer: false,
            may_queue: false,
        }))
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }
}

impl Presence for Activity {
    fn check_presence(&self) {
        let mut state = self.lock();
        state.check_peer = !state.http2;
    }
}

impl State {
    /// Notes the bytes of a head. Only HTTP/1's count, since HTTP/2's may be pings.
    pub fn read(&mut self, bytes: &[u8]) {
        self.heads.read(bytes);
        if self.in_flight == 0 && !self.http2 && !bytes.is_empty() {
            self.progressed = Instant::now();
            self.began.get_or_insert(self.progressed);
        }
    }

    /// Notes a write. The last of a response comes with `end_request`, unless it `was_blocked`.
    pub fn wrote(&mut self, was_blocked: bool) {
        if !self.http2 && (was_blocked || self.in_flight > 0) {
            self.progressed = Instant::now();
        }
    }

    pub fn begin_request(&mut self) {
        // In HTTP/1, reading this request or answering the last has just noted the time.
        if self.http2 {
            self.progressed = Instant::now();
        }
        if self.in_flight == 0 {
            (self.began, self.moved) = (Some(self.progressed), 0);
        }
        self.in_flight += 1;
    }

    pub fn end_request(&mut self) {
        self.in_flight -= 1;
        if self.in_flight == 0 {
            (self.began, self.progressed) = (None, Instant::now());
        }
    }

    /// The connection's deadline; `None` while it is the site's turn.
    pub fn deadline(&mut self, limits: &Limits, quiet_for: Duration) -> Option<Instant> {
        self.check_peer = self.in_flight > 0
            && self.stalls == 0
            && !self.http2
            && self.progressed.elapsed() >= quiet_for;
        match (self.in_flight, self.began) {
            (0, Some(began)) => Some(began + limits.header_time),
            (0, None) => Some(self.progressed + limits.idle_time),
            // Each stream has a deadline of its own.
            _ if self.http2 => None,
            _ => self.stalled_since().map(|since| since + limits.body_time),
        }
    }

    /// Since when a body has been waiting for the client.
    pub fn stalled_since(&self) -> Option<Instant> {
        (self.stalls > 0).then_some(self.progressed)
    }

    /// Whether the client holds a permit without using it.
    pub fn is_idle_or_slow(&self) -> bool {
        let age = self.began.unwrap_or(self.progressed).elapsed();
        let is_slow =
            self.moved < MIN_RATE * age.as_secs() || self.progressed.elapsed() > 5 * GRACE;
        age > GRACE && (self.in_flight == 0 || (self.stalls > 0 && is_slow))
    }
}
