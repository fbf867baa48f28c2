//! One client connection, from its first byte to its close.

use std::cell::RefCell;
use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use futures_util::StreamExt;
use http::{HeaderValue, Request, Response, StatusCode, Version, header};
use http_body::Body as _;
use http_body_util::{BodyStream, StreamBody};
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use hyper_util::server::conn::auto;
use tokio_rustls::TlsAcceptor;

use super::activity::Activity;
use super::metered::Metered;
use super::stream::Stream;
use super::watchdog::{Close, watch};
use super::{framing, http2, proxy_protocol, tls};
use crate::config::settings::Limits;
use crate::engine::request::Peer;
use crate::events::Throttle;
use crate::gate::Gate;
use crate::layer::App;
use crate::layer::view::ConnectionInfo;
use crate::server::acme::{self, Acme};
use crate::server::io::Transport;
use crate::server::limit::{ConnectionLimit, Permit};
use crate::server::upstream::EventStream;
use crate::{clock, respond};

/// Bounds what one transfer buffers in each direction.
const BUFFER_BYTES: usize = 72 << 10;

/// Serves a listener's connections with a service, which must always be ready.
pub struct Acceptor<S> {
    gate: Gate,
    service: S,
    pub connections: &'static ConnectionLimit,
    limits: Limits,
    http: auto::Builder<http2::Executor>,
    tls: Option<TlsAcceptor>,
    acme: Option<Arc<Acme>>,
    proxy_protocol: bool,
}

impl<S: App> Acceptor<S> {
    pub fn new(gate: &Gate, service: S, connections: &'static ConnectionLimit) -> Self {
        let limits = gate.config().settings.limits;
        let header_bytes = limits.header_bytes as usize;
        let mut http = auto::Builder::new(http2::Executor { body_time: limits.body_time });
        // A client may close its half once it has asked. One that has left is found by `watch`.
        http.http1()
            .half_close(true)
            .header_read_timeout(None)
            .max_buf_size(BUFFER_BYTES.max(header_bytes));
        http2::configure(
            http.http2().max_header_list_size(limits.header_bytes).max_send_buf_size(BUFFER_BYTES),
        );
        let (gate, tls, acme) = (gate.clone(), None, None);
        Self { gate, service, connections, limits, http, tls, acme, proxy_protocol: false }
    }

    /// For a listener of the site's visitors, and of the CA that checks its names.
    pub fn for_site(self, acme: Option<Arc<Acme>>) -> Self {
        Self { acme, proxy_protocol: self.gate.config().settings.proxy_protocol, ..self }
    }

    pub fn with_tls(self) -> io::Result<Self> {
        Ok(Self { tls: Some(tls::acceptor(&self.gate, self.acme.clone())?), ..self })
    }

    pub async fn serve(
        self: Arc<Self>,
        mut transport: Box<dyn Transport>,
        peer: Peer,
        permit: Permit,
    ) {
        let (activity, mut signals) = (Arc::new(Activity::new()), self.connections.subscribe());
        let mut info = ConnectionInfo { peer, tls: self.tls.is_some(), client: activity.clone() };
        if self.tls.is_some() || self.proxy_protocol {
            (transport, info.peer) = tokio::select! {
                done = Box::pin(self.handshake(transport, peer)) => match done {
                    Ok(done) => done,
                    Err(_) => return,
                },
                _ = watch(&self.limits, &activity, &mut signals) => return,
            };
        }
        let stream = Stream::new(transport, activity.clone(), permit);
        let (acceptor, shared) = (self.clone(), activity.clone());
        // hyper calls through a shared reference, and tower through an exclusive one.
        let inner = RefCell::new(self.service.clone());
        let service = hyper::service::service_fn(move |request| {
            acceptor.answer(&mut inner.borrow_mut(), request, info.clone(), &shared)
        });
        let mut connection =
            pin!(self.http.serve_connection_with_upgrades(TokioIo::new(stream), service));
        // Dropped before the connection, also when the server drops this task.
        let _cut = MarkCut(&activity);
        loop {
            tokio::select! {
                biased;
                ended = connection.as_mut() => return ended.unwrap_or_else(|error| note_malformed(&*error)),
                close = watch(&self.limits, &activity, &mut signals) => match close {
                    Close::Gracefully => connection.as_mut().graceful_shutdown(),
                    Close::Now => return,
                },
            }
        }
    }

    /// What comes before HTTP: the PROXY header, then the TLS handshake.
    async fn handshake(
        &self,
        mut transport: Box<dyn Transport>,
        mut peer: Peer,
    ) -> io::Result<(Box<dyn Transport>, Peer)> {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 1);
        if self.proxy_protocol && self.gate.config().policy.proxies.trusts(peer) {
            let source = proxy_protocol::read_source(&mut transport).await.inspect_err(|error| {
                if error.kind() == io::ErrorKind::InvalidData && FAULTS.admits(clock::now()) {
                    tracing::warn!("a trusted proxy sent no PROXY header; turn it on there, or `proxy_protocol` off here");
                }
            })?;
            peer = source.map_or(peer, Peer::Ip);
        }
        if let Some(tls) = &self.tls {
            transport = Box::new(tls.accept(transport).await?);
        }
        Ok((transport, peer))
    }

    fn answer(
        &self,
        service: &mut S,
        request: Request<Incoming>,
        info: ConnectionInfo,
        activity: &Arc<Activity>,
    ) -> impl Future<Output = Result<Response<Metered<Body>>, Infallible>> + use<S> {
        let (mut head, body) = request.into_parts();
        let (has_body, http2) = (!body.is_end_stream(), head.version == Version::HTTP_2);
        let sent = {
            let mut state = activity.lock();
            (state.http2, state.unread_body) = (http2, has_body);
            // After an upgrade, hyper is no longer there to flush a queued message.
            state.may_queue = !http2 && head.extensions.get::<OnUpgrade>().is_none();
            state.begin_request();
            state.heads.pass(body.size_hint().exact())
        };
        // Made now, so that the request also ends if the client leaves before the answer.
        let mut reply = Metered::response(Body::empty(), activity.clone());
        let (stream, connections) = (http2.then(open_stream), self.connections);
        head.extensions.insert(info);
        let fault = framing::fault(&head, sent, self.limits.header_bytes as usize);
        let is_faulty = fault.is_some();
        let own_answer = match fault {
            Some((status, text)) => Some(respond::plain(status, text)),
            None => self.acme.as_ref().and_then(|acme| acme::answer(&self.gate, acme, &head)),
        };
        let body = match (has_body.then(|| Metered::request(body, activity.clone())), &stream) {
            (None, _) => Body::empty(),
            (Some(body), None) => Body::new(body),
            (Some(body), Some(stream)) => Body::new(Metered::request(body, stream.clone())),
        };
        let handled = match own_answer {
            Some(response) => Err(Box::new(response)),
            None => Ok(service.call(Request::from_parts(head, body))),
        };
        async move {
            stream.iter().for_each(http2::watch);
            let mut response = match handled {
                Ok(response) => response.await?,
                Err(own_answer) => *own_answer,
            };
            // Said in an answer, a close cannot cross the client's next request.
            let is_last = connections.is_closed() || connections.is_crowded();
            if response.extensions().get::<EventStream>().is_some() {
                response = response.map(|events| until_stopping(events, connections));
            }
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                reply.activity.lock().heads.stop();
            } else if is_faulty || (is_last && stream.is_none()) {
                let close = HeaderValue::from_static("close");
                response.headers_mut().insert(header::CONNECTION, close);
            }
            Ok(response.map(|body| {
                reply.body = match stream {
                    Some(stream) => Body::new(Metered::response(body, stream)),
                    None => body,
                };
                reply
            }))
        }
    }
}

/// An HTTP/2 stream's own activity.
fn open_stream() -> Arc<Activity> {
    let stream = Arc::new(Activity::new());
    stream.lock().http2 = true;
    stream.lock().begin_request();
    stream
}

/// An event stream has no end to wait for, and its client reconnects by itself.
#[cold]
fn until_stopping(events: Body, connections: &ConnectionLimit) -> Body {
    let stopping = connections.end_event_streams.clone().cancelled_owned();
    Body::new(StreamBody::new(BodyStream::new(events).take_until(stopping)))
}

/// Marks a connection as broken if it is dropped with a request in flight.
struct MarkCut<'a>(&'a Activity);

impl Drop for MarkCut<'_> {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        state.broken |= state.in_flight > 0;
    }
}

/// Logs a request that hyper has itself answered with 400 or 431.
fn note_malformed(error: &(dyn std::error::Error + 'static)) {
    static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 3);
    if error.downcast_ref().is_some_and(hyper::Error::is_parse) && FAULTS.admits(clock::now()) {
        tracing::info!("refused a malformed request: {error}");
    }
}
