//! The sockets that carry connections.

use std::io::{self, IoSlice, Read, Write};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use socket2::SockRef;
use tokio::io::{AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::sources::connect::Duplex;

/// Holds bytes back for the shutdown that follows, so that both leave in one packet.
#[cfg(target_os = "linux")]
const WITH_THE_END: i32 = libc::MSG_MORE;
#[cfg(not(target_os = "linux"))]
const WITH_THE_END: i32 = 0;

/// A connection on its way from the accepting thread to its worker.
pub enum Arrival {
    Tcp(std::net::TcpStream),
    Unix(std::os::unix::net::UnixStream),
}

impl Arrival {
    pub fn settle(self) -> io::Result<Transport> {
        Ok(match self {
            Self::Tcp(stream) => Transport::Unwatched(Some(stream)),
            Self::Unix(stream) => {
                Transport::Other(Box::new(tokio::net::UnixStream::from_std(stream)?))
            }
        })
    }
}

pub enum Transport {
    /// Not registered with the runtime, which a connection that asks once and leaves may never
    /// need. `None` if registering it failed.
    Unwatched(Option<std::net::TcpStream>),
    Tcp(TcpStream),
    Other(Box<dyn Duplex>),
}

impl Transport {
    /// The stream, ready for waiting on.
    #[inline]
    pub fn watched(&mut self) -> io::Result<Pin<&mut dyn Duplex>> {
        match self {
            Self::Tcp(stream) => Ok(Pin::new(stream)),
            Self::Other(stream) => Ok(Pin::new(&mut **stream)),
            Self::Unwatched(stream) => {
                *self = Self::Tcp(register(stream.take())?);
                self.watched()
            }
        }
    }

    pub fn boxed(self) -> io::Result<Box<dyn Duplex>> {
        Ok(match self {
            Self::Unwatched(stream) => Box::new(register(stream)?),
            Self::Tcp(stream) => Box::new(stream),
            Self::Other(stream) => stream,
        })
    }

    fn socket(&self) -> Option<SockRef<'_>> {
        match self {
            Self::Unwatched(stream) => stream.as_ref().map(SockRef::from),
            Self::Tcp(stream) => Some(stream.into()),
            Self::Other(_) => None,
        }
    }

    /// A read that leaves a socket unwatched if its bytes have come already.
    pub fn poll_read_eagerly(
        &mut self,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if let Self::Unwatched(Some(stream)) = self
            && let Some(read) = unless_blocked(stream.read(buffer.initialize_unfilled()))
        {
            return Poll::Ready(read.map(|length| buffer.advance(length)));
        }
        self.watched()?.poll_read(context, buffer)
    }

    /// A write that asks the runtime only if the socket is full. After one that `is_last`, the
    /// caller must shut the socket down.
    pub fn poll_write_eagerly(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
        is_last: bool,
    ) -> Poll<io::Result<usize>> {
        let flags = if is_last { WITH_THE_END } else { 0 };
        match self.socket().and_then(|socket| unless_blocked(socket.send_with_flags(bytes, flags)))
        {
            Some(written) => Poll::Ready(written),
            None => self.watched()?.poll_write(context, bytes),
        }
    }

    pub fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        // A socket that was just registered passes for full, and hyper drops what it has not
        // written when a body breaks off.
        if let Self::Unwatched(Some(stream)) = self
            && let Some(written) = unless_blocked(stream.write_vectored(slices))
        {
            return Poll::Ready(written);
        }
        match slices {
            // A plain send is cheaper.
            [only] => self.watched()?.poll_write(context, only),
            _ => self.watched()?.poll_write_vectored(context, slices),
        }
    }

    pub fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        match self {
            Self::Other(stream) => Pin::new(stream).poll_flush(context),
            _ => Poll::Ready(Ok(())),
        }
    }

    pub fn poll_shutdown(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(match self {
            Self::Unwatched(Some(stream)) => stream.shutdown(std::net::Shutdown::Write),
            _ => ready!(self.watched()?.poll_shutdown(context)),
        })
    }

    /// Makes closing it a reset, where the socket has such a thing.
    pub fn forbid_clean_close(&self) {
        if let Some(socket) = self.socket() {
            let _ = socket.set_linger(Some(Duration::ZERO));
        }
    }
}

#[cold]
fn register(stream: Option<std::net::TcpStream>) -> io::Result<TcpStream> {
    TcpStream::from_std(stream.ok_or(io::ErrorKind::NotConnected)?)
}

fn unless_blocked(result: io::Result<usize>) -> Option<io::Result<usize>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => None,
        result => Some(result),
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use futures_util::FutureExt;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    async fn arrive() -> (Transport, TcpStream) {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let ours = listener.accept().unwrap().0;
        ours.set_nonblocking(true).unwrap();
        (Arrival::Tcp(ours).settle().unwrap(), client)
    }

    #[tokio::test]
    async fn a_new_socket_takes_writes_at_once_and_is_watched_only_when_full() {
        let ((mut transport, mut client), mut sent) = (arrive().await, 0);
        let slices = [IoSlice::new(&[b'x'; 20_000])];
        while let Some(written) = poll_fn(|cx| transport.poll_write(cx, &slices)).now_or_never() {
            assert!(matches!(transport, Transport::Unwatched(_)));
            sent += written.unwrap();
        }
        assert!(sent > 0 && matches!(transport, Transport::Tcp(_)));
        let finish = async {
            poll_fn(|cx| transport.poll_write_eagerly(cx, b"!", true)).await?;
            poll_fn(|cx| transport.poll_shutdown(cx)).await
        };
        let mut got = Vec::new();
        tokio::try_join!(finish, client.read_to_end(&mut got)).unwrap();
        assert_eq!((got.len(), got.last()), (sent + 1, Some(&b'!')));
    }

    #[tokio::test]
    async fn a_new_socket_with_nothing_to_read_is_watched_until_there_is() {
        let ((mut transport, mut client), mut space) = (arrive().await, [0; 8]);
        let mut buffer = ReadBuf::new(&mut space);
        let mut read = poll_fn(|cx| transport.poll_read_eagerly(cx, &mut buffer));
        assert!((&mut read).now_or_never().is_none());
        client.write_all(b"late").await.unwrap();
        read.await.unwrap();
        assert_eq!(buffer.filled(), b"late");
    }
}
