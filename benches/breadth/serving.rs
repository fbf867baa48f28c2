//! The running gate, and the layer.

use std::time::{Duration, Instant};

use axum::Router;
use http_body_util::BodyExt;

use crate::inputs::{self, address, target};
use crate::run::{self, cpu, elapsed, send, sidecar};
use crate::support::*;
use crate::table::{Cost, Outcome, Table};

const REQUESTS: usize = 5_000;

pub fn rule(keys: &str) -> String {
    format!("[[rule]]\nname = 'measured'\n{keys}\n")
}

fn small_site() -> Router {
    page(inputs::article(1), &[])
}

fn person(n: usize) -> Ask {
    page_load(&target(n)).from(&address(n))
}

pub async fn content(table: &mut Table) {
    for (name, keys, sign) in [
        ("Markdown", "action = 'markdown'", "## Part 1"),
        ("e-mail removal", "emails = 'remove'", "[email-removed]"),
        ("e-mail obfuscation", "emails = 'obfuscate'", "<span hidden>"),
    ] {
        table
            .scaling(&format!("{name}: CPU for 100 pages, by KB"), 50, async |kilobytes| {
                let gate = sidecar(page(inputs::article(kilobytes), &[]), &rule(keys)).await;
                cpu(&gate, send(gate.address, 100, person, (200, sign))).await
            })
            .await;
    }
    table
        .scaling("decoys: CPU, by requests", REQUESTS, async |count| {
            let gate = sidecar(small_site(), &rule("action = 'decoy'")).await;
            cpu(&gate, send(gate.address, count, person, (200, "<address>"))).await
        })
        .await;
    for emails in ["remove", "obfuscate"] {
        let name = format!("people's p99, by downloads of 20 MB under `{emails}`");
        table.scaling(&name, 1, async |count| beside_downloads(count, emails).await).await;
    }
}

async fn beside_downloads(count: usize, emails: &str) -> Outcome {
    let site = small_site().nest_service("/large", page(inputs::article(20_000), &[]));
    let gate = sidecar(site, &rule(&format!("paths = ['/large']\nemails = '{emails}'"))).await;
    let download = async |address| loop {
        let response = get(CURL, "/large").stream_via(address).await;
        assert_eq!(response.status(), 200);
        let mut body = response.into_body();
        while body.frame().await.transpose().unwrap().is_some() {}
    };
    let mut downloads = tokio::task::JoinSet::<()>::new();
    (0..count).for_each(|_| drop(downloads.spawn(download(gate.address))));
    let (mut client, mut waits) = (Client::connect(gate.address).await, Vec::new());
    let browsing = async {
        // The first one also fetches robots.txt.
        client.send(person(0)).await;
        let end = Instant::now() + Duration::from_secs(2);
        while Instant::now() < end {
            let start = Instant::now();
            assert_eq!(client.send(person(waits.len())).await.status, 200);
            waits.push(start.elapsed());
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        downloads.try_join_next().map_or(Ok(()), |_| Err("a download failed".to_owned()))
    };
    let cost = elapsed(&gate, browsing).await?;
    downloads.shutdown().await;
    waits.sort();
    Ok(Cost { seconds: waits[waits.len() * 99 / 100].as_secs_f64(), ..cost })
}

pub async fn decisions(table: &mut Table) {
    table
        .scaling("plain forwarding: CPU, by requests", REQUESTS, async |count| {
            let gate = sidecar(small_site(), "").await;
            cpu(&gate, send(gate.address, count, person, (200, "Survey"))).await
        })
        .await;
    let challenging = async || {
        let config = "challenge = { pass_limit = '1000000/s', pass_burst = 1000000 }\n".to_owned();
        let gate = sidecar(small_site(), &(config + &rule("action = 'challenge'"))).await;
        (person(0).via(gate.address).await, gate)
    };
    table
        .scaling("issuing challenges: CPU, by requests", REQUESTS, async |count| {
            let (_, gate) = challenging().await;
            cpu(&gate, send(gate.address, count, person, (429, "One moment"))).await
        })
        .await;
    table
        .scaling("checking answers to challenges: CPU, by requests", REQUESTS, async |count| {
            let (challenge, gate) = challenging().await;
            let answer = |n| challenge.answer().from(&address(n));
            cpu(&gate, send(gate.address, count, answer, (303, ""))).await
        })
        .await;
    table
        .scaling("forwarding with a challenge's pass: CPU, by requests", REQUESTS, async |count| {
            let (challenge, gate) = challenging().await;
            let admitted = challenge.answer().via(gate.address).await;
            let holder = |n| person(n).with("cookie", admitted.cookie());
            cpu(&gate, send(gate.address, count, holder, (200, "Survey"))).await
        })
        .await;
    table
        .scaling("forwarding under a Redis budget: CPU, by requests", REQUESTS, async |count| {
            let (folder, at) = (Folder::with(&[]), free_address());
            let _redis = redis_server(&folder, at, &[]);
            let state = format!("state = {{ redis = 'redis://{at}', timeout = '2s' }}\n");
            let gate =
                sidecar(small_site(), &(state + &rule("limit = '10/m'\nshared = true"))).await;
            gate.logs("Redis is connected").await;
            cpu(&gate, send(gate.address, count, person, (200, "Survey"))).await
        })
        .await;
    table
        .scaling("forward-auth: CPU, by requests", REQUESTS, async |count| {
            let at = free_address();
            let config = format!("forward_auth = {{ listen = '{at}', proxy = 'nginx' }}");
            let gate = sidecar(small_site(), &config).await;
            let ask = |n| {
                let ask = page_load("/auth").from(&address(n)).with("x-original-method", "GET");
                ask.with("x-original-uri", &target(n))
            };
            cpu(&gate, send(at, count, ask, (204, ""))).await
        })
        .await;
    table
        .scaling("the layer in process: requests", 20_000, async |count| {
            let this = std::env::current_exe().unwrap().display().to_string();
            run::program(&Folder::with(&[]), &[&this, "--layer", &count.to_string()], 0, "")
        })
        .await;
}

/// Runs in a process of its own, so that the peak memory is the layer's.
pub async fn through_the_layer(requests: usize) {
    let gate = crawlgate::Gate::builder().offline().robots_txt(crate::robots::with_rules(300));
    let app = gate.build().unwrap().wrap(Router::new().fallback("Hello"));
    for n in 0..requests {
        let ask = get(&inputs::agent(n), &target(n)).from(&address(n));
        assert!(matches!(ask.to(&app).await.status, 200 | 403 | 429));
    }
}

/// A gate that has refused so many clients, and the first one's reference.
async fn after_refusals(count: usize) -> Result<(Sidecar, String), String> {
    let gate = sidecar(small_site(), &rule("action = 'block'")).await;
    let reference = person(0).via(gate.address).await.header("crawlgate-reference").to_owned();
    let ask = |n| get(&inputs::agent(n), &target(n)).from(&address(n));
    send(gate.address, count, ask, (403, "")).await?;
    Ok((gate, reference))
}

pub async fn operating(table: &mut Table) {
    table
        .scaling("reload: rules", 500, async |count| {
            let gate = sidecar(small_site(), &inputs::rules(count)).await;
            elapsed(&gate, async {
                gate.server.signal("HUP");
                while !gate.log().contains("configuration reloaded") {
                    tokio::time::sleep(Duration::from_millis(1)).await;
                }
                Ok(())
            })
            .await
        })
        .await;
    table
        .scaling("the dashboard's three queries, by refusals so far", REQUESTS, async |count| {
            let (gate, _) = after_refusals(count).await?;
            let at = announced(&gate.folder, "dashboard on ").unwrap();
            let paths = ["/api/overview", "/api/robots", "/metrics"];
            let query = |n: usize| get(CURL, paths[n]).with("host", "localhost");
            elapsed(&gate, send(at, paths.len(), query, (200, ""))).await
        })
        .await;
    table
        .scaling("`report`: refusals so far", REQUESTS, async |count| {
            let folder = after_refusals(count).await?.0.stop();
            run::crawlgate(&folder, &["report", "--html", "report.html"], "GPTBot")
        })
        .await;
    table
        .scaling("`why`: refusals so far", REQUESTS, async |count| {
            let (gate, reference) = after_refusals(count).await?;
            run::crawlgate(&gate.stop(), &["why", &reference], "measured")
        })
        .await;
}
