//! A request's life in the layer: decide > wait > a copy, or the site > rewrite > finish.

use std::future::{poll_fn, ready};
use std::sync::Arc;

use axum::BoxError;
use axum::body::Body;
use bytes::Bytes;
use futures_util::future::Either;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use smallvec::SmallVec;
use tower::Service;

use super::view::ConnectionInfo;
use super::{SignedIn, body, view};
use crate::engine::challenge::{Provenance, may_have_our_cookies, remove_our_cookies};
use crate::engine::decide::shield::Sight;
use crate::engine::decide::{Help, Reason, Ruling, Verdict};
use crate::engine::policy::Action;
use crate::engine::request::{is_verdict_header, remove_all};
use crate::gate::{DecisionContext, Finisher, Gate};
use crate::respond::NotForwarded;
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
    let has_our_cookies = may_have_our_cookies(&parts.headers);
    let is_carried = has_our_cookies && Provenance::is_carried(&parts.headers);
    let carried = is_carried.then(|| restore(&mut parts)).flatten();
    let context = DecisionContext {
        origin: origin.as_ref(),
        // Under `nest`, the app is not asked for the path that the visitor asked for.
        has_copies: !view::is_nested(&parts),
        sight: Some(Sight::Responses),
        is_signed_in: parts.extensions.get::<SignedIn>().is_some(),
        ..Default::default()
    };
    let mut verdict = finisher.judge(view::of(&parts), context).await;
    if finisher.must_wait() {
        Box::pin(wait(&mut finisher, &parts, &mut verdict)).await;
    }
    let https = verdict.forwarding.https;

    let mut response = match verdict.enforced().then(|| respond::answer(&verdict, true)).flatten() {
        Some(response) => {
            finisher.finish(&method, Some(&response));
            response
        }
        None => {
            let effects = verdict.effects.take().filter(|_| verdict.enforced());
            let job = effects.map(|effects| Job::prepare(effects, &mut parts));
            if let Some(copy) = finisher.copy(&method, &parts.headers) {
                relay(copy, job, &method, finisher).await
            } else {
                remove_all(&mut parts.headers, is_verdict_header);
                if has_our_cookies {
                    remove_our_cookies(&mut parts.headers);
                }
                parts.extensions.insert(verdict);
                let cookies = cookies_for_app(&parts);
                finisher.site_asked();
                poll_fn(|context| site.poll_ready(context))
                    .await
                    .inspect_err(|_| finisher.site_not_reached(true))?;
                let response = site.call(Request::from_parts(parts, upload)).await;
                let response = response.inspect_err(|_| finisher.site_not_reached(true))?;
                let (status, marks) = (response.status(), response.extensions());
                match marks.get::<NotForwarded>() {
                    Some(_) => finisher.site_not_reached(status == StatusCode::BAD_GATEWAY),
                    None => finisher.site_answered(
                        status,
                        response.headers(),
                        marks.get::<SignedIn>().map(|_| &*cookies),
                    ),
                }
                relay(response, job, &method, finisher).await
            }
        }
    };
    if let Some(carried) = carried {
        respond::pass_carrier_on(&mut response, carried.0, &carried.1, https);
    }
    Ok(response)
}

/// The `Cookie` lines, kept in case the app answers with [`SignedIn`]. A proxy's upstream cannot.
fn cookies_for_app(parts: &Parts) -> SmallVec<[HeaderValue; 1]> {
    let lines = parts.headers.get_all(header::COOKIE).into_iter();
    lines.take_while(|_| parts.extensions.get::<ConnectionInfo>().is_none()).cloned().collect()
}

/// Hands the site's answer on, as the client may have it.
fn relay<B>(
    response: Response<B>,
    job: Option<Job>,
    method: &Method,
    mut finisher: Finisher,
) -> impl Future<Output = Response<Body>>
where
    B: http_body::Body<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
{
    match (finisher.note_conduct(response.status(), response.headers()), job) {
        (Some(ruling), _) => Either::Left(ready(refuse(ruling, method, finisher))),
        (None, None) => Either::Left(ready(body::finish_at_end(response, method, finisher))),
        (None, Some(job)) => {
            Either::Right(Box::pin(rewrite(job, response.map(Body::new), method, finisher)))
        }
    }
}

/// Waits for the request's turn, and makes the verdict a refusal if that does not come.
async fn wait(finisher: &mut Finisher, parts: &Parts, verdict: &mut Verdict) {
    let connection = parts.extensions.get::<ConnectionInfo>();
    let check = || connection.iter().for_each(|connection| connection.client.check_presence());
    if let Err(refusal) = finisher.turn(check).await {
        verdict.overrule(*refusal);
        finisher.update(|record| record.verdict.ruling = verdict.ruling.clone());
    }
}

/// Undoes what a challenge did to the request's headers. Gives the carrier, and the request's URL.
#[cold]
fn restore(parts: &mut Parts) -> Option<Box<((String, Provenance), String)>> {
    let request = view::of(parts);
    let carrier = Provenance::carried(&request)?;
    let url = format!("http://{}{}", request.authority, request.target);
    carrier.1.restore(&mut parts.headers);
    Some(Box::new((carrier, url)))
}

async fn rewrite(
    job: Job,
    response: Response<Body>,
    method: &Method,
    finisher: Finisher,
) -> Response<Body> {
    if let Some(charge) = job.page_charge(&response)
        && let Some(ruling) = finisher.gate.charge_page(charge).await
    {
        return refuse(ruling, method, finisher);
    }
    match job.apply(response).await {
        Ok((response, revisit)) => {
            if let Some((key, span)) = revisit.filter(|_| method == Method::GET) {
                finisher.gate.0.state.note_visit(key, clock::now().plus(span));
            }
            body::finish_at_end(response, method, finisher)
        }
        Err(Refusal { status, reason }) => {
            let ruling = Ruling::new(Action::Withhold, Some(status), Reason::Text(reason));
            refuse(ruling, method, finisher)
        }
    }
}

/// Ends with the gate's answer in place of the site's.
fn refuse(ruling: Ruling, method: &Method, mut finisher: Finisher) -> Response<Body> {
    let help = Help { contact: finisher.gate.config().policy.contact.clone(), reader: None };
    let response = respond::refusal(&ruling, finisher.reference(), Some(&help));
    finisher.update(|record| {
        record.verdict.overrule(ruling);
        record.is_copy = false;
    });
    finisher.finish(method, Some(&response));
    response
}
