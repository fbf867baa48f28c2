//! The responses that the gate makes itself.

mod challenge;
mod decoy;
mod language;
mod page;
mod redirect;
mod refusal;

use axum::body::Body;
use http::{HeaderName, HeaderValue, Response, StatusCode, header};

pub use self::challenge::pass_carrier_on;
use self::page::Notice;
pub use self::refusal::refusal;
use self::refusal::with_reference;
use crate::engine::decide::{Case, Reason, Verdict};
use crate::engine::policy::Action;
use crate::engine::request::X_ROBOTS_TAG;

pub const PLAIN_TEXT: HeaderValue = HeaderValue::from_static("text/plain; charset=utf-8");
pub const HTML: HeaderValue = HeaderValue::from_static("text/html; charset=utf-8");
const NO_STORE: HeaderValue = HeaderValue::from_static("no-store");

/// Marks a response that the proxy made in the site's stead, whose time says nothing of the site.
#[derive(Clone)]
pub struct NotForwarded;

#[cfg(feature = "cli")]
pub fn not_forwarded(mut response: Response<Body>) -> Response<Body> {
    response.extensions_mut().insert(NotForwarded);
    response
}

impl Verdict {
    /// The gate's own answer, for callers of [`Gate::decide`](crate::Gate::decide). `None` where
    /// the site is to answer, which in observe mode is always.
    pub fn response(&self) -> Option<Response<Body>> {
        self.enforced().then(|| answer(self, false))?
    }
}

/// The answer that a verdict calls for, whatever the mode. `None` where the site answers.
/// `restores` says whether the caller puts a challenged request's provenance back.
pub fn answer(verdict: &Verdict, restores: bool) -> Option<Response<Body>> {
    let (ruling, status) = (&verdict.ruling, verdict.status()?);
    let (reference, help) = (verdict.reference, verdict.help.as_deref());
    let params = ruling.params.as_deref();
    let mut response = match ruling.action {
        Action::Route | Action::Markdown => return None,
        Action::Serve if ruling.case == Case::Passed => refusal(ruling, reference, help),
        Action::Allow | Action::Serve => {
            let (content_type, body) = params?.page.clone()?;
            made(status, content_type, body)
        }
        Action::Challenge | Action::Limit if let Some(exchange) = &ruling.challenge => {
            let (notice, https) = (Notice::new(reference, help), verdict.forwarding.https);
            with_reference(challenge::answer(exchange, notice, https, restores), reference)
        }
        Action::Decoy => {
            let page = made(status, HTML, decoy::page(&ruling.target, ruling.with_links));
            with_header(page, X_ROBOTS_TAG.clone(), "noindex")
        }
        Action::Redirect => redirect::to(status, redirect::location(&params?.to, &ruling.target)),
        Action::Block if ruling.reason == Reason::MalformedHost => {
            let response = with_reference(plain(status, "The Host is malformed."), reference);
            with_header(response, header::CONNECTION, "close")
        }
        Action::Block | Action::Withhold | Action::Challenge | Action::Limit => {
            refusal(ruling, reference, help)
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
    response.headers_mut().reserve(12);
    response.headers_mut().insert(header::CONTENT_TYPE, content_type);
    response.headers_mut().insert(header::CACHE_CONTROL, NO_STORE);
    response
}

pub fn plain(status: StatusCode, text: &str) -> Response<Body> {
    made(status, PLAIN_TEXT, format!("{status}\n\n{text}\n"))
}
