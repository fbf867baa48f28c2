//! Redirects and their targets.

use std::borrow::Cow;

use axum::body::Body;
use http::{Response, StatusCode, header};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{PLAIN_TEXT, made, with_header};

const UNSAFE: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'`').add(b'#');

pub fn to(status: StatusCode, location: String) -> Response<Body> {
    with_header(made(status, PLAIN_TEXT, ""), header::LOCATION, location)
}

/// `{path}` is the request's path and query. It can never change which host the target is on.
pub fn location(template: &str, target: &str) -> String {
    let escaped = |text| utf8_percent_encode(text, UNSAFE).to_string();
    let Some((before, after)) = template.split_once("{path}") else {
        return escaped(template).replace("%23", "#");
    };
    let path = match before.contains('?') {
        true => utf8_percent_encode(target, NON_ALPHANUMERIC).to_string(),
        false => format!("/{}", escaped(target.trim_start_matches('/'))),
    };
    let before = if before.contains('?') { before } else { before.trim_end_matches('/') };
    let after = escaped(after).replace("%23", "#");
    // With an empty path, what follows must not turn a relative target into `//host`.
    let after = if path == "/" { after.trim_start_matches('/') } else { &after };
    format!("{}{path}{after}", escaped(before))
}

/// A request's own target as a link. Browsers drop the `/.` that keeps `//host` a path.
pub fn on_this_site(target: &str) -> String {
    let prefix = match target.as_bytes() {
        [b'/', b'/', ..] => "/.",
        [b'/', ..] => "",
        _ => "/",
    };
    let (path, query) = target.split_at(target.find('?').unwrap_or(target.len()));
    // Browsers send these two as they are in a query, where they are harmless.
    const IN_QUERY: &AsciiSet = &UNSAFE.remove(b'\\').remove(b'`');
    let path = Cow::from(utf8_percent_encode(path, UNSAFE));
    [prefix, &path, &Cow::from(utf8_percent_encode(query, IN_QUERY))].concat()
}

#[cfg(test)]
mod tests {
    use super::location;

    #[test]
    fn request_text_cannot_leave_the_site_or_the_parameter() {
        assert_eq!(
            location("https://m.example{path}", "/a?b=\"c\""),
            "https://m.example/a?b=%22c%22"
        );
        assert_eq!(
            location("https://m.example{path}", "@evil.example"),
            "https://m.example/@evil.example"
        );
        assert_eq!(location("/{path}", "//evil.example"), "/evil.example");
        assert_eq!(location("{path}", "/\\evil.example"), "/%5Cevil.example");
        assert_eq!(location("/bots?from={path}#x", "/a&admin=1"), "/bots?from=%2Fa%26admin%3D1#x");
    }
}
