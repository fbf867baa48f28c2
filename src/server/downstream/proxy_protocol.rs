//! The PROXY protocol, versions 1 and 2.

use std::io;
use std::net::IpAddr;

use ppp::{HeaderResult, v1, v2};
use tokio::io::{AsyncRead, AsyncReadExt};

/// No header is shorter, so this much can be read without taking any of the request.
const MIN_BYTES: usize = 15;
const MAX_V1: usize = 107;

/// Reads exactly the header. `None` is the balancer's own connection, such as a health check.
pub async fn read_source(mut stream: impl AsyncRead + Unpin) -> io::Result<Option<IpAddr>> {
    let mut header = vec![0; MIN_BYTES];
    stream.read_exact(&mut header).await?;
    if header.starts_with(v2::PROTOCOL_PREFIX) {
        header.push(stream.read_u8().await?);
        header.resize(16 + usize::from(u16::from_be_bytes([header[14], header[15]])), 0);
        stream.read_exact(&mut header[16..]).await?;
    }
    while header.starts_with(b"PROXY ") && !header.ends_with(b"\n") && header.len() < MAX_V1 {
        header.push(stream.read_u8().await?);
    }
    match HeaderResult::parse(&header) {
        HeaderResult::V1(Ok(header)) => Ok(match header.addresses {
            v1::Addresses::Tcp4(pair) => Some(pair.source_address.into()),
            v1::Addresses::Tcp6(pair) => Some(pair.source_address.into()),
            v1::Addresses::Unknown => None,
        }),
        HeaderResult::V2(Ok(header)) => Ok(match (header.command, header.addresses) {
            (v2::Command::Proxy, v2::Addresses::IPv4(pair)) => Some(pair.source_address.into()),
            (v2::Command::Proxy, v2::Addresses::IPv6(pair)) => Some(pair.source_address.into()),
            _ => None,
        }),
        _ => Err(io::Error::new(io::ErrorKind::InvalidData, "no PROXY header")),
    }
}
