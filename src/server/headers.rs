//! The headers that a proxy must take out and put in.

use std::io::Write;
use std::net::IpAddr;

use http::header::{self, HeaderMap, HeaderName, HeaderValue};
use http::request::Parts;
use http::{Uri, Version};
use smallvec::SmallVec;

use crate::engine::address::{X_FORWARDED_FOR, X_FORWARDED_PROTO, X_REAL_IP};
use crate::engine::request::list_items;
use crate::engine::verdict::Verdict;

pub static X_FORWARDED_HOST: HeaderName = HeaderName::from_static("x-forwarded-host");
static CLASS: HeaderName = HeaderName::from_static("crawlgate-class");
pub static CRAWLER: HeaderName = HeaderName::from_static("crawlgate-crawler");
static IDENTITY: HeaderName = HeaderName::from_static("crawlgate-identity");

/// Whether a comma-separated header lists the token.
pub fn lists(headers: &HeaderMap, name: HeaderName, token: &str) -> bool {
    list_items(headers, name).any(|listed| listed.eq_ignore_ascii_case(token.as_bytes()))
}

/// Removes hop-by-hop headers, and any others that `also` picks.
pub fn strip(headers: &mut HeaderMap, also: impl Fn(&str) -> bool) {
    let is_hop = |name: &str| {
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
    };
    let mut doomed: SmallVec<[HeaderName; 4]> = headers
        .keys()
        .filter(|name| is_hop(name.as_str()) || also(name.as_str()))
        .cloned()
        .collect();
    if doomed.is_empty() {
        return;
    }
    let named = list_items(headers, header::CONNECTION).filter(|token| {
        !token.eq_ignore_ascii_case(b"keep-alive") && !token.eq_ignore_ascii_case(b"close")
    });
    // The site must get the Host that the gate judged.
    doomed.extend(
        named
            .filter_map(|token| HeaderName::from_bytes(token).ok())
            .filter(|name| name != header::HOST),
    );
    for name in doomed {
        headers.remove(name);
    }
}

/// Turns a client's request head into the HTTP/1.1 one for the site.
pub fn for_upstream(parts: &mut Parts, verdict: &Verdict, peer: Option<IpAddr>) {
    let (headers, forwarding) = (&mut parts.headers, &verdict.forwarding);
    let wants_trailers = lists(headers, header::TE, "trailers");
    strip(headers, |name| {
        claims_origin(name, forwarding.peer_trusted)
            && !(name == "forwarded" && forwarding.keeps_forwarded)
    });
    if parts.version == Version::HTTP_10 {
        headers.remove(header::EXPECT);
    }
    if wants_trailers {
        headers.insert(header::TE, HeaderValue::from_static("trailers"));
        headers.insert(header::CONNECTION, HeaderValue::from_static("te"));
    }
    if let Some(authority) = parts.uri.authority() {
        headers.extend(HeaderValue::from_str(authority.as_str()).map(|host| (header::HOST, host)));
        parts.uri = parts.uri.path_and_query().cloned().map_or_else(Uri::default, Uri::from);
    }
    if parts.version == Version::HTTP_2 {
        join(headers, &header::COOKIE, b"; ", None);
    }
    parts.version = Version::HTTP_11;

    headers.reserve(7);
    let peer_value = peer.and_then(address_value);
    join(headers, &X_FORWARDED_FOR, b", ", peer_value.clone());
    let client =
        if verdict.client == peer { peer_value } else { verdict.client.and_then(address_value) };
    if let Some(client) = client {
        headers.insert(&X_REAL_IP, client);
    }
    headers.insert(
        &X_FORWARDED_PROTO,
        HeaderValue::from_static(if forwarding.https { "https" } else { "http" }),
    );
    if let Some(host) = headers.get(header::HOST).cloned() {
        headers.entry(&X_FORWARDED_HOST).or_insert(host);
    }
    add_verdict(headers, verdict);
}

/// Some servers merge trailers into the headers.
pub fn clean_trailers(trailers: &mut HeaderMap) {
    strip(trailers, |name| name.starts_with("crawlgate") || claims_origin(name, false));
}

pub fn add_verdict(headers: &mut HeaderMap, verdict: &Verdict) {
    headers.insert(&CLASS, HeaderValue::from_static(verdict.class.as_str()));
    headers.insert(&IDENTITY, HeaderValue::from_static(verdict.identity.as_str()));
    if let Some(name) = verdict.crawler().and_then(|name| HeaderValue::from_str(name).ok()) {
        headers.insert(&CRAWLER, name);
    }
}

/// Whether a header says where a request came from, without our being able to vouch for it.
fn claims_origin(name: &str, peer_trusted: bool) -> bool {
    match name {
        // Even trusted proxies pass these on unchecked.
        "forwarded" | "x-real-ip" => true,
        "cf-connecting-ip" | "true-client-ip" | "x-client-ip" | "fastly-client-ip" => !peer_trusted,
        _ if name.starts_with("x-forwarded-") => !peer_trusted,
        // CGI-style apps read `_` and `-` alike.
        _ => name.contains('_') && claims_origin(&name.replace('_', "-"), false),
    }
}

/// Makes one line of a header's lines and `last`.
fn join(headers: &mut HeaderMap, name: &HeaderName, separator: &[u8], last: Option<HeaderValue>) {
    let mut lines = headers.get_all(name).into_iter().chain(&last);
    let joined = match (lines.next(), lines.next()) {
        (first, None) => first.cloned(),
        (first, Some(second)) => {
            let mut text =
                SmallVec::<[u8; 128]>::from_slice(first.map_or(&[], HeaderValue::as_bytes));
            for line in std::iter::once(second).chain(lines) {
                text.extend_from_slice(separator);
                text.extend_from_slice(line.as_bytes());
            }
            HeaderValue::from_bytes(&text).ok()
        }
    };
    if let Some(joined) = joined {
        headers.insert(name, joined);
    }
}

fn address_value(address: IpAddr) -> Option<HeaderValue> {
    let mut text = SmallVec::<[u8; 48]>::new();
    match address {
        // `Display` is slow, and this runs twice in every request.
        IpAddr::V4(address) => {
            for octet in address.octets() {
                let digits = [b'0' + octet / 100, b'0' + octet / 10 % 10, b'0' + octet % 10, b'.'];
                text.extend_from_slice(
                    &digits[usize::from(octet < 100) + usize::from(octet < 10)..],
                );
            }
            text.pop();
        }
        IpAddr::V6(address) => write!(text, "{address}").ok()?,
    }
    HeaderValue::from_bytes(&text).ok()
}
