//! What happens between sending a request and its final response: the upload, and interim responses.
//!
//! hyper cannot send a 103, so the links of Early Hints go in the final response, where browsers
//! and CDNs act on them too.

use http::{HeaderMap, HeaderValue, StatusCode, header};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

/// Links are added only up to this size of head. An nginx in front refuses one over 4 KiB.
const MAX_HEAD_BYTES: usize = 3 << 10;

/// Whose turn it is in an upload, so that a slow client is not taken for a slow site.
#[derive(Clone, Copy, Debug)]
pub enum Turn {
    Client,
    SiteSince(Instant),
    ClientFailed,
}

#[derive(Default)]
pub struct Interim {
    /// `None` until a body is read.
    pub turn: Mutex<Option<Turn>>,
    pub body_wanted: Notify,
    pub hints: Mutex<HeaderMap>,
}

impl Interim {
    pub fn note(&self, status: StatusCode, headers: &HeaderMap) {
        self.body_wanted.notify_one();
        if status == StatusCode::EARLY_HINTS {
            add_links(headers, &mut self.hints.lock());
        }
    }
}

/// Adds the links that a head does not have yet, while it has room.
pub fn add_links(hints: &HeaderMap, head: &mut HeaderMap) {
    let line_bytes = |name: &str, value: &HeaderValue| name.len() + value.len() + ": \r\n".len();
    for link in hints.get_all(header::LINK) {
        let size: usize = head.iter().map(|(name, value)| line_bytes(name.as_str(), value)).sum();
        let repeats =
            |line: &HeaderValue| memchr::memmem::find(line.as_bytes(), link.as_bytes()).is_some();
        if size + line_bytes("link", link) <= MAX_HEAD_BYTES
            && !head.get_all(header::LINK).iter().any(repeats)
        {
            head.append(header::LINK, link.clone());
        }
    }
}
