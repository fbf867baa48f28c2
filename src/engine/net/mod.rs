//! Addresses, ranges and host names.

mod geo;
mod hosts;
pub mod networks;
mod ranges;
mod upstream;

pub use self::geo::{Asn, Country, Geo};
pub use self::hosts::{HostPattern, Hosts};
pub use self::ranges::{IpSet, parse_range, parse_span};
pub use self::upstream::{Upstream, socket_path};
