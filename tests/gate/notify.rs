//! `[notify] url`

use std::sync::{Arc, Mutex};

use axum::Router;
use axum::routing::post;
use http::StatusCode;
use serde_json::Value;

use crate::support::siege::{calm_start, small_site, swarm};
use crate::support::*;

/// A webhook that fails its first post. Gives the configuration for it, and the events that it took.
async fn webhook() -> (String, impl Fn() -> Vec<String>) {
    let posts = Arc::new(Mutex::new(Vec::<Value>::new()));
    let taken = posts.clone();
    let take = async move |body: String| {
        let mut posts = taken.lock().unwrap();
        posts.push(serde_json::from_str(&body).unwrap());
        if posts.len() == 1 { StatusCode::BAD_GATEWAY } else { StatusCode::NO_CONTENT }
    };
    let address = serve(Router::new().route("/s3cret", post(take))).await;
    let event = |post: &Value| {
        assert_eq!(post["text"].as_str().unwrap().lines().count(), 1);
        post["event"].as_str().unwrap().to_owned()
    };
    let events = move || posts.lock().unwrap().iter().skip(1).map(event).collect();
    (format!("notify.url = 'http://{address}/s3cret'"), events)
}

#[tokio::test]
async fn a_dead_site_and_its_return_are_told() {
    let ((config, events), upstream) = (webhook().await, free_address());
    let gate = Sidecar::before(upstream, &config);
    // A new shield has no usual traffic for its first seconds.
    eventually("the gate notices", async || {
        assert_eq!(page_load("/").from("192.0.2.1").via(gate.address).await.status, 502);
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        gate.log().contains("the site is down")
    })
    .await;
    eventually("it is down", async || events() == ["site_down"]).await;
    let listener = tokio::net::TcpListener::bind(upstream).await.unwrap();
    tokio::spawn(axum::serve(listener, site("")).into_future());
    assert_eq!(page_load("/").from("192.0.2.1").via(gate.address).await.status, 200);
    eventually("it is back", async || events() == ["site_down", "site_back"]).await;
    assert_has(&gate.log(), &["did not get site_down: it answered 502"]);
    assert!(!gate.log().contains("s3cret"));
}

#[tokio::test]
async fn a_siege_is_told() {
    let (config, events) = webhook().await;
    let gate = Sidecar::before(serve(small_site()).await, &config);
    calm_start(gate.address).await;
    let _flood = swarm(gate.address, page_load);
    eventually("it is told", async || events().contains(&"siege_began".to_owned())).await;
}

#[test]
fn an_error_does_not_quote_the_url() {
    for config in [
        "notify.url = 'htps://a.example/s3cret'",
        "[notify]\nurl = https://a.example/s3cret",
        "[notify]\nuri = 'https://a.example/s3cret'",
    ] {
        let error = crawlgate::Gate::builder().toml(config).build().unwrap_err().to_string();
        assert!(!error.contains("s3cret"), "{error}");
    }
}
