//! A connection to the site, below HTTP.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;

use super::sent_head::SentHead;
use crate::server::io::BatchedWriter;

/// A stream to the site that fills a [`SentHead`]. A head that it copies is a whole request, so it
/// is queued for a batch.
pub struct UpstreamStream {
    writer: BatchedWriter,
    sent_head: SentHead,
    /// Whether the final response has yet to start.
    awaits_hints: bool,
    /// Why the site takes no more bytes.
    closed: Option<ErrorKind>,
    _descriptor: Option<OwnedSemaphorePermit>,
}

impl UpstreamStream {
    pub fn new(
        writer: BatchedWriter,
        sent_head: SentHead,
        _descriptor: Option<OwnedSemaphorePermit>,
    ) -> Self {
        Self { writer, sent_head, awaits_hints: false, closed: None, _descriptor }
    }

    /// A site may answer an upload early and close. hyper would give up at the failed write with
    /// that answer unread, so the write counts as `done`, and reading tells the outcome.
    fn despite_close<T>(&mut self, result: io::Result<T>, done: T) -> io::Result<T> {
        result.or_else(|error| match error.kind() {
            kind @ (ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => {
                self.closed = Some(kind);
                // A backlog keeps the connection from being used again.
                self.sent_head.0.lock().has_backlog = true;
                Ok(done)
            }
            _ => Err(error),
        })
    }
}

impl AsyncRead for UpstreamStream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(self.writer.poll_read(context, buffer))?;
        let bytes = &buffer.filled()[before..];
        // A socket reports a reset only once, and a cut response must not pass for whole.
        if bytes.is_empty() && self.closed == Some(ErrorKind::ConnectionReset) {
            return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
        }
        self.awaits_hints = self.awaits_hints && self.sent_head.0.lock().hints.read(bytes);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for UpstreamStream {
    /// hyper offers a head whole.
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let mut head = this.sent_head.0.lock();
        head.has_backlog = true;
        this.awaits_hints |= std::mem::take(&mut head.is_new);
        if std::mem::take(&mut head.is_wanted) {
            head.text.extend_from_slice(bytes);
            return this.writer.poll_queue(context, &[IoSlice::new(bytes)]);
        }
        drop(head);
        if this.closed.is_some() {
            return Poll::Ready(Ok(bytes.len()));
        }
        let written = ready!(this.writer.poll_write(context, &[IoSlice::new(bytes)]));
        Poll::Ready(this.despite_close(written, bytes.len()))
    }

    /// hyper flushes only once its own buffer is empty.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.closed.is_some() {
            return Poll::Ready(Ok(()));
        }
        self.sent_head.0.lock().has_backlog = false;
        let flushed = ready!(self.writer.poll_flush(context));
        Poll::Ready(self.despite_close(flushed, ()))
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
        let mut stream = UpstreamStream::new(writer, sent_head.clone(), None);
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
