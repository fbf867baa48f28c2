//! Reading an HTTP request as the engine's request.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::extract::{ConnectInfo, OriginalUri};
use http::request::Parts;
use http::uri::{PathAndQuery, Scheme};
use http::{Extensions, header};

use crate::engine::request::{Known, Peer, Request};

/// What crawlgate's own server knows of a connection, as an extension of each request.
#[derive(Clone)]
pub struct ConnectionInfo {
    pub peer: Peer,
    pub tls: bool,
    pub client: Arc<dyn Presence>,
}

/// A connection that does not notice by itself when its client leaves.
pub trait Presence: Send + Sync {
    /// Has the request cancelled if the client has left, or when it does.
    fn check_presence(&self);
}

pub fn of(parts: &Parts) -> Request<'_> {
    let info = parts.extensions.get::<ConnectionInfo>();
    // `nest` strips its prefix from the URI, but robots.txt speaks of whole paths.
    let original = info.is_none().then(|| parts.extensions.get::<OriginalUri>()).flatten();
    let uri = original.map_or(&parts.uri, |original| &original.0);
    let host = || parts.headers.get(header::HOST)?.to_str().ok();
    Request {
        method: &parts.method,
        target: uri.path_and_query().map_or("/", PathAndQuery::as_str),
        authority: uri
            .authority()
            .map(|authority| authority.as_str())
            .or_else(host)
            .unwrap_or_default(),
        headers: &parts.headers,
        known: Known::All,
        peer: info.map_or_else(|| peer(&parts.extensions), |info| info.peer),
        tls: info.map_or_else(|| uri.scheme() == Some(&Scheme::HTTPS), |info| info.tls),
    }
}

/// Whether `nest` has taken a prefix off the request's path.
pub fn is_nested(parts: &Parts) -> bool {
    parts
        .extensions
        .get::<OriginalUri>()
        .is_some_and(|original| original.0.path() != parts.uri.path())
}

fn peer(extensions: &Extensions) -> Peer {
    let address = extensions
        .get::<ConnectInfo<SocketAddr>>()
        .map(|info| &info.0)
        .or_else(|| extensions.get());
    address.map_or(Peer::Unknown, |address| Peer::Ip(address.ip()))
}
