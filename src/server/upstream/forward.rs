//! Passing a request to the site and its answer back, both as streams.

use std::convert::Infallible;
use std::future::poll_fn;
use std::net::IpAddr;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use axum::body::Body;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, OptionFuture};
use http::{Method, Request, Response, StatusCode, Version, header};
use http_body::Body as _;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::client::conn::TrySendError;
use hyper::upgrade::OnUpgrade;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};
use tower::Service;

use super::connection::{Connection, Reply};
use super::fault::Fault;
use super::relay::{Download, Turn, Upload};
use super::{headers, pool, websocket};
use crate::config::settings::Limits;
use crate::engine::decide::Verdict;
use crate::engine::net::{Upstream, networks};
use crate::respond;
use crate::server::limit::{Lease, PUBLIC};
use crate::sources::connect::MAX_HEAD_BYTES;
use crate::sources::describe;

type Answer = Result<Response<Body>, Infallible>;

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
    /// `None` without a body.
    turn: Option<Arc<Mutex<Turn>>>,
}

impl Forwarder {
    pub fn new(limits: &Limits) -> Self {
        Self { connect_time: limits.connect_time, upstream_time: limits.upstream_time }
    }

    /// Makes the request what the site is to get. `None` if there is no site.
    fn prepare(self, request: &mut Request<Body>, mut verdict: Verdict) -> Option<Exchange> {
        let upgrade = request.extensions_mut().remove::<OnUpgrade>().filter(|_| {
            request.method() == Method::GET && websocket::is_offered(request.headers())
        });
        let upstream = verdict.forwarding.upstream.take()?;
        headers::for_upstream(request, &verdict, &upstream);
        if upgrade.is_some() {
            websocket::offer(request.headers_mut());
        }
        let turn = (!request.body().is_end_stream()).then(|| Upload::attach(request));
        let proxy = verdict.forwarding.peer.filter(|_| verdict.forwarding.peer_trusted);
        let client = verdict.client.filter(|&client| Some(client) != proxy);
        let is_get = request.method() == Method::GET;
        Some(Exchange { forwarder: self, upstream, upgrade, client, is_get, turn })
    }

    fn forward(self, mut request: Request<Body>, verdict: Verdict) -> BoxFuture<'static, Answer> {
        if matches!(*request.method(), Method::OPTIONS | Method::TRACE)
            && !headers::count_forward(request.headers_mut())
        {
            return last_recipient(request.method());
        }
        let Some(exchange) = self.prepare(&mut request, verdict) else { return no_site() };
        let Some(mut connection) = pool::take(&exchange.upstream) else {
            return exchange.on_new_connection(request);
        };
        // Sent at once, so that the future holds little more than the wait.
        let reply = connection.send(request);
        Box::pin(async move {
            let retry = match exchange.await_reply(&mut connection, pin!(reply)).await {
                Ok(Ok(response)) => return Ok(exchange.relay(response, connection)),
                Err(fault) => return Ok(fault.answer(&exchange.upstream)),
                Ok(Err(error)) => exchange.retry(error, connection),
            };
            retry.await
        })
    }
}

impl Service<Request<Body>> for Forwarder {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<'static, Answer>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let verdict = request.extensions_mut().remove();
        verdict.map_or_else(no_site, |verdict| self.forward(request, verdict))
    }
}

fn no_site() -> BoxFuture<'static, Answer> {
    let text = "No site is served under this name.";
    Box::pin(async { Ok(respond::plain(StatusCode::MISDIRECTED_REQUEST, text)) })
}

/// Marks server-sent events that answer a GET.
#[derive(Clone)]
pub struct EventStream;

/// Answers a request that may go no further. TRACE is not echoed, since that would show a client
/// the headers that proxies in front have added.
#[cold]
fn last_recipient(method: &Method) -> BoxFuture<'static, Answer> {
    let response = match *method {
        Method::OPTIONS => Response::new(Body::empty()),
        _ => respond::plain(StatusCode::NOT_IMPLEMENTED, "This proxy does not answer TRACE."),
    };
    Box::pin(async { Ok(respond::not_forwarded(response)) })
}

impl Exchange {
    /// The origin may close an idle connection just as we write to it.
    #[cold]
    fn retry(
        self,
        mut error: TrySendError<Request<Body>>,
        connection: Connection,
    ) -> BoxFuture<'static, Answer> {
        match error.take_message().or_else(|| connection.sent_head.request()) {
            Some(request) => self.on_new_connection(request),
            None => {
                Box::pin(std::future::ready(Ok(self.blame(error.error()).answer(&self.upstream))))
            }
        }
    }

    /// Sends the request on a new connection, with no retry.
    #[cold]
    fn on_new_connection(self, request: Request<Body>) -> BoxFuture<'static, Answer> {
        Box::pin(async move {
            let replied = async {
                let descriptor = OptionFuture::from(PUBLIC.get().map(|limit| limit.descriptor()));
                let descriptor = (timeout(self.forwarder.upstream_time, descriptor).await)
                    .map_err(|_| Fault::Full("the limit on open files is reached"))?;
                let too_slow = Fault::Timeout("no connection within [limits] connect_time");
                let opened = Connection::open(&self.upstream, descriptor.flatten());
                let opened = timeout(self.forwarder.connect_time, opened);
                let opened = opened.await.map_err(|_| too_slow)?;
                let mut connection = opened.map_err(|error| Fault::Site(describe(&error)))?;
                let reply = pin!(connection.send(request));
                let reply = self.await_reply(&mut connection, reply).await?;
                Ok((reply.map_err(|error| self.blame(error.error()))?, connection))
            };
            let replied: Result<_, Fault> = replied.await;
            Ok(match replied {
                Ok((response, connection)) => self.relay(response, connection),
                Err(fault) => fault.answer(&self.upstream),
            })
        })
    }

    /// Waits for the response's head. The timeout runs only while it is the site's turn, and from
    /// the first poll, for which a pipelined request may wait long.
    async fn await_reply(
        &self,
        connection: &mut Connection,
        mut reply: Pin<&mut impl Future<Output = Reply>>,
    ) -> Result<Reply, Fault> {
        let mut since = Instant::now();
        poll_fn(|context| {
            if let Poll::Ready(reply) = reply.as_mut().poll(context) {
                return Poll::Ready(Ok(reply));
            }
            loop {
                ready!(connection.poll_deadline(since + self.forwarder.upstream_time, context));
                since = match self.turn() {
                    Some(Turn::Client) => Instant::now(),
                    Some(Turn::SiteSince(later)) if later > since => later,
                    _ => {
                        let fault = Fault::Timeout("no answer within [limits] upstream_time");
                        return Poll::Ready(Err(fault));
                    }
                };
            }
        })
        .await
    }

    fn turn(&self) -> Option<Turn> {
        self.turn.as_ref().map(|turn| *turn.lock())
    }

    fn blame(&self, error: &hyper::Error) -> Fault {
        match self.turn() {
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
        // hyper's own check misses a head that ends in the read which passes the limit.
        let fields =
            response.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + 4);
        if fields.sum::<usize>() > MAX_HEAD_BYTES {
            return Err(Fault::Site("its response's head is too large".to_owned()));
        }
        if response.status() == StatusCode::SWITCHING_PROTOCOLS {
            return self.switch_protocols(response);
        }
        if headers::for_client(response.headers_mut()).is_err() {
            return Err(Fault::Site("it used a transfer coding other than chunked".to_owned()));
        }
        let hints = connection.sent_head.take_hints();
        if !hints.is_empty() && response.status().is_success() {
            hints.add_to(response.headers_mut());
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
