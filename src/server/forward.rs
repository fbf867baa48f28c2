//! Passing a request to the site and its answer back, both as streams.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use futures_util::future::BoxFuture;
use http::{HeaderMap, HeaderValue, Method, Request, Response, StatusCode, Version, header};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout, timeout_at};
use tower::Service;

use super::headers;
use super::pool::Connection;
use super::relay::{Download, Turn, Upload};
use crate::config::settings::Limits;
use crate::engine::upstream::Upstream;
use crate::engine::verdict::Verdict;
use crate::events::Throttle;
use crate::layer::view::Link;
use crate::sources::describe;
use crate::{clock, respond};

/// Sends each request to the upstream that its verdict names.
#[derive(Clone, Copy, Debug)]
pub struct Forwarder {
    connect_time: Duration,
    upstream_time: Duration,
}

/// Whose fault it is that there is no response.
enum Fault {
    Site(String),
    SiteTooSlow(&'static str),
    Client,
}

impl Service<Request<Body>> for Forwarder {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Result<Response<Body>, Infallible>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let this = *self;
        match prepare(request) {
            Some((request, upstream, upgrade)) => Box::pin(async move {
                Ok(this
                    .forward(request, &upstream, upgrade)
                    .await
                    .unwrap_or_else(|fault| fault.answer(&upstream)))
            }),
            None => Box::pin(async {
                Ok(respond::plain(
                    StatusCode::MISDIRECTED_REQUEST,
                    "No site is served under this name.",
                ))
            }),
        }
    }
}

/// The request as the site is to get it, and the client's side of a WebSocket if it asks for one.
fn prepare(request: Request<Body>) -> Option<(Request<Body>, Arc<Upstream>, Option<OnUpgrade>)> {
    let (mut parts, body) = request.into_parts();
    let mut extensions = std::mem::take(&mut parts.extensions);
    // No other upgrade is passed on: an h2c tunnel would carry later requests past the gate.
    let upgrade = extensions
        .remove::<OnUpgrade>()
        .filter(|_| parts.method == Method::GET && is_websocket(&parts.headers));
    let verdict = extensions.get::<Verdict>()?;
    let upstream = verdict.forwarding.upstream.clone()?;
    headers::for_upstream(
        &mut parts,
        verdict,
        extensions.get::<Link>().and_then(|link| link.peer.address()),
    );
    if upgrade.is_some() {
        offer_websocket(&mut parts.headers);
    }
    if !parts.headers.contains_key(header::HOST) {
        parts
            .headers
            .extend(HeaderValue::try_from(upstream.authority()).map(|host| (header::HOST, host)));
    }
    if !body.is_end_stream() && !parts.headers.contains_key(header::CONTENT_LENGTH) {
        // Without it, hyper would drop the body of a GET.
        parts.headers.insert(header::TRANSFER_ENCODING, HeaderValue::from_static("chunked"));
    }
    Some((Request::from_parts(parts, body), upstream, upgrade))
}

impl Forwarder {
    pub fn new(limits: &Limits) -> Self {
        Self { connect_time: limits.connect_time, upstream_time: limits.upstream_time }
    }

    async fn forward(
        self,
        mut request: Request<Body>,
        upstream: &Arc<Upstream>,
        upgrade: Option<OnUpgrade>,
    ) -> Result<Response<Body>, Fault> {
        let turn = (!request.body().is_end_stream()).then(|| Upload::attach(&mut request));
        let (mut response, connection) =
            self.in_time(self.send(upstream, request), turn.as_deref()).await?;
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let client = upgrade.filter(|_| is_websocket(response.headers()));
            let client = client.ok_or(Fault::Site(
                "it switched to a protocol that was not asked for".to_owned(),
            ))?;
            tokio::spawn(tunnel(client, hyper::upgrade::on(&mut response)));
            headers::strip(response.headers_mut(), |_| false);
            offer_websocket(response.headers_mut());
            return Ok(response.map(|_| Body::empty()));
        }
        let (mut parts, body) = response.into_parts();
        if let Some(coding) = parts.headers.get(header::TRANSFER_ENCODING) {
            if !coding.as_bytes().eq_ignore_ascii_case(b"chunked") {
                return Err(Fault::Site("it used a transfer coding other than chunked".to_owned()));
            }
            parts.headers.remove(header::CONTENT_LENGTH);
        }
        headers::strip(&mut parts.headers, |_| false);
        parts.version = Version::HTTP_11;
        let is_events = parts
            .headers
            .get(header::CONTENT_TYPE)
            .is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        Ok(Response::from_parts(
            parts,
            Body::new(Download::new(body, connection, (!is_events).then_some(self.upstream_time))),
        ))
    }

    /// The site's time runs only while it is the site's turn.
    async fn in_time<T>(
        self,
        exchange: impl Future<Output = Result<T, Fault>>,
        turn: Option<&Mutex<Turn>>,
    ) -> Result<T, Fault> {
        let (mut exchange, mut since) = (pin!(exchange), Instant::now());
        loop {
            since = match (
                timeout_at(since + self.upstream_time, exchange.as_mut()).await,
                turn.map(|turn| *turn.lock()),
            ) {
                (Ok(Err(_)), Some(Turn::ClientFailed)) => return Err(Fault::Client),
                (Ok(result), _) => return result,
                (Err(_), Some(Turn::Client)) => Instant::now(),
                (Err(_), Some(Turn::SiteSince(later))) if later > since => later,
                (Err(_), _) => {
                    return Err(Fault::SiteTooSlow("no answer within [limits] upstream_time"));
                }
            };
        }
    }

    async fn send(
        self,
        upstream: &Arc<Upstream>,
        mut request: Request<Body>,
    ) -> Result<(Response<Incoming>, Connection), Fault> {
        if let Some(mut connection) = Connection::reuse(upstream) {
            // The origin may close an idle connection just as we write to it.
            let repeatable = request.method().is_idempotent() && request.body().is_end_stream();
            let (parts, body) = request.into_parts();
            let spare = repeatable.then(|| Request::from_parts(parts.clone(), Body::empty()));
            request =
                match connection.sender.try_send_request(Request::from_parts(parts, body)).await {
                    Ok(response) => return Ok((response, connection)),
                    Err(mut error) => error
                        .take_message()
                        .or(spare)
                        .ok_or_else(|| Fault::Site(describe(&error.into_error())))?,
                };
        }
        let opened = timeout(self.connect_time, Box::pin(Connection::open(upstream))).await;
        let opened =
            opened.map_err(|_| Fault::SiteTooSlow("no connection within [limits] connect_time"))?;
        let mut connection = opened.map_err(|error| Fault::Site(describe(&error)))?;
        let response = connection
            .sender
            .send_request(request)
            .await
            .map_err(|error| Fault::Site(describe(&error)))?;
        Ok((response, connection))
    }
}

impl Fault {
    fn answer(self, upstream: &Upstream) -> Response<Body> {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(1), 10);
        let (status, cause) = match &self {
            Self::Client => {
                return respond::plain(
                    StatusCode::BAD_REQUEST,
                    "The request's body is malformed or cut short.",
                );
            }
            Self::Site(cause) => (StatusCode::BAD_GATEWAY, cause.as_str()),
            Self::SiteTooSlow(cause) => (StatusCode::GATEWAY_TIMEOUT, *cause),
        };
        if FAULTS.admits(clock::now()) {
            tracing::error!("upstream {upstream}: {cause}");
        }
        respond::plain(status, "The site is not answering. Please try again shortly.")
    }
}

fn is_websocket(headers: &HeaderMap) -> bool {
    headers::lists(headers, header::UPGRADE, "websocket")
}

fn offer_websocket(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

async fn tunnel(client: OnUpgrade, site: OnUpgrade) {
    if let Ok((client, site)) = tokio::try_join!(client, site) {
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(site)).await;
    }
}
