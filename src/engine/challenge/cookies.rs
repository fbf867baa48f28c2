//! The cookies that the gate sets, and keeping them from the site, where they would switch off a cache.

use std::cell::LazyCell;

use compact_str::ToCompactString;
use http::{HeaderMap, HeaderValue, header};
use percent_encoding::percent_decode_str;

use crate::engine::limit::scope;
use crate::engine::request::Request;

/// Starts all their names.
const PREFIX: &str = "crawlgate_";
pub const PASS_COOKIE: &str = "crawlgate_pass";
/// Set by the challenge page. An answer without it comes from a browser that keeps no cookies.
pub const PROBE_COOKIE: &str = "crawlgate_probe";
/// Starts the names of the cookies that carry a provenance to the next request for one URL.
pub(super) const CARRIER: &str = "crawlgate_from_";
/// These start the names of the notes that last for one URL's challenge: its Referer, and the end
/// of a URL that was cut. Each URL has its own, since tabs are challenged at once.
pub(super) const REFERER: &str = "crawlgate_referer_";
pub(super) const REST: &str = "crawlgate_rest_";
pub(super) const TAG_BYTES: usize = 8;
/// Proxies refuse a Cookie header of 8 KB, and most of that is the site's.
const MAX_NOTES_BYTES: usize = 3072;
/// Each takes room in the response's head.
const MAX_REMOVALS: usize = 4;

/// The `Set-Cookie` for one of them.
pub fn cookie_line(name: &str, value: &str, seconds: u64, https: bool) -> Option<HeaderValue> {
    let secure = if https { "; Secure" } else { "" };
    let age = seconds.to_compact_string();
    let line = [name, "=", value, "; Path=/; Max-Age=", &age, "; HttpOnly; SameSite=Lax", secure];
    line.concat().try_into().ok()
}

pub fn is_ours(name: &[u8]) -> bool {
    name == PASS_COOKIE.as_bytes()
        || name == PROBE_COOKIE.as_bytes()
        || [CARRIER, REFERER, REST].iter().any(|start| name.starts_with(start.as_bytes()))
}

/// Whether an answer brings back the cookie that its challenge set.
pub fn keeps_cookies(answer: &Request) -> bool {
    cookie(answer, PROBE_COOKIE).is_some()
}

pub(super) fn cookie<'a>(request: &Request<'a>, wanted: &str) -> Option<&'a [u8]> {
    request.cookies().find(|(name, _)| *name == wanted.as_bytes()).map(|(_, value)| value)
}

/// The names of the notes that a response to this request is to remove: those about this target, and
/// the oldest of the others, which tabs that were left have piled up.
pub(super) fn spent_notes(request: &Request, target: &str) -> Vec<String> {
    let is_note = |name: &[u8]| {
        [REFERER, REST].iter().any(|start| {
            name.strip_prefix(start.as_bytes()).is_some_and(|tag| tag.len() == TAG_BYTES)
        })
    };
    let notes = || request.cookies().filter(|(name, _)| is_note(name));
    let bytes = |(name, value): (&[u8], &[u8])| name.len() + value.len();
    let (mut held, own) = (notes().map(bytes).sum::<usize>(), LazyCell::new(|| tag(target)));
    let spent = notes().filter(|&note| {
        let is_over = held > MAX_NOTES_BYTES;
        held -= bytes(note);
        is_over || note.0.ends_with(own.as_bytes())
    });
    spent.take(MAX_REMOVALS).map(|(name, _)| String::from_utf8_lossy(name).into_owned()).collect()
}

/// Stands for a target, however a browser escapes it.
pub(super) fn tag(target: &str) -> String {
    format!("{:0TAG_BYTES$x}", scope(&[&percent_decode_str(target).decode_utf8_lossy()]) as u32)
}

/// False if the headers hold none. It is cheap, since every request asks.
pub fn may_have_our_cookies(headers: &HeaderMap) -> bool {
    mention(headers, PREFIX)
}

pub fn remove_our_cookies(headers: &mut HeaderMap) {
    retain(headers, |name| !is_ours(name));
}

pub(super) fn mention(headers: &HeaderMap, text: &str) -> bool {
    let mut lines = headers.get_all(header::COOKIE).into_iter();
    lines.any(|line| memchr::memmem::find(line.as_bytes(), text.as_bytes()).is_some())
}

/// Keeps the cookies whose names are `wanted`, byte for byte, and the lines that then hold any.
pub(super) fn retain(headers: &mut HeaderMap, wanted: impl Fn(&[u8]) -> bool) {
    let Ok(header::Entry::Occupied(mut entry)) = headers.try_entry(header::COOKIE) else { return };
    let is_wanted = |pair: &&[u8]| {
        wanted(pair.split(|&byte| byte == b'=').next().unwrap_or_default().trim_ascii())
    };
    let rest = |line: &HeaderValue| {
        let pairs: Vec<_> = line.as_bytes().split(|&byte| byte == b';').filter(is_wanted).collect();
        let mut rest = HeaderValue::from_bytes(pairs.join(&b';').trim_ascii()).ok()?;
        rest.set_sensitive(line.is_sensitive());
        pairs.iter().any(|pair| !pair.trim_ascii().is_empty()).then_some(rest)
    };
    let mut lines = entry.iter().filter_map(rest).collect::<Vec<_>>().into_iter();
    match lines.next() {
        Some(first) => {
            entry.insert(first);
            lines.for_each(|line| entry.append(line));
        }
        None => drop(entry.remove()),
    }
}
