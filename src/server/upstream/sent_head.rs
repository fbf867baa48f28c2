//! A copy of the request head last sent, for a retry, and the hints that answered it.
//!
//! It is taken from the bytes on their way out. Cloning the head instead costs a browser's request
//! 3% more CPU.

use std::sync::Arc;

use axum::body::Body;
use http::Request;
use parking_lot::Mutex;

use super::early_hints::EarlyHints;

/// The most buffer space that is kept between requests.
const KEPT_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct SentHead(pub(super) Arc<Mutex<Head>>);

#[derive(Default)]
pub(super) struct Head {
    /// Whether the next write starts a request.
    pub is_new: bool,
    pub is_wanted: bool,
    pub hints: EarlyHints,
    pub text: Vec<u8>,
    /// Whether hyper may still hold bytes that it has offered.
    pub has_backlog: bool,
}

impl SentHead {
    /// Drops the last copy. The next request, which must have no body, is copied if `is_wanted`.
    pub fn renew(&self, is_wanted: bool) {
        let mut head = self.0.lock();
        // What is left of an earlier client's upload must never be taken for this request.
        head.is_wanted = is_wanted && !head.has_backlog;
        head.is_new = true;
        head.text.clear();
        head.text.shrink_to(KEPT_BYTES);
    }

    pub fn has_backlog(&self) -> bool {
        self.0.lock().has_backlog
    }

    pub fn take_hints(&self) -> EarlyHints {
        std::mem::take(&mut self.0.lock().hints)
    }

    pub fn request(&self) -> Option<Request<Body>> {
        let text = &self.0.lock().text;
        let mut fields = vec![httparse::EMPTY_HEADER; memchr::memchr_iter(b'\n', text).count()];
        let mut head = httparse::Request::new(&mut fields);
        head.parse(text).ok().filter(httparse::Status::is_complete)?;
        let request = Request::builder().method(head.method?).uri(head.path?);
        let request = head
            .headers
            .iter()
            .fold(request, |request, field| request.header(field.name, field.value));
        request.body(Body::empty()).ok()
    }
}
