//! Made-up visitors, so that the demo's dashboard has something to show.

use std::net::IpAddr;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use fastrand::Rng;
use http::{HeaderMap, HeaderValue, Method, header};

use crate::clock;
use crate::engine::request::{Known, Peer, Request};
use crate::engine::time::{Moment, SECOND};
use crate::gate::{DecisionContext, Gate};

const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
const PAST_SECONDS: u64 = 600;
/// The demo's list of real crawlers' addresses.
pub const VERIFIED: &str = "192.0.2.0/24";
const REAL: [u8; 3] = [192, 0, 2];
const OTHER: [u8; 3] = [203, 0, 113];

/// Requests a minute, the User-Agent, the network and the paths.
const VISITORS: [(u32, &str, [u8; 3], &[&str]); 11] = [
    (260, FIREFOX, OTHER, &["/", "/articles", "/articles", "/contact", "/search"]),
    (50, "Googlebot/2.1", REAL, &["/", "/articles"]),
    (70, "GPTBot/1.2", REAL, &["/articles", "/articles", "/private/notes", "/search"]),
    (8, "GPTBot/1.2", OTHER, &["/articles"]),
    (30, "SemrushBot/7", OTHER, &["/articles", "/"]),
    (25, "Bytespider", OTHER, &["/articles"]),
    (10, "CCBot/2.0", OTHER, &["/articles"]),
    (14, "Miniflux/2.2", OTHER, &["/articles"]),
    (6, "AcmeSpider/0.3", OTHER, &["/", "/private/notes"]),
    (3, "EmailCollector/1.0", OTHER, &["/contact"]),
    (1, "python-requests/2.32", [198, 18, 0], &["/", "/.env"]),
];

/// Fills the last ten minutes before it returns, then goes on in the background.
pub fn start(gate: Gate) -> std::io::Result<()> {
    gate.stats().has_samples.store(true, Relaxed);
    let (runtime, (filled, has_filled)) = (crate::cli::runtime()?, std::sync::mpsc::channel());
    std::thread::spawn(move || {
        runtime.block_on(async {
            let (mut random, start) = (Rng::with_seed(9309), clock::now());
            for ago in (1..=PAST_SECONDS).rev() {
                let then = Moment(start.0 - ago * SECOND);
                one_second(&gate, &mut random, then).await;
                if then.seconds() % 10 == 9 {
                    gate.0.history.get().inspect(|history| history.flush_at(|| then));
                }
            }
            let _ = filled.send(());
            loop {
                one_second(&gate, &mut random, clock::now()).await;
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        })
    });
    has_filled.recv().map_err(std::io::Error::other)
}

async fn one_second(gate: &Gate, random: &mut Rng, now: Moment) {
    let origin = crate::cli::upstream_origin(&gate.config());
    let swell = 1.0 + 0.35 * (now.seconds() as f64 / 45.0).sin();
    for (per_minute, agent, [a, b, c], paths) in VISITORS {
        let mut headers =
            HeaderMap::from_iter([(header::USER_AGENT, HeaderValue::from_static(agent))]);
        if agent == FIREFOX {
            // Without these it would be posing, and count as a program.
            headers.insert(header::ACCEPT, HeaderValue::from_static("text/html,*/*;q=0.8"));
            headers.insert(header::ACCEPT_LANGUAGE, HeaderValue::from_static("en-US,en;q=0.5"));
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("gzip, deflate"));
        }
        for _ in 0..(f64::from(per_minute) / 60.0 * swell + random.f64()) as u32 {
            let request = Request {
                method: &Method::GET,
                target: paths[random.usize(..paths.len())],
                authority: "sample.example",
                headers: &headers,
                peer: Peer::Ip(IpAddr::from([a, b, c, random.u8(1..60)])),
                tls: false,
                known: Known::All,
            };
            let (origin, mut record) = (origin.as_ref(), None);
            let mut context = DecisionContext {
                origin,
                at: Some(now),
                record: Some(&mut record),
                ..Default::default()
            };
            gate.judge(request, &mut context).await;
            // Counted, but not logged.
            if let Some(record) = &mut record {
                record.cancelled = false;

                let is_served = record.verdict.status().is_none();
                record.site_time = is_served.then(|| Duration::from_millis(random.u64(20..120)));
                gate.stats().count(record, now);
                gate.0.history.get().inspect(|history| history.note(record, false));
            }
        }
    }
}
