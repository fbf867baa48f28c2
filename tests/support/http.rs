//! Requests, replies and origins.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::extract::{ConnectInfo, Request};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Response};
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tower::ServiceExt;

pub struct Ask {
    pub request: Request,
    client: Option<String>,
}

pub fn get(agent: &str, target: &str) -> Ask {
    let request = Request::get(target).header("user-agent", agent).header("host", "site.example");
    Ask { request: request.body(Body::empty()).unwrap(), client: None }
}

impl Ask {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        self.request
            .headers_mut()
            .insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        self
    }

    pub fn method(mut self, method: &str) -> Self {
        *self.request.method_mut() = method.parse().unwrap();
        self
    }

    pub fn body(mut self, body: impl Into<Body>) -> Self {
        *self.request.body_mut() = body.into();
        self
    }

    pub fn from(self, client: &str) -> Self {
        Self { client: Some(client.to_owned()), ..self }
    }

    /// In process, with the client as the TCP peer.
    pub async fn stream_to(mut self, app: &Router) -> Response<Body> {
        let peer =
            SocketAddr::new(self.client.as_deref().unwrap_or("203.0.113.9").parse().unwrap(), 4000);
        self.request.extensions_mut().insert(ConnectInfo(peer));
        app.clone().oneshot(self.request).await.unwrap()
    }

    pub async fn to(self, app: &Router) -> Reply {
        Reply::read(self.stream_to(app).await).await
    }

    pub async fn stream_via(self, address: SocketAddr) -> Response<Body> {
        Client::connect(address).await.stream(self).await
    }

    pub async fn via(self, address: SocketAddr) -> Reply {
        Reply::read(self.stream_via(address).await).await
    }
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub bytes: Bytes,
    pub text: String,
}

impl Reply {
    pub async fn read(response: Response<Body>) -> Self {
        let (parts, body) = response.into_parts();
        let bytes = body.collect().await.unwrap().to_bytes();
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Self { status: parts.status.as_u16(), headers: parts.headers, bytes, text }
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

/// Sends bytes as they are, and reads until the server closes.
pub async fn raw(address: SocketAddr, request: &str) -> String {
    let mut stream = TcpStream::connect(address).await.unwrap();
    let _ = stream.write_all(request.as_bytes()).await;
    let mut answer = Vec::new();
    let _ = stream.read_to_end(&mut answer).await;
    String::from_utf8_lossy(&answer).into_owned()
}

/// A connection that is kept open.
pub struct Client(hyper::client::conn::http1::SendRequest<Body>);

impl Client {
    pub async fn over(stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static) -> Self {
        let (sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await.unwrap();
        tokio::spawn(connection.with_upgrades());
        Self(sender)
    }

    pub async fn connect(address: SocketAddr) -> Self {
        Self::over(TcpStream::connect(address).await.unwrap()).await
    }

    /// The client goes in X-Forwarded-For.
    pub async fn stream(&mut self, mut ask: Ask) -> Response<Body> {
        if let Some(client) = ask.client.take() {
            ask = ask.with("x-forwarded-for", &client);
        }
        self.0.ready().await.unwrap();
        self.0.send_request(ask.request).await.unwrap().map(Body::new)
    }

    pub async fn send(&mut self, ask: Ask) -> Reply {
        Reply::read(self.stream(ask).await).await
    }
}

pub async fn listen() -> (TcpListener, SocketAddr) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    (listener, address)
}

pub async fn serve(app: Router) -> SocketAddr {
    let (listener, address) = listen().await;
    tokio::spawn(
        axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>())
            .into_future(),
    );
    address
}

/// Answers with the request that it got.
pub async fn echo(request: Request) -> String {
    let (parts, body) = request.into_parts();
    let headers: String = parts
        .headers
        .iter()
        .map(|(name, value)| format!("{name}: {}\n", value.to_str().unwrap()))
        .collect();
    let body = body.collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    format!(
        "{} {} {:?}\n{headers}\n{}",
        parts.method,
        parts.uri,
        parts.version,
        String::from_utf8_lossy(&body)
    )
}

/// A site with this robots.txt, which echoes every other request.
pub fn site(robots: &str) -> Router {
    let robots = robots.to_owned();
    Router::new().route("/robots.txt", axum::routing::get(async || robots)).fallback(echo)
}

/// A site that answers everything but robots.txt with this page and these headers.
pub fn page(html: impl Into<Bytes>, headers: &[(&str, &str)]) -> Router {
    let defaults = [
        ("content-type", "text/html"),
        ("cache-control", "public, max-age=60"),
        ("etag", "\"v1\""),
    ];
    let mut map = HeaderMap::new();
    for (name, value) in defaults.iter().chain(headers) {
        map.insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
    }
    Router::new().route("/robots.txt", axum::routing::get("")).fallback((map, html.into()))
}

pub fn gate(config: &str) -> crawlgate::Gate {
    crawlgate::Gate::builder().toml(config).offline().build().unwrap()
}

pub fn gated(config: &str, robots: &str) -> Router {
    gate(config).wrap(site(robots))
}

/// The targets that an app was asked for.
#[derive(Clone, Default)]
pub struct Seen(Arc<Mutex<Vec<String>>>);

impl Seen {
    pub fn watch(&self, app: Router) -> Router {
        let seen = self.clone();
        app.layer(axum::middleware::map_request(move |request: Request| {
            seen.0.lock().unwrap().push(request.uri().to_string());
            async { request }
        }))
    }

    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

pub async fn read_head(stream: &mut (impl AsyncRead + Unpin)) -> String {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n")
        && let Ok(byte) = stream.read_u8().await
    {
        head.push(byte);
    }
    String::from_utf8(head).unwrap()
}

/// An origin that gives each connection these raw answers and then closes it. It counts requests.
pub async fn scripted(answers: &[&'static str]) -> (SocketAddr, Arc<AtomicUsize>) {
    let ((listener, address), count, answers) =
        (listen().await, Arc::new(AtomicUsize::new(0)), answers.to_vec());
    let counted = count.clone();
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            for answer in &answers {
                read_head(&mut stream).await;
                counted.fetch_add(1, Ordering::SeqCst);
                let _ = stream.write_all(answer.as_bytes()).await;
            }
        }
    });
    (address, count)
}
