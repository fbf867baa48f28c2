//! The sidecar: the public layer around a service that forwards.

pub mod forward;
mod headers;
mod pool;

use std::convert::Infallible;
use std::io;
use std::time::Duration;

use axum::body::Body;
use http::{Request, Response};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto;
use tokio::net::TcpListener;
use tower::{Service, ServiceExt};

use crate::config::settings::Listen;
use crate::engine::address::Peer;
use crate::gate::Gate;
use crate::layer::view::Link;

/// Serves until the process is told to stop. `ready` gets the address once it is bound.
pub fn run(gate: &Gate, ready: impl FnOnce(&Listen)) -> io::Result<()> {
    let settings = gate.config().settings.clone();
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    if let Some(threads) = settings.threads {
        runtime.worker_threads(threads.get());
    }
    runtime.enable_all().build()?.block_on(async {
        let Listen::Tcp(address) = settings.listen;
        let listener = TcpListener::bind(address).await;
        let listener = listener
            .map_err(|error| io::Error::other(format!("cannot listen on {address}: {error}")))?;
        let mut hangup = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?;
        let mut terminate =
            tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
        gate.refresh(&gate.config().policy.standing_feeds);
        ready(&Listen::Tcp(listener.local_addr()?));
        tokio::spawn(accept(listener, gate.around(forward::Forwarder)));
        loop {
            tokio::select! {
                _ = hangup.recv() => drop(gate.reload()),
                _ = terminate.recv() => return Ok(()),
            }
        }
    })
}

async fn accept<S>(listener: TcpListener, service: S)
where
    S: Service<Request<Body>, Response = Response<Body>, Error = Infallible, Future: Send>,
    S: Clone + Send + 'static,
{
    loop {
        let Ok((stream, peer)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let _ = stream.set_nodelay(true);
        let service = service.clone();
        let handler =
            hyper::service::service_fn(move |mut request: Request<hyper::body::Incoming>| {
                request.extensions_mut().insert(Link { peer: Peer::Ip(peer.ip()), tls: false });
                service.clone().oneshot(request.map(Body::new))
            });
        tokio::spawn(async move {
            let mut builder = auto::Builder::new(TokioExecutor::new());
            builder.http1().timer(TokioTimer::new());
            let _ = builder.serve_connection_with_upgrades(TokioIo::new(stream), handler).await;
        });
    }
}
