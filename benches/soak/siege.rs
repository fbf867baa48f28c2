//! A siege during which the binary is replaced and the disk fills.

use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

use crate::setup::{Browser, network, recorded, sidecar, size};
use crate::support::*;

/// Longer than a new shield takes to learn its usual traffic.
const CALM: Duration = Duration::from_secs(8);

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
    let gate = sidecar(serve(app).await, &format!("data_dir = {:?}", disk.0.path("disk")));
    let phase = Duration::from_secs(size(10, 2));
    let (is_over, sent, served) = (Cell::new(false), Cell::new(0), Cell::new(0));
    let person = async |number: usize| {
        let browser = Browser::new(&gate, &format!("192.0.2.{number}"), &sent);
        while !is_over.get() {
            for ask in
                [page_load("/"), fetch("/style.css"), fetch("/form").method("POST").body("a")]
            {
                let reply = browser.follow(ask).await;
                assert_eq!(reply.status, 200, "{}\n{}", reply.text, gate.log());
                served.update(|count| count + 1);
            }
            sleep(Duration::from_millis(800)).await;
        }
    };
    let swarm = async {
        sleep(CALM).await;
        let mut requests = JoinSet::new();
        let mut beat = interval(Duration::from_millis(size(10, 25)));
        while !is_over.get() {
            beat.tick().await;
            let n = requests.len() as u32;
            requests.spawn(page_load(&format!("/history/{n}")).from(&network(n)).via(gate.address));
        }
        requests.join_all().await
    };
    let events = async {
        sleep(CALM).await;
        gate.logs("a siege has begun").await;
        sleep(phase).await;
        gate.server.signal("USR2");
        let second = Successor::number(&gate, 0).await;
        // What a process has not written when it ends is lost.
        eventually("the first process ends", async || has_ended(&gate.server)).await;
        sleep(phase).await;
        assert!(std::fs::write(disk.0.path("disk/filler"), vec![1; 16 << 20]).is_err());
        gate.logs("waits in memory").await;
        sleep(phase).await;
        std::fs::remove_file(disk.0.path("disk/filler")).unwrap();
        second.signal("USR2");
        let third = Successor::number(&gate, 1).await;
        sleep(phase).await;
        is_over.set(true);
        (second, third)
    };
    let (_, swarm, _successors) =
        tokio::join!(futures_util::future::join_all((1..=20).map(person)), swarm, events);
    let (asked, let_in) = (swarm.len(), swarm.iter().filter(|reply| reply.status == 200).count());
    eventually("the history has every request", async || {
        recorded(&gate, &["env"]).await == Some(sent.get() + asked as u64)
    })
    .await;
    println!(
        "a siege with two upgrades and a full disk: all {} of people's requests served, and {let_in} of the swarm's {asked}; the history has them all",
        served.get()
    );
}

fn has_ended(server: &Server) -> bool {
    std::fs::read_to_string(format!("/proc/{}/stat", server.0.id())).unwrap().contains(") Z ")
}
