//! People and git on a real Gitea during a swarm, behind each of several fronts, on loopback:
//! `cargo bench --bench siege [-- WORD...]`. `BENCH_GATE` may name another crawlgate binary.
//! Needs Linux, two cores and what `.ci/install` installs. It stops by itself within ten minutes.

#[allow(dead_code)]
#[path = "../../tests/real/browser.rs"]
mod browser;
mod fronts;
mod gitea;
mod history;
#[path = "../../tests/real/gitea.rs"]
mod instance;
#[allow(dead_code)]
#[path = "../../tests/real/programs.rs"]
mod programs;
mod report;
#[path = "../../tests/support/mod.rs"]
mod support;
mod swarm;
mod visitors;

use std::time::{Duration, Instant};

use fronts::Front;
use gitea::Gitea;
use report::Outcome;
use swarm::Swarm;
use visitors::{Developer, Person};

const CALM: Duration = Duration::from_secs(20);
const SIEGE: Duration = Duration::from_secs(60);
/// The swarm's rate, as a multiple of the site's capacity.
const OVERLOAD: f64 = 5.0;

/// A calm phase and then a siege, on a Gitea that has just started.
async fn trial(front: &Front, gitea: &Gitea, swarm: &Swarm, rate: f64) -> Outcome {
    let _site = gitea.start().await;
    let (address, _front) = (front.start)(gitea.address);
    let (mut earlier, mut newcomers) = tokio::join!(
        Person::earlier(address, &gitea.history),
        Person::newcomers(address, &gitea.history)
    );
    let mut developer = Developer::new(address, gitea);

    let start = Instant::now();
    let (onset, end) = (start + CALM, start + CALM + SIEGE);
    let (earlier, newcomers, git, swarm) = tokio::join!(
        visitors::repeat(&mut earlier, start..end),
        // Out of step, so that the two browsers seldom need the core at once.
        visitors::repeat(&mut newcomers, start + Duration::from_secs(1)..end),
        visitors::repeat(&mut developer, start + Duration::from_millis(500)..end),
        swarm.flood(address, rate, onset..end),
    );
    Outcome { front: front.name, onset, earlier, newcomers, git, swarm }
}

async fn run() {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let fronts = fronts::chosen(&words);
    support::take_the_other_core();

    let gitea = Gitea::install().await;
    let swarm = Swarm::new(&gitea.history);
    let capacity = {
        let _site = gitea.start().await;
        swarm.capacity(gitea.address).await
    };
    let rate = OVERLOAD * capacity;
    println!("Gitea serves {capacity:.1} of the swarm's pages a second; it asks for {rate:.0}.\n");

    println!("{}", report::HEADER);
    for front in fronts {
        trial(front, &gitea, &swarm, rate).await.print();
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    tokio::time::timeout(Duration::from_secs(600), run()).await.expect("it ends within 10 minutes");
}
