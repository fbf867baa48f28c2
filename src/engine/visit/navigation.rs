//! What a request's headers say about how it came to be made.

use http::{HeaderName, Method, header};

use super::facts::Visit;
use crate::engine::agent::{Class, Quirk};
use crate::engine::request::{
    FETCH_DEST, FETCH_MODE, FETCH_SITE, Known, Request, Target, list_items,
};
use crate::engine::text::Words;

static REQUESTED_WITH: HeaderName = HeaderName::from_static("x-requested-with");

/// A browser's top-level GET: the only request whose answer a person sees as a page.
pub fn is_page_load(visit: &Visit) -> bool {
    let request = &visit.request;
    if visit.agent.class != Class::Browser || request.method != Method::GET {
        return false;
    }
    declared_top_level(request).unwrap_or_else(|| {
        if !request.knows(&header::ACCEPT) {
            return !crate::engine::request::names_asset(request.path());
        }
        // A modern browser sends `Sec-Fetch-*` over HTTPS, so one that does not is posing.
        let could_be_page =
            accepts_html(request) || (visit.https && claims_modern_browser(&visit.words));
        could_be_page && !request.headers.contains_key(header::UPGRADE) && !is_scripted(request)
    })
}

/// Whether the answer may end up as a whole document, rather than inside one.
pub fn may_want_document(request: &Request) -> bool {
    request.method == Method::GET
        && declared_top_level(request).unwrap_or_else(|| !is_scripted(request))
}

/// Whether the client chose to make this request, so that its address may answer for it. Anything
/// that a third party could have set off is not: that would let them frame a bystander.
pub fn is_deliberate(visit: &Visit) -> bool {
    let (request, agent) = (&visit.request, &visit.agent);
    // Catalogued services fetch whatever they are pointed at. A bare library names no service.
    let is_service = (agent.entry.is_some() && !agent.has(Quirk::Library))
        || matches!(agent.class, Class::Feed | Class::Preview | Class::Monitor);
    let is_prefetch = ["sec-purpose", "purpose", "x-purpose", "x-moz"]
        .iter()
        .any(|&name| request.headers.contains_key(name));
    let accept = request.header(&header::ACCEPT).unwrap_or_default();
    let wants_asset = [&b"image/"[..], b"text/css", b"video/", b"audio/"]
        .iter()
        .any(|kind| accept.starts_with(kind));
    if !visit.client.public
        || is_service
        || is_prefetch
        || wants_asset
        || declared_top_level(request) == Some(false)
    {
        return false;
    }
    let site = request.header(&FETCH_SITE);
    if agent.class == Class::Browser && request.known == Known::OnlyThese {
        return false;
    }
    let from_a_real_browser =
        site.is_some() || request.headers.contains_key(header::ACCEPT_LANGUAGE);
    match request.header(&header::REFERER) {
        _ if site.is_some_and(|site| site != b"same-origin")
            || request.headers.contains_key(header::ORIGIN) =>
        {
            false
        }
        Some(referer) => {
            is_other_page_here(referer, request) && (accepts_html(request) || !from_a_real_browser)
        }
        // Another site can hide that it sent a browser here.
        None => !from_a_real_browser,
    }
}

/// Whether the Referer is another page of this site. The same URL does not count: a challenge page makes any link look like one of our own.
fn is_other_page_here(referer: &[u8], request: &Request) -> bool {
    let referer = str::from_utf8(referer).ok().and_then(|url| Target::parse(url).ok());
    referer.is_some_and(|url| {
        url.authority.eq_ignore_ascii_case(request.authority)
            && url.path_and_query != request.target
    })
}

/// What `Sec-Fetch-*` says, if it is there.
fn declared_top_level(request: &Request) -> Option<bool> {
    let navigates = request.header(&FETCH_MODE).map(|mode| mode == b"navigate");
    match request.header(&FETCH_DEST) {
        // A service worker that passes a page load on leaves it no destination.
        Some(b"empty") => Some(navigates == Some(true)),
        Some(destination) => Some(destination == b"document"),
        None => navigates,
    }
}

fn is_scripted(request: &Request) -> bool {
    // Android's web view puts its app's name in this header on every request.
    request
        .header(&REQUESTED_WITH)
        .is_some_and(|value| value.eq_ignore_ascii_case(b"XMLHttpRequest"))
}

fn accepts_html(request: &Request) -> bool {
    list_items(request.headers, header::ACCEPT).any(|kind| kind.starts_with(b"text/html"))
}

/// Whether it names a version that sends `Sec-Fetch-*`. Safari gives its own as `Version`.
fn claims_modern_browser(words: &Words) -> bool {
    words.iter().enumerate().any(|(index, word)| {
        let since = match word {
            b"chrome" => 80,
            b"firefox" => 90,
            b"version" => 17,
            _ => return false,
        };
        str::from_utf8(words.get(index + 1)).ok().and_then(|major| major.parse::<u32>().ok())
            >= Some(since)
    })
}
