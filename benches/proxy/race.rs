//! Alternating contestants over many short rounds. Only ratios from one run mean anything.

use std::net::SocketAddr;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crate::load::{self, Workload};
use crate::support::{Folder, Server};

pub const ROUNDS: usize = 41;
pub const ROUND: Duration = Duration::from_millis(250);

pub struct Contestant {
    pub name: &'static str,
    pub server: Server,
    pub address: SocketAddr,
    pub _folder: Folder,
}

impl Contestant {
    /// Starts it on core 0.
    pub fn start(
        name: &'static str,
        folder: Folder,
        command: &[&str],
        address: SocketAddr,
    ) -> Self {
        Self {
            name,
            server: folder.daemon("taskset", &[&["-c", "0"], command].concat(), address),
            address,
            _folder: folder,
        }
    }
}

pub fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Whether it has every word of the command line.
pub fn is_picked(title: &str) -> bool {
    std::env::args().skip(1).all(|word| word.starts_with('-') || title.contains(&word))
}

/// A race in which all get the same workload, each at its own address.
pub async fn race_alike(
    title: &str,
    contestants: impl IntoIterator<Item = &Contestant>,
    workload: &Rc<Workload>,
) {
    let entries: Vec<_> = contestants.into_iter().map(|one| (one, one.address, workload)).collect();
    race(title, &entries).await;
}

/// Prints a Markdown table. The first entry is the baseline.
pub async fn race(title: &str, entries: &[(&Contestant, SocketAddr, &Rc<Workload>)]) {
    if !is_picked(title) {
        return;
    }
    // For each entry and round: microseconds of CPU a request, p99 in milliseconds, share of its core.
    let mut results = vec![Vec::<[f64; 3]>::new(); entries.len()];
    for round in 0..=ROUNDS {
        for index in (0..entries.len()).map(|turn| (turn + round) % entries.len()) {
            let (contestant, address, workload) = entries[index];
            let (start, cpu) = (Instant::now(), contestant.server.cpu());
            let latencies = load::round(address, workload, ROUND).await;
            let (cpu, requests) =
                ((contestant.server.cpu() - cpu).as_secs_f64(), latencies.len() as f64);
            let busy = cpu / start.elapsed().as_secs_f64();
            let p99 = quantile(latencies.iter().map(Duration::as_secs_f64).collect(), 0.99);
            // The first round only warms up.
            results[index].extend((round > 0).then_some([cpu * 1e6 / requests, p99 * 1e3, busy]));
        }
    }
    println!(
        "\n{title}\n\n| | CPU ratio | quartiles | µs | p99 ms | core busy | peak MB |\n|---|---|---|---|---|---|---|"
    );
    for ((contestant, ..), rounds) in entries.iter().zip(&results) {
        let ratios: Vec<_> =
            rounds.iter().zip(&results[0]).map(|(own, baseline)| own[0] / baseline[0]).collect();
        let [low, ratio, high] = [0.25, 0.5, 0.75].map(|share| quantile(ratios.clone(), share));
        let [cpu, p99, busy] = [0, 1, 2]
            .map(|figure| quantile(rounds.iter().map(|round| round[figure]).collect(), 0.5));
        let (name, peak) = (contestant.name, contestant.server.memory("VmHWM"));
        println!(
            "| {name} | {ratio:.2} | {low:.2}–{high:.2} | {cpu:.1} | {p99:.1} | {:.0}% | {peak:.0} |",
            busy * 100.0
        );
    }
}
