//! crawlgate beside nginx and HAProxy, on loopback: `cargo bench --bench proxy [-- WORD]`.
//! Needs Linux, two cores and those two programs. It stops by itself within five minutes.

mod bare;
mod connection;
mod load;
mod peers;
mod race;
#[path = "../support/robots.rs"]
mod robots;
#[path = "../../tests/support/mod.rs"]
mod support;
mod threads;
mod traffic;

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use connection::{HOST, Protocol};
use load::Workload;
use race::{Contestant, is_picked, race, race_alike};
use traffic::{BROWSER, workload};

/// crawlgate's own, so that hyper alone is not held back by a slower one.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Contestants whose cores do not saturate are comparable only at one offered rate.
fn at_rate(rate: u32, workload: Rc<Workload>) -> Rc<Workload> {
    Rc::new(Workload { rate: Some(rate), ..Rc::into_inner(workload).unwrap() })
}

/// `fetches` counts what reaches the origin, which shows that both answered from what they keep.
async fn race_copies(nginx: &Contestant, gate: &Contestant, extra: &str, fetches: &Cell<usize>) {
    let title = "One page for a crowd: a copy, against a hit in nginx's cache (target 1.25)";
    if !is_picked(title) {
        return;
    }
    let crowds = [nginx, gate].map(|one| (one, workload(BROWSER, load::POPULAR, extra, "200")));
    let entries = crowds.each_ref().map(|(one, crowd)| (*one, one.address, crowd));
    // The gate must notice the crowd first.
    for (_, address, crowd) in entries {
        load::round(address, crowd, Duration::from_secs(2)).await;
    }
    let asked = &crowds[1].1.next;
    let before = (fetches.get(), asked.get());
    race(title, &entries).await;
    let (fetches, asked) = (fetches.get() - before.0, asked.get() - before.1);
    println!("\nThe gate answered {asked} requests, and the origin {fetches}.");
    assert!(fetches * 1000 < asked, "over one request in a thousand got no copy or hit");
}

async fn run() {
    let ((listener, origin), lists) = (support::listen().await, peers::Lists::new());
    let fetches = Rc::new(Cell::new(0));
    tokio::task::spawn_local(load::origin(listener, robots::with_rules(300), fetches.clone()));
    let certificate = rcgen::generate_simple_self_signed([HOST.to_owned()]).unwrap();
    let crawlgate =
        |name, rules: &str| peers::crawlgate(name, origin, &lists, &certificate, 1, rules);
    let challenging = |name, strength| {
        crawlgate(
            name,
            &format!("[[rule]]\nname = 'all'\naction = 'challenge'\nstrength = '{strength}'"),
        )
        .0
    };
    let (gate, _) = crawlgate("crawlgate", "");
    let by_redirect = challenging("crawlgate's redirect challenge", "redirect");
    let by_page = challenging("crawlgate's cookie page", "cookie");
    let by_work = challenging("crawlgate's work page", "work");
    let by_click = challenging("crawlgate's click page", "click");
    let (nginx, nginx_at) = peers::nginx(origin, None, &certificate);
    let (listing_nginx, _) = peers::nginx(origin, Some(&lists), &certificate);
    let (haproxy, hyper) = (peers::haproxy(origin, &lists), peers::hyper(origin));
    support::take_the_other_core();
    println!("crawlgate when idle: {:.1} MB", gate.server.memory("VmRSS"));

    let (page, navigating) =
        ("/articles/2026/a-title-{n}", "Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\n");
    let crawler = |name| {
        format!("Mozilla/5.0 (compatible; {name}/2.{{n}}; +http://crawler.example/bot.html)")
    };
    // A sudden load from ever new addresses is a swarm. So each race gets a gate whose first
    // traffic, and so its usual, is that load.
    let used_to =
        async |title,
               workload: &Rc<Workload>,
               at: fn(&Contestant, &peers::Listeners) -> std::net::SocketAddr| {
            let (gate, listeners) = crawlgate("crawlgate", "");
            let address = at(&gate, &listeners);
            if race::is_picked(title) {
                load::round(address, workload, std::time::Duration::from_secs(5)).await;
            }
            (gate, address)
        };
    let others = [&listing_nginx, &haproxy, &hyper];
    let browsers = |status| workload(BROWSER, page, navigating, status);
    let passing_by = || workload(BROWSER, page, "Connection: close\r\n", "200");
    for (title, workload, others) in [
        ("Browsers, each request with a new User-Agent and address", browsers("200"), &others[..]),
        (
            "A verified search crawler against 300 robots.txt rules",
            workload(&crawler("Googlebot"), page, "", "200"),
            &[],
        ),
        (
            "An AI crawler, whose pages are also searched for addresses",
            workload(&crawler("ClaudeBot"), page, "", "200"),
            &[],
        ),
        ("A new connection per request, 8,000 a second", at_rate(8_000, passing_by()), &[]),
    ] {
        let (gate, _) = used_to(title, &workload, |gate, _| gate.address).await;
        race_alike(title, [&nginx, &gate].iter().chain(others).copied(), &workload).await;
    }

    for (title, alpn, workload) in [
        ("TLS on kept connections", "http/1.1", browsers("200")),
        ("HTTP/2 over TLS, 8 streams on each of 8 connections", "h2", browsers("200")),
        (
            "A full TLS handshake per request, 1,000 a second",
            "http/1.1",
            at_rate(1_000, passing_by()),
        ),
    ] {
        let protocol = Protocol::tls(certificate.cert.der(), alpn);
        let workload = Rc::new(Workload { protocol, ..Rc::into_inner(workload).unwrap() });
        let (gate, tls) = used_to(title, &workload, |_, at| at.tls).await;
        race(title, &[(&nginx, nginx_at.tls, &workload), (&gate, tls, &workload)]).await;
    }

    let (rotating, repeated) = (
        workload(&crawler(peers::LISTED), page, "", "403"),
        workload(&crawler(peers::LISTED).replace("{n}", "1"), page, "", "403"),
    );
    let refusals = [
        (&haproxy, haproxy.address, &repeated),
        (&gate, gate.address, &rotating),
        (&by_redirect, by_redirect.address, &browsers("307")),
        (&by_page, by_page.address, &browsers("429")),
        (&by_work, by_work.address, &browsers("429")),
        (&by_click, by_click.address, &browsers("429")),
    ];
    race(
        "Refusals and challenges (HAProxy refuses one repeated User-Agent, its best case)",
        &refusals,
    )
    .await;

    let asking = workload(
        BROWSER,
        "/auth",
        // A page's part, since nginx would have to fetch a trial's redirect for a page load.
        &format!("Sec-Fetch-Dest: image\r\nX-Original-URI: {page}\r\nX-Original-Method: GET\r\n"),
        "204",
    );
    let title = "Forward-auth (plain nginx only returns 204)";
    let (decider, auth) = used_to(title, &asking, |_, at| at.auth).await;
    race(title, &[(&nginx, nginx_at.auth, &asking), (&decider, auth, &asking)]).await;

    let large = at_rate(800, workload(BROWSER, "/large", "", "200"));
    let title = "Bodies of 1 MB, 800 a second";
    race_alike(title, [&nginx, &used_to(title, &large, |gate, _| gate.address).await.0], &large)
        .await;

    if is_picked(threads::TITLE) {
        let start = |threads| peers::crawlgate("", origin, &lists, &certificate, threads, "").0;
        let workloads = [browsers("200"), browsers("200")];
        // So that the two send different visitors.
        workloads[1].next.set(workloads[1].requests.len() / 2);
        threads::compare(start, workloads).await;
    }

    race_copies(&nginx, &crawlgate("crawlgate", "").0, navigating, &fetches).await;
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if let [_, flag, address, origin] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--bare"
    {
        return bare::serve(address.parse().unwrap(), origin.parse().unwrap()).await;
    }
    let bounded = tokio::time::timeout(Duration::from_secs(900), run());
    tokio::task::LocalSet::new().run_until(bounded).await.expect("it ends within 15 minutes");
}
