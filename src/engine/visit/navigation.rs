//! What a request's headers say about how it came to be made.

use http::{HeaderName, Method, header};

use super::facts::Visit;
use crate::engine::agent::{Class, Quirk, names_app};
use crate::engine::request::{
    FETCH_DEST, FETCH_MODE, FETCH_SITE, Known, Request, Target, list_items,
};

const SAVED_ENDINGS: [&str; 22] = [
    "7z", "apk", "bz2", "csv", "deb", "dmg", "docx", "epub", "exe", "gz", "iso", "msi", "ods",
    "odt", "pdf", "rpm", "tar", "tgz", "xlsx", "xz", "zip", "zst",
];

static REQUESTED_WITH: HeaderName = HeaderName::from_static("x-requested-with");

/// A browser's top-level GET: the only request whose answer a person sees as a page.
pub fn is_page_load(visit: &Visit) -> bool {
    let request = &visit.request;
    if visit.agent.class != Class::Browser || request.method != Method::GET {
        return false;
    }
    // What a posing client says that it wants is no way round a challenge.
    if visit.posing.is_some() {
        return true;
    }
    if may_be_saved(request) {
        return false;
    }
    declared_top_level(request).unwrap_or_else(|| {
        if !request.knows(&header::ACCEPT) {
            return !crate::engine::request::names_asset(request.path());
        }
        // A navigation names no origin. An app may borrow a browser's name, and ask for HTML too.
        let is_app = || {
            request.knows(&header::UPGRADE_INSECURE_REQUESTS)
                && !request.headers.contains_key(header::UPGRADE_INSECURE_REQUESTS)
                && names_app(&visit.words)
        };
        asks_for_document(request) && !request.headers.contains_key(header::ORIGIN) && !is_app()
    })
}

/// Whether a browser shows the answer: in a tab or a frame, for a link or a form.
pub fn shows_page(visit: &Visit) -> bool {
    let mode = || visit.request.header(&FETCH_MODE);
    visit.page_load
        || mode().map_or_else(|| asks_for_document(&visit.request), |mode| mode == b"navigate")
}

/// Without `Sec-Fetch-*`, as over plain HTTP.
fn asks_for_document(request: &Request) -> bool {
    accepts_html(request) && !request.headers.contains_key(header::UPGRADE) && !is_scripted(request)
}

/// Whether the answer may end up as a whole document, rather than inside one.
pub fn may_want_document(request: &Request) -> bool {
    request.method == Method::GET
        && declared_top_level(request).unwrap_or_else(|| !is_scripted(request))
}

/// Firefox sends `<a download>` exactly as it sends a link, and shows no page in answer to it. So
/// a document or archive that another page of the site links to is that page's part. Not so source
/// files and images, whose names end the costliest pages of forges and wikis.
fn may_be_saved(request: &Request) -> bool {
    let is_other_page = |referer: &[u8]| {
        let url = str::from_utf8(referer).ok().and_then(|url| Target::parse(url).ok());
        url.is_some_and(|url| {
            url.authority.eq_ignore_ascii_case(request.authority)
                && url.path_and_query.split('?').next() != Some(request.path())
        })
    };
    let ending = request.path().rsplit_once('.').map_or("", |(_, ending)| ending);
    memchr::memmem::find(request.user_agent(), b" Gecko/").is_some()
        && SAVED_ENDINGS.iter().any(|one| one.eq_ignore_ascii_case(ending))
        && request.header(&header::REFERER).is_some_and(is_other_page)
}

/// Whether the client chose to make this request, so that its address may answer for it. Anything
/// that a third party could have set off is not: that would let them frame a bystander.
pub fn is_deliberate(visit: &Visit) -> bool {
    let (request, agent) = (&visit.request, &visit.agent);
    // Catalogued services fetch whatever they are pointed at. A bare library names no service.
    let is_service = (agent.entry.is_some() && !agent.has(Quirk::Library))
        || matches!(agent.class, Class::Feed | Class::Preview | Class::Monitor);
    let accept = request.header(&header::ACCEPT).unwrap_or_default();
    let wants_asset = [&b"image/"[..], b"text/css", b"video/", b"audio/"]
        .iter()
        .any(|kind| accept.starts_with(kind));
    if !visit.client.public
        || is_service
        || is_prefetch(request)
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
        // A service worker that passes a page load on leaves it no destination. Nor has `<a download>`,
        // which asks for no HTML.
        Some(b"empty") => Some(navigates == Some(true) && accepts_html(request)),
        Some(destination) => Some(destination == b"document"),
        None => navigates,
    }
}

pub fn is_prefetch(request: &Request) -> bool {
    let names = ["sec-purpose", "purpose", "x-purpose", "x-moz"];
    names.iter().any(|&name| request.headers.contains_key(name))
}

pub(super) fn is_scripted(request: &Request) -> bool {
    // Android's web view puts its app's name in this header on every request.
    request
        .header(&REQUESTED_WITH)
        .is_some_and(|value| value.eq_ignore_ascii_case(b"XMLHttpRequest"))
}

pub(super) fn accepts_html(request: &Request) -> bool {
    list_items(request.headers, header::ACCEPT).any(|kind| kind.starts_with(b"text/html"))
}
