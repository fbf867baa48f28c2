//! crawlgate makes robots.txt binding. It identifies crawlers, holds them to the site's own rules
//! and pace, turns away harvesters, and stays invisible to people.
//!
//! ```
//! use axum::{Router, routing::get};
//! use crawlgate::{Gate, Verdict};
//!
//! let router = Router::new()
//!     .route("/", get(|verdict: Verdict| async move { format!("Hello, {}", verdict.class()) }))
//!     .route("/robots.txt", get(|| async { "User-agent: *\nDisallow: /private/\n" }));
//!
//! let app: Router = Gate::default().wrap(router);
//! ```
//!
//! Serve the app with `into_make_service_with_connect_info::<SocketAddr>()`, so that the gate sees
//! clients' addresses. Start at [`Gate`].

#![warn(missing_docs)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

// Each module uses only those to its right:
// `cli > server > admin > layer > gate > history > {config, copies, state, sources, respond, rewrite, events} > data_dir > clock > engine`
#[cfg(feature = "dashboard")]
mod admin;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod clock;
mod config;
mod copies;
mod data_dir;
mod engine;
mod events;
mod gate;
#[cfg(feature = "history")]
mod history;
mod layer;
mod respond;
mod rewrite;
#[cfg(feature = "cli")]
mod server;
mod sources;
mod state;

pub use config::Error;
pub use engine::agent::{Class, Identity};
pub use engine::decide::Verdict;
pub use engine::policy::{Action, Mode};
pub use engine::robots::Robots;
pub use events::Record;
pub use gate::{Builder, Gate};
pub use layer::{GateLayer, GateService, ResponseFuture, SignedIn};

/// Property tests try the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { rng_seed: RngSeed::Fixed(9309), failure_persistence: None, ..Config::default() }
}
