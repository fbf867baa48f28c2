//! A siege during which the binary is replaced and the disk fills.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

use crate::support::*;

const PHASE: Duration = Duration::from_secs(10);

pub async fn with_upgrades_and_a_full_disk() {
    let workers = Arc::new(Semaphore::new(4));
    let app = Router::new().fallback(async move |request: Request| {
        let _worker = workers.acquire().await.unwrap();
        sleep(Duration::from_millis(if request.uri().path().starts_with("/history/") {
            200
        } else {
            2
        }))
        .await;
    });
    let disk = Disk::mount("size=16m");
    let gate = Sidecar::before(serve(app).await, &format!("data_dir = {:?}", disk.0.path("disk")));
    let (is_over, sent, served) = (Cell::new(false), Cell::new(0), Cell::new(0));
    let person = async |number: usize| {
        while !is_over.get() {
            for ask in
                [page_load("/"), fetch("/style.css"), fetch("/form").method("POST").body("a")]
            {
                assert_eq!(
                    ask.from(&format!("192.0.2.{number}")).via(gate.address).await.status,
                    200
                );
                served.set(served.get() + 1);
            }
            sleep(Duration::from_millis(800)).await;
        }
    };
    let swarm = async {
        sleep(PHASE / 2).await;
        let (mut requests, mut beat) = (JoinSet::new(), interval(Duration::from_millis(10)));
        while !is_over.get() {
            beat.tick().await;
            let n = sent.replace(sent.get() + 1);
            let address = format!("11.{}.{}.1", n / 250 % 250, n % 250);
            requests.spawn(page_load(&format!("/history/{n}")).from(&address).via(gate.address));
        }
        requests.join_all().await.iter().filter(|reply| reply.status == 200).count()
    };
    let events = async {
        sleep(PHASE).await;
        gate.server.signal("USR2");
        let second = Successor::number(&gate, 0).await;
        sleep(PHASE).await;
        assert!(std::fs::write(disk.0.path("disk/filler"), vec![1; 16 << 20]).is_err());
        gate.logs("waits in memory").await;
        sleep(PHASE).await;
        std::fs::remove_file(disk.0.path("disk/filler")).unwrap();
        second.signal("USR2");
        let third = Successor::number(&gate, 1).await;
        sleep(PHASE).await;
        is_over.set(true);
        third
    };
    let (_, let_in, _last) =
        tokio::join!(futures_util::future::join_all((1..=20).map(person)), swarm, events);
    let (sent, served) = (sent.get(), served.get());
    eventually("the history has every request", async || {
        let report = gate.folder.crawlgate(&["report", "--json"]).out;
        report.starts_with(&format!("{{\"requests\":{},", sent + served))
    })
    .await;
    println!(
        "a siege with two upgrades and a full disk: all {served} of people's requests served, and {let_in} of the swarm's {sent}; the history has them all"
    );
}
