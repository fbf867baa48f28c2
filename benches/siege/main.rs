//! People on a real Gitea and WordPress during a swarm, behind each of several fronts, on loopback:
//! `cargo bench --bench siege [-- WORD...]`. Words pick apps and fronts, and `crowd` sends a crowd to one
//! WordPress post in place of the swarm. `flood` sends 20,000 requests a second to a made-up site, and needs no app.
//! It fails if crawlgate misses a target.
//! `BENCH_GATE` may name another crawlgate binary. Needs Linux, two cores and what `.ci/install` installs.

#[path = "../../tests/real/wordpress.rs"]
mod blog;
#[allow(dead_code)]
#[path = "../../tests/real/browser.rs"]
mod browser;
mod cores;
mod flood;
mod fronts;
mod gitea;
mod history;
#[path = "../../tests/real/gitea.rs"]
mod instance;
mod people;
#[allow(dead_code)]
#[path = "../../tests/real/programs.rs"]
mod programs;
mod report;
mod site;
#[path = "../../tests/support/mod.rs"]
mod support;
mod swarm;
mod trials;
mod wordpress;
#[path = "../support/words.rs"]
mod words;

use std::process::ExitCode;
use std::time::Duration;

use blog::Blog;
use fronts::{FRONTS, Front};
use gitea::Gitea;
use report::Row;
use site::App;
use trials::Capacity;

const APPS: [&str; 2] = ["gitea", "wordpress"];
const CROWD: &str = "crowd";
const FLOOD: &str = "flood";
const POST: &str = "/post-7/";

/// Prints a row for each front, and tells whether crawlgate met its targets.
async fn compare(fronts: &[&Front], columns: &[&str], trial: impl AsyncFn(&Front) -> Row) -> bool {
    println!("| in front | {} |\n|---|{}", columns.join(" | "), "---|".repeat(columns.len()));
    let mut targets = Vec::new();
    for front in fronts {
        let row = tokio::time::timeout(Duration::from_secs(180), trial(front)).await;
        let row = row.expect("a trial ends within three minutes");
        println!("| {} | {} |", front.name, row.cells.join(" | "));
        if front.word == "crawlgate" {
            targets = row.targets;
        }
    }
    println!();
    for (target, is_met) in &targets {
        println!("{}: {target}", if *is_met { "met" } else { "MISSED" });
    }
    targets.iter().all(|(_, is_met)| *is_met)
}

async fn siege<A: App>(fronts: &[&Front]) -> bool {
    let app = cores::on_the_sites(A::install()).await;
    let capacity = Capacity::measure(&app, |random| app.costly_page(random)).await;
    let Capacity { people, wanted } = capacity;
    println!(
        "\n{} serves {people:.1} of people's pages a second, or {wanted:.1} of the swarm's.\n",
        A::NAME
    );
    compare(fronts, trials::SIEGE_COLUMNS, async |front| {
        trials::siege(&app, front, &capacity).await
    })
    .await
}

async fn crowd(fronts: &[&Front]) -> bool {
    let blog = cores::on_the_sites(<Blog as App>::install()).await;
    let capacity = Capacity::measure(&blog, |_| POST.to_owned()).await;
    println!("\nWordPress serves the post {:.1} times a second.\n", capacity.wanted);
    compare(fronts, trials::CROWD_COLUMNS, async |front| {
        trials::crowd(&blog, POST, front, &capacity).await
    })
    .await
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let words = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let words: Vec<_> = words.map(|word| word.to_lowercase()).collect();
    let front_words = FRONTS.each_ref().map(|front| front.word);
    let known = [&APPS[..], &front_words, &[CROWD, FLOOD]].concat();
    if let Some(word) = words.iter().find(|word| !known.contains(&word.as_str())) {
        eprintln!("{word:?} is none of {}", known.join(", "));
        return ExitCode::FAILURE;
    }
    let has = |word: &str| words.iter().any(|given| given == word);
    let picks = |word, kind: &[&str]| has(word) || !kind.iter().any(|word| has(word));
    let fronts: Vec<_> = FRONTS.iter().filter(|front| picks(front.word, &front_words)).collect();

    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let is_met = if has(FLOOD) {
        let gate: Vec<_> = FRONTS.iter().filter(|front| front.word == "crawlgate").collect();
        compare(&gate, flood::COLUMNS, async |_| flood::run().await).await
    } else if has(CROWD) {
        crowd(&fronts).await
    } else {
        (!picks("gitea", &APPS) || siege::<Gitea>(&fronts).await)
            & (!picks("wordpress", &APPS) || siege::<Blog>(&fronts).await)
    };
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
