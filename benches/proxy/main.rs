//! crawlgate beside nginx, HAProxy and Caddy, on loopback: `cargo bench --bench proxy [-- WORD]`.
//! Needs Linux, two cores and those three programs. It stops by itself in about six minutes.

mod bare;
mod load;
mod peers;
mod race;
#[path = "../support/robots.rs"]
mod robots;
#[path = "../../tests/support/mod.rs"]
mod support;
mod traffic;

use std::rc::Rc;

use load::Workload;
use race::{race, race_alike};
use traffic::{BROWSER, workload};

/// crawlgate's own, so that hyper alone is not held back by a slower one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Contestants whose cores do not saturate are comparable only at one offered rate.
fn at_rate(rate: u32, workload: Rc<Workload>) -> Rc<Workload> {
    Rc::new(Workload { rate: Some(rate), ..Rc::into_inner(workload).unwrap() })
}

async fn run() {
    let ((listener, origin), lists) = (support::listen().await, peers::Lists::new());
    tokio::task::spawn_local(load::origin(listener, robots::with_rules(300)));
    let (gate, auth) = peers::crawlgate(origin, &lists);
    let (nginx, listing_nginx) = (peers::nginx(origin, None), peers::nginx(origin, Some(&lists)));
    let (haproxy, caddy) = (peers::haproxy(origin, &lists), peers::caddy(origin));
    let hyper = peers::hyper(origin);
    support::take_the_other_core();
    println!("crawlgate when idle: {:.1} MB", gate.server.memory("VmRSS"));

    let (page, navigating) =
        ("/articles/2026/a-title-{n}", "Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\n");
    let crawler = |name| {
        format!("Mozilla/5.0 (compatible; {name}/2.{{n}}; +http://crawler.example/bot.html)")
    };
    let everyone = [&nginx, &gate, &listing_nginx, &haproxy, &caddy, &hyper];
    for (title, workload, contestants) in [
        (
            "Browsers, each request with a new User-Agent and address",
            workload(BROWSER, page, navigating, "200"),
            &everyone[..],
        ),
        (
            "A verified search crawler against 300 robots.txt rules",
            workload(&crawler("Googlebot"), page, "", "200"),
            &everyone[..4],
        ),
        (
            "An AI crawler, whose pages are also searched for addresses",
            workload(&crawler("ClaudeBot"), page, "", "200"),
            &everyone[..2],
        ),
        (
            "A light load: 8,000 browsers' requests a second",
            at_rate(8_000, workload(BROWSER, page, navigating, "200")),
            &everyone[..4],
        ),
        (
            "A new connection per request, 8,000 a second",
            at_rate(8_000, workload(BROWSER, page, "Connection: close\r\n", "200")),
            &everyone[..4],
        ),
    ] {
        race_alike(title, contestants.iter().copied(), &workload).await;
    }

    let (rotating, repeated) = (
        workload(&crawler(peers::LISTED), page, "", "403"),
        workload(&crawler(peers::LISTED).replace("{n}", "1"), page, "", "403"),
    );
    let refusals = [
        (&haproxy, haproxy.address, &repeated),
        (&gate, gate.address, &rotating),
        (&listing_nginx, listing_nginx.address, &rotating),
    ];
    race("Refusals (HAProxy gets one repeated User-Agent, its best case)", &refusals).await;

    let asking = workload(
        BROWSER,
        "/auth",
        &format!("{navigating}X-Original-URI: {page}\r\nX-Original-Method: GET\r\n"),
        "204",
    );
    let deciders = [
        (&nginx, nginx.address, &asking),
        (&gate, auth, &asking),
        (&listing_nginx, listing_nginx.address, &asking),
    ];
    race("Forward-auth (plain nginx only returns 204)", &deciders).await;

    let large = || workload(BROWSER, "/large", "", "200");
    let rivals = || everyone[..4].iter().copied();
    race_alike("Bodies of 1 MB, 800 a second", rivals(), &at_rate(800, large())).await;
    race_alike("Bodies of 1 MB on all connections at once", rivals(), &large()).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if let [_, flag, address, origin] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--bare"
    {
        return bare::serve(address.parse().unwrap(), origin.parse().unwrap()).await;
    }
    let bounded = tokio::time::timeout(std::time::Duration::from_secs(900), run());
    tokio::task::LocalSet::new().run_until(bounded).await.expect("it ends within 15 minutes");
}
