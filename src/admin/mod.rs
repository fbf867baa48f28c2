//! The dashboard, the metrics and the health checks.

mod access;
mod explain;
mod metrics;
mod overview;
#[cfg(feature = "history")]
mod past;

use std::net::IpAddr;
use std::sync::LazyLock;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{RawQuery, State};
use axum::routing::{get, post};
use http::{HeaderValue, Response, StatusCode, header};
use serde::{Deserialize, Serialize};

#[cfg(feature = "cli")]
pub use self::past::sought;
use crate::engine::policy::{Kind, Mode, Subject};
use crate::events::stats::Stats;
use crate::gate::Gate;
use crate::respond::{self, HTML};

/// The part of the style sheet that the HTML report shares.
#[cfg(feature = "cli")]
pub const STYLE: &str = include_str!("style.css");
const PAGE_STYLE: &str = concat!(
    include_str!("vendor/uPlot.min.css"),
    include_str!("style.css"),
    include_str!("page/dashboard.css"),
);
const SCRIPT: &str = concat!(
    "'use strict';\n",
    include_str!("vendor/uPlot.iife.min.js"),
    include_str!("page/widgets.js"),
    include_str!("page/state.js"),
    include_str!("page/robots.js"),
    include_str!("page/period.js"),
    include_str!("page/questions.js"),
    include_str!("page/main.js"),
);

static PAGE: LazyLock<String> = LazyLock::new(|| {
    include_str!("page/dashboard.html")
        .replace("{{style}}", PAGE_STYLE)
        .replace("{{script}}", SCRIPT)
});
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let (script, style) = (respond::csp_hash(SCRIPT), respond::csp_hash(PAGE_STYLE));
    format!(
        "default-src 'none'; script-src {script}; style-src {style}; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
});

impl Gate {
    /// The dashboard at `/`, with `/metrics`, `/healthz` and `/readyz`. Statistics are kept from
    /// this call on. Its figures need the `history` feature, and are in memory without a `data_dir`.
    ///
    /// Without an `[admin] token` it answers only direct requests from this machine. A host name
    /// other than `localhost` must be in `[admin] hosts`.
    ///
    /// ```
    /// # let (gate, router) = (crawlgate::Gate::default(), axum::Router::new());
    /// let app: axum::Router = gate.wrap(router).nest("/crawlgate", gate.dashboard());
    /// ```
    pub fn dashboard(&self) -> Router {
        self.stats();
        #[cfg(feature = "history")]
        if let Err(error) = self.start_history(true) {
            tracing::warn!("{error}");
        }
        let router = Router::new();
        #[cfg(feature = "history")]
        let router =
            router.route("/api/history", get(past::period)).route("/api/find", get(past::find));
        router
            .route("/", get(page))
            .route("/metrics", get(async |State(gate): State<Gate>| metrics::respond(&gate)))
            .route("/api/overview", get(live))
            .route("/api/robots", get(robots))
            .route("/api/explain", post(explain::respond))
            .route("/api/unban", post(unban))
            .route_layer(axum::middleware::from_fn_with_state(self.clone(), access::check))
            .route("/healthz", get(async || respond::plain(StatusCode::OK, "alive")))
            .route("/readyz", get(ready))
            .with_state(self.clone())
    }

    pub(crate) fn stats(&self) -> &Stats {
        self.0.events.stats.get_or_init(Stats::default)
    }
}

async fn page() -> Response<Body> {
    let page = respond::made(StatusCode::OK, HTML, PAGE.as_str());
    respond::with_header(page, header::CONTENT_SECURITY_POLICY, POLICY.as_str())
}

/// Whether the server around the gate is keeping newcomers waiting.
#[derive(Clone)]
pub struct IsFull(pub std::sync::Arc<dyn Fn() -> bool + Send + Sync>);

/// `/readyz`. A dead list server or Redis leaves the gate ready: taking it out would be the outage.
async fn ready(State(gate): State<Gate>, request: axum::extract::Request) -> Response<Body> {
    let lists = &gate.config().policy.address_lists;
    gate.refresh(lists);
    let unready = |why| respond::plain(StatusCode::SERVICE_UNAVAILABLE, why);
    if lists.iter().any(|list| list.is_pending()) {
        unready("the first fetch of a list is under way")
    } else if request.extensions().get().is_some_and(|IsFull(is_full)| is_full()) {
        unready("out of connections or open files")
    } else {
        respond::plain(StatusCode::OK, "ready")
    }
}

/// Each robots.txt with its lint, on a thread of its own since a large file takes a while.
async fn robots(State(gate): State<Gate>) -> Response<Body> {
    json(&tokio::task::spawn_blocking(move || overview::robots(&gate)).await.unwrap_or_default())
}

async fn live(State(gate): State<Gate>, query: RawQuery) -> Response<Body> {
    json(&overview::live(&gate, &parameter(&query, "ban")))
}

/// Empty if it is missing.
fn parameter(RawQuery(query): &RawQuery, name: &str) -> String {
    let mut pairs = url::form_urlencoded::parse(query.as_deref().unwrap_or_default().as_bytes());
    pairs.find(|(key, _)| key == name).map(|(_, value)| value.trim().to_owned()).unwrap_or_default()
}

/// A search's words, without the punctuation that a paste brings along.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let is_stray = |letter: char| !letter.is_alphanumeric() && letter != ':';
    let is_gap = |letter: char| letter.is_whitespace() || "=\",;[]".contains(letter);
    text.split(is_gap).map(move |word| word.trim_matches(is_stray))
}

/// The first address in a search. It may have a label, a port or a prefix length.
fn address_in(text: &str) -> Option<IpAddr> {
    words(text).filter_map(|word| word.split('/').next()).find_map(|word| {
        let whole = [word, word.strip_suffix(':').unwrap_or(word)];
        whole.into_iter().chain(word.split(':')).find_map(|part| part.parse().ok())
    })
}

async fn unban(State(gate): State<Gate>, body: Bytes) -> Response<Body> {
    #[derive(Deserialize)]
    struct Unban {
        address: std::net::IpAddr,
    }
    let Ok(Unban { address }) = serde_json::from_slice(&body) else {
        return respond::plain(StatusCode::BAD_REQUEST, "send {\"address\": \"203.0.113.9\"}");
    };
    let address = crate::engine::net::networks::host_prefix(address.to_canonical());
    for (kind, mode) in pairs(Kind::ALL, Mode::ALL) {
        gate.0.state.lift(Subject { kind, mode, address }, crate::clock::now());
    }
    tracing::info!(%address, "unbanned");
    json(&serde_json::json!({ "address": address }))
}

fn pairs<A: Copy, B: Copy>(first: &[A], second: &[B]) -> impl Iterator<Item = (A, B)> {
    first.iter().flat_map(move |&a| second.iter().map(move |&b| (a, b)))
}

fn json(value: &impl Serialize) -> Response<Body> {
    let body = serde_json::to_vec(value).unwrap_or_default();
    let response =
        respond::made(StatusCode::OK, HeaderValue::from_static("application/json"), body);
    respond::with_header(response, header::X_CONTENT_TYPE_OPTIONS, "nosniff")
}
