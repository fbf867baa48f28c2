//! A request's life in the layer: decide > the site > rewrite > finish.

use std::sync::Arc;

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use http::{Method, Request, Response};
use tower::Service;

use super::{body, view};
use crate::engine::decide::{Reason, Ruling};
use crate::engine::policy::Action;
use crate::engine::request::{is_verdict_header, remove_all};
use crate::gate::{Finisher, Gate};
use crate::rewrite::{Job, Refusal};
use crate::sources::robots::Origin;
use crate::{clock, respond};

pub async fn handle<S, In, Out>(
    gate: Gate,
    origin: Option<Arc<Origin>>,
    mut site: S,
    request: Request<In>,
) -> Result<Response<Body>, S::Error>
where
    S: Service<Request<In>, Response = Response<Out>>,
    Out: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    let mut finisher = Finisher::new(gate);
    let (mut parts, upload) = request.into_parts();
    let method = parts.method.clone();
    let mut verdict = finisher.judge(view::of(&parts), origin.as_ref()).await;
    if let Some(response) = verdict.response() {
        finisher.finish(&method, Some(&response));
        return Ok(response);
    }

    let effects = verdict.effects.take().filter(|_| verdict.enforced());
    let job = effects.map(|effects| Job::prepare(effects, &mut parts));
    remove_all(&mut parts.headers, is_verdict_header);
    parts.extensions.insert(verdict);
    finisher.site_asked();
    let response = site.call(Request::from_parts(parts, upload)).await?;
    finisher.site_answered();

    Ok(match job {
        None => body::finish_at_end(response, &method, finisher),
        Some(job) => Box::pin(rewrite(job, response.map(Body::new), &method, finisher)).await,
    })
}

async fn rewrite(
    job: Job,
    response: Response<Body>,
    method: &Method,
    mut finisher: Finisher,
) -> Response<Body> {
    match job.apply(response).await {
        Ok((response, revisit)) => {
            if let Some((key, span)) = revisit.filter(|_| method == Method::GET) {
                finisher.gate.0.state.note_visit(key, clock::now().plus(span));
            }
            body::finish_at_end(response, method, finisher)
        }
        Err(Refusal { status, reason }) => {
            let response = respond::withheld(status, &reason);
            let ruling = Ruling::new(Action::Withhold, Some(status), Reason::Text(reason));
            finisher.update(|record| record.verdict.ruling = ruling);
            finisher.finish(method, Some(&response));
            response
        }
    }
}
