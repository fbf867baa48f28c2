//! What the fuzz targets share. Everything goes through the public API.

use std::net::SocketAddr;

use crawlgate::{Gate, Verdict};
use futures_util::FutureExt;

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
