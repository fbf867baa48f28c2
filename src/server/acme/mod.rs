//! Certificates by ACME (RFC 8555): one for each name, so that a name that fails holds back no other.
//!
//! Each part uses only those to its right: `tests > {front, renewal} > state > authority > {certificate, plan, store, transport}`.

mod authority;
mod certificate;
mod front;
mod plan;
mod renewal;
mod state;
mod store;
#[cfg(test)]
mod tests;
mod transport;

pub use self::front::answer;
pub use self::renewal::renew_until;
pub use self::state::Acme;
