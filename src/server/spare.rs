//! A copy of the request head last sent, in case it must be sent again. It is taken from the bytes
//! on their way out, which costs far less than cloning the request.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Body;
use http::Request;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::outlet::Outlet;

/// An idle connection keeps no larger a buffer.
const KEPT_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct Spare(Arc<Mutex<Head>>);

#[derive(Default)]
struct Head {
    is_wanted: bool,
    text: Vec<u8>,
}

impl Spare {
    /// Drops the last copy. The next request, which must have no body, is copied if `is_wanted`.
    pub fn renew(&self, is_wanted: bool) {
        let mut head = self.0.lock();
        head.is_wanted = is_wanted;
        head.text.clear();
        head.text.shrink_to(KEPT_BYTES);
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

/// A stream to the site that fills a [`Spare`].
pub struct Copying {
    pub outlet: Outlet,
    pub spare: Spare,
}

impl AsyncRead for Copying {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.outlet.poll_read(context, buffer)
    }
}

impl AsyncWrite for Copying {
    /// hyper offers a head whole.
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut head = self.spare.0.lock();
        if !std::mem::take(&mut head.is_wanted) {
            return self.outlet.poll_write(context, &[IoSlice::new(bytes)]);
        }
        head.text.extend_from_slice(bytes);
        self.outlet.poll_post(context, &[IoSlice::new(bytes)])
    }

    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outlet.poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outlet.poll_shutdown(context)
    }
}
