//! A copy of the request head last sent, for a retry.
//!
//! It is taken from the bytes on their way out. Cloning the head instead costs a browser's request
//! 3% more CPU.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::body::Body;
use http::Request;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::server::io::BatchedWriter;

/// The most buffer space that is kept between requests.
const KEPT_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct SentHead(Arc<Mutex<Head>>);

#[derive(Default)]
struct Head {
    is_wanted: bool,
    text: Vec<u8>,
    /// Whether hyper may still hold bytes that it has offered.
    has_backlog: bool,
}

impl SentHead {
    /// Drops the last copy. The next request, which must have no body, is copied if `is_wanted`.
    pub fn renew(&self, is_wanted: bool) {
        let mut head = self.0.lock();
        // What is left of an earlier client's upload must never be taken for this request.
        head.is_wanted = is_wanted && !head.has_backlog;
        head.text.clear();
        head.text.shrink_to(KEPT_BYTES);
    }

    pub fn has_backlog(&self) -> bool {
        self.0.lock().has_backlog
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

/// A stream to the site that fills a [`SentHead`]. A head that it copies is a whole request, so it
/// is queued for a batch.
pub struct UpstreamStream {
    pub writer: BatchedWriter,
    pub sent_head: SentHead,
}

impl AsyncRead for UpstreamStream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        self.writer.poll_read(context, buffer)
    }
}

impl AsyncWrite for UpstreamStream {
    /// hyper offers a head whole.
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let mut head = self.sent_head.0.lock();
        head.has_backlog = true;
        if !std::mem::take(&mut head.is_wanted) {
            return self.writer.poll_write(context, &[IoSlice::new(bytes)]);
        }
        head.text.extend_from_slice(bytes);
        self.writer.poll_queue(context, &[IoSlice::new(bytes)])
    }

    /// hyper flushes only once its own buffer is empty.
    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.sent_head.0.lock().has_backlog = false;
        self.writer.poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::server::io::Transport;

    const HEAD: &[u8] = b"GET /a?b HTTP/1.1\r\nhost: a\r\ncookie: 1\r\ncookie: \xff\r\n\r\n";

    #[tokio::test]
    async fn a_head_is_copied_but_never_the_rest_of_an_upload() {
        let ((ours, _theirs), sent_head) = (tokio::io::duplex(1024), SentHead::default());
        let writer = BatchedWriter::new(Transport::Other(Box::new(ours)));
        let mut stream = UpstreamStream { writer, sent_head: sent_head.clone() };
        for is_flushed in [false, true] {
            sent_head.renew(false);
            stream.write_all(b"the start of a body").await.unwrap();
            assert!(sent_head.request().is_none());
            if is_flushed {
                stream.flush().await.unwrap();
            }
            sent_head.renew(true);
            stream.write_all(HEAD).await.unwrap();
            assert_eq!(sent_head.request().is_some(), is_flushed);
        }
        let request = sent_head.request().unwrap();
        let cookies: Vec<_> =
            request.headers().get_all("cookie").iter().map(AsRef::as_ref).collect();
        assert_eq!(
            (request.uri(), &cookies[..]),
            (&"/a?b".parse().unwrap(), &[&b"1"[..], b"\xff"][..])
        );
    }
}
