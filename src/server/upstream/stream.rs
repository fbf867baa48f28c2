//! A connection to the site, below HTTP.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::SemaphorePermit;

use crate::server::io::BatchedWriter;

/// What a stream and its connection's user tell each other.
#[derive(Default)]
pub struct Writes {
    /// Whether the next write is a whole request, which may wait for those of other connections.
    pub may_queue: AtomicBool,
    /// Whether hyper may still hold bytes that it has offered, or they were lost.
    pub has_backlog: AtomicBool,
}

pub struct UpstreamStream {
    pub writer: BatchedWriter,
    pub writes: Arc<Writes>,
    /// Why the site takes no more bytes.
    pub closed: Option<ErrorKind>,
    pub _descriptor: Option<SemaphorePermit<'static>>,
}

impl UpstreamStream {
    /// A site may answer an upload early and close. hyper would give up at the failed write with
    /// that answer unread, so the write counts as `done`, and reading tells the outcome.
    fn despite_close<T>(
        &mut self,
        done: T,
        write: impl FnOnce(&BatchedWriter) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if self.closed.is_none() {
            match ready!(write(&self.writer)) {
                Err(error)
                    if matches!(
                        error.kind(),
                        ErrorKind::BrokenPipe | ErrorKind::ConnectionReset
                    ) =>
                {
                    self.closed = Some(error.kind());
                }
                written => return Poll::Ready(written),
            }
        }
        self.writes.has_backlog.store(true, Relaxed);
        Poll::Ready(Ok(done))
    }
}

impl AsyncRead for UpstreamStream {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(self.writer.poll_read(context, buffer))?;
        // A socket reports a reset only once, and a cut response must not pass for whole.
        if buffer.filled().len() == before && self.closed == Some(ErrorKind::ConnectionReset) {
            return Poll::Ready(Err(ErrorKind::ConnectionReset.into()));
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for UpstreamStream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.writes.has_backlog.store(true, Relaxed);
        let (may_queue, slices) =
            (self.writes.may_queue.swap(false, Relaxed), [IoSlice::new(bytes)]);
        self.despite_close(bytes.len(), |writer| match may_queue {
            true => writer.poll_queue(context, &slices),
            false => writer.poll_write(context, &slices),
        })
    }

    /// hyper flushes only once its own buffer is empty.
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writes.has_backlog.store(self.closed.is_some(), Relaxed);
        self.despite_close((), |writer| writer.poll_flush(context))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.writer.poll_shutdown(context)
    }
}
