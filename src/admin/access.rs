//! Who may see the dashboard.

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use base64::Engine;
use http::{Method, StatusCode, header};
use ring::digest::{SHA256, digest};

use crate::config::Access;
use crate::engine::request::{self, Peer, X_FORWARDED_FOR, X_REAL_IP};
use crate::gate::Gate;
use crate::layer::view;
use crate::respond;

pub async fn check(State(gate): State<Gate>, request: Request, next: Next) -> Response {
    let (parts, body) = request.into_parts();
    match refusal(&gate.config().access, &view::of(&parts)) {
        Some(refusal) => refusal,
        None => next.run(Request::from_parts(parts, body)).await,
    }
}

fn refusal(access: &Access, request: &request::Request) -> Option<Response> {
    let forbidden = |text| Some(respond::plain(StatusCode::FORBIDDEN, text));
    // Another site can point a name of its own at this address, but cannot be this address.
    let host = request.host();
    let is_address = host.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_ok();
    let is_listed = access.hosts.iter().any(|known| known.matches(host));
    if !(is_address || host.eq_ignore_ascii_case("localhost") || is_listed) {
        return forbidden("To use this host name, add it to [admin] hosts.");
    }
    if is_from_another_site(request) {
        return forbidden("Another site's page may not use the dashboard.");
    }
    let Some(token) = &access.token else {
        let help = "Without an [admin] token, only direct requests from this machine are answered.";
        return if is_local(request) { None } else { forbidden(help) };
    };
    // Digests are compared, so the time taken says nothing of the token.
    let expected = digest(&SHA256, token.as_bytes());
    if offered_token(request).is_some_and(|it| digest(&SHA256, &it).as_ref() == expected.as_ref()) {
        return None;
    }
    let help = "Give the [admin] token as the password, with any name.";
    let response = respond::plain(StatusCode::UNAUTHORIZED, help);
    Some(respond::with_header(response, header::WWW_AUTHENTICATE, "Basic realm=\"crawlgate\""))
}

fn is_from_another_site(request: &request::Request) -> bool {
    let text =
        |name: &str| request.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let is_ours = |origin: &str| {
        origin
            .split_once("://")
            .is_some_and(|(_, authority)| authority.eq_ignore_ascii_case(request.authority))
    };
    let follows_link = request.method == Method::GET && text("sec-fetch-dest") == Some("document");
    let fetched_elsewhere = !follows_link
        && text("sec-fetch-site").is_some_and(|site| !matches!(site, "same-origin" | "none"));
    fetched_elsewhere || text("origin").is_some_and(|origin| !is_ours(origin))
}

/// Whether it comes directly from this machine. A proxy here would make everyone look local.
fn is_local(request: &request::Request) -> bool {
    let proxied = [&X_FORWARDED_FOR, &X_REAL_IP, &header::FORWARDED]
        .iter()
        .any(|&name| request.headers.contains_key(name));
    !proxied
        && (request.peer == Peer::Unix
            || request.peer.address().is_some_and(|address| address.is_loopback()))
}

fn offered_token(request: &request::Request) -> Option<Vec<u8>> {
    let (scheme, credentials) =
        str::from_utf8(request.header(&header::AUTHORIZATION)?).ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(credentials.trim().into());
    }
    let pair = base64::engine::general_purpose::STANDARD.decode(credentials.trim()).ok()?;
    Some(pair[memchr::memchr(b':', &pair)? + 1..].to_vec())
}
