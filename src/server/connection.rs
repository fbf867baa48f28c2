//! One client connection, from its first byte to its close.

use std::convert::Infallible;
use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use http::{HeaderValue, Request, Response, Version, header};
use http_body::Body as _;
use hyper::body::Incoming;
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use tokio::sync::OwnedSemaphorePermit;
use tokio_rustls::TlsAcceptor;

use super::activity::Activity;
use super::handler::Handler;
use super::metered::Metered;
use super::nudged::Nudged;
use super::occupancy::Occupancy;
use super::stream::Stream;
use super::transport::{Arrival, Transport};
use super::watchdog::{Call, watch};
use super::{framing, proxy_protocol};
use crate::config::settings::Limits;
use crate::engine::request::Peer;
use crate::events::Throttle;
use crate::gate::Gate;
use crate::layer::view::ConnectionInfo;
use crate::{clock, respond};

/// Bounds what one transfer buffers in each direction.
const BUFFER_BYTES: usize = 72 << 10;

/// How one listener treats its connections.
pub struct Door<H> {
    gate: Gate,
    handler: H,
    pub occupancy: Arc<Occupancy>,
    limits: Limits,
    http: auto::Builder<TokioExecutor>,
    tls: Option<TlsAcceptor>,
    proxy_protocol: bool,
}

impl<H: Handler> Door<H> {
    pub fn new(gate: &Gate, handler: H, occupancy: &Arc<Occupancy>) -> Self {
        let limits = gate.config().settings.limits;
        let header_bytes = limits.header_bytes as usize;
        let mut http = auto::Builder::new(TokioExecutor::new());
        // A client may close its half once it has asked. One that has left is found by `watch`.
        http.http1()
            .half_close(true)
            .header_read_timeout(None)
            .max_buf_size(BUFFER_BYTES.max(header_bytes));
        http.http2()
            .max_header_list_size(limits.header_bytes)
            .max_concurrent_streams(128)
            .max_send_buf_size(BUFFER_BYTES);
        Self {
            gate: gate.clone(),
            handler,
            occupancy: occupancy.clone(),
            limits,
            http,
            tls: None,
            proxy_protocol: false,
        }
    }

    pub fn with_tls(self, acceptor: TlsAcceptor) -> Self {
        Self { tls: Some(acceptor), ..self }
    }

    pub fn behind_balancer(self, proxy_protocol: bool) -> Self {
        Self { proxy_protocol, ..self }
    }

    pub async fn attend(self: Arc<Self>, arrival: Arrival, peer: Peer, seat: OwnedSemaphorePermit) {
        let (activity, mut calls) = (Arc::new(Activity::new()), self.occupancy.listen());
        let Ok(mut transport) = arrival.settle() else { return };
        let mut link = ConnectionInfo { peer, tls: self.tls.is_some() };
        if self.tls.is_some() || self.proxy_protocol {
            (transport, link.peer) = tokio::select! {
                greeted = Box::pin(self.greet(transport, peer)) => match greeted {
                    Ok(greeted) => greeted,
                    Err(_) => return,
                },
                _ = watch(&self.limits, &activity, &mut calls) => return,
            };
        }
        let most_head = self.limits.header_bytes as usize + 1;
        let stream = Stream::new(transport, activity.clone(), most_head, seat);
        let (door, shared) = (self.clone(), activity.clone());
        let service =
            hyper::service::service_fn(move |request| door.answer(request, link, &shared));
        let mut connection =
            pin!(self.http.serve_connection_with_upgrades(TokioIo::new(stream), service));
        loop {
            let watchdog = pin!(watch(&self.limits, &activity, &mut calls));
            tokio::select! {
                biased;
                ended = connection.as_mut() => return ended.unwrap_or_else(|error| note_malformed(&*error)),
                call = Nudged::new(watchdog) => match call {
                    Call::Finish => connection.as_mut().graceful_shutdown(),
                    Call::Close => {
                        let mut phase = activity.lock();
                        phase.broken |= phase.in_flight > 0;
                        return;
                    }
                },
            }
        }
    }

    /// What comes before HTTP: the PROXY header, then the TLS handshake.
    async fn greet(
        &self,
        mut transport: Transport,
        mut peer: Peer,
    ) -> io::Result<(Transport, Peer)> {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 1);
        if self.proxy_protocol && self.gate.config().policy.proxies.trusts(peer) {
            let source = proxy_protocol::read_source(transport.watched()?).await.inspect_err(|error| {
                if error.kind() == io::ErrorKind::InvalidData && FAULTS.admits(clock::now()) {
                    tracing::warn!("a trusted proxy sent no PROXY header; turn it on there, or `proxy_protocol` off here");
                }
            })?;
            peer = source.map_or(peer, Peer::Ip);
        }
        if let Some(tls) = &self.tls {
            transport = Transport::Other(Box::new(tls.accept(transport.boxed()?).await?));
        }
        Ok((transport, peer))
    }

    fn answer(
        &self,
        request: Request<Incoming>,
        link: ConnectionInfo,
        activity: &Arc<Activity>,
    ) -> impl Future<Output = Result<Response<Metered<Body>>, Infallible>> + use<H> {
        let has_body = !request.body().is_end_stream();
        let fault = {
            let mut phase = activity.lock();
            let fault = framing::fault(&request, &phase.head, self.limits.header_bytes as usize);
            (phase.http2, phase.unread_body) = (request.version() == Version::HTTP_2, has_body);
            // After an upgrade, hyper is no longer there to see a posted message out.
            phase.may_post = !phase.http2 && request.extensions().get::<OnUpgrade>().is_none();
            phase.begin_request();
            fault
        };
        // Made now, so that the request also ends if the client leaves before the answer.
        let mut reply = Metered::response(Body::empty(), activity.clone());
        let handled = match fault {
            Some(fault) => Err(fault),
            None => {
                let request = request.map(|body| match has_body {
                    true => Body::new(Metered::request(body, activity.clone())),
                    false => Body::empty(),
                });
                Ok(self.handler.handle(request, link))
            }
        };
        async move {
            let response = match handled {
                Ok(response) => response.await?,
                Err((status, text)) => {
                    let mut response = respond::plain(status, text);
                    response
                        .headers_mut()
                        .insert(header::CONNECTION, HeaderValue::from_static("close"));
                    response
                }
            };
            Ok(response.map(|body| {
                reply.body = body;
                reply
            }))
        }
    }
}

/// hyper has answered 400 or 431 by itself.
fn note_malformed(error: &(dyn std::error::Error + 'static)) {
    static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 3);
    if error.downcast_ref().is_some_and(hyper::Error::is_parse) && FAULTS.admits(clock::now()) {
        tracing::info!("refused a malformed request: {error}");
    }
}
