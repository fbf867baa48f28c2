//! The one upgrade that is passed on. An h2c tunnel would carry later requests past the gate.

use http::{HeaderMap, HeaderValue, header};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;

use super::headers;

pub fn is_offered(headers: &HeaderMap) -> bool {
    headers::lists(headers, header::UPGRADE, "websocket")
}

pub fn offer(headers: &mut HeaderMap) {
    headers.insert(header::CONNECTION, HeaderValue::from_static("upgrade"));
    headers.insert(header::UPGRADE, HeaderValue::from_static("websocket"));
}

pub async fn tunnel(client: OnUpgrade, site: OnUpgrade) {
    if let Ok((client, site)) = tokio::try_join!(client, site) {
        let _ =
            tokio::io::copy_bidirectional(&mut TokioIo::new(client), &mut TokioIo::new(site)).await;
    }
}
