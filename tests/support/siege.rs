//! A small site, and a swarm that is too much for it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::response::Html;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::{Ask, Reply, ends, page_load};

/// Shows a new gate its usual traffic: readers of the front page, who get no cookie.
pub async fn calm_start(gate: SocketAddr) {
    for n in 0..40 {
        let reply = page_load("/").from(&format!("192.0.2.{}", 100 + n)).via(gate).await;
        assert_eq!((reply.status, reply.cookie()), (200, ""));
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

/// Floods `/history/` from new addresses until the set is dropped, for a minute at most.
pub fn swarm(gate: SocketAddr, ask: fn(&str) -> Ask) -> JoinSet<()> {
    let mut swarm = JoinSet::new();
    swarm.spawn(async move {
        let (mut requests, mut beat) =
            (JoinSet::new(), tokio::time::interval(Duration::from_millis(20)));
        for n in 0..3000 {
            beat.tick().await;
            let address = format!("11.{}.{}.1", n / 250, n % 250);
            requests.spawn(ask(&format!("/history/{n}")).from(&address).via(gate));
        }
    });
    swarm
}

/// Two workers, and a fifth of a second for each page under `/history/`.
pub fn small_site() -> Router {
    let workers = Arc::new(Semaphore::new(2));
    Router::new().fallback(async move |request: Request| {
        if request.uri().path().starts_with("/history/") {
            let _worker = workers.acquire().await.unwrap();
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Html("the page")
    })
}

pub async fn until_refused(gate: SocketAddr, ask: fn(&str) -> Ask) -> Reply {
    ends(async {
        let mut tries = JoinSet::new();
        for n in 0.. {
            let ask = ask(&format!("/history/{n}0000")).from(&format!("12.0.{}.1", n % 250));
            tries.spawn(ask.via(gate));
            tokio::time::sleep(Duration::from_millis(100)).await;
            while let Some(reply) = tries.try_join_next() {
                match reply.unwrap() {
                    Reply { status: 200, .. } => {}
                    refusal => return refusal,
                }
            }
        }
        unreachable!()
    })
    .await
}
