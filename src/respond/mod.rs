//! The responses that the gate makes itself.

mod challenge;
mod decoy;
mod redirect;

use std::fmt::Write;

use axum::body::Body;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};

use crate::engine::decide::{Outcome, Reason, Verdict};
use crate::engine::request::{Request, X_ROBOTS_TAG};
use crate::engine::time::{Moment, seconds_up};

pub const PLAIN_TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
pub const HTML: HeaderValue = HeaderValue::from_static("text/html; charset=utf-8");
pub const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");

/// `None` where the site answers.
pub fn answer(
    verdict: &Verdict,
    request: &Request,
    clock: impl Fn() -> Moment,
) -> Option<Response<Body>> {
    let status = verdict.status()?;
    let mut response = match &verdict.outcome {
        Outcome::Pass | Outcome::Route(_) | Outcome::Markdown => return None,
        Outcome::Challenge(step, challenges) => challenge::Exchange {
            challenges,
            request,
            https: verdict.forwarding.https,
            now: clock(),
        }
        .answer(*step),
        Outcome::Serve(page) => made(status, page.content_type.clone(), page.body.clone()),
        Outcome::Decoy { with_links } => {
            let page = made(status, HTML, decoy::page(request.target, *with_links));
            with_header(page, X_ROBOTS_TAG.clone(), "noindex")
        }
        Outcome::Redirect(_, to) => with_header(
            made(status, PLAIN_TEXT, ""),
            header::LOCATION,
            redirect::location(to, request.target),
        ),
        Outcome::Robots(robots) => made(status, PLAIN_TEXT, robots.source().clone()),
        Outcome::Block => {
            made(status, PLAIN_TEXT, refusal(verdict, "This request is not allowed."))
        }
        Outcome::Limit(wait) => {
            let seconds = seconds_up(*wait);
            let text = refusal(verdict, format_args!("Too soon. Try again in {seconds} s."));
            with_header(made(status, PLAIN_TEXT, text), header::RETRY_AFTER, seconds)
        }
    };
    for tag in verdict.effects.iter().flat_map(|effects| &effects.robots_tags) {
        response.headers_mut().append(&X_ROBOTS_TAG, tag.clone());
    }
    Some(response)
}

/// What a Content-Security-Policy calls this inline script or style.
pub fn csp_hash(text: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, text.as_bytes());
    format!("'sha256-{}'", base64::Engine::encode(&base64::engine::general_purpose::STANDARD, hash))
}

pub fn with_header(
    mut response: Response<Body>,
    name: HeaderName,
    value: impl TryInto<HeaderValue>,
) -> Response<Body> {
    if let Ok(value) = value.try_into() {
        response.headers_mut().append(name, value);
    }
    response
}

/// A response made for one client, which no cache may hand to another.
pub fn made(
    status: StatusCode,
    content_type: HeaderValue,
    body: impl Into<Body>,
) -> Response<Body> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    response
}

pub fn plain(status: StatusCode, text: &str) -> Response<Body> {
    made(status, PLAIN_TEXT, format!("{status}\n\n{text}\n"))
}

/// Tells the crawler's operator which rule was broken.
fn refusal(verdict: &Verdict, headline: impl std::fmt::Display) -> String {
    let mut text = String::with_capacity(192);
    let _ = write!(text, "{headline}\nReason: {}\n", verdict.reason);
    if matches!(verdict.reason, Reason::Robots(_)) {
        text.push_str("This site enforces its /robots.txt.\n");
    }
    text
}
