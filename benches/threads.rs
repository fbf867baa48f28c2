//! A request's whole path on two pinned threads against one: `cargo bench --bench threads`. Needs Linux and two cores.
//!
//! Two cores leave none for a load, so this runs in process: the layer that the proxy runs, with the shield, the
//! visitors and the history, around a site that answers at once. Sockets and HTTP parsing, which threads do not share, are left out.

#[path = "support/robots.rs"]
mod robots;
mod support;
#[path = "support/words.rs"]
mod words;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Barrier;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::Body;
use axum::response::Html;
use crawlgate::Gate;
use http::HeaderValue;
use http_body_util::BodyExt;
use tower::Service;

/// The sidecar's.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36";
const TURN: Duration = Duration::from_millis(50);
/// Which gate each core serves in a round's turns: each alone, since the cores need not be equally
/// fast; both the same; and each its own, which shows what the machine allows.
const TURNS: [[Option<usize>; 2]; 4] =
    [[Some(0), None], [None, Some(0)], [Some(0), Some(0)], [Some(0), Some(1)]];
/// Longer than a new shield takes to learn its usual traffic.
const FIRST_ROUNDS: usize = 35;

fn gate() -> Gate {
    let gate = Gate::builder().offline().build().unwrap();
    let _keeps_statistics = gate.dashboard();
    gate
}

fn site() -> Router {
    let robots = axum::routing::get(async || robots::with_rules(300));
    Router::new().route("/robots.txt", robots).fallback(Html("<p>A page.</p>"))
}

/// A browser at a new address opens a page, and passes any trial. Tells whether it met one.
async fn visit(app: &mut Router, n: u32) -> bool {
    let address = Ipv4Addr::from(0x0b00_0000 + n.wrapping_mul(2_654_435_761) % 0x5000_0000);
    let mut ask = async |target: &str, cookie: Option<&str>| {
        let mut request = http::Request::get(target).extension(SocketAddr::from((address, 4000)));
        for (name, value) in [
            ("host", "site.example"),
            ("user-agent", BROWSER),
            ("accept", "text/html"),
            ("accept-language", "en"),
            ("upgrade-insecure-requests", "1"),
            ("sec-fetch-dest", "document"),
            ("sec-fetch-mode", "navigate"),
        ] {
            request = request.header(name, HeaderValue::from_static(value));
        }
        let request = cookie.into_iter().fold(request, |to, cookie| to.header("cookie", cookie));
        let (head, body) =
            app.call(request.body(Body::empty()).unwrap()).await.unwrap().into_parts();
        body.collect().await.unwrap();
        head
    };
    let head = ask(&format!("/articles/2026/a-title-{}", n % 50_000), None).await;
    if head.status != 307 {
        assert_eq!(head.status, 200);
        return false;
    }
    let header = |name| head.headers[name].to_str().unwrap();
    ask(header("location"), header("set-cookie").split(';').next()).await;
    true
}

/// One core's requests a second in each turn of each round, and the share of them that met a trial.
#[tokio::main(flavor = "current_thread")]
async fn serve(core: usize, gates: &[Gate; 2], barrier: &Barrier) -> (Vec<[f64; 4]>, f64) {
    let mut apps = gates.each_ref().map(|gate| gate.wrap(site()));
    let (mut rounds, mut sent, mut tried) =
        (vec![[0.0; 4]; FIRST_ROUNDS + words::size(61, 5)], 0, 0);
    for (rate, turn) in rounds.iter_mut().flatten().zip(TURNS.iter().cycle()) {
        barrier.wait();
        let Some(gate) = turn[core] else { continue };
        let (start, first) = (Instant::now(), sent);
        while start.elapsed() < TURN {
            for _ in 0..64 {
                sent += 1;
                tried += u32::from(visit(&mut apps[gate], sent * 2 + core as u32).await);
            }
            // For the gate's own tasks.
            tokio::task::yield_now().await;
        }
        *rate = f64::from(sent - first) / start.elapsed().as_secs_f64();
    }
    (rounds.split_off(FIRST_ROUNDS), f64::from(tried) / f64::from(sent))
}

fn main() {
    // A thread that fails would leave the other at the barrier.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::process::exit(1)
    }));
    let cores = core_affinity::get_core_ids().filter(|cores| cores.len() >= 2).expect("two cores");
    let (cores, gates, barrier) = (&cores, &[gate(), gate()], &Barrier::new(2));
    let [(first, tried), (second, also_tried)] = std::thread::scope(|scope| {
        let threads = [0, 1].map(|core| {
            scope.spawn(move || {
                assert!(core_affinity::set_for_current(cores[core]));
                serve(core, gates, barrier)
            })
        });
        threads.map(|thread| thread.join().unwrap())
    });
    assert!(tried.max(also_tried) < 0.01, "the load is taken for a swarm");
    let median = |figure: fn(f64, [f64; 2]) -> f64| {
        let round = |(a, b): (&[f64; 4], &[f64; 4])| {
            figure(a[0].midpoint(b[1]), [a[2] + b[2], a[3] + b[3]])
        };
        support::median(first.iter().zip(&second).map(round).collect())
    };
    println!(
        "Page loads a second through the whole layer, in process, with the shield and without sockets\n\
         two threads / one: {:.2} x (target >= 1.8; with a gate each, {:.2}; one thread takes {:.2} µs a request)",
        median(|alone, [shared, _]| shared / alone),
        median(|alone, [_, apart]| apart / alone),
        median(|alone, _| 1e6 / alone),
    );
}
