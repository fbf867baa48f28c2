//! Requests that two servers could read differently. hyper refuses the malformed ones itself.

use http::request::Parts;
use http::{Method, StatusCode, Version, header};

use super::heads::Fields;

/// `sent` is empty for HTTP/2, where hyper limits the size itself.
pub fn fault(head: &Parts, sent: Fields, max_bytes: usize) -> Option<(StatusCode, &'static str)> {
    let bad = |text| Some((StatusCode::BAD_REQUEST, text));
    let Parts { method, uri, version, headers, .. } = head;
    if method == Method::CONNECT {
        return Some((StatusCode::METHOD_NOT_ALLOWED, "This server opens no tunnels."));
    }
    if sent.bytes + uri.path_and_query().map_or(0, |target| target.as_str().len()) > max_bytes {
        let text = "The request's headers are too large.";
        return Some((StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, text));
    }
    // The engine judges the Host's form.
    if *version == Version::HTTP_11
        && uri.authority().is_none()
        && !headers.contains_key(header::HOST)
    {
        return bad("The request has no Host.");
    }
    if !uri.path().starts_with('/') && (method != Method::OPTIONS || uri != "*") {
        return bad("The target is no path.");
    }
    let mut codings = headers.get_all(header::TRANSFER_ENCODING).into_iter();
    if !codings.next()?.as_bytes().eq_ignore_ascii_case(b"chunked") || codings.next().is_some() {
        return bad("The only transfer coding accepted is chunked.");
    }
    bad("The request has both a length and a transfer coding.").filter(|_| sent.has_length)
}
