//! Certificates by ACME (RFC 8555): one for each name, so that a name that fails holds back no other.
//!
//! Each part uses only those to its right: `{front, renewal} > state > authority > {certificate, store, transport}`.

mod authority;
mod certificate;
mod front;
mod renewal;
mod state;
mod store;
mod transport;

pub use self::front::Front;
pub use self::renewal::renew_until;
pub use self::state::Acme;
