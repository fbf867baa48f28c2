//! Made-up visitors, so that the demo's dashboard has something to show.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::Router;
use fastrand::Rng;
use http::{HeaderMap, HeaderValue, header};

use super::browser::{Browser, HOST, Skill};
use crate::cli::probe;
use crate::clock;
use crate::engine::request::{Peer, Request};
use crate::engine::time::{Moment, SECOND};
use crate::gate::{DecisionContext, Gate};

/// The readers' browsers, each with its share in percent. A few have the swarm's.
const AGENTS: [(usize, &str); 4] = [
    (
        45,
        "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Mobile Safari/537.36",
    ),
    (
        30,
        "Mozilla/5.0 (iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1",
    ),
    (23, "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0"),
    (2, super::swarm::CHROME),
];
const LANGUAGES: [&str; 3] = ["en-US,en;q=0.9", "en-GB,en;q=0.9", "de-DE,de;q=0.9"];
const READ: [&str; 6] = ["/", "/", "/articles", "/articles", "/contact", "/history/1"];
const READERS_A_MINUTE: u32 = 260;
const PAST_SECONDS: u64 = 600;
/// The demo's list of real crawlers' addresses.
pub const VERIFIED: &str = "192.0.2.0/24";
const REAL: [u8; 3] = [192, 0, 2];
const OTHER: [u8; 3] = [203, 0, 113];

/// Requests a minute, the User-Agent, the network and the paths.
const VISITORS: [(u32, &str, [u8; 3], &[&str]); 10] = [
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

/// Makes up the last ten minutes.
pub async fn fill(gate: &Gate) {
    gate.stats().has_samples.store(true, Relaxed);
    let (mut random, start) = (Rng::with_seed(9309), clock::now());
    for then in (1..=PAST_SECONDS).rev().map(|ago| Moment(start.0 - ago * SECOND)) {
        one_second(gate, None, &mut random, then).await;
        if then.seconds() % 10 == 9 {
            gate.0.history.get().inspect(|history| history.flush_at(|| then));
        }
    }
}

pub async fn go_on(gate: Gate, gated: Router) {
    loop {
        one_second(&gate, Some(&gated), &mut Rng::new(), clock::now()).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn reader(random: &mut Rng) -> Browser {
    let mut agents = AGENTS.iter().flat_map(|&(share, agent)| std::iter::repeat_n(agent, share));
    Browser {
        address: [198, 18, random.u8(1..), random.u8(1..)],
        agent: agents.nth(random.usize(..100)).unwrap_or_default(),
        language: LANGUAGES[random.usize(..LANGUAGES.len())],
        skill: Skill::Clicks,
    }
}

/// In the present, readers really ask the site behind the gate, so that the shield learns them.
async fn one_second(gate: &Gate, gated: Option<&Router>, random: &mut Rng, now: Moment) {
    let swell = 1.0 + 0.35 * (now.seconds() as f64 / 45.0).sin();
    let arrivals =
        |per_minute, chance: f64| 0..(f64::from(per_minute) / 60.0 * swell + chance) as u32;
    for _ in arrivals(READERS_A_MINUTE, random.f64()) {
        let (reader, path) = (reader(random), READ[random.usize(..READ.len())]);
        match gated {
            Some(gated) => _ = tokio::spawn(reader.open(gated.clone(), path.to_owned())),
            None => count(gate, &reader.headers(), reader.address, path, now).await,
        }
    }
    for (per_minute, agent, [a, b, c], paths) in VISITORS {
        let headers = HeaderMap::from_iter([(header::USER_AGENT, HeaderValue::from_static(agent))]);
        for _ in arrivals(per_minute, random.f64()) {
            let path = paths[random.usize(..paths.len())];
            count(gate, &headers, [a, b, c, random.u8(1..60)], path, now).await;
        }
    }
}

/// Judges and counts a request, which is neither sent nor logged.
async fn count(gate: &Gate, headers: &HeaderMap, address: [u8; 4], target: &str, now: Moment) {
    let request =
        Request { headers, peer: Peer::Ip(address.into()), ..probe::request(HOST, target) };
    let origin = crate::cli::upstream_origin(&gate.config());
    let mut context = DecisionContext {
        origin: origin.as_ref(),
        at: Some(now),
        is_recorded: true,
        ..Default::default()
    };
    if let Some(record) = &mut gate.judge(request, &mut context).await.1.record {
        record.cancelled = false;
        let is_served = record.verdict.status().is_none();
        record.site_time = is_served.then(|| Duration::from_millis(fastrand::u64(20..120)));
        gate.stats().count(record, now);
        gate.0.history.get().inspect(|history| history.note(record, false));
    }
}
