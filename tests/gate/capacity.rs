//! A gate that is out of connections or descriptors.

use std::time::Duration;

use axum::Router;
use futures_util::future::join_all;

use crate::support::*;

/// A gate with 128 descriptors, before a slow page.
pub async fn short_of_descriptors() -> Sidecar {
    let slow =
        Router::new().fallback(async || tokio::time::sleep(Duration::from_millis(300)).await);
    let config = Sidecar::config(serve(slow).await, "threads = 2");
    let folder = Folder::with(&[("crawlgate.toml", &config)]);
    let script = format!("ulimit -n 128; exec {BINARY} serve --offline --listen 127.0.0.1:0");
    let command = folder.command("sh", &["-c", &script]);
    Sidecar::start(folder, command)
}

#[tokio::test]
async fn only_what_can_be_forwarded_is_accepted() {
    let gate = short_of_descriptors().await;
    let ask = async |_| get(CHROME, "/").method("POST").via(gate.address).await.status;
    assert_eq!(ends(join_all((0..120).map(ask))).await, [200; 120]);
}

#[tokio::test]
async fn a_full_gate_answers_its_health_check() {
    let seen = Seen::default();
    let origin = serve(seen.watch(Router::new().fallback(std::future::pending::<()>))).await;
    let config = "admin.listen = '127.0.0.1:0'\n[limits]\nconnections = 4\nupstream_time = '1h'";
    let gate = Sidecar::before(origin, config);
    for _ in 0..8 {
        tokio::spawn(get(CHROME, "/").method("POST").via(gate.address));
    }
    eventually("the site is busy", async || seen.all().len() >= 3).await;
    gate.logs("cannot accept").await;
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    for _ in 0..3 {
        let ask = raw(admin, "GET /healthz HTTP/1.0\r\nHost: localhost\r\n\r\n");
        assert_has(&ends(ask).await, &["200 OK"]);
    }
}
