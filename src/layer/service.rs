//! Carrying a verdict out around an inner service.

use std::fmt;
use std::sync::Arc;
use std::task::{Context, Poll};

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use http::{HeaderMap, Request, Response};
use tower::Service;

use super::view;
use crate::clock;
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
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Send + 'static,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    type Response = Response<Body>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, context: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(context)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // The service that was polled ready goes into the future; the clone stays.
        let fresh = self.clone();
        let Self { mount, mut inner } = std::mem::replace(self, fresh);
        Box::pin(async move {
            let (mut parts, body) = request.into_parts();
            let mut run = Run { origin: mount.origin.as_ref(), ..Run::default() };
            let request = view::of(&parts);
            let mut verdict = mount.gate.judge(request, &mut run).await;
            if let Some(response) = verdict
                .enforced()
                .then(|| respond::answer(&verdict, &request, clock::now))
                .flatten()
            {
                return Ok(response);
            }
            let note = mount.gate.note_for_alteration(&request, &verdict);
            let alteration =
                note.and_then(|entry| Alteration::prepare(*entry, &mut verdict, &mut parts));
            drop_forged_verdict(&mut parts.headers);
            parts.extensions.insert(verdict);
            let response = inner.call(Request::from_parts(parts, body)).await?.map(Body::new);
            Ok(match alteration {
                Some(alteration) => Box::pin(alteration.apply(&mount.gate, response)).await,
                None => response,
            })
        })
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
