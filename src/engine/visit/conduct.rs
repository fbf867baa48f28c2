//! Conduct: a tool or a posing client that crawls is a crawler, whatever it calls itself.

use std::fmt;

use http::{HeaderMap, Method, StatusCode, header};
use smallvec::SmallVec;

use super::Visit;
use crate::engine::agent::{Class, Quirk};
use crate::engine::request::{FETCH_DEST, Request, list_items};
use crate::engine::shield::{Entry, Table};
use crate::engine::time::Moment;

const PAGES: usize = 30;
const WINDOW_SECONDS: u32 = 600;
/// How long a client stays a crawler, and how long what it has shown of itself is remembered.
const MEMORY_SECONDS: u32 = 3600;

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

/// What made a client a crawler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conduct {
    WalkedPages,
    IgnoredRobots,
}

/// Six clients to a row of 900 bytes.
pub type Behaviours = Table<Behaviour>;

/// What one address with one User-Agent has done at a site. Times are in seconds.
#[derive(Clone, Copy, Debug, Default)]
pub struct Behaviour {
    /// Each page that it was served within the window, and how long before the last one.
    pages: [(u16, u16); PAGES],
    page_count: u8,
    last_seen: u32,
    read_robots_until: u32,
    is_browser_until: u32,
    conduct: Option<(Conduct, u32)>,
}

/// What a request may add to its client's behaviour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    ReadsRobots,
    /// It asks for an image or a stylesheet as only browsers do, so its headers were changed on the way.
    LoadsParts,
    /// It counts if the answer is a page.
    MayBePage,
}

impl Behaviour {
    pub fn conduct(&self, now: Moment) -> Option<Conduct> {
        self.conduct.filter(|&(_, until)| second(now) < until).map(|(conduct, _)| conduct)
    }

    pub fn note_robots(&mut self, now: Moment) {
        self.advance(now);
        self.read_robots_until = second(now).saturating_add(MEMORY_SECONDS);
    }

    pub fn note_browser(&mut self, now: Moment) {
        let is_browser_until = second(now).saturating_add(MEMORY_SECONDS);
        *self = Self { last_seen: second(now), is_browser_until, ..Self::default() };
    }

    /// Notes a page that was served. Gives the conduct if that makes the client a crawler.
    pub fn note_page(&mut self, page: u16, is_disallowed: bool, now: Moment) -> Option<Conduct> {
        self.advance(now);
        if self.last_seen < self.is_browser_until {
            return None;
        }
        let count = usize::from(self.page_count);
        let place = self.pages[..count].iter().position(|held| held.0 == page).unwrap_or(count);
        self.pages[place] = (page, 0);
        self.page_count += u8::from(place == count);
        let conduct = match usize::from(self.page_count) {
            _ if is_disallowed && self.last_seen < self.read_robots_until => Conduct::IgnoredRobots,
            PAGES.. => Conduct::WalkedPages,
            _ => return None,
        };
        self.page_count = 0;
        self.conduct = Some((conduct, self.last_seen.saturating_add(MEMORY_SECONDS)));
        Some(conduct)
    }

    /// Ages the pages, and drops those that have left the window.
    fn advance(&mut self, now: Moment) {
        let elapsed = second(now).saturating_sub(self.last_seen);
        self.last_seen += elapsed;
        for index in 0..usize::from(std::mem::take(&mut self.page_count)) {
            let (page, age) = self.pages[index];
            let age = elapsed.saturating_add(age.into());
            self.pages[usize::from(self.page_count)] = (page, age as u16);
            self.page_count += u8::from(age < WINDOW_SECONDS);
        }
    }
}

impl Entry for Behaviour {
    fn is_protected(&self) -> bool {
        self.conduct.is_some()
    }

    /// One who is well on the way outlasts a flood of clients that are seen once.
    fn worth(&self) -> u64 {
        let is_browser = self.last_seen < self.is_browser_until;
        u64::from(self.last_seen)
            + 20 * u64::from(if is_browser { PAGES as u8 } else { self.page_count })
    }
}

fn second(now: Moment) -> u32 {
    now.seconds() as u32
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
            (request.method == Method::GET
                && !asks_for_package(request)
                && !self.is_for_programs(&self.path))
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

impl fmt::Display for Conduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this client counts as a crawler, since it ")?;
        match self {
            Self::WalkedPages => {
                write!(f, "took {PAGES} pages within {} minutes", WINDOW_SECONDS / 60)
            }
            Self::IgnoredRobots => {
                f.write_str("read robots.txt and then asked for a disallowed page")
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn walk(pages: impl Iterator<Item = (u16, u64)>) -> Behaviour {
        let mut behaviour = Behaviour::default();
        for (page, second) in pages {
            behaviour.note_page(page, false, Moment::from_seconds(second));
        }
        behaviour
    }

    #[test]
    fn thirty_distinct_pages_in_ten_minutes_make_a_crawler_for_an_hour() {
        let at = Moment::from_seconds;
        let steady = walk((0..30).map(|n| (n, 20 * u64::from(n))));
        assert_eq!(steady.conduct(at(4100)), Some(Conduct::WalkedPages));
        assert_eq!(steady.conduct(at(4200)), None);
        assert_eq!(walk((0..500).map(|n| (n, 21 * u64::from(n)))).conduct, None);
        assert_eq!(walk((0..500).map(|n| (n % 29, u64::from(n)))).conduct, None);
    }
}
