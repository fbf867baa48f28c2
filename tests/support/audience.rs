//! Seeded people and bots, and their visits played against a site.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;
use futures_util::future::join_all;
use tokio::sync::Semaphore;

use super::browsing::{Load, Skill, Visitor};

/// Bounds the connections of one `play`. A visit beyond them has failed.
const MAX_OPEN: usize = 4_000;
/// The /16s that most of a site's people live in.
const HOME_NETWORKS: usize = 40;
/// First bytes of addresses that are all public.
const PUBLIC: Range<u8> = 11..100;

// The commonest come first.
const AGENTS: [&str; 7] = [
    "(Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Safari/537.36",
    "(iPhone; CPU iPhone OS 18_6 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.6 Mobile/15E148 Safari/604.1",
    "(Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.0.0 Mobile Safari/537.36",
    "(X11; Linux x86_64; rv:144.0) Gecko/20100101 Firefox/144.0",
    "(Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36",
    "(Windows NT 10.0; Win64; x64; rv:143.0) Gecko/20100101 Firefox/143.0",
    "(Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/139.0.0.0 Safari/537.36",
];
const LANGUAGES: [&str; 5] = [
    "en-US,en;q=0.9",
    "en-GB,en;q=0.9",
    "de-DE,de;q=0.9,en;q=0.8",
    "fr-FR,fr;q=0.9,en;q=0.8",
    "ja,en-US;q=0.9,en;q=0.8",
];
const REFERERS: [Option<&str>; 4] = [
    Some("https://www.google.com/"),
    None,
    Some("https://duckduckgo.com/"),
    Some("https://news.example/"),
];

/// A number below `count`, the low ones far more often, as Zipf's law has it.
pub fn popular(random: &mut Rng, count: usize) -> usize {
    (count as f64 + 1.0).powf(random.f64()) as usize - 1
}

/// Where a person comes from.
pub fn referer(random: &mut Rng) -> Option<String> {
    REFERERS[popular(random, REFERERS.len())].map(str::to_owned)
}

/// One in five comes from anywhere.
pub fn person(random: &mut Rng) -> Visitor {
    let home = popular(random, HOME_NETWORKS) as u64;
    let network = if random.u8(..5) == 0 { random.u64(..) } else { home };
    let [a, b, ..] = bot_address(&mut Rng::with_seed(network)).octets();
    let address = Ipv4Addr::new(a, b, random.u8(..), random.u8(1..127) * 2);
    let agent = AGENTS[popular(random, AGENTS.len())];
    Visitor::new(
        address,
        Skill::Clicks,
        headers(agent, LANGUAGES[popular(random, LANGUAGES.len())]),
    )
}

/// It has all the headers of one of two Chromes that people have too, and their commonest language.
pub fn bot(random: &mut Rng, skill: Skill) -> Visitor {
    let agent = AGENTS[if random.bool() { 4 } else { 6 }];
    Visitor::new(bot_address(random), skill, headers(agent, LANGUAGES[0]))
}

/// From anywhere. It is odd and people's are even, so that a site's log tells them apart.
pub fn bot_address(random: &mut Rng) -> Ipv4Addr {
    Ipv4Addr::new(random.u8(PUBLIC), random.u8(..), random.u8(..), random.u8(..127) * 2 + 1)
}

pub fn is_bot(address: Ipv4Addr) -> bool {
    address.octets()[3] % 2 == 1
}

fn headers(agent: &str, language: &str) -> Vec<(&'static str, String)> {
    let mut headers = vec![("connection", "keep-alive".to_owned())];
    let mut accept = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
    if let Some((_, version)) = agent.split_once("Chrome/") {
        let (version, is_mobile) = (&version[..3], agent.contains("Mobile"));
        let desktop = if agent.contains("Windows") { "Windows" } else { "macOS" };
        let brands = format!(
            r#""Google Chrome";v="{version}", "Not?A_Brand";v="8", "Chromium";v="{version}""#
        );
        headers.extend([
            ("sec-ch-ua", brands),
            ("sec-ch-ua-mobile", format!("?{}", u8::from(is_mobile))),
            ("sec-ch-ua-platform", format!("{:?}", if is_mobile { "Android" } else { desktop })),
        ]);
        accept = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,\
                  image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7";
    }
    let common = [
        ("upgrade-insecure-requests", "1"),
        ("user-agent", &format!("Mozilla/5.0 {agent}")),
        ("accept", accept),
        ("sec-fetch-site", "none"),
        ("sec-fetch-mode", "navigate"),
        ("sec-fetch-user", "?1"),
        ("sec-fetch-dest", "document"),
        ("accept-encoding", "gzip, deflate, br, zstd"),
        ("accept-language", language),
    ];
    headers.extend(common.map(|(name, value)| (name, value.to_owned())));
    headers
}

#[derive(Clone)]
pub struct Visit {
    /// Seconds from the start.
    pub at: f64,
    pub visitor: Arc<Visitor>,
    pub target: String,
    pub referer: Option<String>,
}

/// Random times within these seconds, so many a second.
pub fn arrivals(random: &mut Rng, rate: f64, span: Range<f64>) -> Vec<f64> {
    let length = span.end - span.start;
    (0..(rate * length) as usize).map(|_| span.start + random.f64() * length).collect()
}

/// People who each read one page.
pub fn readers(rate: f64, span: Range<f64>, page: impl Fn(&mut Rng) -> String) -> Vec<Visit> {
    let random = &mut Rng::with_seed(span.start.to_bits());
    let times = arrivals(random, rate, span);
    let visit = |at| Visit {
        at,
        visitor: person(random).into(),
        target: page(random),
        referer: referer(random),
    };
    times.into_iter().map(visit).collect()
}

/// Makes each visit at its time, whether or not earlier ones were answered. A wait counts from then.
pub async fn play(front: SocketAddr, start: Instant, visits: &[Visit]) -> Vec<Load> {
    let places = Arc::new(Semaphore::new(MAX_OPEN));
    let spawn = |Visit { at, visitor, target, referer }| {
        let (due, places) = (start + Duration::from_secs_f64(at), places.clone());
        tokio::spawn(async move {
            tokio::time::sleep_until(due.into()).await;
            let Ok(_place) = places.try_acquire() else { return Load::default() };
            let late = due.elapsed();
            let load = Box::pin(visitor.open(front, &target, referer.as_deref())).await;
            Load { wait: load.wait.map(|wait| late + wait), ..load }
        })
    };
    let tasks: Vec<_> = visits.iter().cloned().map(spawn).collect();
    let mut loads = Vec::new();
    for task in tasks {
        loads.push(task.await.unwrap());
    }
    loads
}

/// Pages a second without their parts, to four clients that each ask again as soon as they are answered.
pub async fn capacity(site: SocketAddr, page: impl Fn(&mut Rng) -> String) -> f64 {
    let start = Instant::now();
    let client = async |seed| {
        let (random, mut served) = (&mut Rng::with_seed(seed), 0);
        while start.elapsed() < Duration::from_secs(3) {
            let target = page(random);
            let load = bot(random, Skill::Fetches).open(site, &target, None).await;
            assert!(load.wait.is_some(), "the site alone fails to serve {target}");
            served += 1;
        }
        served
    };
    let served: u32 = join_all((0..4).map(client)).await.iter().sum();
    f64::from(served) / start.elapsed().as_secs_f64()
}

#[track_caller]
pub fn assert_undisturbed(loads: &[Load]) {
    let served = loads.iter().filter(|load| load.wait.is_some()).count();
    let stopped = loads.iter().filter(|load| load.saw_our_page).count();
    assert!(
        served > 0 && served == loads.len() && stopped == 0,
        "of {} pages, {served} were served and {stopped} met a page of ours",
        loads.len()
    );
}
