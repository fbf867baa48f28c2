//! A client's connection, below HTTP.

use std::io::{self, IoSlice};
use std::mem::MaybeUninit;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Sleep;

use super::activity::Activity;
use super::outlet::Outlet;
use super::transport::Transport;

/// Closing on unread bytes resets the connection, which can destroy our answer before it is read.
const LINGER: Duration = Duration::from_secs(2);

/// Holds most request heads.
const EARLY_BYTES: usize = 2048;

/// Reports to the connection's activity, and keeps its seat, through an upgrade too.
pub struct Stream {
    outlet: Outlet,
    activity: Arc<Activity>,
    most_head: usize,
    /// Read before hyper asked for it.
    early: Bytes,
    is_new: bool,
    /// Whether the last write had to wait for the client.
    was_blocked: bool,
    lingering: Option<Pin<Box<Sleep>>>,
    _seat: OwnedSemaphorePermit,
}

impl Stream {
    pub fn new(
        transport: Transport,
        activity: Arc<Activity>,
        most_head: usize,
        _seat: OwnedSemaphorePermit,
    ) -> Self {
        Self {
            outlet: Outlet::new(transport),
            early: Bytes::new(),
            lingering: None,
            activity,
            most_head,
            is_new: true,
            was_blocked: false,
            _seat,
        }
    }

    #[cold]
    fn read_early(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut space = [MaybeUninit::uninit(); EARLY_BYTES];
        let mut buffer = ReadBuf::uninit(&mut space);
        ready!(self.outlet.poll_read_eagerly(context, &mut buffer))?;
        (self.early, self.is_new) = (Bytes::copy_from_slice(buffer.filled()), false);
        Poll::Ready(Ok(()))
    }

    /// hyper reads nothing while it waits for a response, so it would not see the client leave.
    fn check_peer(&mut self, context: &mut Context<'_>) -> io::Result<()> {
        if !std::mem::take(&mut self.activity.lock().check_peer) || !self.early.is_empty() {
            return Ok(());
        }
        if self.read_early(context)?.is_ready() {
            self.early.first().ok_or(io::ErrorKind::UnexpectedEof)?;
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
        // The first read asks only for enough to tell HTTP/2, which would cost a system call more.
        if self.is_new {
            ready!(self.read_early(context))?;
        }
        match self.early.len().min(buffer.remaining()) {
            0 => ready!(self.outlet.poll_read(context, buffer))?,
            length => buffer.put_slice(&self.early.split_to(length)),
        }
        // The client's end can make hyper give up without a shutdown.
        if buffer.filled().len() == before {
            ready!(self.outlet.poll_drain(context))?;
        }
        self.activity.lock().read(&buffer.filled()[before..], self.most_head);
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
        let mut phase = this.activity.lock();
        let written = match std::mem::take(&mut phase.may_post) {
            true => this.outlet.poll_post(context, slices),
            false => this.outlet.poll_write(context, slices),
        };
        let was_blocked = std::mem::replace(&mut this.was_blocked, written.is_pending());
        if written.is_ready() {
            phase.wrote(was_blocked);
        }
        written
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.check_peer(context)?;
        self.outlet.poll_flush(context)
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.lingering.is_none() {
            ready!(this.outlet.poll_shutdown(context))?;
            if !this.activity.lock().unread_body {
                return Poll::Ready(Ok(()));
            }
        }
        let lingering = this.lingering.get_or_insert_with(|| Box::pin(tokio::time::sleep(LINGER)));
        let mut scrap = [0; 8192];
        while lingering.as_mut().poll(context).is_pending() {
            let mut scrap = ReadBuf::new(&mut scrap);
            if ready!(this.outlet.poll_read(context, &mut scrap)).is_err()
                || scrap.filled().is_empty()
            {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl Drop for Stream {
    /// To an HTTP/1.0 client a clean close means "that was all", so a broken response resets.
    fn drop(&mut self) {
        if self.activity.lock().broken {
            self.outlet.forbid_clean_close();
        }
    }
}
