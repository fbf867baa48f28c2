//! A client's connection, in each protocol.

use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http_body_util::{BodyExt, Empty};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use memchr::memmem;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

pub const HOST: &str = "site.example";
const STREAMS_PER_CONNECTION: usize = 8;

pub trait Stream: AsyncRead + AsyncWrite + Unpin {}

impl<T: AsyncRead + AsyncWrite + Unpin> Stream for T {}

pub enum Protocol {
    Plain,
    Tls(TlsConnector),
}

pub enum Connection {
    Http1(Box<dyn Stream>),
    Http2(http2::SendRequest<Empty<Bytes>>),
}

impl Protocol {
    /// Offers only TLS 1.3, X25519 and AES-128-GCM, and never resumes, so all do the same work.
    #[allow(deprecated, reason = "ring is the provider that the crate builds")]
    pub fn tls(trusted: &CertificateDer<'static>, alpn: &str) -> Self {
        let provider = CryptoProvider {
            cipher_suites: vec![ring::cipher_suite::TLS13_AES_128_GCM_SHA256],
            kx_groups: vec![ring::kx_group::X25519],
            ..ring::default_provider()
        };
        let mut roots = rustls::RootCertStore::empty();
        roots.add(trusted.clone()).unwrap();
        let mut config = rustls::ClientConfig::builder_with_provider(Arc::new(provider))
            .with_protocol_versions(&[&rustls::version::TLS13])
            .unwrap()
            .with_root_certificates(roots)
            .with_no_client_auth();
        config.resumption = rustls::client::Resumption::disabled();
        config.alpn_protocols = vec![alpn.into()];
        Self::Tls(Arc::new(config).into())
    }

    pub async fn connect(&self, address: SocketAddr) -> Connection {
        let stream = TcpStream::connect(address).await.unwrap();
        stream.set_nodelay(true).unwrap();
        let Self::Tls(connector) = self else { return Connection::Http1(Box::new(stream)) };
        let stream = connector.connect(HOST.try_into().unwrap(), stream).await.unwrap();
        let agreed = stream.get_ref().1.alpn_protocol().expect("the offered protocol is spoken");
        if agreed != b"h2" {
            return Connection::Http1(Box::new(stream));
        }
        let (sender, driver) =
            http2::handshake(TokioExecutor::new(), TokioIo::new(stream)).await.unwrap();
        tokio::spawn(driver);
        Connection::Http2(sender)
    }
}

impl Connection {
    /// A handle for each client that it carries.
    pub fn for_each_client(self) -> Vec<Self> {
        match self {
            Self::Http1(_) => vec![self],
            Self::Http2(sender) => {
                std::iter::repeat_n(sender, STREAMS_PER_CONNECTION).map(Self::Http2).collect()
            }
        }
    }

    /// Sends a request that is written as HTTP/1, and reads the whole response. Gives where a
    /// redirect leads that came in place of `status`.
    pub async fn ask(&mut self, request: &[u8], buffer: &mut [u8], status: &str) -> Option<String> {
        match self {
            Self::Http1(stream) => {
                stream.write_all(request).await.unwrap();
                stream.flush().await.unwrap();
                read_response(stream, buffer, status).await
            }
            Self::Http2(sender) => {
                let response = sender.send_request(for_http2(request)).await.unwrap();
                if response.status() == 307 && status != "307" {
                    return Some(response.headers()["location"].to_str().unwrap().to_owned());
                }
                assert_eq!(response.status().as_str(), status);
                response.into_body().collect().await.unwrap();
                None
            }
        }
    }

    /// Waits for the server to close it.
    pub async fn closed(self, buffer: &mut [u8]) {
        if let Self::Http1(mut stream) = self {
            while stream.read(buffer).await.is_ok_and(|length| length > 0) {}
        }
    }
}

fn for_http2(request: &[u8]) -> http::Request<Empty<Bytes>> {
    let mut headers = [httparse::EMPTY_HEADER; 16];
    let mut head = httparse::Request::new(&mut headers);
    head.parse(request).unwrap();
    let start = http::Request::get(format!("https://{HOST}{}", head.path.unwrap()));
    let headers = head.headers.iter().filter(|header| header.name != "Host");
    headers
        .fold(start, |request, header| request.header(header.name, header.value))
        .body(Empty::new())
        .unwrap()
}

async fn read_response(
    stream: &mut impl Stream,
    buffer: &mut [u8],
    status: &str,
) -> Option<String> {
    let mut read = async |space: &mut [u8]| {
        Some(stream.read(space).await.unwrap()).filter(|&length| length > 0).expect("closed early")
    };
    let mut filled = 0;
    let head = loop {
        filled += read(&mut buffer[filled..]).await;
        if let Some(end) = memmem::find(&buffer[..filled], b"\r\n\r\n") {
            break end + 4;
        }
    };
    if buffer[9..].starts_with(b"307") && status != "307" {
        let mut lines = str::from_utf8(&buffer[..head]).unwrap().lines();
        return Some(lines.find_map(|line| line.strip_prefix("location: ")).unwrap().to_owned());
    }
    assert!(
        buffer[9..].starts_with(status.as_bytes()),
        "{}",
        String::from_utf8_lossy(&buffer[..filled.min(600)])
    );
    let digits = memmem::find(&buffer[..head], b"ength: ")
        .map(|at| buffer[at + 7..].iter().take_while(|byte| byte.is_ascii_digit()));
    match digits
        .map(|digits| digits.fold(0, |length, digit| length * 10 + usize::from(digit - b'0')))
    {
        Some(length) => {
            while filled < head + length {
                filled += read(buffer).await;
            }
        }
        None if status == "204" => {}
        None => {
            while !buffer[..filled].ends_with(b"\r\n0\r\n\r\n") {
                filled += read(&mut buffer[filled..]).await;
            }
        }
    }
    None
}
