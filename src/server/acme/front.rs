//! What is answered before the gate: the CA's challenge, and the redirect to HTTPS.

use axum::body::Body;
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode, header};

use super::state::Acme;
use crate::config::settings::Listen;
use crate::gate::Gate;
use crate::layer::view;
use crate::respond;

pub fn answer(gate: &Gate, acme: &Acme, parts: &Parts) -> Option<Response<Body>> {
    let request = view::of(parts);
    if let Some(token) = request.path().strip_prefix("/.well-known/acme-challenge/") {
        // Any other token may be the site's own.
        return acme.authority.answer(token).map(|answer| Response::new(answer.into()));
    }
    let config = gate.config();
    let proxies = &config.policy.proxies;
    let told_https = proxies.trusts(request.peer).then(|| proxies.says_https(request.headers));
    if told_https.flatten().unwrap_or(request.tls)
        || request.has_malformed_host()
        || !request.target.starts_with('/')
    {
        return None;
    }
    // Without a certificate, the redirect would take the site down.
    let host = request.host().to_ascii_lowercase();
    if acme.valid(&host).is_none() && !config.certificates.names(&host) {
        return None;
    }
    // A visitor who came by port 80 goes to port 443, whatever ports those are mapped to.
    let asked_port = request.authority.rsplit_once(':').map_or("80", |(_, port)| port);
    let port = match &config.settings.tls_listen {
        Some(Listen::Tcp(tls)) if asked_port != "80" && tls.port() != 443 => {
            format!(":{}", tls.port())
        }
        _ => String::new(),
    };
    let location = HeaderValue::try_from(format!("https://{host}{port}{}", request.target)).ok()?;
    // Old clients know only 301, which would turn a POST into a GET.
    let status = if request.reads() {
        StatusCode::MOVED_PERMANENTLY
    } else {
        StatusCode::PERMANENT_REDIRECT
    };
    let mut response = respond::plain(status, "This site uses HTTPS.");
    response.headers_mut().insert(header::LOCATION, location);
    Some(response)
}
