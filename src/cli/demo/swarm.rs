//! A swarm that the demo's visitor can start, to see the shield at work.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use http::Request;
use tower::ServiceExt;

const CHROME: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36";
/// Five times what the site's history pages can take, for a minute.
const REQUESTS: u32 = 6000;
const INTERVAL: Duration = Duration::from_millis(10);

/// Asks for a new history page from a new address each time. `gated` is the site behind the gate.
pub async fn flood(gated: Router) {
    let mut beat = tokio::time::interval(INTERVAL);
    for _ in 0..REQUESTS {
        beat.tick().await;
        let address = [198, 19, fastrand::u8(..), fastrand::u8(..)];
        let request = Request::get(format!("/history/{}", fastrand::u32(..)))
            .header("host", "sample.example")
            .header("user-agent", CHROME)
            .header("accept", "text/html")
            .header("accept-language", "en")
            .extension(SocketAddr::from((address, 0)))
            .body(Body::empty());
        if let Ok(request) = request {
            tokio::spawn(gated.clone().oneshot(request));
        }
    }
}
