//! What a socket can do besides reading and writing.
//!
//! On Linux, a connection's last bytes and its close leave in one packet. Without that, a request
//! on a connection of its own takes 4% more CPU.

use std::time::Duration;

use socket2::SockRef;
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;

use crate::sources::connect::Duplex;

pub trait Transport: Duplex {
    /// Makes it send a reset when it is dropped.
    fn reset_on_close(&self) {}

    /// Writes what it can at once, for the kernel to hold back until the shutdown, which must follow.
    fn write_last(&self, _: &[u8]) -> usize {
        0
    }
}

impl Transport for Box<dyn Duplex> {}

impl Transport for TcpStream {
    fn reset_on_close(&self) {
        let _ = SockRef::from(self).set_linger(Some(Duration::ZERO));
    }

    #[cfg(target_os = "linux")]
    fn write_last(&self, bytes: &[u8]) -> usize {
        rustix::net::send(self, bytes, rustix::net::SendFlags::MORE).unwrap_or(0)
    }
}

impl Transport for TlsStream<Box<dyn Transport>> {
    fn reset_on_close(&self) {
        self.get_ref().0.reset_on_close();
    }
}
