//! The results, as a Markdown table.

use std::time::{Duration, Instant};

use crate::swarm::Tally;
use crate::visitors::Turn;

pub const HEADER: &str = "\
| front | who | success, calm | success, siege | p50 s, calm | p50 s, siege | ratio \
| p95 s, calm | p95 s, siege | ratio | swarm served |
|---|---|---|---|---|---|---|---|---|---|---|";

pub struct Outcome {
    pub front: &'static str,
    /// When the swarm began.
    pub onset: Instant,
    pub earlier: Vec<Turn>,
    pub newcomers: Vec<Turn>,
    pub git: Vec<Turn>,
    pub swarm: Tally,
}

impl Outcome {
    pub fn print(&self) {
        let Tally { sent, served } = self.swarm;
        let people = self.cells(self.earlier.iter().chain(&self.newcomers));
        println!("| {} | people | {people} | {served} of {sent} |", self.front);
        for (who, turns) in [
            ("the earlier visitor", &self.earlier),
            ("newcomers", &self.newcomers),
            ("git", &self.git),
        ] {
            println!("| | {who} | {} | |", self.cells(turns.iter()));
        }
    }

    fn cells<'a>(&self, turns: impl Iterator<Item = &'a Turn>) -> String {
        let (calm, siege): (Vec<_>, Vec<_>) = turns.partition(|turn| turn.due < self.onset);
        let waits = |percent| {
            let [calm, siege] = [&calm, &siege].map(|turns| percentile(turns, percent));
            let ratio = siege.zip(calm).map(|(siege, calm)| siege / calm);
            let [calm, siege] = [calm, siege]
                .map(|wait| wait.map_or("failed".to_owned(), |wait| format!("{wait:.2}")));
            let ratio = ratio.map_or("–".to_owned(), |ratio| format!("{ratio:.1}"));
            format!("{calm} | {siege} | {ratio}")
        };
        [success(&calm), success(&siege), waits(50), waits(95)].join(" | ")
    }
}

fn success(turns: &[&Turn]) -> String {
    format!("{} of {}", turns.iter().filter(|turn| turn.wait.is_some()).count(), turns.len())
}

/// In seconds, by nearest rank. Failures rank last, and `None` says that the rank falls on one.
fn percentile(turns: &[&Turn], percent: usize) -> Option<f64> {
    let mut waits: Vec<_> = turns.iter().filter_map(|turn| turn.wait).collect();
    waits.sort();
    waits.get((turns.len() * percent).div_ceil(100) - 1).map(Duration::as_secs_f64)
}
