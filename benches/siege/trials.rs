//! A calm phase and then a swarm or a crowd, on a site and a front that have just started.

use std::sync::Arc;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::fronts::Front;
use crate::report::{Loads, Row, Share};
use crate::site::{App, Site};
use crate::support::Sidecar;
use crate::support::audience::{Visit, capacity, play, readers};
use crate::{people, swarm};

// Seconds from the start.
const ONSET: f64 = 25.0;
const SIEGE_END: f64 = 65.0;
const CROWD_END: f64 = 45.0;
// Rates, as multiples of the site's capacity for the same pages.
const PEOPLE: f64 = 0.25;
const SWARM: f64 = 5.0;
const CROWD: f64 = 50.0;

pub const SIEGE_COLUMNS: &[&str] = &[
    "newcomers served",
    "all people's pages served",
    "people who saw a page of ours",
    "the swarm's share",
    "p50, calm and siege",
    "p95, calm and siege",
    "git succeeds",
    "pages that the swarm got, simulated and Chromium",
    "the swarm's share of page loads, as reported and in truth",
];
pub const CROWD_COLUMNS: &[&str] = &[
    "crowd served",
    "people who saw a page of ours",
    "p50, calm and crowd",
    "p95, calm and crowd",
];

/// Pages a second that the site serves alone.
pub struct Capacity {
    pub people: f64,
    /// Of what the swarm or the crowd wants.
    pub wanted: f64,
}

impl Capacity {
    pub async fn measure(app: &impl App, wanted: impl Fn(&mut Rng) -> String) -> Self {
        let site = Site::start(app).await;
        let people = capacity(site.address, |random| people::page(app, random)).await;
        Self { people, wanted: capacity(site.address, wanted).await }
    }
}

pub async fn siege(app: &impl App, front: &Front, capacity: &Capacity) -> Row {
    let site = Site::start(app).await;
    let (address, running) = (front.start)(site.address);
    let (first, later) = people::visits(app, PEOPLE * capacity.people, 0.0..SIEGE_END);
    let people = [&first[..], &later].concat();
    let bots = swarm::visits(app, SWARM * capacity.wanted, ONSET..SIEGE_END);

    let start = Instant::now();
    let [onset, end] = [ONSET, SIEGE_END].map(|at| start + Duration::from_secs_f64(at));
    let git = app.git(address, end);
    let chromiums: Vec<_> =
        (0..swarm::CHROMIUMS).map(|seed| swarm::chromium(app, address, onset..end, seed)).collect();
    let (loads, bots) = tokio::join!(play(address, start, &people), play(address, start, &bots));
    let chromiums: usize = chromiums.into_iter().map(|thread| thread.join().unwrap()).sum();
    let git = git.map_or("–".to_owned(), |thread| {
        let uses = thread.join().unwrap().into_iter().filter(|(began, _)| *began >= onset);
        Share::of(uses.map(|(_, succeeded)| succeeded)).to_string()
    });
    // The site logs a request when its connection closes.
    let report = running
        .downcast::<Sidecar>()
        .ok()
        .map(|gate| gate.stop().crawlgate(&["report", "--json"]).out);
    tokio::time::sleep(Duration::from_millis(500)).await;

    let taken = Share(site.swarm_pages(), (capacity.wanted * (SIEGE_END - ONSET)) as usize);
    let newcomers = Loads::split(&first, &loads, ONSET).1.served();
    let (calm, siege) = Loads::split(&people, &loads, ONSET);
    let (stopped, (slowdown, p95)) = (siege.saw_our_page(), siege.against(&calm, 95));
    let got = Share::of(bots.iter().map(|load| load.wait.is_some()));
    let mut cells = Vec::from([newcomers, siege.served(), stopped, taken].map(|s| s.to_string()));
    cells.extend([siege.against(&calm, 50).1, p95, git, format!("{got}, {chromiums}")]);
    let sent = bots.len() + chromiums;
    cells.push(report.map_or("–".to_owned(), |report| {
        accounts(&report, Share(sent, sent + siege.served().1))
    }));
    let targets = vec![
        ("95% of newcomers are served", newcomers.percent() >= 95.0),
        ("at most 15% of people see a page of ours", stopped.percent() <= 15.0),
        ("the swarm gets under a fifth of the site", taken.percent() < 20.0),
        ("people's p95 is within twice a calm day's", slowdown <= 2.0),
    ];
    Row { cells, targets }
}

/// The sieges of the gate's report against the truth. A swarm's browsers also load parts, which count there.
fn accounts(report: &str, truth: Share) -> String {
    let report: serde_json::Value = serde_json::from_str(report).unwrap();
    let sum = |field: &str| -> usize {
        let sieges = report["sieges"].as_array().unwrap().iter();
        sieges.filter_map(|siege| siege.pointer(field)?.as_u64()).sum::<u64>() as usize
    };
    let fates = ["served", "waited", "turned_away", "gone", "failed"];
    let people: usize = fates.iter().map(|fate| sum(&format!("/people/{fate}"))).sum();
    format!("{}, {truth}", Share(sum("/requests"), sum("/requests") + people))
}

/// Nobody asks the site for parts, as if a CDN had them, since one core cannot play that many.
pub async fn crowd(app: &impl App, post: &str, front: &Front, capacity: &Capacity) -> Row {
    let site = Site::start(app).await;
    let (address, _running) = (front.start)(site.address);
    let mut visits =
        readers(PEOPLE * capacity.people, 0.0..ONSET, |random| people::page(app, random));
    visits.extend(readers(CROWD * capacity.wanted, ONSET..CROWD_END, |_| post.to_owned()));
    for Visit { visitor, .. } in &mut visits {
        Arc::get_mut(visitor).unwrap().loads_parts = false;
    }

    // Time for the generator to schedule them all.
    let start = Instant::now() + Duration::from_secs(1);
    let loads = play(address, start, &visits).await;
    let (calm, crowd) = Loads::split(&visits, &loads, ONSET);
    let (served, (slowdown, p95)) = (crowd.served(), crowd.against(&calm, 95));
    Row {
        cells: vec![
            served.to_string(),
            crowd.saw_our_page().to_string(),
            crowd.against(&calm, 50).1,
            p95,
        ],
        targets: vec![
            ("99% of the crowd is served", served.percent() >= 99.0),
            ("its p95 is below a calm day's", slowdown < 1.0),
        ],
    }
}
