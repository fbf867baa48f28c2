//! What the fuzz targets share. Everything goes through the public API.

use std::net::SocketAddr;
use std::sync::LazyLock;

use axum::body::Body;
use crawlgate::{Gate, Verdict};
use futures_util::FutureExt;
use tokio::runtime::{Builder, Runtime};
use tower::ServiceExt;

pub const BROWSER: &[u8] =
    b"Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";

pub fn gate(config: &str, robots: &str) -> Gate {
    let config = format!("{config}\n[[rule]]\nname = 'flood'\nenabled = false");
    Gate::builder().offline().toml(config).robots_txt(robots).build().unwrap()
}

/// From 10.0.0.1. `None` if HTTP cannot carry the request.
pub fn decide(gate: &Gate, target: &[u8], headers: &[(&str, &[u8])]) -> Option<Verdict> {
    let request = headers
        .iter()
        .fold(http::Request::get(target), |request, (name, value)| request.header(*name, *value));
    let request = request.extension(SocketAddr::from(([10, 0, 0, 1], 1))).body(()).ok()?;
    Some(gate.decide(&request.into_parts().0).now_or_never().expect("nothing is awaited"))
}

/// Through the layer to a site of pages, so that the shield, conduct and the history see it too.
pub fn serve(gate: &Gate, target: &[u8], agent: &[u8]) -> Option<http::StatusCode> {
    static RUNTIME: LazyLock<Runtime> =
        LazyLock::new(|| Builder::new_current_thread().enable_all().build().unwrap());
    let request = http::Request::get(target).header("user-agent", agent);
    let request =
        request.extension(SocketAddr::from(([192, 0, 2, 1], 1))).body(Body::empty()).ok()?;
    let app = gate.wrap(axum::Router::new().fallback(axum::response::Html("a")));
    RUNTIME.block_on(app.oneshot(request)).ok().map(|response| response.status())
}
