//! What a client's connection is doing, from which follows how long it may go on doing it.
//!
//! Requests only note the time here. One timer per connection looks now and then, which is cheaper
//! than a timer per read, and covers HTTP/2 and bodies, as hyper's header timeout does not.

use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};

use crate::config::settings::Limits;

/// When room is short, a client gets this long, and must then move this many bytes a second.
const GRACE: Duration = Duration::from_secs(2);
const SLOWEST_RATE: u64 = 1024;

#[derive(Debug)]
pub struct Activity(Mutex<Phase>);

#[derive(Debug)]
pub struct Phase {
    pub in_flight: u32,
    /// Bodies that are waiting for the client to send or to read.
    pub stalls: u32,
    pub progressed: Instant,
    /// When the head now being read began, or the requests in flight did.
    began: Option<Instant>,
    /// Body bytes since then.
    pub moved: u64,
    /// The start of an HTTP/1 request, as sent.
    pub head: Vec<u8>,
    pub http2: bool,
    /// The client may still be sending a body that nobody reads.
    pub unread_body: bool,
    /// A response ended early, so the connection must not end cleanly.
    pub broken: bool,
    /// The site has been quiet for a while, so it is time to see whether the client is still there.
    pub check_peer: bool,
    /// The next write, which starts a response, may wait for those of other connections.
    pub may_post: bool,
}

impl Activity {
    pub fn new() -> Self {
        let now = Instant::now();
        Self(Mutex::new(Phase {
            in_flight: 0,
            stalls: 0,
            progressed: now,
            began: Some(now),
            moved: 0,
            head: Vec::new(),
            http2: false,
            unread_body: false,
            broken: false,
            check_peer: false,
            may_post: false,
        }))
    }

    pub fn lock(&self) -> MutexGuard<'_, Phase> {
        self.0.lock()
    }
}

impl Phase {
    /// HTTP/2's pings are bytes too, so only HTTP/1's count.
    pub fn read(&mut self, bytes: &[u8], most_head: usize) {
        if self.in_flight == 0 && !self.http2 && !bytes.is_empty() {
            self.progressed = Instant::now();
            self.began.get_or_insert(self.progressed);
            self.head.extend_from_slice(
                &bytes[..bytes.len().min(most_head.saturating_sub(self.head.len()))],
            );
        }
    }

    /// The last write of a response follows `end_request` at once, unless it `was_blocked`.
    pub fn wrote(&mut self, was_blocked: bool) {
        if !self.http2 && (was_blocked || self.in_flight > 0) {
            self.progressed = Instant::now();
        }
    }

    pub fn begin_request(&mut self) {
        // Otherwise `read` has just noted the time.
        if self.head.is_empty() || self.http2 {
            self.progressed = Instant::now();
        }
        if self.in_flight == 0 {
            (self.began, self.moved) = (Some(self.progressed), 0);
        }
        self.in_flight += 1;
        self.head.clear();
        self.head.shrink_to(1024);
    }

    pub fn end_request(&mut self) {
        self.in_flight -= 1;
        if self.in_flight == 0 {
            (self.began, self.progressed) = (None, Instant::now());
        }
    }

    /// The connection's deadline; `None` while it is the site's turn.
    pub fn look(&mut self, limits: &Limits, quiet_for: Duration) -> Option<Instant> {
        self.check_peer = self.in_flight > 0
            && self.stalls == 0
            && !self.http2
            && self.progressed.elapsed() >= quiet_for;
        match (self.in_flight, self.began) {
            (0, Some(began)) => Some(began + limits.header_time),
            (0, None) => Some(self.progressed + limits.idle_time),
            _ => (self.stalls > 0).then(|| self.progressed + limits.body_time),
        }
    }

    /// Whether the client holds a seat without using it.
    pub fn is_dawdling(&self) -> bool {
        let age = self.began.unwrap_or(self.progressed).elapsed();
        let crawling =
            self.moved < SLOWEST_RATE * age.as_secs() || self.progressed.elapsed() > 5 * GRACE;
        age > GRACE && (self.in_flight == 0 || (self.stalls > 0 && crawling))
    }
}
