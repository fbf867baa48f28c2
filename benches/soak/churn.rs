//! Things changing under a gate that is serving.

use std::cell::Cell;
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::time::sleep;

use crate::setup::{is_short, sidecar, size};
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

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Origin {
    First,
    Down,
    Second,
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
    let gate = sidecar(upstream, &config(0));
    let (origin_state, over, reloads) = (Cell::new(Origin::First), Cell::new(false), size(100, 10));
    let load = async |n: usize| {
        let (mut client, mut counts) = (Client::connect(gate.address).await, [0u32; 3]);
        while !over.get() {
            let before = origin_state.get();
            let status = client
                .send(get([CHROME, GPTBOT][n % 2], "/").method(["GET", "GET", "POST"][n % 3]))
                .await
                .status;
            counts[if status == 200 {
                0
            } else if status == 502 && (before..=origin_state.get()).contains(&Origin::Down) {
                1
            } else {
                2
            }] += 1;
        }
        counts
    };
    let events = async {
        gate.logs("Redis is connected").await;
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
        for n in 1..=reloads / 2 {
            reload(n).await;
        }
        origin_state.set(Origin::Down);
        tokio::task::spawn_blocking(|| drop(first_origin)).await.unwrap();
        sleep(Duration::from_secs(1)).await;
        let second_origin = origin(upstream, PRIVATE);
        origin_state.set(Origin::Second);
        drop(redis);
        for n in reloads / 2 + 1..=reloads {
            reload(n).await;
        }
        gate.logs("counts in its own memory").await;
        let connections = || gate.log().matches("Redis is connected").count();
        let before = connections();
        let _redis = redis_server(&folder, redis_address, &[]);
        eventually("Redis is back", async || connections() > before).await;
        over.set(true);
        second_origin
    };
    let (counts, last_origin) = tokio::join!(join_all((0..18).map(load)), events);
    last_origin.shutdown_background();
    let [served, to_dead_origin, failed] =
        [0, 1, 2].map(|kind| counts.iter().map(|counts| counts[kind]).sum::<u32>());
    println!(
        "{reloads} reloads, an origin restart and a Redis kill: {served} served, {to_dead_origin} 502s while the origin was down, {failed} other failures"
    );
    assert!(served > 0 && failed == 0);
}

pub async fn three_instances() {
    let (folder, address) = (Folder::with(&[]), free_address());
    let _redis = redis_server(&folder, address, &[]);
    let upstream = serve(site(&format!("{PRIVATE}Request-rate: 8/1s"))).await;
    // An instance that gives up on a starved Redis counts alone.
    let config =
        format!("state.redis = 'redis://{address}'\n{}", size("", "state.timeout = '10s'"));
    let gates = [(); 3].map(|()| sidecar(upstream, &config));
    for gate in &gates {
        gate.logs("Redis is connected").await;
        eventually("it has robots.txt", async || {
            get(GPTBOT, "/private/").via(gate.address).await.status == 403
        })
        .await;
    }
    let (start, seconds, admitted) = (Instant::now(), size(30, 3), Cell::new(0));
    let crawl = async |n: usize| {
        let mut client = Client::connect(gates[n % 3].address).await;
        while start.elapsed().as_secs() < seconds || admitted.get() < 20 {
            let status = client.send(get(GPTBOT, "/")).await.status;
            assert!(matches!(status, 200 | 429), "{status}");
            admitted.update(|count| count + u32::from(status == 200));
            sleep(Duration::from_millis(5)).await;
        }
    };
    join_all((0..9).map(crawl)).await;
    let (admitted, seconds) = (f64::from(admitted.get()), start.elapsed().as_secs_f64());
    let budget = 3.0 + 8.0 * seconds;
    println!(
        "three instances, one crawler, {seconds:.0} s: {admitted} admitted, of a budget of {budget:.0}"
    );
    assert!(admitted <= 1.05 * budget && (is_short() || admitted >= 0.95 * budget));
}
