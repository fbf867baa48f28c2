//! Things changing under a gate that is serving.

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::support::*;

/// Dropping the runtime closes every connection, as a crash would.
fn origin(address: SocketAddr, robots: &str) -> tokio::runtime::Runtime {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
    let (listener, app) = (std::net::TcpListener::bind(address).unwrap(), site(robots));
    listener.set_nonblocking(true).unwrap();
    runtime.spawn(async {
        axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), app).await
    });
    runtime
}

pub async fn reloads_and_outages() {
    let (folder, redis_address, upstream) = (Folder::with(&[]), free_address(), free_address());
    let (redis, first_origin) =
        (redis_server(&folder, redis_address, &[]), origin(upstream, PRIVATE));
    let config = |n: u32| {
        format!(
            "state.redis = 'redis://{redis_address}'\nblock.agents = ['Edit{n}']\n[[rule]]\nname = 'crawler-pace'\nlimit = '1000000/s'"
        )
    };
    let gate = Sidecar::before(upstream, &config(0));
    let (origin_down, over) = (Cell::new(false), Cell::new(false));
    let load = async |n: usize| {
        let (mut client, mut counts) = (Client::connect(gate.address).await, [0u32; 3]);
        while !over.get() {
            let was_down = origin_down.get();
            let status = client
                .send(get([CHROME, GPTBOT][n % 2], "/").method(["GET", "GET", "POST"][n % 3]))
                .await
                .status;
            counts[if status == 200 {
                0
            } else if status == 502 && (was_down || origin_down.get()) {
                1
            } else {
                2
            }] += 1;
        }
        counts
    };
    let events = async {
        let reload = async |n: u32| {
            gate.folder.write("next.toml", Sidecar::config(upstream, &config(n)));
            std::fs::rename(gate.folder.path("next.toml"), gate.folder.path("crawlgate.toml"))
                .unwrap();
            gate.server.signal("HUP");
            eventually("the edit applies", async || {
                get(&format!("Edit{n}"), "/").via(gate.address).await.status == 403
            })
            .await;
        };
        for n in 1..=50 {
            reload(n).await;
        }
        origin_down.set(true);
        tokio::task::spawn_blocking(|| drop(first_origin)).await.unwrap();
        sleep(Duration::from_secs(1)).await;
        let second_origin = origin(upstream, PRIVATE);
        origin_down.set(false);
        drop(redis);
        for n in 51..=100 {
            reload(n).await;
        }
        gate.logs("counts in its own memory").await;
        let _redis = redis_server(&folder, redis_address, &[]);
        eventually("Redis is back", async || gate.log().matches("Redis is connected").count() >= 2)
            .await;
        over.set(true);
        second_origin
    };
    let (counts, last_origin) = tokio::join!(join_all((0..18).map(load)), events);
    last_origin.shutdown_background();
    let [served, to_dead_origin, failed] =
        [0, 1, 2].map(|kind| counts.iter().map(|counts| counts[kind]).sum::<u32>());
    println!(
        "100 reloads, an origin restart and a Redis kill: {served} served, {to_dead_origin} 502s while the origin was down, {failed} other failures"
    );
    assert_eq!(failed, 0);
}

pub async fn three_instances() {
    let (folder, address) = (Folder::with(&[]), free_address());
    let _redis = redis_server(&folder, address, &[]);
    let upstream = serve(site("User-agent: *\nRequest-rate: 8/1s")).await;
    let gates =
        [(); 3].map(|()| Sidecar::before(upstream, &format!("state.redis = 'redis://{address}'")));
    for gate in &gates {
        gate.logs("Redis is connected").await;
    }
    let start = Instant::now();
    let crawl = async |n: usize| {
        let (mut client, mut admitted) = (Client::connect(gates[n % 3].address).await, 0);
        while start.elapsed() < Duration::from_secs(30) {
            admitted += u32::from(client.send(get(GPTBOT, "/")).await.status == 200);
            sleep(Duration::from_millis(5)).await;
        }
        admitted
    };
    let admitted: u32 = join_all((0..9).map(crawl)).await.iter().sum();
    let budget = 3.0 + 8.0 * 30.0;
    println!("three instances, one crawler, 30 s: {admitted} admitted, of a budget of {budget}");
    assert!((f64::from(admitted) / budget - 1.0).abs() <= 0.05);
}
