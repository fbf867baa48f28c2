//! Asking a site about itself, as the gate would for a visitor.

use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use http::{HeaderMap, Method};

use crate::config::{Config, recognise_app};
use crate::engine::policy::{RobotsSource, Site};
use crate::engine::request::{Known, Peer, Request};
use crate::engine::visit::Visit;
use crate::sources::robots::{self, Origin};

/// The site's robots.txt as it was written.
pub async fn robots(config: &Config, site: &Site) -> Result<Bytes, String> {
    if let RobotsSource::Fixed { robots, .. } = &site.robots {
        return Ok(robots.written().clone());
    }
    let download = as_visitor(config, site, |visit, origin| {
        robots::download(visit, origin.as_ref(), config.settings.offline)
    })?;
    download.await.map(Bytes::from)
}

/// The built-in profile that the site's front page shows signs of.
pub async fn app(config: &Config, site: &Site) -> Option<String> {
    let ask = |visit: &Visit, origin: Option<_>| robots::ask_site(origin?, visit, "/").ok();
    let page = as_visitor(config, site, ask)?.1.await.ok()?;
    let line = |(name, value): (_, &http::HeaderValue)| {
        format!("{name}: {}\n", String::from_utf8_lossy(value.as_bytes()))
    };
    let headers: String = page.headers.iter().map(line).collect();
    recognise_app(&(headers + &String::from_utf8_lossy(&page.body)))
}

fn as_visitor<T>(
    config: &Config,
    site: &Site,
    ask: impl FnOnce(&Visit, Option<Arc<Origin>>) -> T,
) -> T {
    let mut visit = Visit::identify(&config.policy, request(&site.name, "/"), crate::clock::now());
    visit.site = site;
    ask(&visit, super::upstream_origin(config).filter(|_| site.upstream.is_some()))
}

/// A GET from nobody in particular, to the site of this name.
pub fn request<'a>(site: &'a str, target: &'a str) -> Request<'a> {
    static HEADERS: LazyLock<HeaderMap> = LazyLock::new(HeaderMap::new);
    let (method, authority, peer) = (&Method::GET, site.trim_start_matches("*."), Peer::Unknown);
    Request { method, target, authority, headers: &HEADERS, peer, tls: false, known: Known::All }
}
