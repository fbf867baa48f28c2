//! Downloading one host's robots.txt.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::ConnectInfo;
use futures_util::future::BoxFuture;
use http::{HeaderValue, Request, Response};
use url::Url;

use crate::engine::decide::Verdict;
use crate::engine::policy::RobotsSource;
use crate::engine::request::X_FORWARDED_PROTO;
use crate::engine::robots::{MAX_BYTES, means_no_file, without_amendments};
use crate::engine::visit::Visit;
use crate::sources::connect::Reach;
use crate::sources::fetch::{self, Fetched, Limits};

const LIMITS: Limits = Limits { bytes: MAX_BYTES, time: Duration::from_secs(10), redirects: 5 };

/// The site behind the gate: the upstream, or the wrapped app.
pub type Origin =
    dyn Fn(Request<Body>) -> BoxFuture<'static, Result<Response<Body>, String>> + Send + Sync;

/// The file's bytes; empty where the site says that it has none.
pub type Download = BoxFuture<'static, Result<Vec<u8>, String>>;

pub fn download(
    visit: &Visit,
    origin: Option<&Arc<Origin>>,
    offline: bool,
) -> Result<Download, String> {
    match (&visit.site.robots, origin) {
        (RobotsSource::Url(template), _) => from_url(template, visit, offline),
        (_, Some(origin)) => from_site(origin.clone(), visit),
        (_, None) => Err("there is no site to ask".to_owned()),
    }
}

fn from_url(template: &str, visit: &Visit, offline: bool) -> Result<Download, String> {
    let host = visit.request.host();
    let plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._".contains(&byte));
    if template.contains("{host}") && (!plain || host.is_empty()) {
        return Err("the Host is no plain name".to_owned());
    }
    let fill =
        |host| Url::parse(&template.replace("{host}", host)).map_err(|error| error.to_string());
    let url = fill(host)?;
    let client_picks_server =
        fill("one")?.host() != fill("another")?.host() && !visit.host_is_named;
    if client_picks_server && offline {
        return Err("the gate is offline".to_owned());
    }
    let reach = if client_picks_server { Reach::Internet } else { Reach::Anywhere };
    // The URL may well lead back through the gate.
    Ok(Box::pin(
        async move { contents(fetch::get(url, LIMITS, reach).await?).map(without_amendments) },
    ))
}

fn from_site(origin: Arc<Origin>, visit: &Visit) -> Result<Download, String> {
    let (url, answer) = ask_site(origin, visit, "/robots.txt")?;
    Ok(Box::pin(async move {
        let fetched = answer.await?;
        if fetched.url.host() != url.host() && !fetched.status.is_success() {
            return Err(format!(
                "it redirects to {}, which the site does not serve; set [robots] url",
                fetched.url
            ));
        }
        contents(fetched)
    }))
}

/// Asks the site behind the gate. Redirects change the Host and scheme that are asked for, never
/// the server that is asked.
pub fn ask_site(
    origin: Arc<Origin>,
    visit: &Visit,
    path: &str,
) -> Result<(Url, impl Future<Output = Result<Fetched, String>> + use<>), String> {
    let authority = match (visit.request.authority, &visit.site.upstream) {
        ("", Some(upstream)) => upstream.authority(),
        ("", None) => "localhost".to_owned(),
        // One copy serves a named host on all ports, so a client's port must not choose it.
        _ if visit.host_is_named => visit.request.host().to_owned(),
        (authority, _) => authority.to_owned(),
    };
    let scheme = if visit.https { "https" } else { "http" };
    // A site may ignore a Host that no URL can hold, so that must not leave it without rules.
    let at = |authority: &str| {
        Url::parse(&format!("{scheme}://{authority}")).and_then(|root| root.join(path))
    };
    let url = at(&authority)
        .or_else(|_| at(visit.request.host()))
        .or_else(|_| at("localhost"))
        .map_err(|error| error.to_string())?;
    let verdict = Verdict::of_own_request(visit);
    let send = move |url: Url, mut request: Request<Body>| {
        let mut verdict = verdict.clone();
        verdict.forwarding.https = url.scheme() == "https";
        let scheme =
            HeaderValue::from_static(if verdict.forwarding.https { "https" } else { "http" });
        request.headers_mut().insert(&X_FORWARDED_PROTO, scheme);
        // The app's own middleware may extract either of these from every request.
        request.extensions_mut().insert(verdict);
        request.extensions_mut().insert(ConnectInfo(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))));
        origin(request)
    };
    Ok((url.clone(), fetch::get_with(url, LIMITS, send)))
}

fn contents(fetched: Fetched) -> Result<Vec<u8>, String> {
    match fetched.status {
        status if means_no_file(status) => Ok(Vec::new()),
        status if status.is_success() => Ok(fetched.body),
        status => Err(format!("the answer was {status}")),
    }
}
