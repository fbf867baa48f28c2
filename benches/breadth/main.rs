//! Time and peak memory of all that users call, at the usual size and at ten times it:
//! `cargo bench --bench breadth [-- WORD...]`. Words pick rows, and `--short` takes a tenth of each size.
//! Needs Linux, GNU time and redis-server.

mod commands;
mod inputs;
mod limits;
#[path = "../support/robots.rs"]
mod robots;
mod run;
mod serving;
#[path = "../../tests/support/mod.rs"]
mod support;
mod surges;
#[path = "../support/swarm_log.rs"]
mod swarm_log;
mod table;
#[path = "../support/words.rs"]
mod words;

use std::process::ExitCode;

#[tokio::main(worker_threads = 1)]
async fn main() -> ExitCode {
    if let [_, flag, requests] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--layer"
    {
        serving::through_the_layer(requests.parse().unwrap()).await;
        return ExitCode::SUCCESS;
    }
    let mut table = table::Table::default();
    println!("| | usual size | ms | at ten times | ratio | peak MB | at ten times | ratio |");
    println!("|---|---|---|---|---|---|---|---|");
    commands::loading(&mut table).await;
    commands::others(&mut table).await;
    serving::content(&mut table).await;
    serving::decisions(&mut table).await;
    serving::operating(&mut table).await;
    surges::all(&mut table).await;
    println!("\n| past a limit | answer | ms | peak MB |\n|---|---|---|---|");
    limits::all(&mut table).await;
    ExitCode::from(u8::from(table.has_failed))
}
