//! A client's Unix socket, on which a cut response does not pass for a whole one.
//!
//! To an HTTP/1.0 client a clean close means "that was all", and a Unix socket cannot be told to
//! reset. But Linux resets one that is closed with bytes unread. So such a client's last byte is
//! only peeked at, and is taken at the shutdown that follows a whole response.

use std::io::{self, IoSlice, Read};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use rustix::net::{RecvFlags, recv};
use tokio::io::{AsyncRead, AsyncWrite, Interest, ReadBuf};
use tokio::net::UnixStream;

use super::transport::Transport;

/// The least that is peeked at, which holds most request lines.
const LINE_BYTES: usize = 2048;

pub struct UnixClient {
    stream: UnixStream,
    /// Whether to keep a byte unread; `None`, which does so too, until a request line is seen.
    holds: Option<bool>,
    /// Bytes at the front of the socket's queue that were already handed on: none or one.
    held: usize,
}

impl UnixClient {
    pub fn new(stream: UnixStream) -> Self {
        Self { stream, holds: None, held: 0 }
    }

    /// Copies what is new, and leaves it in the socket.
    fn peek(&self, wanted: usize) -> io::Result<Vec<u8>> {
        let mut space = vec![0; self.held + wanted.max(LINE_BYTES)];
        match recv(&self.stream, &mut space[..], RecvFlags::PEEK)?.0 {
            0 => Ok(Vec::new()),
            length if length <= self.held => Err(io::ErrorKind::WouldBlock.into()),
            length => Ok(space[self.held..length].to_vec()),
        }
    }

    /// Takes bytes that were peeked at out of the socket.
    fn discard(&self, length: usize) -> io::Result<()> {
        (&*socket2::SockRef::from(&self.stream)).read_exact(&mut vec![0; length])
    }
}

impl Transport for UnixClient {}

impl AsyncRead for UnixClient {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        if this.holds == Some(false) || buffer.remaining() == 0 {
            return Pin::new(&mut this.stream).poll_read(context, buffer);
        }
        let new = loop {
            ready!(this.stream.poll_read_ready(context))?;
            // The held byte hides the client's end from a peek.
            let ready = this.stream.ready(Interest::READABLE).now_or_never();
            let has_ended = matches!(ready, Some(Ok(ready)) if ready.is_read_closed());
            match this.stream.try_io(Interest::READABLE, || this.peek(buffer.remaining())) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && !has_ended => {}
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => break Vec::new(),
                new => break new?,
            }
        };
        let length = new.len().min(buffer.remaining());
        if length > 0 {
            buffer.put_slice(&new[..length]);
            this.holds = this.holds.or_else(|| is_http10(&new));
            let hold = usize::from(this.holds != Some(false));
            this.discard(this.held + length - hold)?;
            this.held = hold;
        }
        Poll::Ready(Ok(()))
    }
}

/// `None` unless these bytes start with the end of a request line.
fn is_http10(bytes: &[u8]) -> Option<bool> {
    match bytes.split(|&byte| byte == b'\n').next()?.trim_ascii_end().last_chunk()? {
        b" HTTP/1.0" => Some(true),
        b" HTTP/1.1" | b" HTTP/2.0" => Some(false),
        _ => None,
    }
}

impl AsyncWrite for UnixClient {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.discard(self.held)?;
        (self.holds, self.held) = (Some(false), 0);
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
