//! The cookies that the gate sets, and keeping them from the site, where they would switch off a cache.

use http::{HeaderMap, HeaderValue, header};

/// Starts all their names.
const PREFIX: &str = "crawlgate_";
pub const PASS_COOKIE: &str = "crawlgate_pass";
/// Set by the challenge page. An answer without it comes from a browser that keeps no cookies.
pub const PROBE_COOKIE: &str = "crawlgate_probe";
/// Starts the names of the cookies that carry a provenance to the next request for one URL.
pub(super) const CARRIER: &str = "crawlgate_from_";

/// The `Set-Cookie` for one of them.
pub fn cookie_line(name: &str, value: &str, seconds: u64, https: bool) -> Option<HeaderValue> {
    let secure = if https { "; Secure" } else { "" };
    format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}")
        .try_into()
        .ok()
}

pub fn is_ours(name: &[u8]) -> bool {
    name == PASS_COOKIE.as_bytes()
        || name == PROBE_COOKIE.as_bytes()
        || name.starts_with(CARRIER.as_bytes())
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
