//! Crowds and swarms, with the shield on.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use futures_util::future::join_all;

use crate::commands::configured;
use crate::inputs::{self, address};
use crate::run::{self, CONNECTIONS, cpu, elapsed, shielded};
use crate::support::*;
use crate::swarm_log;
use crate::table::{Outcome, Table};

pub async fn all(table: &mut Table) {
    table.scaling("copies: CPU, by requests", 5_000, async |count| crowd(count, 1).await).await;
    let name = "copies: CPU for 1,000 requests, by KB";
    table.scaling(name, 50, async |kilobytes| crowd(1_000, kilobytes).await).await;
    table.scaling("signatures: `report`, by the swarm's requests", 5_000, reported).await;
    let name = "signatures: `replay`, by seconds of a log with a swarm of 30 a second";
    table.scaling(name, 6_000, async |seconds| replayed(seconds, 30)).await;
    let name = "signatures: `replay` of 15 minutes, by the swarm's rate";
    table.scaling(name, 200, async |rate| replayed(900, rate)).await;
}

fn replayed(seconds: usize, rate: usize) -> Outcome {
    let folder = configured("");
    folder.write("access.log", swarm_log::with(seconds, rate));
    run::crawlgate(&folder, &["replay", "--json", "access.log"], swarm_log::SIGNATURE)
}

/// Sends the requests over a few connections, and counts the replies that fit.
async fn count_replies(
    gate: SocketAddr,
    count: usize,
    reply_fits: impl AsyncFn(&mut Client, usize) -> bool,
) -> usize {
    let connection = async |first| {
        let (mut client, mut fitting) = (Client::connect(gate).await, 0);
        for n in (first..count).step_by(CONNECTIONS) {
            fitting += usize::from(reply_fits(&mut client, n).await);
        }
        fitting
    };
    join_all((0..CONNECTIONS).map(connection)).await.iter().sum()
}

/// So slow that a crowd is excess.
fn slow(site: Router) -> Router {
    site.layer(from_fn(async |request: Request, next: Next| {
        tokio::time::sleep(Duration::from_millis(100)).await;
        next.run(request).await
    }))
}

async fn crowd(count: usize, kilobytes: usize) -> Outcome {
    let gate = shielded(slow(page(inputs::article(kilobytes), &[])), "").await;
    let copies = async |first: usize, count| {
        let is_copy = async |client: &mut Client, n| {
            let reader = |target: &str| page_load(target).from(&address(first + n));
            let reply = client.send(reader("/post")).await;
            // A trial, which a browser passes.
            if reply.status == 307 {
                client.send(reader(reply.header("location")).with("cookie", reply.cookie())).await;
            }
            reply.status == 200 && !reply.header("age").is_empty()
        };
        count_replies(gate.address, count, is_copy).await
    };
    elapsed(&gate, async {
        for round in 0.. {
            if copies(count + round * 64, 64).await == 64 {
                break;
            }
        }
        Ok(())
    })
    .await?;
    cpu(&gate, async {
        let copied = copies(0, count).await;
        // Those who come while a copy is renewed may be tried, or ask the site.
        (copied * 100 >= count * 95).then_some(()).ok_or(format!("{copied} copies of {count}"))
    })
    .await
}

async fn reported(count: usize) -> Outcome {
    let bot = |target: &str| page_load(target).with("user-agent", swarm_log::AGENT);
    let gate = shielded(siege::small_site(), "").await;
    siege::calm_start(gate.address).await;
    let first_wave = siege::swarm(gate.address, bot);
    gate.logs("a siege has begun").await;
    let is_stopped = async |client: &mut Client, n| {
        client.send(bot(&format!("/history/page-{n}")).from(&address(n))).await.status != 200
    };
    elapsed(&gate, async {
        let stopped = count_replies(gate.address, count, is_stopped).await;
        (stopped * 2 > count).then_some(()).ok_or(format!("{stopped} stopped of {count}"))
    })
    .await?;
    drop(first_wave);
    run::crawlgate(&gate.stop(), &["report", "--json"], swarm_log::SIGNATURE)
}
