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
use crate::server::acme::Acme;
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
    pub connections: Arc<ConnectionLimit>,
    limits: Limits,
    http: auto::Builder<http2::Executor>,
    tls: Option<TlsAcceptor>,
    proxy_protocol: bool,
}

impl<S: App> Acceptor<S> {
    pub fn new(gate: &Gate, service: S, connections: &Arc<ConnectionLimit>) -> Self {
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
        Self {
            gate: gate.clone(),
            service,
            connections: connections.clone(),
            limits,
            http,
            tls: None,
            proxy_protocol: false,
        }
    }

    pub fn with_tls(self, acme: Option<Arc<Acme>>) -> io::Result<Self> {
        Ok(Self { tls: Some(tls::acceptor(&self.gate, acme)?), ..self })
    }

    pub fn with_proxy_protocol(self, proxy_protocol: bool) -> Self {
        Self { proxy_protocol, ..self }
    }

    pub async fn serve(self: Arc<Self>, mut transport: Transport, peer: Peer, permit: Permit) {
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
        mut transport: Transport,
        mut peer: Peer,
    ) -> io::Result<(Transport, Peer)> {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 1);
        if self.proxy_protocol && self.gate.config().policy.proxies.trusts(peer) {
            let source = proxy_protocol::read_source(transport.stream()).await.inspect_err(|error| {
                if error.kind() == io::ErrorKind::InvalidData && FAULTS.admits(clock::now()) {
                    tracing::warn!("a trusted proxy sent no PROXY header; turn it on there, or `proxy_protocol` off here");
                }
            })?;
            peer = source.map_or(peer, Peer::Ip);
        }
        if let Some(tls) = &self.tls {
            transport = match transport {
                Transport::Tcp(stream) => Transport::Tls(Box::new(tls.accept(stream).await?)),
                other => Transport::Other(Box::new(tls.accept(other.boxed()).await?)),
            };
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
        let has_body = !request.body().is_end_stream();
        let fault = {
            let mut state = activity.lock();
            let head = state.heads.current(has_body);
            let fault = framing::fault(&request, head, self.limits.header_bytes as usize);
            state.heads.begin_request(request.body().size_hint().exact());
            (state.http2, state.unread_body) = (request.version() == Version::HTTP_2, has_body);
            // After an upgrade, hyper is no longer there to flush a queued message.
            state.may_queue = !state.http2 && request.extensions().get::<OnUpgrade>().is_none();
            state.begin_request();
            fault
        };
        // Made now, so that the request also ends if the client leaves before the answer.
        let mut reply = Metered::response(Body::empty(), activity.clone());
        let stream = (request.version() == Version::HTTP_2).then(open_stream);
        let connections = self.connections.clone();
        let handled = match fault {
            Some(fault) => Err(fault),
            None => {
                let mut request = request.map(|body| match has_body {
                    true => Body::new(Metered::request(body, activity.clone())),
                    false => Body::empty(),
                });
                if let Some(stream) = stream.as_ref().filter(|_| has_body) {
                    request = request.map(|body| Body::new(Metered::request(body, stream.clone())));
                }
                request.extensions_mut().insert(info);
                Ok(service.call(request))
            }
        };
        async move {
            stream.iter().for_each(http2::watch);
            let is_faulty = handled.is_err();
            let mut response = match handled {
                Ok(response) => response.await?,
                Err((status, text)) => respond::plain(status, text),
            };
            // Said in an answer, a close cannot cross the client's next request.
            let is_last = connections.is_closed() || connections.is_crowded();
            if response.extensions().get::<EventStream>().is_some() {
                response = response.map(|events| until_stopping(events, connections));
            }
            if response.status() == StatusCode::SWITCHING_PROTOCOLS {
                reply.activity.lock().heads.stop();
            } else if is_faulty || (is_last && stream.is_none()) {
                response
                    .headers_mut()
                    .insert(header::CONNECTION, HeaderValue::from_static("close"));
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
fn until_stopping(events: Body, connections: Arc<ConnectionLimit>) -> Body {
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
