//! The responses that the gate makes itself.

use std::fmt::Write;

use axum::body::Body;
use http::{HeaderValue, Response, StatusCode, header};

use crate::engine::time::seconds_up;
use crate::engine::verdict::{Outcome, Reason, Verdict};

pub const PLAIN_TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
pub const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");

/// `None` where the site answers.
pub fn answer(verdict: &Verdict) -> Option<Response<Body>> {
    let status = verdict.status()?;
    Some(match &verdict.outcome {
        Outcome::Pass => return None,
        Outcome::Robots(robots) => made(status, PLAIN_TEXT, robots.source().clone()),
        Outcome::Block => {
            made(status, PLAIN_TEXT, refusal(verdict, "This request is not allowed."))
        }
        Outcome::Limit(wait) => {
            let seconds = seconds_up(*wait);
            let text = refusal(verdict, format_args!("Too soon. Try again in {seconds} s."));
            let mut response = made(status, PLAIN_TEXT, text);
            response.headers_mut().insert(header::RETRY_AFTER, seconds.into());
            response
        }
    })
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
