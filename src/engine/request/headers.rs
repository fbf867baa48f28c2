//! Reading and removing headers, in requests and responses alike.

use http::{HeaderMap, HeaderName};

pub static FETCH_DEST: HeaderName = HeaderName::from_static("sec-fetch-dest");
pub static FETCH_MODE: HeaderName = HeaderName::from_static("sec-fetch-mode");
pub static FETCH_SITE: HeaderName = HeaderName::from_static("sec-fetch-site");
pub static X_ROBOTS_TAG: HeaderName = HeaderName::from_static("x-robots-tag");

/// Removes every header whose name is `unwanted`, in one pass where there is none.
#[inline]
pub fn remove_all(headers: &mut HeaderMap, unwanted: impl Fn(&str) -> bool) {
    let names = headers.keys().filter(|name| unwanted(name.as_str()));
    for name in names.cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// Also `Crawlgate_Class`, which CGI-style apps cannot tell from `Crawlgate-Class`.
pub fn is_verdict_header(name: &str) -> bool {
    name.starts_with("crawlgate")
}

/// Whether a media type, with any parameters, is ActivityPub's or WebFinger's.
pub fn is_fediverse_type(kind: &[u8]) -> bool {
    let essence = kind.split(|&byte| byte == b';').next().unwrap_or_default().trim_ascii();
    ["application/activity+json", "application/ld+json", "application/jrd+json"]
        .iter()
        .any(|known| essence.eq_ignore_ascii_case(known.as_bytes()))
}

/// The items of a comma-separated header, over all its lines.
pub fn list_items(headers: &HeaderMap, name: HeaderName) -> impl Iterator<Item = &[u8]> {
    let lines = headers.get_all(name).into_iter();
    lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b',')).map(<[u8]>::trim_ascii)
}
