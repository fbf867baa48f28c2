//! The binary under long and hostile load, on loopback: `cargo bench --bench soak [-- PART...]`.
//! Needs redis-server and git, and root for the siege's disk. Every part is bounded, checks its claim, and prints its figures.

mod churn;
mod crowds;
mod siege;
#[path = "../../tests/support/mod.rs"]
mod support;
mod transfers;

use std::time::Duration;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let chosen: Vec<_> =
        std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let parts: [(&str, futures_util::future::LocalBoxFuture<()>); 8] = [
        ("churn", Box::pin(churn::reloads_and_outages())),
        ("siege", Box::pin(siege::with_upgrades_and_a_full_disk())),
        ("instances", Box::pin(churn::three_instances())),
        ("connections", Box::pin(crowds::idle_and_slow_connections())),
        ("websockets", Box::pin(crowds::idle_websockets())),
        ("large", Box::pin(transfers::two_gigabytes())),
        ("git", Box::pin(transfers::git())),
        ("clients", Box::pin(crowds::five_million_clients())),
    ];
    for (name, part) in parts
        .into_iter()
        .filter(|(name, _)| chosen.is_empty() || chosen.iter().any(|one| one == name))
    {
        tokio::time::timeout(Duration::from_secs(1200), part)
            .await
            .unwrap_or_else(|_| panic!("{name} took over 20 minutes"));
    }
}
