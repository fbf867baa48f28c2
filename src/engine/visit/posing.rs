//! Posing: naming a browser, and contradicting what that browser really sends.

use std::fmt;

use http::{HeaderName, Method, header};

use super::navigation::{accepts_html, is_prefetch, is_scripted};
use crate::engine::agent::{Browser, Browsers, Version};
use crate::engine::request::{FETCH_DEST, FETCH_MODE, Request, list_items};
use crate::engine::text::Words;

static BRANDS: HeaderName = HeaderName::from_static("sec-ch-ua");
/// Browsers built on Chromium may give a somewhat later version than they have.
const MAX_VERSIONS_AHEAD: u16 = 8;

#[derive(Clone, Copy, Debug)]
pub struct Posing<'a> {
    browser: &'a Browser,
    version: Version,
    contradiction: Contradiction,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Contradiction {
    NoLanguage,
    NoFetchMetadata,
    NoUpgradeOffer,
    AcceptsNoHtml,
    UnsentHints,
    OlderHints(u16),
    Logged,
}

impl<'a> Posing<'a> {
    /// For a request that was found to be posing when it was made.
    pub fn logged(browsers: &'a Browsers, words: &Words) -> Option<Self> {
        let (browser, version) = browsers.named_by(words)?;
        Some(Self { browser, version, contradiction: Contradiction::Logged })
    }

    pub fn find(
        browsers: &'a Browsers,
        request: &Request,
        words: &Words,
        https: bool,
    ) -> Option<Self> {
        let (browser, version) = browsers.named_by(words)?;
        let omitted = || {
            omission(request, https && version >= browser.fetch_metadata, https)
                .filter(|_| !may_be_filtered(browsers, request))
        };
        let contradiction = wrong_hints(request, browser, version).or_else(omitted)?;
        Some(Self { browser, version, contradiction })
    }
}

fn wrong_hints(request: &Request, browser: &Browser, version: Version) -> Option<Contradiction> {
    let brands = request.header(&BRANDS)?;
    if let Some(newest) = browser.no_hints_until {
        return (version <= newest).then_some(Contradiction::UnsentHints);
    }
    let start = memchr::memchr_iter(b'C', brands)
        .find_map(|at| brands[at..].strip_prefix(b"Chromium\";v=\""))?;
    let digits = start.split(|byte| !byte.is_ascii_digit()).next()?;
    let real: u16 = str::from_utf8(digits).ok()?.parse().ok()?;
    (version.0.saturating_sub(real) > MAX_VERSIONS_AHEAD).then_some(Contradiction::OlderHints(real))
}

fn omission(request: &Request, sends_metadata: bool, https: bool) -> Option<Contradiction> {
    let language = request.header(&header::ACCEPT_LANGUAGE);
    if language.map_or(request.knows(&header::ACCEPT_LANGUAGE), |language| language == b"*") {
        return Some(Contradiction::NoLanguage);
    }
    match request.header(&FETCH_DEST) {
        Some(b"document") => (!accepts_html(request)
            && request.knows(&header::ACCEPT)
            && request.header(&FETCH_MODE) == Some(b"navigate"))
        .then_some(Contradiction::AcceptsNoHtml),
        Some(_) => None,
        None if sends_metadata => {
            request.knows(&FETCH_DEST).then_some(Contradiction::NoFetchMetadata)
        }
        None => (!https
            && request.knows(&header::UPGRADE_INSECURE_REQUESTS)
            && !request.headers.contains_key(header::UPGRADE_INSECURE_REQUESTS)
            && !request.headers.contains_key(&FETCH_MODE)
            // Only a page load has this type among those that it accepts.
            && list_items(request.headers, header::ACCEPT).any(|kind| kind == b"application/xml;q=0.9")
            && !is_prefetch(request)
            && !is_scripted(request))
        .then_some(Contradiction::NoUpgradeOffer),
    }
}

/// Whether a real browser's request could lack headers: it comes through an unknown proxy, or from a
/// part of the browser with ways of its own (WebSockets, downloads and media, preflights, reports).
#[cold]
fn may_be_filtered(browsers: &Browsers, request: &Request) -> bool {
    let is_transparent = |hop: &[u8]| {
        let name = hop.split(|&byte| byte == b' ').nth(1).unwrap_or_default();
        browsers.transparent_proxies.iter().any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
    };
    let is_report = *request.method == Method::POST
        && request.header(&header::CONTENT_TYPE).is_some_and(|kind| {
            kind.starts_with(b"application/reports+json") || kind == b"application/csp-report"
        });
    is_report
        || *request.method == Method::OPTIONS
        || request.headers.contains_key(header::SEC_WEBSOCKET_VERSION)
        || request.headers.contains_key(header::RANGE)
        || !list_items(request.headers, header::VIA).all(is_transparent)
}

impl fmt::Display for Posing<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} ", self.browser.name, self.version.0)?;
        f.write_str(match self.contradiction {
            Contradiction::NoLanguage => "names its languages in Accept-Language",
            Contradiction::NoFetchMetadata => "sends Sec-Fetch-Dest over HTTPS",
            Contradiction::NoUpgradeOffer => "sends Upgrade-Insecure-Requests with a page load",
            Contradiction::AcceptsNoHtml => "has text/html in the Accept of a page load",
            Contradiction::Logged => return f.write_str("was contradicted, as the log says"),
            Contradiction::UnsentHints => {
                return f.write_str("sends no Sec-CH-UA, and this client does");
            }
            Contradiction::OlderHints(real) => {
                return write!(f, "does not call itself version {real} in Sec-CH-UA");
            }
        })?;
        f.write_str(", and this client does not")
    }
}
