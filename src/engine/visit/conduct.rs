//! Conduct: a tool or a posing client that crawls is a crawler, whatever it calls itself.

use http::{HeaderMap, Method, StatusCode, header};
use smallvec::SmallVec;

use super::Visit;
use crate::engine::agent::{Class, Quirk};
use crate::engine::request::{FETCH_DEST, Request, list_items};
use crate::engine::visitors::Conduct;

const CACHE_BUSTERS: [&str; 9] =
    ["_", "_t", "ts", "time", "timestamp", "cb", "cachebust", "nocache", "rand"];
/// Endings of pages. A URL with any other ending is taken for a file where no type is known.
const PAGE_ENDINGS: [&str; 10] =
    ["html", "htm", "xhtml", "shtml", "php", "asp", "aspx", "jsp", "cgi", "cfm"];
/// Words of URLs that programs fetch, where no type is known.
const PROGRAM_WORDS: [&str; 16] = [
    "api", "graphql", "rest", "json", "xml", "feed", "feeds", "rss", "rss2", "atom", "git", "v1",
    "v2", "v3", "dists", "raw",
];

/// What a request may add to its client's record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    ReadsRobots,
    /// It asks for an image or a stylesheet as only browsers do, so its headers were changed on the way.
    LoadsParts,
    /// It counts if the answer is a page.
    MayBePage,
}

impl Visit<'_> {
    /// Whether this client's conduct can make it a crawler.
    #[inline]
    pub fn is_judged_by_conduct(&self) -> bool {
        // A named service or package tool has its errand, which may well take many pages.
        let has_no_errand = || {
            self.agent.entry.is_none()
                || self.agent.has(Quirk::Library)
                || self.agent.has(Quirk::NoPages)
        };
        ((self.agent.class == Class::Tool && has_no_errand()) || self.posing.is_some())
            && !self.navigates_as_browser()
            && self.site.conduct
            && self.client.public
            && !self.has_credentials()
    }

    /// An unknown browser is classed as a tool, and an extension or a proxy can make any seem to pose.
    fn navigates_as_browser(&self) -> bool {
        let has = |name| self.request.headers.contains_key(name);
        self.agent.entry.is_none()
            && has(&header::ACCEPT_LANGUAGE)
            && (has(&FETCH_DEST) || has(&header::UPGRADE_INSECURE_REQUESTS))
    }

    pub fn become_crawler(&mut self, conduct: Conduct) {
        (self.agent.class, self.conduct, self.page_load) = (Class::Crawler, Some(conduct), false);
    }

    pub fn evidence(&self) -> Option<Evidence> {
        let request = &self.request;
        let accept = request.header(&header::ACCEPT).unwrap_or_default();
        if self.asks_for_robots() {
            self.agent.entry.is_none().then_some(Evidence::ReadsRobots)
        } else if self.agent.entry.is_none()
            && (accept.starts_with(b"image/") || accept.starts_with(b"text/css"))
        {
            Some(Evidence::LoadsParts)
        } else {
            (request.method == Method::GET && !asks_for_package(request) && !self.is_for_programs())
                .then_some(Evidence::MayBePage)
        }
    }
}

/// Python's package indexes and Go's import paths answer in HTML.
fn asks_for_package(request: &Request) -> bool {
    let path = request.path();
    let is_python = || {
        matches!(path.trim_end_matches('/').rsplit('/').nth(1), Some("simple" | "+simple"))
            || list_items(request.headers, header::ACCEPT)
                .any(|kind| kind.starts_with(b"application/vnd.pypi.simple"))
    };
    request.target.ends_with("?go-get=1") || (path.ends_with('/') && is_python())
}

/// The target without what a poller adds to get past caches.
pub fn page_identity(target: &str) -> SmallVec<[&str; 8]> {
    let is_cache_buster = |pair: &str| match pair.split_once('=') {
        Some((key, value)) => CACHE_BUSTERS.contains(&key) || (key == "t" && value.len() >= 10),
        None => pair.len() >= 8 && pair.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'),
    };
    target.split(['?', '&']).filter(|pair| !is_cache_buster(pair)).collect()
}

pub fn is_page(status: StatusCode, response: &HeaderMap) -> bool {
    let kind = response.get(header::CONTENT_TYPE).map_or(&[][..], |kind| kind.as_bytes());
    let starts_with = |start: &str| {
        kind.get(..start.len()).is_some_and(|kind| kind.eq_ignore_ascii_case(start.as_bytes()))
    };
    status == StatusCode::OK && (starts_with("text/html") || starts_with("application/xhtml"))
}

/// A guess from the URL, for where the response's type is not seen.
pub fn names_page(target: &str) -> bool {
    let path = target.split('?').next().unwrap_or_default();
    let ending = path.rsplit('/').next().and_then(|name| name.rsplit_once('.'));
    let is_among =
        |words: &[&str], word: &str| words.iter().any(|one| one.eq_ignore_ascii_case(word));
    let mut words = target.split(|letter: char| !letter.is_ascii_alphanumeric());
    ending.is_none_or(|(_, ending)| is_among(&PAGE_ENDINGS, ending))
        && !words.any(|word| is_among(&PROGRAM_WORDS, word))
}
