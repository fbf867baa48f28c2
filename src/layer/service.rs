//! The tower service.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{Request, Response};
use tower::Service;

use super::handle::handle;
use crate::gate::Gate;
use crate::sources::robots::Origin;

/// A service behind a [`Gate`].
#[derive(Clone)]
pub struct GateService<S> {
    gate: Gate,
    origin: Option<Arc<Origin>>,
    inner: S,
}

impl<S> GateService<S> {
    pub(super) fn new(gate: Gate, origin: Option<Arc<Origin>>, inner: S) -> Self {
        if let Some(origin) = &origin {
            *gate.0.origin.lock() = Some(Arc::downgrade(origin));
        }
        Self { gate, origin, inner }
    }
}

impl<S, In, Out> Service<Request<In>> for GateService<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>
        + Clone
        + Send
        + 'static,
    In: Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = ResponseFuture<S::Error>;

    /// Always ready. The inner service is asked once a request's turn has come, so that one which
    /// waits or is refused takes up none of its capacity.
    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        let site = self.inner.clone();
        ResponseFuture(Box::pin(handle(self.gate.clone(), self.origin.clone(), site, request)))
    }
}

/// The response of a [`GateService`].
pub struct ResponseFuture<E>(BoxFuture<'static, Result<Response<Body>, E>>);

impl<E> Future for ResponseFuture<E> {
    type Output = Result<Response<Body>, E>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.as_mut().poll(context)
    }
}

impl<S> fmt::Debug for GateService<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateService").finish_non_exhaustive()
    }
}
