//! The headers that a proxy must take out and put in.

use compact_str::ToCompactString;
use http::header::{self, Entry, HeaderMap, HeaderName, HeaderValue};
use http::{Request, Uri, Version};
use smallvec::SmallVec;

use super::fault::Fault;
use crate::engine::decide::Verdict;
use crate::engine::net::Upstream;
use crate::engine::request::{
    X_FORWARDED_FOR, X_FORWARDED_PROTO, X_REAL_IP, is_verdict_header, list_items,
};

pub static X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
static CLASS: HeaderName = HeaderName::from_static("crawlgate-class");
pub static CRAWLER: HeaderName = HeaderName::from_static("crawlgate-crawler");
pub static POSING: HeaderName = HeaderName::from_static("crawlgate-posing");
static IDENTITY: HeaderName = HeaderName::from_static("crawlgate-identity");
const HTTP: HeaderValue = HeaderValue::from_static("http");
const HTTPS: HeaderValue = HeaderValue::from_static("https");

/// Whether a comma-separated header lists the token.
pub fn lists(headers: &HeaderMap, name: HeaderName, token: &str) -> bool {
    list_items(headers, name).any(|listed| listed.eq_ignore_ascii_case(token.as_bytes()))
}

/// Removes hop-by-hop headers, and any others that `also` picks.
pub fn strip(headers: &mut HeaderMap, also: impl Fn(&str) -> bool) {
    let unwanted = unwanted(headers, also);
    remove(headers, unwanted);
}

type Names = SmallVec<[HeaderName; 4]>;

/// The names to remove. One pass over them costs less than a lookup for each that might be there.
fn unwanted(headers: &HeaderMap, also: impl Fn(&str) -> bool) -> Names {
    let mut unwanted = Names::new();
    for name in headers.keys() {
        if is_hop_by_hop(name.as_str()) || also(name.as_str()) {
            unwanted.push(name.clone());
        }
    }
    unwanted
}

/// Removes these headers, and those that `Connection` names.
fn remove(headers: &mut HeaderMap, mut unwanted: Names) {
    if unwanted.is_empty() {
        return;
    }
    let named = list_items(headers, header::CONNECTION).filter(|token| {
        !token.eq_ignore_ascii_case(b"keep-alive") && !token.eq_ignore_ascii_case(b"close")
    });
    // The site must get the Host that the gate judged.
    unwanted.extend(
        named
            .filter_map(|token| HeaderName::from_bytes(token).ok())
            .filter(|name| name != header::HOST),
    );
    for name in unwanted {
        headers.remove(name);
    }
}

fn is_hop_by_hop(name: &str) -> bool {
    matches!(
        name,
        "connection"
            | "keep-alive"
            | "proxy-connection"
            | "proxy-authenticate"
            | "proxy-authorization"
            | "te"
            | "transfer-encoding"
            | "upgrade"
            | "http2-settings"
    )
}

/// Turns the site's response headers into those for the client.
pub fn for_client(headers: &mut HeaderMap) -> Result<(), Fault> {
    let mut unwanted = unwanted(headers, |_| false);
    if unwanted.contains(&header::TRANSFER_ENCODING) {
        let coding = headers.get(header::TRANSFER_ENCODING);
        if coding.is_some_and(|coding| !coding.as_bytes().eq_ignore_ascii_case(b"chunked")) {
            return Err(Fault::Site("it used a transfer coding other than chunked".to_owned()));
        }
        unwanted.push(header::CONTENT_LENGTH);
    }
    remove(headers, unwanted);
    Ok(())
}

/// Turns a client's request head into the HTTP/1.1 one for the site.
pub fn for_upstream<B>(request: &mut Request<B>, verdict: &Verdict, upstream: &Upstream) {
    let forwarding = &verdict.forwarding;
    let version = std::mem::replace(request.version_mut(), Version::HTTP_11);
    let authority = take_authority(request.uri_mut());
    let headers = request.headers_mut();
    let unwanted = unwanted(headers, |name| {
        claims_origin(name, forwarding.peer_trusted)
            && !(name == "forwarded" && forwarding.keeps_forwarded)
    });
    let wants_trailers = unwanted.contains(&header::TE) && lists(headers, header::TE, "trailers");
    remove(headers, unwanted);
    if wants_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
        headers.insert(header::CONNECTION, HeaderValue::from_static("te"));
    }
    if version == Version::HTTP_10 {
        headers.remove(header::EXPECT);
    } else if version == Version::HTTP_2 {
        join(headers, header::COOKIE, b"; ", None);
    }
    if let Some(authority) = authority {
        headers.insert(header::HOST, authority);
    }

    // nginx, IIS and others stop compressing for a request with Via, so none is started here.
    if headers.contains_key(header::VIA) {
        let hop = match version {
            Version::HTTP_10 => "1.0 crawlgate",
            Version::HTTP_2 => "2 crawlgate",
            _ => "1.1 crawlgate",
        };
        join(headers, header::VIA, b", ", Some(hop.as_bytes()));
    }

    headers.reserve(7);
    let peer = forwarding.peer.map(|peer| peer.to_compact_string());
    join(headers, X_FORWARDED_FOR.clone(), b", ", peer.as_deref().map(str::as_bytes));
    if let Some(Ok(client)) =
        verdict.client.map(|client| HeaderValue::from_str(&client.to_compact_string()))
    {
        headers.insert(&X_REAL_IP, client);
    }
    headers.insert(&X_FORWARDED_PROTO, if forwarding.https { HTTPS } else { HTTP });
    match headers.get(header::HOST).cloned() {
        Some(host) => _ = headers.entry(&X_FORWARDED_HOST).or_insert(host),
        None => headers
            .extend(HeaderValue::try_from(upstream.authority()).map(|host| (header::HOST, host))),
    }
    add_verdict(headers, verdict);
}

/// Counts this hop against `Max-Forwards` (RFC 9110, 7.6.2). False if none is left.
pub fn count_forward(headers: &mut HeaderMap) -> bool {
    let left = headers.get(header::MAX_FORWARDS).and_then(|left| left.to_str().ok()?.parse().ok());
    match left {
        Some(0_u64) => return false,
        Some(left) => _ = headers.insert(header::MAX_FORWARDS, (left - 1).into()),
        None => {}
    }
    true
}

/// Takes the authority out of a URI, leaving the path and query.
fn take_authority(uri: &mut Uri) -> Option<HeaderValue> {
    let authority = HeaderValue::from_str(uri.authority()?.as_str()).ok();
    *uri = uri.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
    authority
}

/// Removes what a client may not claim, since some servers merge trailers into the headers.
pub fn clean_trailers(trailers: &mut HeaderMap) {
    strip(trailers, |name| is_verdict_header(name) || claims_origin(name, false));
}

pub fn add_verdict(headers: &mut HeaderMap, verdict: &Verdict) {
    headers.insert(&CLASS, verdict.class.header_value());
    headers.insert(&IDENTITY, verdict.identity.header_value());
    if verdict.posing() {
        headers.insert(&POSING, HeaderValue::from_static("true"));
    }
    if let Some(name) = verdict.crawler().and_then(|name| HeaderValue::from_str(name).ok()) {
        headers.insert(&CRAWLER, name);
    }
}

/// Whether a header says where a request came from, without our being able to vouch for it.
fn claims_origin(name: &str, peer_trusted: bool) -> bool {
    match name {
        _ if !matches!(name.as_bytes(), [b'c' | b'f' | b't' | b'x', ..]) => false,
        // Even trusted proxies pass these on unchecked.
        "forwarded" | "x-real-ip" => true,
        "cf-connecting-ip" | "true-client-ip" | "x-client-ip" | "fastly-client-ip" => !peer_trusted,
        _ if name.starts_with("x-forwarded-") => !peer_trusted,
        // CGI-style apps read `_` and `-` alike.
        _ => name.contains('_') && claims_origin(&name.replace('_', "-"), false),
    }
}

/// Makes one line of a header's lines and `last`.
fn join(headers: &mut HeaderMap, name: HeaderName, separator: &[u8], last: Option<&[u8]>) {
    match headers.entry(name) {
        Entry::Vacant(place) => {
            if let Some(Ok(last)) = last.map(HeaderValue::from_bytes) {
                place.insert(last);
            }
        }
        Entry::Occupied(mut lines) => {
            let mut text = SmallVec::<[u8; 128]>::from_slice(lines.get().as_bytes());
            for line in lines.iter().skip(1).map(HeaderValue::as_bytes).chain(last) {
                text.extend_from_slice(separator);
                text.extend_from_slice(line);
            }
            if let Ok(joined) = HeaderValue::from_bytes(&text) {
                lines.insert(joined);
            }
        }
    }
}
