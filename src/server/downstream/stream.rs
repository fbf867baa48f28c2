//! A client's connection, below HTTP.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Instant, Sleep};

use super::activity::Activity;
use crate::server::io::{BatchedWriter, Transport};
use crate::server::limit::Permit;

/// How long an unread body is discarded before closing. Closing on unread bytes resets the
/// connection, which can destroy our answer before it is read.
const LINGER: Duration = Duration::from_secs(2);
/// The same while the body keeps coming, since many clients read only once they have sent it all.
const MAX_LINGER: Duration = Duration::from_secs(30);

/// A client's socket. It reports to the connection's activity and holds its permit, also once upgraded.
pub struct Stream {
    writer: BatchedWriter,
    activity: Arc<Activity>,
    /// A byte that was read before hyper asked for it.
    ahead: Option<u8>,
    /// Whether the last write had to wait for the client.
    was_blocked: bool,
    /// Whether the last flush or shutdown had to.
    has_unsent: bool,
    lingering: Option<(Pin<Box<Sleep>>, Instant)>,
    _permit: Permit,
}

impl Stream {
    pub fn new(transport: Box<dyn Transport>, activity: Arc<Activity>, _permit: Permit) -> Self {
        Self {
            writer: BatchedWriter::new(transport),
            ahead: None,
            lingering: None,
            activity,
            was_blocked: false,
            has_unsent: false,
            _permit,
        }
    }

    /// Fails if the client has left. hyper reads nothing while it waits for a response, so it cannot tell.
    fn check_peer(&mut self, context: &mut Context<'_>) -> io::Result<()> {
        if !std::mem::take(&mut self.activity.lock().check_peer) || self.ahead.is_some() {
            return Ok(());
        }
        let mut space = [0];
        let mut buffer = ReadBuf::new(&mut space);
        if self.writer.poll_read(context, &mut buffer)?.is_ready() {
            self.ahead = Some(*buffer.filled().first().ok_or(io::ErrorKind::UnexpectedEof)?);
            context.waker().wake_by_ref();
        }
        Ok(())
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        match self.ahead.take_if(|_| buffer.remaining() > 0) {
            Some(byte) => buffer.put_slice(&[byte]),
            None => ready!(self.writer.poll_read(context, buffer))?,
        }
        // The client's end can make hyper give up without a shutdown.
        if buffer.filled().len() == before {
            ready!(self.writer.poll_drain(context))?;
        }
        self.activity.lock().read(&buffer.filled()[before..]);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(context, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let this = self.get_mut();
        let mut state = this.activity.lock();
        let written = match std::mem::take(&mut state.may_queue) {
            true => this.writer.poll_queue(context, slices),
            false => this.writer.poll_write(context, slices),
        };
        let was_blocked = std::mem::replace(&mut this.was_blocked, written.is_pending());
        if written.is_ready() {
            state.wrote(was_blocked);
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.check_peer(context)?;
        let flushed = self.writer.poll_flush(context);
        self.has_unsent = flushed.is_pending();
        flushed
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.lingering.is_none() {
            let shut = this.writer.poll_shutdown(context);
            this.has_unsent = shut.is_pending();
            ready!(shut)?;
            let state = this.activity.lock();
            let time = match (state.http2, state.unread_body) {
                // It acknowledges data for as long as it reads. The watchdog ends the wait.
                (true, _) => Duration::MAX,
                (_, true) => LINGER,
                _ => return Poll::Ready(Ok(())),
            };
            this.lingering =
                Some((Box::pin(tokio::time::sleep(time)), Instant::now() + MAX_LINGER));
        }
        let mut scrap = [0; 8192];
        while let Some((timer, latest)) = &mut this.lingering
            && timer.as_mut().poll(context).is_pending()
        {
            let mut scrap = ReadBuf::new(&mut scrap);
            if ready!(this.writer.poll_read(context, &mut scrap)).is_err()
                || scrap.filled().is_empty()
            {
                break;
            }
            let later = timer.deadline().max((Instant::now() + LINGER).min(*latest));
            timer.as_mut().reset(later);
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Stream {
    /// To an HTTP/1.0 client a clean close means "that was all", so a broken response resets.
    fn drop(&mut self) {
        if self.was_blocked || self.has_unsent || self.activity.lock().broken {
            self.writer.reset_on_close();
        }
    }
}
