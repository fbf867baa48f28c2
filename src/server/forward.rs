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
use super::spare::Spare;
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
        match prepare(request) {
            Some((request, upstream, upgrade)) => self.forward(request, upstream, upgrade),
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

    /// Sends at once on an idle connection, so that the future holds little more than the wait.
    fn forward(
        self,
        mut request: Request<Body>,
        upstream: Arc<Upstream>,
        upgrade: Option<OnUpgrade>,
    ) -> BoxFuture<'static, Result<Response<Body>, Infallible>> {
        let turn = (!request.body().is_end_stream()).then(|| Upload::attach(&mut request));
        let Some(mut connection) = Connection::reuse(&upstream) else {
            return Box::pin(async move {
                Ok(self
                    .afresh(request, &upstream, turn, upgrade)
                    .await
                    .unwrap_or_else(|fault| fault.answer(&upstream)))
            });
        };
        // The origin may close an idle connection just as we write to it.
        let spare =
            (request.method().is_idempotent() && turn.is_none()).then(|| Spare::of(&request));
        let sent = connection.sender.try_send_request(request);
        Box::pin(async move {
            let relayed = match self
                .in_time(sent, turn.as_deref())
                .await
                .map(|sent| sent.map_err(Box::new))
            {
                Err(fault) => Err(fault),
                Ok(Ok(response)) => self.relay(response, connection, upgrade),
                Ok(Err(mut error)) => {
                    let again = error.take_message().or_else(|| spare?.into_request());
                    match again.map(|request| {
                        Box::pin(self.afresh(request, &upstream, turn.clone(), upgrade))
                    }) {
                        Some(again) => again.await,
                        None => Err(Fault::of(&error.into_error(), turn.as_deref())),
                    }
                }
            };
            Ok(relayed.unwrap_or_else(|fault| fault.answer(&upstream)))
        })
    }

    async fn afresh(
        self,
        request: Request<Body>,
        upstream: &Arc<Upstream>,
        turn: Option<Arc<Mutex<Turn>>>,
        upgrade: Option<OnUpgrade>,
    ) -> Result<Response<Body>, Fault> {
        let opened = timeout(self.connect_time, Connection::open(upstream)).await;
        let opened =
            opened.map_err(|_| Fault::SiteTooSlow("no connection within [limits] connect_time"))?;
        let mut connection = opened.map_err(|error| Fault::Site(describe(&error)))?;
        let response =
            self.in_time(connection.sender.send_request(request), turn.as_deref()).await?;
        self.relay(
            response.map_err(|error| Fault::of(&error, turn.as_deref()))?,
            connection,
            upgrade,
        )
    }

    fn relay(
        self,
        mut response: Response<Incoming>,
        connection: Connection,
        upgrade: Option<OnUpgrade>,
    ) -> Result<Response<Body>, Fault> {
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
    async fn in_time<F: Future>(
        self,
        exchange: F,
        turn: Option<&Mutex<Turn>>,
    ) -> Result<F::Output, Fault> {
        let (mut exchange, mut since) = (pin!(exchange), Instant::now());
        loop {
            if let Ok(result) = timeout_at(since + self.upstream_time, exchange.as_mut()).await {
                return Ok(result);
            }
            since = match turn.map(|turn| *turn.lock()) {
                Some(Turn::Client) => Instant::now(),
                Some(Turn::SiteSince(later)) if later > since => later,
                _ => return Err(Fault::SiteTooSlow("no answer within [limits] upstream_time")),
            };
        }
    }
}

impl Fault {
    fn of(error: &hyper::Error, turn: Option<&Mutex<Turn>>) -> Self {
        match turn.map(|turn| *turn.lock()) {
            Some(Turn::ClientFailed) => Self::Client,
            _ => Self::Site(describe(error)),
        }
    }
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
