//! The shield: the last step before the site, which keeps it up for people under a swarm or a crowd.
//!
//! It learns what URLs cost (`costs`) and what the site's `usual` traffic is. Only the excess waits, for
//! a place in the `window`, and it is challenged only once `trials` have proven a swarm. None of these
//! knows another's inside; `admission` puts them together.
//!
//! Times are in seconds, work is in seconds of the site's time, and work per second is in workers.
//!
//! `{shared, simulation} > admission > {trials, usual, window} > arrival > {costs, past} > rate`

mod admission;
mod arrival;
mod costs;
mod past;
mod rate;
mod shared;
#[cfg(test)]
mod simulation;
mod trials;
mod usual;
mod window;

pub use self::admission::{InSiege, State, Status, StoredShield};
pub use self::arrival::{
    Answer, Arrival, Kind, Looks, Measurement, Outcome, Privilege, Refusal, Standing, Traits,
    Upload,
};
pub use self::costs::{StoredCosts, UrlWords};
pub use self::past::Past;
pub use self::shared::SharedShield;
#[cfg_attr(not(feature = "redis"), allow(unused_imports))]
pub use self::trials::{News, Relay};
#[cfg(feature = "cli")]
pub use self::window::MAX_WAITING;
pub use self::window::Ticket;
