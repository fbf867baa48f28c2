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

/// A larger buffer is given up at the next request.
const KEPT_BYTES: usize = 4096;

#[derive(Clone, Default)]
pub struct Spare(Arc<Mutex<Head>>);

#[derive(Default)]
struct Head {
    is_wanted: bool,
    text: Vec<u8>,
    /// Whether hyper may still hold bytes that it has offered.
    has_backlog: bool,
}

impl Spare {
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

/// A stream to the site that fills a [`Spare`]. A head that it copies is a whole request, so that is
/// also what it posts.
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
        head.has_backlog = true;
        if !std::mem::take(&mut head.is_wanted) {
            return self.outlet.poll_write(context, &[IoSlice::new(bytes)]);
        }
        head.text.extend_from_slice(bytes);
        self.outlet.poll_post(context, &[IoSlice::new(bytes)])
    }

    /// hyper flushes only once its own buffer is empty.
    fn poll_flush(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.spare.0.lock().has_backlog = false;
        self.outlet.poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.outlet.poll_shutdown(context)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncWriteExt;

    use super::*;
    use crate::server::transport::Transport;

    const HEAD: &[u8] = b"GET /a?b HTTP/1.1\r\nhost: a\r\ncookie: 1\r\ncookie: \xff\r\n\r\n";

    #[tokio::test]
    async fn a_head_is_copied_but_never_the_rest_of_an_upload() {
        let ((ours, _theirs), spare) = (tokio::io::duplex(1024), Spare::default());
        let outlet = Outlet::new(Transport::Other(Box::new(ours)));
        let mut stream = Copying { outlet, spare: spare.clone() };
        for is_flushed in [false, true] {
            spare.renew(false);
            stream.write_all(b"the start of a body").await.unwrap();
            assert!(spare.request().is_none());
            if is_flushed {
                stream.flush().await.unwrap();
            }
            spare.renew(true);
            stream.write_all(HEAD).await.unwrap();
            assert_eq!(spare.request().is_some(), is_flushed);
        }
        let request = spare.request().unwrap();
        let cookies: Vec<_> =
            request.headers().get_all("cookie").iter().map(AsRef::as_ref).collect();
        assert_eq!(
            (request.uri(), &cookies[..]),
            (&"/a?b".parse().unwrap(), &[&b"1"[..], b"\xff"][..])
        );
    }
}
