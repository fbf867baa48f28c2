//! What concerns the process rather than its decisions: listeners, limits, TLS and the dashboard.

#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
mod access;
#[cfg(feature = "cli")]
mod certificates;
pub mod settings;

pub use self::access::Access;
#[cfg(feature = "cli")]
pub use self::certificates::Certificates;
