//! The sockets that carry connections.

use std::io;
use std::pin::Pin;
use std::time::Duration;

use tokio::net::TcpStream;

use crate::sources::connect::Duplex;

/// A connection on its way from the accepting thread to its worker.
pub enum Arrival {
    /// The worker is the accepting thread.
    Here(TcpStream),
    Tcp(std::net::TcpStream),
    Unix(std::os::unix::net::UnixStream),
}

impl Arrival {
    pub fn settle(self) -> io::Result<Transport> {
        Ok(match self {
            Self::Here(stream) => Transport::Tcp(stream),
            Self::Tcp(stream) => Transport::Tcp(TcpStream::from_std(stream)?),
            Self::Unix(stream) => {
                Transport::Other(Box::new(tokio::net::UnixStream::from_std(stream)?))
            }
        })
    }
}

pub enum Transport {
    Tcp(TcpStream),
    Other(Box<dyn Duplex>),
}

impl Transport {
    pub fn pinned(&mut self) -> Pin<&mut dyn Duplex> {
        Pin::new(match self {
            Self::Tcp(stream) => stream as &mut dyn Duplex,
            Self::Other(stream) => stream,
        })
    }

    pub fn boxed(self) -> Box<dyn Duplex> {
        match self {
            Self::Tcp(stream) => Box::new(stream),
            Self::Other(stream) => stream,
        }
    }

    /// Makes closing it a reset, where the socket has such a thing.
    pub fn forbid_clean_close(&self) {
        if let Self::Tcp(stream) = self {
            let _ = socket2::SockRef::from(stream).set_linger(Some(Duration::ZERO));
        }
    }
}
