//! A listener that only decides, for a proxy that asks about each request.
//!
//! Caddy and Traefik pass any answer but a 2xx to the client. nginx passes on only a bare 403, so
//! the real answer is parked here, and nginx comes back for it with the ticket it was given.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use http::request::Parts;
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode, header};
use parking_lot::Mutex;
use quick_cache::sync::Cache;

use super::upstream::{CRAWLER, Forwarder, POSING, X_FORWARDED_HOST, add_verdict};
use crate::config::settings::FrontProxy;
use crate::engine::decide::shield::Sight;
use crate::engine::decide::{Reason, Ruling, Verdict};
use crate::engine::policy::Action;
use crate::engine::request;
use crate::events::Throttle;
use crate::gate::{DecisionContext, Finisher, Gate};
use crate::layer::{self, App, view};
use crate::sources::robots::Origin;
use crate::{clock, respond};

static TICKET: HeaderName = HeaderName::from_static("crawlgate-answer");
static NGINX_HEADERS: [HeaderName; 2] =
    [HeaderName::from_static("x-original-uri"), HeaderName::from_static("x-original-method")];
static OTHER_HEADERS: [HeaderName; 2] =
    [HeaderName::from_static("x-forwarded-uri"), HeaderName::from_static("x-forwarded-method")];
/// The cap on parked answers. Each waits for a millisecond or so, unless its client has left.
const MAX_PARKED: usize = 8192;

struct ForwardAuth {
    gate: Gate,
    front: FrontProxy,
    origin: Arc<Origin>,
    parked: Cache<u64, Arc<Mutex<Option<Response<Body>>>>>,
}

/// The service that answers a front proxy's questions.
pub fn service(gate: &Gate, front: FrontProxy, forwarder: Forwarder) -> impl App + use<> {
    let (origin, parked) = (layer::origin(forwarder), Cache::new(MAX_PARKED));
    let auth = Arc::new(ForwardAuth { gate: gate.clone(), front, origin, parked });
    tower::service_fn(move |request: Request<Body>| {
        let (auth, parts) = (auth.clone(), request.into_parts().0);
        Box::pin(async move { Ok(auth.answer(&parts).await.unwrap_or_else(misconfigured)) })
    })
}

impl ForwardAuth {
    async fn answer(&self, parts: &Parts) -> Result<Response<Body>, &'static str> {
        let asking = view::of(parts);
        if !self.gate.0.config.load().policy.proxies.trusts(asking.peer) {
            return Err("forward-auth was asked by a peer that is not in `trusted_proxies`");
        }
        let text = |name| {
            parts
                .headers
                .get(name)
                .and_then(|value: &HeaderValue| str::from_utf8(value.as_bytes()).ok())
        };
        let is_nginx = self.front == FrontProxy::Nginx;
        if is_nginx && asking.path() == "/answer" {
            return Ok(self.collect(text(&TICKET)));
        }
        // A client can send the other family's headers, so only this one's are read.
        let [target, method] = if is_nginx { &NGINX_HEADERS } else { &OTHER_HEADERS };
        let authority = text(&X_FORWARDED_HOST).filter(|_| !is_nginx).unwrap_or(asking.authority);
        // Each proxy of a chain may add one.
        let authority = authority.rsplit(',').next().unwrap_or(authority).trim_ascii();
        let routed_here = asking.path() == "/robots.txt";
        let original_method;
        let original = match text(target).zip(text(method)) {
            _ if routed_here => request::Request { authority, ..asking },
            Some((target, method)) => {
                original_method = Method::from_bytes(method.as_bytes())
                    .map_err(|_| "the original method is unreadable")?;
                request::Request { method: &original_method, target, authority, ..asking }
            }
            None => {
                return Err(
                    "forward-auth was not told the original URI and method; check [forward_auth] proxy",
                );
            }
        };
        let mut finisher = Finisher::new(&self.gate);
        let (origin, sight) = (Some(&self.origin), Some(Sight::Requests));
        let mut verdict =
            finisher.judge(original, DecisionContext { origin, sight, ..Default::default() }).await;
        // The site's answer is never seen here, so an exception that depends on it cannot be made.
        if verdict.status().is_none()
            && let Some(line) = verdict.effects.as_mut().and_then(|e| e.unless_fediverse.take())
        {
            verdict.ruling = Ruling::block(Reason::Robots(line));
            finisher.update(|record| record.verdict.ruling = verdict.ruling.clone());
        }
        let answer = if routed_here {
            let text = "The gate serves robots.txt only from [robots] file.";
            respond::answer(&verdict, false)
                .or_else(|| Some(respond::plain(StatusCode::BAD_GATEWAY, text)))
        } else if is_nginx {
            verdict.response()
        } else {
            let refusal = verdict.response().filter(|_| verdict.action() != Action::Allow);
            refusal.map(|answer| as_refusal(answer, &original, verdict.forwarding.https))
        };
        finisher.finish(original.method, answer.as_ref());
        Ok(match answer {
            None => admit(&verdict),
            Some(answer) if is_nginx && !routed_here => self.park(answer),
            Some(answer) => answer,
        })
    }

    fn park(&self, answer: Response<Body>) -> Response<Body> {
        let (status, id) = (answer.status().as_u16(), fastrand::u64(..));
        self.parked.insert(id, Arc::new(Mutex::new(Some(answer))));
        let mut refusal = respond::made(StatusCode::FORBIDDEN, respond::PLAIN_TEXT, Body::empty());
        refusal.headers_mut().extend(
            HeaderValue::try_from(format!("{status}.{id}")).map(|ticket| (TICKET.clone(), ticket)),
        );
        refusal
    }

    /// Takes a parked answer. The ticket carries the status, so a lost 429 never turns into a 403.
    fn collect(&self, ticket: Option<&str>) -> Response<Body> {
        let (status, id) = ticket.and_then(|ticket| ticket.split_once('.')).unwrap_or(("403", ""));
        let answer = id
            .parse::<u64>()
            .ok()
            .and_then(|id| self.parked.remove(&id))
            .and_then(|(_, answer)| answer.lock().take());
        let status = status
            .parse()
            .ok()
            .filter(StatusCode::is_client_error)
            .unwrap_or(StatusCode::SERVICE_UNAVAILABLE);
        answer.unwrap_or_else(|| respond::plain(status, "This request cannot be served."))
    }
}

fn admit(verdict: &Verdict) -> Response<Body> {
    let mut response = Response::new(Body::empty());
    *response.status_mut() = StatusCode::NO_CONTENT;
    // Sent even when empty, so that they replace any copy of the client's.
    for name in [&CRAWLER, &POSING] {
        response.headers_mut().insert(name, HeaderValue::from_static(""));
    }
    add_verdict(response.headers_mut(), verdict);
    response
}

/// Makes an answer one that the proxy passes on. A 2xx would let the request through, and Traefik
/// would resolve a relative Location against us.
fn as_refusal(
    mut answer: Response<Body>,
    original: &request::Request,
    https: bool,
) -> Response<Body> {
    if answer.status().is_success() {
        *answer.status_mut() = StatusCode::FORBIDDEN;
    }
    if let Some(location) =
        answer.headers_mut().get_mut(header::LOCATION).filter(|to| to.as_bytes().starts_with(b"/"))
    {
        let scheme = if https { "https:" } else { "http:" };
        let host = if location.as_bytes().starts_with(b"//") {
            String::new()
        } else {
            format!("//{}", original.authority)
        };
        *location = HeaderValue::try_from(
            [scheme.as_bytes(), host.as_bytes(), location.as_bytes()].concat(),
        )
        .unwrap_or(location.clone());
    }
    answer
}

fn misconfigured(fault: &str) -> Response<Body> {
    static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 1);
    if FAULTS.admits(clock::now()) {
        tracing::error!("{fault}");
    }
    // Not 403, which would drop the site's pages from search.
    respond::plain(StatusCode::INTERNAL_SERVER_ERROR, fault)
}
