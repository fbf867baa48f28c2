//! Carrying a verdict out around an inner service.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Request, Response};
use tower::Service;

use super::future::{ResponseFuture, Step};
use super::view;
use crate::clock;
use crate::engine::verdict::Verdict;
use crate::gate::{Alteration, Gate, Run};
use crate::respond;
use crate::sources::robots_fetch::Origin;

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
        let (parts, body) = request.into_parts();
        let mut run = Run { origin: self.mount.origin.as_ref(), ..Run::default() };
        if let Some(verdict) = self.mount.gate.judge_now(view::of(&parts), &mut run) {
            return ResponseFuture { step: self.carry_out(verdict, parts, body) };
        }
        // The service that was polled ready goes into the future; the clone stays.
        let fresh = self.clone();
        let mut ready = std::mem::replace(self, fresh);
        let rest = Box::pin(async move {
            let mut run =
                Run { origin: ready.mount.origin.as_ref(), admitted: true, ..Run::default() };
            let verdict = ready.mount.gate.judge(view::of(&parts), &mut run).await;
            let step = ready.carry_out(verdict, parts, body);
            step.await
        });
        ResponseFuture { step: Step::Boxed { rest } }
    }
}

impl<S> GateService<S> {
    fn carry_out<In, Out>(
        &mut self,
        mut verdict: Verdict,
        mut parts: Parts,
        body: In,
    ) -> Step<S::Future, S::Error>
    where
        S: Service<Request<In>, Response = Response<Out>, Future: Send + 'static>,
        Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        let (gate, mut alteration) = (&self.mount.gate, None);
        if verdict.enforced() && (verdict.status().is_some() || verdict.effects.is_some()) {
            let request = view::of(&parts);
            if let Some(response) = respond::answer(&verdict, &request, clock::now) {
                return Step::Answered { response: Some(response) };
            }
            let entry = gate.0.events.entry_for_later(&request, &verdict, clock::now());
            alteration = Alteration::prepare(entry, &mut verdict, &mut parts);
        }
        drop_forged_verdict(&mut parts.headers);
        parts.extensions.insert(verdict);
        let inner = self.inner.call(Request::from_parts(parts, body));
        let Some(alteration) = alteration else { return Step::Passed { inner } };
        let gate = gate.clone();
        let rest = Box::pin(async move {
            let response = inner.await?.map(Body::new);
            Ok(Box::pin(alteration.apply(&gate, response)).await)
        });
        Step::Boxed { rest }
    }
}

/// Also `Crawlgate_Class`, which CGI-style apps cannot tell from `Crawlgate-Class`.
fn drop_forged_verdict(headers: &mut HeaderMap) {
    let forged: Vec<_> =
        headers.keys().filter(|name| name.as_str().starts_with("crawlgate")).cloned().collect();
    for name in forged {
        headers.remove(name);
    }
}

impl<S> fmt::Debug for GateService<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GateService").finish_non_exhaustive()
    }
}
