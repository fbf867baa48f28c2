//! A swarm that poses as browsers, against the default rules, on loopback:
//! `cargo bench --bench swarm`. It stops by itself within a few minutes.

#[path = "../tests/support/mod.rs"]
mod support;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use support::*;

const ADDRESSES: u32 = 50_000;
const CONNECTIONS: u32 = 25;

/// One request from each address, and no answer to any challenge. Returns how many got through.
async fn swarm(gate: SocketAddr, addresses: std::ops::Range<u32>, pause: Duration) -> usize {
    let connection = async |first: u32| {
        let (mut client, mut admitted) = (Client::connect(gate).await, 0);
        for n in (first..addresses.end).step_by(CONNECTIONS as usize) {
            let address = Ipv4Addr::from(0x0b00_0000 + n * 97).to_string();
            admitted += usize::from(
                client.send(page_load(&format!("/private/swarm/{n}")).from(&address)).await.status
                    == 200,
            );
            if !pause.is_zero() {
                tokio::time::sleep(pause).await;
            }
        }
        admitted
    };
    join_all((addresses.start..addresses.start + CONNECTIONS).map(connection)).await.iter().sum()
}

/// Two requests a second until the flood ends. Returns how many were made and refused.
async fn bystander(gate: SocketAddr, over: &AtomicBool, ask: impl Fn() -> Ask) -> (u32, u32) {
    let (mut made, mut refused) = (0, 0);
    while !over.load(Relaxed) {
        (made, refused) = (made + 1, refused + u32::from(ask().via(gate).await.status != 200));
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
    (made, refused)
}

async fn simulate() {
    let seen = Seen::default();
    let gate = Sidecar::before(serve(seen.watch(site(PRIVATE))).await, "");
    // A crawler's request waits for robots.txt, which any site in use would have loaded long ago.
    get("AcmeBot", "/").via(gate.address).await;
    let (start, over) = (Instant::now(), AtomicBool::new(false));
    let flood = async {
        swarm(gate.address, 0..ADDRESSES, Duration::from_millis(9)).await;
        over.store(true, Relaxed);
        start.elapsed().as_secs_f64()
    };
    let with_pass = async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        let load = || page_load("/private/report").from("192.0.2.1");
        let challenge = loop {
            let reply = load().via(gate.address).await;
            if reply.status == 429 {
                break reply;
            }
        };
        let pass = challenge.answer().from("192.0.2.1").via(gate.address).await;
        bystander(gate.address, &over, || load().with("cookie", pass.cookie())).await
    };
    let elsewhere = bystander(gate.address, &over, || page_load("/articles").from("192.0.2.2"));
    let git = bystander(gate.address, &over, || {
        get("git/2.47.1", "/private/r.git/info/refs?service=git-upload-pack").from("192.0.2.3")
    });
    let (seconds, with_pass, elsewhere, git) = tokio::join!(flood, with_pass, elsewhere, git);

    let reached = seen.all().iter().filter(|target| target.contains("/swarm/")).count();
    let budget = 100.0 + 20.0 * seconds;
    println!(
        "{ADDRESSES} addresses in {seconds:.1} s: {reached} reached the origin; the budget was {budget:.0}"
    );
    assert!(reached as f64 <= budget);
    for (who, (made, refused)) in [
        ("a visitor with a pass", with_pass),
        ("a visitor on other pages", elsewhere),
        ("git", git),
    ] {
        println!("{who}: {refused} of {made} requests refused");
        assert!(made > 0 && refused == 0);
    }

    let (before, mut challenges) = (gate.server.memory("VmRSS"), 0);
    for round in 1..=4 {
        challenges += 255_000
            - swarm(gate.address, round * 300_000..round * 300_000 + 255_000, Duration::ZERO).await;
        println!(
            "{challenges} unanswered challenges: {:.1} MB resident, from {before:.1}",
            gate.server.memory("VmRSS")
        );
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    tokio::time::timeout(Duration::from_secs(600), simulate())
        .await
        .expect("it ends within ten minutes");
}
