//! What a second thread costs the binary. The load shares a core with that thread, so the two
//! contend less than at full speed: the `threads` benchmark has them at full speed, without sockets.

use std::process::Command;
use std::rc::Rc;
use std::time::Duration;

use crate::load::{self, Workload};
use crate::race::{Contestant, ROUND, ROUNDS, quantile};

pub const TITLE: &str = "CPU a request on two threads, one of which shares its core with the load";

/// Puts the gate's busiest threads on these cores, one each.
fn pin(gate: &Contestant, cores: &[&str]) {
    let threads = std::fs::read_dir(format!("/proc/{}/task", gate.server.0.id())).unwrap();
    let with_time = |thread: std::fs::DirEntry| {
        let figures = std::fs::read_to_string(thread.path().join("schedstat")).ok()?;
        Some((figures.split(' ').next()?.parse::<u64>().ok()?, thread.file_name()))
    };
    let mut threads: Vec<_> = threads.flatten().filter_map(with_time).collect();
    threads.sort();
    for ((_, thread), core) in threads.iter().rev().zip(cores) {
        let pinned = Command::new("taskset").args(["-cp", core]).arg(thread).output().unwrap();
        assert!(pinned.status.success());
    }
}

/// Microseconds of CPU a request, while each of the two gets a workload. They may be the same gate.
async fn cost(gates: [&Contestant; 2], workloads: &[Rc<Workload>; 2], length: Duration) -> f64 {
    let distinct = if gates[0].address == gates[1].address { &gates[..1] } else { &gates };
    let cpu = || distinct.iter().map(|gate| gate.server.cpu()).sum::<Duration>();
    let (before, [a, b]) =
        (cpu(), [0, 1].map(|n| load::round(gates[n].address, &workloads[n], length)));
    let (a, b) = tokio::join!(a, b);
    (cpu() - before).as_secs_f64() * 1e6 / (a.len() + b.len()) as f64
}

/// `start` makes a gate with so many threads. Two processes show what the cores and the load cost by themselves.
pub async fn compare(start: impl Fn(usize) -> Contestant, workloads: [Rc<Workload>; 2]) {
    let [one, two, left, right] = [1, 2, 1, 1].map(start);
    let entries = [[&one, &one], [&two, &two], [&left, &right]];
    // Each gate's first traffic is its usual, so none may pause until it has learned that.
    for gates in entries {
        cost(gates, &workloads, Duration::from_secs(5)).await;
    }
    pin(&two, &["0", "1"]);
    pin(&right, &["1"]);
    let mut rounds = vec![[0.0; 3]; ROUNDS / 2];
    for (cost_of, gates) in rounds.iter_mut().flatten().zip(entries.iter().cycle()) {
        *cost_of = cost(*gates, &workloads, ROUND).await;
    }
    let median =
        |figure: &dyn Fn(&[f64; 3]) -> f64| quantile(rounds.iter().map(figure).collect(), 0.5);
    println!(
        "\n{TITLE}\n\n| | µs | CPU ratio | two cores' requests / one's, at that cost |\n|---|---|---|---|"
    );
    for (n, name) in ["`threads = 1`", "`threads = 2`", "two processes"].iter().enumerate() {
        let (cpu, ratio) = (median(&|round| round[n]), median(&|round| round[n] / round[0]));
        let gain = if n == 0 { String::new() } else { format!("{:.2}", 2.0 / ratio) };
        println!("| {name} | {cpu:.1} | {ratio:.2} | {gain} |");
    }
}
