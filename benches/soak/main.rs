//! The binary under long and hostile load, on loopback: `cargo bench --bench soak [-- PART...]`.
//! Needs redis-server, git and libfaketime, and root for the siege's disk. Every part is bounded, checks its claim, and prints its figures.
//!
//! `cargo test --bench soak -- --short` runs small sizes on a debug build, and there nothing depends on speed.

mod churn;
mod crowds;
mod months;
mod setup;
mod siege;
#[path = "../../tests/support/mod.rs"]
mod support;
mod transfers;

use std::time::{Duration, Instant};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let chosen: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, futures_util::future::LocalBoxFuture<()>); 9] = [
        ("churn", Box::pin(churn::reloads_and_outages())),
        ("siege", Box::pin(siege::with_upgrades_and_a_full_disk())),
        ("instances", Box::pin(churn::three_instances())),
        ("connections", Box::pin(crowds::idle_and_slow_connections())),
        ("websockets", Box::pin(crowds::idle_websockets())),
        ("large", Box::pin(transfers::large_bodies())),
        ("git", Box::pin(transfers::git())),
        ("clients", Box::pin(crowds::distinct_clients())),
        ("months", Box::pin(months::with_a_clock_that_steps_back())),
    ];
    for one in &chosen {
        assert!(parts.iter().any(|(name, _)| name == one), "there is no part `{one}`");
    }
    for (name, part) in parts
        .into_iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name))
    {
        let start = Instant::now();
        tokio::time::timeout(Duration::from_secs(1200), part)
            .await
            .unwrap_or_else(|_| panic!("{name} took over 20 minutes"));
        println!("{name} passed in {:.0?}\n", start.elapsed());
    }
}
