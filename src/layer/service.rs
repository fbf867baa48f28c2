//! Carrying a verdict out around an inner service.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use http::request::Parts;
use http::{Request, Response};
use tower::Service;

use super::future::{ResponseFuture, Step};
use super::view::{self, ConnectionInfo};
use crate::clock;
use crate::engine::decide::Verdict;
use crate::engine::request::{is_verdict_header, remove_all};
use crate::gate::{Alteration, Gate};
use crate::respond;
use crate::sources::robots::Origin;

/// A service behind a [`Gate`].
#[derive(Clone)]
pub struct GateService<S> {
    mount: Arc<Mount>,
    inner: S,
}

struct Mount {
    gate: Gate,
    origin: Option<Arc<Origin>>,
}

impl<S> GateService<S> {
    pub(super) fn new(gate: Gate, origin: Option<Arc<Origin>>, inner: S) -> Self {
        if let Some(origin) = &origin {
            *gate.0.origin.lock() = Some(Arc::downgrade(origin));
        }
        Self { mount: Arc::new(Mount { gate, origin }), inner }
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
    type Future = ResponseFuture<S::Future, S::Error>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        self.mount.call(&mut self.inner, request, None, |inner, mut request, verdict| {
            request.extensions_mut().insert(verdict);
            inner.call(request)
        })
    }
}

#[cfg(feature = "cli")]
impl<S: super::App> GateService<S> {
    /// For crawlgate's own server, which needs no extensions to say what it knows.
    pub(crate) fn call_over(
        &self,
        link: ConnectionInfo,
        request: Request<Body>,
        pass: impl FnOnce(&mut S, Request<Body>, Verdict) -> S::Future + Send + 'static,
    ) -> ResponseFuture<S::Future, S::Error> {
        self.mount.call(&mut self.inner.clone(), request, Some(link), pass)
    }
}

impl Mount {
    fn call<S, In, Out>(
        self: &Arc<Self>,
        inner: &mut S,
        request: Request<In>,
        link: Option<ConnectionInfo>,
        pass: impl FnOnce(&mut S, Request<In>, Verdict) -> S::Future + Send + 'static,
    ) -> ResponseFuture<S::Future, S::Error>
    where
        S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>
            + Clone
            + Send
            + 'static,
        In: Send + 'static,
        Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (parts, body) = request.into_parts();
        if let Some(verdict) = self.gate.judge_now(view::of(&parts, link), self.origin.as_ref()) {
            let pass = |parts, verdict| pass(inner, Request::from_parts(parts, body), verdict);
            return ResponseFuture { step: self.carry_out(verdict, parts, link, pass) };
        }
        // The service that was polled ready goes into the future; the clone stays.
        let (mount, mut ready) = (self.clone(), std::mem::replace(inner, inner.clone()));
        let rest = Box::pin(async move {
            let verdict = mount.gate.resume(view::of(&parts, link), mount.origin.as_ref()).await;
            let pass = |parts, verdict| pass(&mut ready, Request::from_parts(parts, body), verdict);
            let step = mount.carry_out(verdict, parts, link, pass);
            step.await
        });
        ResponseFuture { step: Step::Boxed { rest } }
    }

    #[inline(always)]
    fn carry_out<F, Out, E>(
        &self,
        mut verdict: Verdict,
        mut parts: Parts,
        link: Option<ConnectionInfo>,
        pass: impl FnOnce(Parts, Verdict) -> F,
    ) -> Step<F, E>
    where
        F: Future<Output = Result<Response<Out>, E>> + Send + 'static,
        Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (gate, mut alteration) = (&self.gate, None);
        if verdict.enforced() && (verdict.status().is_some() || verdict.effects.is_some()) {
            let request = view::of(&parts, link);
            if let Some(response) = respond::answer(&verdict, &request, clock::now) {
                return Step::Answered { response: Some(response) };
            }
            let effects = verdict.effects.take();
            let draft = gate.0.events.draft(&request, &verdict);
            alteration = effects.map(|effects| Alteration::prepare(effects, draft, &mut parts));
        }
        remove_all(&mut parts.headers, is_verdict_header);
        let inner = pass(parts, verdict);
        let Some(alteration) = alteration else { return Step::Passed { inner } };
        let gate = gate.clone();
        let rest = Box::pin(async move {
            let response = inner.await?.map(Body::new);
            Ok(Box::pin(alteration.apply(&gate, response)).await)
        });
        Step::Boxed { rest }
    }
}

impl<S> fmt::Debug for GateService<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateService").finish_non_exhaustive()
    }
}
