//! Where a request carries its answer to a challenge.
//!
//! An answer comes back to the URL that was asked for, as its last query parameters. That reaches the
//! gate wherever the page did, and leaves no separate target to redirect to.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use http::{Method, header};

use super::cookies::{REST, cookie, keeps_cookies, tag};
use crate::engine::request::{FETCH_MODE, Request};

pub const PARAMETER: &str = "crawlgate-pass=";
/// Comes before that, with the challenged request's provenance.
const PROVENANCE_PARAMETER: &str = "crawlgate-from=";
/// Comes before both in a URL that was cut to make room for them, and names the cookie with its end.
const REST_PARAMETER: &str = "crawlgate-rest=";
/// Ends an answer that came by a redirect, which leaves the request's provenance as it was.
pub const BY_REDIRECT: &str = ".r";
/// Ends the answer of a browser that cannot pass, and has waited in place of that.
pub const BY_WAITING: &str = ".wait";
/// The same, where the page's script has found that the browser does keep cookies.
pub const BY_WAITING_WITH_COOKIES: &str = ".kept.wait";
/// Ends the answer that a button posts. It keeps that POST from the site, even with a stale ticket.
pub const BY_CLICK: &str = ".click";
/// The type of the button's empty body. No site's form has it, so it tells that POST without its query.
pub const CLICK_TYPE: &str = "text/plain";
/// The longest request line that nginx and Apache take by default.
const MAX_LINE: usize = 8190;
/// What a request line needs beside the target and the provenance: method, version, ticket and counter.
const LINE_EXTRAS: usize = 160;
/// What is kept of a target that is cut. It leaves room for the longest provenance.
const KEPT: usize = 7200;

#[derive(Debug)]
pub struct Answer<'a> {
    /// A ticket, and what follows it.
    pub text: &'a str,
    /// The URL that the visitor asked for; `None` if it was cut, and its end has not come back.
    pub target: Option<Cow<'a, str>>,
    pub(super) provenance: &'a str,
    /// It came in the Referer, since something in front dropped it from the URL.
    pub was_dropped: bool,
}

impl<'a> Answer<'a> {
    pub(super) fn in_target(request: &Request<'a>) -> Option<Self> {
        Self::read(request.target, request)
    }

    /// Where queries are dropped, the answer only gets a second page. That page's URL is the answer,
    /// and its own answer brings that along as the Referer.
    pub(super) fn in_referer(request: &Request<'a>) -> Option<Self> {
        let answer = Self::read(referer_here(request)?, request)?;
        // A redirect's answer has no provenance, and the page that follows it has.
        (!answer.text.ends_with(BY_REDIRECT)).then_some(Self { was_dropped: true, ..answer })
    }

    fn read(url: &'a str, request: &Request) -> Option<Self> {
        let (url, Some(text)) = split_last(url, PARAMETER) else { return None };
        let (url, provenance) = split_last(url, PROVENANCE_PARAMETER);
        let target = match split_last(url, REST_PARAMETER) {
            (whole, None) => Some(whole.into()),
            (start, Some(name)) => {
                let end = cookie(request, &format!("{REST}{name}"));
                let end = end.and_then(|end| String::from_utf8(BASE64.decode(end).ok()?).ok());
                end.map(|end| start.to_owned() + &end).filter(|all| tag(all) == name).map(Cow::from)
            }
        };
        Some(Self { text, target, provenance: provenance.unwrap_or_default(), was_dropped: false })
    }

    pub fn ticket(&self) -> &'a str {
        ticket_of(self.text)
    }
}

/// The URL that gives an answer for a target. If the target only just fits a request line, it also
/// gives the name and value of a cookie that holds its end.
pub fn answer_url(
    target: &str,
    provenance: Option<String>,
    answer: &str,
) -> (String, Option<(String, String)>) {
    let provenance =
        provenance.map(|text| [PROVENANCE_PARAMETER, &text, "&"].concat()).unwrap_or_default();
    let with = |url: &str, rest: &str| {
        [url, if url.contains('?') { "&" } else { "?" }, rest, &provenance, PARAMETER, answer]
            .concat()
    };
    let is_tight = (MAX_LINE - LINE_EXTRAS - provenance.len()..MAX_LINE).contains(&target.len());
    // Proxies refuse half an escape.
    let is_whole = |at: &usize| target.get(at - 2..*at).is_some_and(|end| !end.contains('%'));
    match is_tight.then(|| (KEPT - 8..KEPT).rfind(is_whole)).flatten() {
        Some(at) => {
            let (name, (start, end)) = (tag(target), target.split_at(at));
            let cookie = (format!("{REST}{name}"), BASE64.encode(end));
            (with(start, &format!("{REST_PARAMETER}{name}&")), Some(cookie))
        }
        None => (with(target, ""), None),
    }
}

/// An answer without what follows its ticket.
pub(super) fn ticket_of(answer: &str) -> &str {
    answer.split_once('.').map_or(answer, |(ticket, _)| ticket)
}

/// The target without the gate's parameters.
pub fn without_answer(target: &str) -> &str {
    match split_last(target, PARAMETER) {
        (rest, Some(_)) => split_last(split_last(rest, PROVENANCE_PARAMETER).0, REST_PARAMETER).0,
        _ => target,
    }
}

/// Whether the request is the button's POST, even if its query was dropped.
pub fn is_button(request: &Request) -> bool {
    request.method == Method::POST
        && match split_last(request.target, PARAMETER).1 {
            Some(answer) => answer.ends_with(BY_CLICK),
            None => {
                // Forward-auth is not told the length.
                let length = request.header(&header::CONTENT_LENGTH);
                request.header(&header::CONTENT_TYPE) == Some(CLICK_TYPE.as_bytes())
                    && length.map_or_else(|| keeps_cookies(request), |length| length == b"0")
                    && referer_here(request).is_some()
                    // A script of the site's may post the same, but does not navigate.
                    && request.header(&FETCH_MODE).map_or_else(
                        || keeps_cookies(request) || request.headers.contains_key(header::UPGRADE_INSECURE_REQUESTS),
                        |mode| mode == b"navigate",
                    )
            }
        }
}

/// The Referer's path and query, if its path is the request's. A proxy may have changed the Host.
pub(super) fn referer_here<'a>(request: &Request<'a>) -> Option<&'a str> {
    let url = str::from_utf8(request.header(&header::REFERER)?).ok()?.split_once("://")?.1;
    Some(&url[url.find('/')?..]).filter(|target| target.split('?').next() == Some(request.path()))
}

/// Takes off the last query parameter, if it is this one.
fn split_last<'a>(target: &'a str, parameter: &str) -> (&'a str, Option<&'a str>) {
    let start = memchr::memchr(b'?', target.as_bytes())
        .map(|query| target[query..].rfind('&').map_or(query, |at| query + at));
    match start.and_then(|start| Some((start, target[start + 1..].strip_prefix(parameter)?))) {
        Some((start, value)) => (&target[..start], Some(value)),
        None => (target, None),
    }
}
