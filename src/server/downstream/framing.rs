//! Requests that two servers could read differently. hyper refuses the malformed ones itself.

use http::{Method, Request, StatusCode, Version, header};

/// `head` holds an HTTP/1 request's head as sent, and starts with it if the request has a body.
pub fn fault<B>(
    request: &Request<B>,
    head: &[u8],
    max_bytes: usize,
) -> Option<(StatusCode, &'static str)> {
    let bad = |text| Some((StatusCode::BAD_REQUEST, text));
    if request.method() == Method::CONNECT {
        return Some((StatusCode::METHOD_NOT_ALLOWED, "This server opens no tunnels."));
    }
    // A head that was read in few bytes needs no counting.
    if head.is_empty() || head.len() > max_bytes {
        let fields =
            request.headers().iter().map(|(name, value)| name.as_str().len() + value.len() + 4);
        if fields.sum::<usize>()
            + request.uri().path_and_query().map_or(0, |target| target.as_str().len())
            > max_bytes
        {
            return Some((
                StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE,
                "The request's headers are too large.",
            ));
        }
    }
    // The engine judges the Host's form.
    if request.version() == Version::HTTP_11
        && request.uri().authority().is_none()
        && !request.headers().contains_key(header::HOST)
    {
        return bad("The request has no Host.");
    }
    if !request.uri().path().starts_with('/')
        && (request.method() != Method::OPTIONS || request.uri() != "*")
    {
        return bad("The target is no path.");
    }
    let mut codings = request.headers().get_all(header::TRANSFER_ENCODING).into_iter();
    if !codings.next()?.as_bytes().eq_ignore_ascii_case(b"chunked") || codings.next().is_some() {
        return bad("The only transfer coding accepted is chunked.");
    }
    // hyper drops the length before we see the request, so it is looked for in the bytes.
    let mut lines = head
        .trim_ascii_start()
        .split(|&byte| byte == b'\n')
        .take_while(|line| !line.trim_ascii().is_empty());
    let has_length = lines.any(|line| {
        line.get(..15).is_some_and(|name| name.eq_ignore_ascii_case(b"content-length:"))
    });
    has_length.then_some((
        StatusCode::BAD_REQUEST,
        "The request has both a length and a transfer coding.",
    ))
}
