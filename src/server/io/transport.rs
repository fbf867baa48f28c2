//! The sockets that carry connections.
//!
//! On Linux, a connection's last bytes and its close leave in one packet. Without that, a request
//! on a connection of its own takes 7% more CPU.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use crate::sources::connect::Duplex;

pub enum Transport {
    Tcp(TcpStream),
    /// A client's TLS over TCP.
    Tls(Box<TlsStream<TcpStream>>),
    Other(Box<dyn Duplex>),
}

impl Transport {
    pub fn stream(&mut self) -> Pin<&mut dyn Duplex> {
        match self {
            Self::Tcp(stream) => Pin::new(stream),
            Self::Tls(stream) => Pin::new(&mut **stream),
            Self::Other(stream) => Pin::new(&mut **stream),
        }
    }

    pub fn boxed(self) -> Box<dyn Duplex> {
        match self {
            Self::Tcp(stream) => Box::new(stream),
            Self::Tls(stream) => stream,
            Self::Other(stream) => stream,
        }
    }

    pub fn poll_write(
        &mut self,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        match slices {
            // A plain send is cheaper than a vectored write.
            [only] => self.stream().poll_write(context, only),
            _ => self.stream().poll_write_vectored(context, slices),
        }
    }

    /// Writes bytes that the kernel may hold back until the shutdown, which must follow.
    pub fn poll_write_last(
        &mut self,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        #[cfg(target_os = "linux")]
        if let Self::Tcp(stream) = self {
            match SockRef::from(&*stream).send_with_flags(bytes, libc::MSG_MORE) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                written => return Poll::Ready(written),
            }
        }
        self.stream().poll_write(context, bytes)
    }

    /// Makes a TCP socket send a reset when it is dropped.
    pub fn reset_on_close(&self) {
        let stream = match self {
            Self::Tcp(stream) => stream,
            Self::Tls(stream) => stream.get_ref().0,
            Self::Other(_) => return,
        };
        let _ = SockRef::from(stream).set_linger(Some(Duration::ZERO));
    }
}
