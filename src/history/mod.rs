//! What happened, for the owner to look back on: totals, sieges and single refusals.
//!
//! Requests are added up in memory (`recorder`), and a thread of the gate's writes them to SQLite each
//! second (`store`). A replay makes the same `Summary` from a log.
//!
//! `recorder > {findings, queries, writing} > store > {sampler, summary} > signature > totals > {observation, decision} > url_kind`

mod decision;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub mod findings;
mod observation;
mod queries;
mod recorder;
mod sampler;
mod signature;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod store;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
mod summary;
mod totals;
mod url_kind;
mod writing;

#[cfg(feature = "cli")]
pub use self::decision::Decision;
#[cfg_attr(not(feature = "cli"), allow(unused_imports))]
pub use self::observation::{Observation, Who};
pub use self::recorder::History;
pub use self::store::{FILE, Store};
#[cfg_attr(not(feature = "cli"), allow(unused_imports))]
pub use self::summary::{Summary, Timeline};
#[cfg_attr(not(feature = "cli"), allow(unused_imports))]
pub use self::totals::{Counts, Topic};
