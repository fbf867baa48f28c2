//! What the gate learns from outside. A failure here degrades one check and never stops traffic.

pub mod connect;
#[cfg_attr(not(feature = "dns"), path = "no_dns.rs")]
pub mod dns;
pub mod fetch;
pub mod lists;
pub mod robots;
#[cfg(feature = "https")]
pub mod tls;

/// An error with all its causes, on one line.
pub fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut causes: Vec<_> =
        std::iter::successors(Some(error), |error| error.source()).map(|e| e.to_string()).collect();
    causes.dedup();
    causes.join(": ")
}
