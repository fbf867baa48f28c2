//! Opening HTTP/1 connections.

use std::net::SocketAddr;
use std::time::Duration;
use std::{future, io};

use axum::body::Body;
use http::Uri;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, lookup_host};
use tower::{ServiceExt, service_fn};

use crate::engine::net::networks;

/// How long an address may stay silent before the next is tried too (RFC 8305).
const ATTEMPT_DELAY: Duration = Duration::from_millis(250);

/// The buffer towards a server, and so the largest response head.
const MAX_HEAD_BYTES: usize = 96 << 10;

/// Which addresses a connection may go to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reach {
    Anywhere,
    /// For a name that a client chose, which must not lead into the site's own network.
    Internet,
}

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin + 'static {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Duplex for T {}

/// Connects, resolving the name each time, so that a server may change its address.
pub async fn tcp(host: &str, port: u16, reach: Reach) -> io::Result<TcpStream> {
    let mut addresses: Vec<_> = lookup_host((bare(host), port)).await?.collect();
    addresses.retain(|address| reach == Reach::Anywhere || !networks::is_private(address.ip()));
    if addresses.is_empty() {
        return Err(io::Error::other(format!("{host} has no public address")));
    }
    first_to_accept(addresses).await
}

/// The connector gets the checked addresses and never the host, since it would connect to an IP
/// literal without asking its resolver.
async fn first_to_accept(addresses: Vec<SocketAddr>) -> io::Result<TcpStream> {
    // A race starts on a timer's tick, which a single address need not wait for.
    let delay = (addresses.len() > 1).then_some(ATTEMPT_DELAY);
    let resolver =
        service_fn(move |_| future::ready(io::Result::Ok(addresses.clone().into_iter())));
    let mut connector = HttpConnector::new_with_resolver(resolver);
    connector.set_nodelay(true);
    connector.set_connection_attempt_delay(delay);
    // Without a port here, each address keeps its own.
    let stream = connector.oneshot(Uri::from_static("http://resolved.invalid")).await;
    stream.map(TokioIo::into_inner).map_err(io::Error::other)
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

/// The host without the brackets of an IPv6 address.
fn bare(host: &str) -> &str {
    host.trim_matches(['[', ']'])
}

/// Starts HTTP/1 on a stream. The returned future does its reading and writing.
pub async fn handshake(
    stream: impl Duplex,
) -> io::Result<(SendRequest<Body>, impl Future<Output = hyper::Result<()>> + Send)> {
    let (sender, connection) = http1::Builder::new()
        .max_buf_size(MAX_HEAD_BYTES)
        .max_header_size(MAX_HEAD_BYTES)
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

#[cfg(test)]
mod tests {
    use std::net::TcpListener;

    use tokio::time::{Instant, interval};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn an_address_that_refuses_is_not_waited_for() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let open = listener.local_addr().unwrap();
        // The port of a connected socket is taken, but nothing listens on it.
        let holder = std::net::TcpStream::connect(open).unwrap();
        // Keeps the fake clock from leaping to the end of the delay.
        tokio::spawn(async {
            let mut ticks = interval(Duration::from_millis(1));
            loop {
                ticks.tick().await;
            }
        });
        let start = Instant::now();
        let stream = first_to_accept(vec![holder.local_addr().unwrap(), open]).await.unwrap();
        assert!(start.elapsed() < ATTEMPT_DELAY);
        assert_eq!((stream.peer_addr().unwrap(), stream.nodelay().unwrap()), (open, true));
    }

    #[tokio::test]
    async fn the_internet_has_no_private_address_by_name_or_literal() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        for host in ["localhost", "127.0.0.1", "[::ffff:127.0.0.1]"] {
            let error = tcp(host, port, Reach::Internet).await.unwrap_err();
            assert_eq!(error.to_string(), format!("{host} has no public address"));
        }
        assert!(tcp("localhost", port, Reach::Anywhere).await.is_ok());
    }
}
