//! Opening HTTP/1 connections.

use std::io;
use std::time::Duration;

use axum::body::Body;
use futures_util::future::select_ok;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};

use crate::engine::net::networks;

/// The head start that each of a name's addresses has over the next (RFC 8305).
const STAGGER: Duration = Duration::from_millis(250);

const BUFFER_BYTES: usize = 96 << 10;

/// Which addresses a connection may go to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Anywhere,
    /// For a name that a client chose, which must not lead into the site's own network.
    Internet,
}

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Duplex for T {}

/// Resolves the name each time, so that a server may change its address.
pub async fn tcp(host: &str, port: u16, reach: Reach) -> io::Result<TcpStream> {
    let addresses = lookup_host((bare(host), port)).await?;
    let addresses =
        addresses.filter(|address| reach == Reach::Anywhere || !networks::is_private(address.ip()));
    let attempts: Vec<_> = (0..)
        .zip(addresses)
        .map(|(turn, address)| {
            Box::pin(async move {
                if turn > 0 {
                    tokio::time::sleep(STAGGER * turn).await;
                }
                TcpStream::connect(address).await
            })
        })
        .collect();
    if attempts.is_empty() {
        return Err(io::Error::other(format!("{host} has no public address")));
    }
    let (stream, _) = select_ok(attempts).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub async fn open(host: &str, port: u16, tls: bool, reach: Reach) -> io::Result<Box<dyn Duplex>> {
    let stream = tcp(host, port, reach).await?;
    match tls {
        false => Ok(Box::new(stream)),
        #[cfg(feature = "https")]
        true => Ok(Box::new(super::tls::connect(bare(host), stream).await?)),
        #[cfg(not(feature = "https"))]
        true => Err(io::Error::other("this build lacks crawlgate's `https` feature")),
    }
}

/// Without the brackets of an IPv6 address.
fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

/// The future does the connection's reading and writing.
pub async fn handshake(
    stream: impl Duplex,
) -> io::Result<(SendRequest<Body>, impl Future<Output = hyper::Result<()>> + Send)> {
    let (sender, connection) = http1::Builder::new()
        .max_buf_size(BUFFER_BYTES)
        // A plain send is cheaper than a vectored write, and most requests are all head.
        .writev(false)
        // RFC 9112 has a proxy mend both.
        .allow_spaces_after_header_name_in_responses(true)
        .allow_obsolete_multiline_headers_in_responses(true)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(io::Error::other)?;
    Ok((sender, connection.with_upgrades()))
}
