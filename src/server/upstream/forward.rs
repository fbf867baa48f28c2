//! Passing a request to the site and its answer back, both as streams.

use std::convert::Infallible;
use std::future::ready;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use axum::body::Body;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use http::{HeaderMap, Method, Request, Response, StatusCode, Uri, Version, header};
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use tokio::time::{Instant, timeout, timeout_at};
use tower::Service;

use super::fault::Fault;
use super::interim::{Interim, Turn, add_links};
use super::pool::{self, Connection};
use super::relay::{Download, Upload};
use super::{headers, websocket};
use crate::config::settings::Limits;
use crate::engine::decide::Verdict;
use crate::engine::net::{Upstream, networks};
use crate::respond;
use crate::server::limit::{Lease, PUBLIC};
use crate::sources::describe;

type Answer = BoxFuture<'static, Result<Response<Body>, Infallible>>;

/// Sends each request to the upstream named by the [`Verdict`] in its extensions.
#[derive(Clone, Copy, Debug)]
pub struct Forwarder {
    connect_time: Duration,
    upstream_time: Duration,
}

/// What is kept of a request while the site has it.
struct Exchange {
    forwarder: Forwarder,
    upstream: Arc<Upstream>,
    /// The client's side of a WebSocket, if it asks for one.
    upgrade: Option<OnUpgrade>,
    /// `None` if a trusted proxy names none.
    client: Option<IpAddr>,
    is_get: bool,
    interim: Arc<Interim>,
}

impl Forwarder {
    pub fn new(limits: &Limits) -> Self {
        Self { connect_time: limits.connect_time, upstream_time: limits.upstream_time }
    }

    /// Makes the request what the site is to get. `None` if there is no site.
    fn prepare(self, request: &mut Request<Body>) -> Option<Exchange> {
        let mut verdict: Verdict = request.extensions_mut().remove()?;
        let upgrade = request.extensions_mut().remove::<OnUpgrade>().filter(|_| {
            request.method() == Method::GET && websocket::is_offered(request.headers())
        });
        let upstream = verdict.forwarding.upstream.take()?;
        headers::for_upstream(request, &verdict, &upstream);
        if upgrade.is_some() {
            websocket::offer(request.headers_mut());
        }
        let interim = Arc::default();
        if !request.body().is_end_stream() {
            Upload::attach(request, &interim);
        }
        let proxy = verdict.forwarding.peer.filter(|_| verdict.forwarding.peer_trusted);
        let client = verdict.client.filter(|&client| Some(client) != proxy);
        let is_get = request.method() == Method::GET;
        Some(Exchange { forwarder: self, upstream, upgrade, client, is_get, interim })
    }
}

impl Service<Request<Body>> for Forwarder {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = Answer;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Answer {
        if matches!(*request.method(), Method::OPTIONS | Method::TRACE)
            && !headers::count_forward(request.headers_mut())
        {
            return ready(Ok(last_recipient(request.method()))).boxed();
        }
        let Some(exchange) = self.prepare(&mut request) else {
            let text = "No site is served under this name.";
            return ready(Ok(respond::plain(StatusCode::MISDIRECTED_REQUEST, text))).boxed();
        };
        let now = Instant::now();
        let Some(mut connection) = pool::take(&exchange.upstream, now) else {
            return exchange.on_new_connection(request);
        };
        let copy = (request.body().is_end_stream() && request.method().is_idempotent())
            .then(|| (request.method().clone(), request.uri().clone(), request.headers().clone()));
        connection.writes.may_queue.store(copy.is_some(), Relaxed);
        // Sent at once, so that the future holds little more than the wait.
        exchange.listen(&mut request);
        let reply = connection.sender.try_send_request(request);
        Box::pin(async move {
            let retry = match exchange.await_reply(now, pin!(reply)).await {
                Ok(Ok(response)) => return Ok(exchange.relay(response, connection)),
                Err(fault) => return Ok(fault.answer(&exchange.upstream)),
                // The site may close an idle connection just as we write to it.
                Ok(Err(mut error)) => match error.take_message().or(copy.map(bodyless)) {
                    Some(request) => exchange.on_new_connection(request),
                    None => return Ok(exchange.blame(error.error()).answer(&exchange.upstream)),
                },
            };
            retry.await
        })
    }
}

fn bodyless(head: (Method, Uri, HeaderMap)) -> Request<Body> {
    let (mut parts, body) = Request::default().into_parts();
    (parts.method, parts.uri, parts.headers) = head;
    Request::from_parts(parts, body)
}

/// Marks server-sent events that answer a GET.
#[derive(Clone)]
pub struct EventStream;

/// Answers a request that may go no further. TRACE is not echoed, since that would show a client
/// the headers that proxies in front have added.
#[cold]
fn last_recipient(method: &Method) -> Response<Body> {
    respond::not_forwarded(match *method {
        Method::OPTIONS => Response::new(Body::empty()),
        _ => respond::plain(StatusCode::NOT_IMPLEMENTED, "This proxy does not answer TRACE."),
    })
}

impl Exchange {
    /// Asks hyper for the interim responses to the request.
    fn listen(&self, request: &mut Request<Body>) {
        let interim = self.interim.clone();
        hyper::ext::on_informational(request, move |head| {
            interim.note(head.status(), head.headers())
        });
    }

    /// Sends the request on a new connection, with no retry.
    #[cold]
    fn on_new_connection(self, mut request: Request<Body>) -> Answer {
        self.listen(&mut request);
        Box::pin(async move {
            let replied = async {
                let mut connection = self.connect().await?;
                let reply = pin!(connection.sender.send_request(request));
                let reply = self.await_reply(Instant::now(), reply).await?;
                Ok::<_, Fault>((reply.map_err(|error| self.blame(&error))?, connection))
            };
            Ok(match replied.await {
                Ok((response, connection)) => self.relay(response, connection),
                Err(fault) => fault.answer(&self.upstream),
            })
        })
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let descriptor = OptionFuture::from(PUBLIC.get().map(|limit| limit.descriptor()));
        let descriptor = (timeout(self.forwarder.upstream_time, descriptor).await)
            .map_err(|_| Fault::Full("the limit on open files is reached"))?;
        let opened = pool::open(self.upstream.clone(), descriptor.flatten());
        (timeout(self.forwarder.connect_time, opened).await)
            .map_err(|_| Fault::Timeout("no connection within [limits] connect_time"))?
            .map_err(|error| Fault::Site(describe(&error)))
    }

    /// Waits for the response's head. The timeout runs only while it is the site's turn.
    async fn await_reply<F: Future>(
        &self,
        mut since: Instant,
        mut reply: Pin<&mut F>,
    ) -> Result<F::Output, Fault> {
        loop {
            if let Ok(reply) = timeout_at(since + self.forwarder.upstream_time, &mut reply).await {
                return Ok(reply);
            }
            since = match *self.interim.turn.lock() {
                Some(Turn::Client) => Instant::now(),
                Some(Turn::SiteSince(later)) if later > since => later,
                _ => return Err(Fault::Timeout("no answer within [limits] upstream_time")),
            };
        }
    }

    fn blame(&self, error: &hyper::Error) -> Fault {
        match *self.interim.turn.lock() {
            Some(Turn::ClientFailed) => Fault::Client,
            _ => Fault::Site(describe(error)),
        }
    }

    #[cold]
    fn lease(&self) -> Result<Option<Lease>, Fault> {
        let client = self.client.filter(|&client| networks::is_public(client));
        let lease = PUBLIC.get().map(|limit| limit.lease(client.map(networks::host_prefix)));
        let full = Fault::Full("no room for another WebSocket or event stream of this client");
        lease.map(|lease| lease.ok_or(full)).transpose()
    }

    fn relay(mut self, response: Response<Incoming>, connection: Connection) -> Response<Body> {
        self.try_relay(response, connection).unwrap_or_else(|fault| fault.answer(&self.upstream))
    }

    fn try_relay(
        &mut self,
        mut response: Response<Incoming>,
        connection: Connection,
    ) -> Result<Response<Body>, Fault> {
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return self.switch_protocols(response);
        }
        headers::for_client(response.headers_mut())?;
        if response.status().is_success() {
            add_links(&self.interim.hints.lock(), response.headers_mut());
        }
        *response.version_mut() = Version::HTTP_11;
        let kind = response.headers().get(header::CONTENT_TYPE);
        let is_events = kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let timeout = (!is_events).then_some(self.forwarder.upstream_time);
        let mut response = response.map(|body| Download::body(body, connection, timeout));
        // What answers another method has an end, and cannot be asked for again.
        if is_events && self.is_get {
            response.extensions_mut().insert(EventStream);
            let lease = self.lease()?;
            let holding = move |frame| (frame, &lease).0;
            response = response.map(|events| Body::new(events.map_frame(holding)));
        }
        Ok(response)
    }

    #[cold]
    fn switch_protocols(
        &mut self,
        mut response: Response<Incoming>,
    ) -> Result<Response<Body>, Fault> {
        let client = (self.upgrade.take().filter(|_| websocket::is_offered(response.headers())))
            .ok_or_else(|| {
                Fault::Site("it switched to a protocol that was not asked for".into())
            })?;
        let lease = self.lease()?;
        let tunnel = websocket::tunnel(client, hyper::upgrade::on(&mut response));
        tokio::spawn(tunnel.map(|()| drop(lease)));
        headers::strip(response.headers_mut(), |_| false);
        websocket::offer(response.headers_mut());
        Ok(response.map(|_| Body::empty()))
    }
}
