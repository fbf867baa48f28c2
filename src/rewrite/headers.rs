//! Keeping headers true to a rewritten response.

use encoding_rs::Encoding;
use http::header::{self, HeaderMap, HeaderValue};
use mime::Mime;

use crate::engine::request::{list_items, remove_all};

pub fn content_type(headers: &HeaderMap) -> Option<Mime> {
    let value = headers.get(header::CONTENT_TYPE)?.to_str().ok()?;
    // A malformed parameter must not hide that this is a page.
    value.parse().ok().or_else(|| value.split([';', ',']).next()?.trim().parse().ok())
}

pub fn charset(kind: &Mime) -> Option<&'static Encoding> {
    Encoding::for_label(kind.get_param(mime::CHARSET)?.as_str().as_bytes())
}

/// Makes the request one for a whole page. A range of the original would leak it, and a shared dictionary could not be decoded here.
pub fn ask_for_whole_page(headers: &mut HeaderMap, markdown: bool) {
    remove_all(headers, |name| matches!(name, "range" | "if-range" | "available-dictionary"));
    if markdown {
        // The client's copy may be the HTML, and the site may have no Markdown to offer.
        headers.remove(header::IF_NONE_MATCH);
        headers.remove(header::IF_MODIFIED_SINCE);
        headers.insert(header::ACCEPT, HeaderValue::from_static("text/html, */*;q=0.8"));
    }
}

/// Makes a request for several ranges one for the whole, since the head of a multipart answer does
/// not say whether it holds a page.
pub fn ask_for_one_part(headers: &mut HeaderMap) {
    if list_items(headers, header::RANGE).nth(1).is_some() {
        headers.remove(header::RANGE);
    }
}

pub fn describe_new_body(headers: &mut HeaderMap, markdown: bool, gzip: bool) {
    remove_all(headers, |name| {
        matches!(
            name,
            "content-length"
                | "content-encoding"
                | "accept-ranges"
                | "content-md5"
                | "digest"
                | "content-digest"
                | "repr-digest"
                | "trailer"
        )
    });
    if let Some(tag) = headers.remove(header::ETAG).filter(|_| !markdown) {
        let strong = tag.as_bytes().strip_prefix(b"W/").unwrap_or(tag.as_bytes());
        headers.extend(
            HeaderValue::from_bytes(&[b"W/", strong].concat()).map(|weak| (header::ETAG, weak)),
        );
    }
    if markdown {
        headers
            .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/markdown; charset=utf-8"));
    }
    if gzip {
        headers.insert(header::CONTENT_ENCODING, HeaderValue::from_static("gzip"));
    }
}

/// Keeps every cache from storing the response. CDNs prefer their own headers to `Cache-Control`, so those go too.
pub fn forbid_caching(headers: &mut HeaderMap) {
    remove_all(headers, |name| {
        name.ends_with("cache-control")
            || matches!(name, "expires" | "surrogate-control" | "edge-control" | "x-accel-expires")
    });
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
}

/// A stream, since an empty body would be announced as `Content-Length: 0`.
pub fn unsized_empty_body() -> axum::body::Body {
    axum::body::Body::from_stream(futures_util::stream::empty::<std::io::Result<bytes::Bytes>>())
}
