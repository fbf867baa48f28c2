//! Which answers may be shared (RFC 9111), and a copy as an answer.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, StatusCode, header};
use jiff::fmt::rfc2822::DateTimeParser;

use super::request::{ADDRESS_HEADERS, is_settled};
use crate::engine::request::{is_verdict_header, list_items};
use crate::engine::time::{Moment, SECOND};

/// How long an edit can take to show in a crowd.
const MAX_LIFETIME: u64 = 5;
/// A copy that fewer get is not renewed ahead of time, since the next might go to nobody.
const CROWD: u64 = 8;
/// Of a body. A page is far smaller, and a download is no work for the site.
pub const MAX_BYTES: usize = 2 << 20;
/// Of request headers that an answer varies on.
const MAX_VARY: usize = 16;

/// Where a site speaks to shared caches. The strictest word holds.
static CONTROLS: [HeaderName; 4] = [
    header::CACHE_CONTROL,
    header::PRAGMA,
    HeaderName::from_static("cdn-cache-control"),
    HeaderName::from_static("surrogate-control"),
];

/// The request headers that an answer varies on, besides those that a page's key settles.
pub type Vary = Arc<[HeaderName]>;

#[derive(Debug)]
pub struct Copy {
    headers: HeaderMap,
    body: Bytes,
    made_at: Moment,
    lifetime: Duration,
    /// The site's work for it.
    pub work: Duration,
    pub served: AtomicU64,
}

/// How long a shared cache may keep this answer, at most a few seconds, and what it varies on.
pub fn lifetime(status: StatusCode, headers: &HeaderMap, now: Moment) -> Option<(Duration, Vary)> {
    let text =
        |name| headers.get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    let is_large =
        text(header::CONTENT_LENGTH).and_then(|size| size.parse().ok()) > Some(MAX_BYTES);
    let is_stream = text(header::CONTENT_TYPE).is_some_and(|kind| {
        kind.starts_with("text/event-stream") || kind.starts_with("multipart/x-mixed-replace")
    });
    if status != StatusCode::OK || headers.contains_key(header::SET_COOKIE) || is_large || is_stream
    {
        return None;
    }
    let (mut shared, mut any) = (None, None);
    let items = CONTROLS.iter().flat_map(|name| list_items(headers, name.clone()));
    // A site that forgets the commas still means it.
    for directive in items.flat_map(|item| item.split(|byte| b"; \t".contains(byte))) {
        let directive = str::from_utf8(directive).ok()?.to_ascii_lowercase();
        let (name, value) = directive.split_once('=').unwrap_or((&directive, ""));
        let seconds = value.trim_matches('"').parse::<u64>().unwrap_or(0);
        match name {
            "private" | "no-store" | "no-cache" => return None,
            "s-maxage" => shared = Some(seconds.min(shared.unwrap_or(seconds))),
            "max-age" => any = Some(seconds.min(any.unwrap_or(seconds))),
            _ => {}
        }
    }
    let date = |name| {
        u64::try_from(DateTimeParser::new().parse_timestamp(text(name)?).ok()?.as_second()).ok()
    };
    let expires = headers.contains_key(header::EXPIRES).then(|| {
        let sent = date(header::DATE).unwrap_or(now.seconds());
        date(header::EXPIRES).unwrap_or(0).saturating_sub(sent)
    });
    let seconds = shared.or(any).or(expires).unwrap_or(u64::MAX).saturating_sub(age(headers));

    let mut vary = Vec::new();
    for name in list_items(headers, header::VARY).filter(|name| !name.is_empty()) {
        let name = HeaderName::from_bytes(name).ok()?;
        // The proxy adds its verdict and the visitor's address, which no two requests need share.
        let is_added = is_verdict_header(name.as_str()) || ADDRESS_HEADERS.contains(&name.as_str());
        if name == "*" || is_added || vary.len() == MAX_VARY {
            return None;
        }
        vary.extend((!is_settled(name.as_str())).then_some(name));
    }
    (seconds > 0).then(|| (Duration::from_secs(seconds.min(MAX_LIFETIME)), vary.into()))
}

fn age(headers: &HeaderMap) -> u64 {
    headers.get(header::AGE).and_then(|age| age.to_str().ok()?.parse().ok()).unwrap_or(0)
}

impl Copy {
    pub fn new(
        head: &HeaderMap,
        body: &[u8],
        lifetime: Duration,
        work: Duration,
        now: Moment,
    ) -> Self {
        // As parsed, each value would keep the connection's whole buffer alive.
        let own = |(name, value): (&HeaderName, &HeaderValue)| {
            Some((name.clone(), HeaderValue::from_bytes(value.as_bytes()).ok()?))
        };
        let mut headers: HeaderMap =
            head.iter().filter(|(name, _)| *name != header::TRAILER).filter_map(own).collect();
        headers.insert(header::CONTENT_LENGTH, body.len().into());
        headers.insert(header::AGE, age(head).into());
        Self {
            headers,
            body: Bytes::copy_from_slice(body),
            made_at: now,
            lifetime,
            work,
            served: 0.into(),
        }
    }

    pub(super) fn size(&self) -> usize {
        let line = |(name, value): (&HeaderName, &HeaderValue)| {
            2 * size_of::<HeaderValue>() + name.as_str().len() + value.len()
        };
        size_of::<Self>() + self.body.len() + self.headers.iter().map(line).sum::<usize>()
    }

    /// Threads read the clock a little apart, but one that was set back must not keep a copy alive.
    pub(super) fn is_fresh(&self, now: Moment) -> bool {
        self.made_at.0 < now.0 + SECOND && now < self.made_at.plus(self.lifetime)
    }

    /// Whether to fetch the next one now, so that a crowd need not wait for it.
    pub fn is_due(&self, now: Moment) -> bool {
        let lead = (2 * self.work).max(self.lifetime / 4).min(self.lifetime / 2);
        now > self.made_at.plus(self.lifetime - lead) && self.served.load(Relaxed) > CROWD
    }

    /// Whether a request takes its type. Some sites choose between a page and data by `Accept`, and do
    /// not say so, so a page must be the first choice.
    pub fn suits(&self, request: &HeaderMap) -> bool {
        let essence =
            |kind: &'_ [u8]| kind.iter().position(|&byte| byte == b';').unwrap_or(kind.len());
        let kind = self.headers.get(header::CONTENT_TYPE).map_or(&[][..], HeaderValue::as_bytes);
        let kind = &kind[..essence(kind)];
        let takes = |range: &[u8]| match &range[..essence(range)] {
            b"*/*" => true,
            range => range
                .strip_suffix(b"*")
                .map_or(range.eq_ignore_ascii_case(kind), |start| kind.starts_with(start)),
        };
        let choices = if kind.eq_ignore_ascii_case(b"text/html") { 1 } else { usize::MAX };
        !request.contains_key(header::ACCEPT)
            || list_items(request, header::ACCEPT).take(choices).any(takes)
    }

    pub fn answer(&self, method: &Method, request: &HeaderMap, now: Moment) -> Response<Body> {
        let weak = |tag: &'_ [u8]| tag.strip_prefix(b"W/").unwrap_or(tag).to_vec();
        let is_unchanged = match request.contains_key(header::IF_NONE_MATCH) {
            true => list_items(request, header::IF_NONE_MATCH).any(|tag| {
                tag == b"*"
                    || self
                        .headers
                        .get(header::ETAG)
                        .is_some_and(|own| weak(own.as_bytes()) == weak(tag))
            }),
            false => request
                .get(header::IF_MODIFIED_SINCE)
                .is_some_and(|since| Some(since) == self.headers.get(header::LAST_MODIFIED)),
        };
        let has_body = method == Method::GET && !is_unchanged;
        let mut response =
            Response::new(if has_body { self.body.clone().into() } else { Body::empty() });
        *response.headers_mut() = self.headers.clone();
        let seconds = now.0.saturating_sub(self.made_at.0) / SECOND;
        if seconds > 0 {
            response
                .headers_mut()
                .insert(header::AGE, age(&self.headers).saturating_add(seconds).into());
        }
        if is_unchanged {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
            response.headers_mut().remove(header::CONTENT_LENGTH);
        }
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn seconds(lines: &[(&'static str, &str)]) -> Option<u64> {
        let line =
            |&(name, value): &(_, &str)| (HeaderName::from_static(name), value.parse().unwrap());
        let now = Moment(1_800_000_000 * SECOND);
        Some(lifetime(StatusCode::OK, &lines.iter().map(line).collect(), now)?.0.as_secs())
    }

    #[test]
    fn a_copy_lives_no_longer_than_the_site_allows() {
        let control = |value| seconds(&[("cache-control", value)]);
        assert_eq!(seconds(&[]), Some(MAX_LIFETIME));
        assert_eq!(control("public, max-age=600"), Some(MAX_LIFETIME));
        assert_eq!(control("max-age=0, S-MaxAge=\"2\""), Some(2));
        assert_eq!(control("max-age=3, max-age=1"), Some(1));
        assert_eq!((control("max-age=-1"), control("max-age=9, s-maxage=0")), (None, None));
        assert_eq!(seconds(&[("cache-control", "max-age=60"), ("age", "58")]), Some(2));
        let (sent, later) = ("Mon, 01 Jan 2024 00:00:00 GMT", "Mon, 01 Jan 2024 00:00:03 GMT");
        assert_eq!(seconds(&[("date", sent), ("expires", later)]), Some(3));
        assert_eq!(seconds(&[("date", "today"), ("expires", later)]), None);
        assert_eq!(seconds(&[("expires", "0")]), None);
    }
}
