//! Proof of a crawler's name, by published ranges, reverse DNS or a signature.

mod proof;
mod signature;

#[cfg_attr(not(feature = "dns"), allow(unused_imports))]
pub use self::proof::{Finding, Reverse, by_dns, by_lists, identity, is_under, trace_lists};
pub use self::signature::{SIGNATURE_INPUT, Signature};
use crate::engine::agent::{Catalogue, Entry};
use crate::engine::request::{Client, Proxies, Request};

/// A request whose sender is to be proved.
pub struct Claimant<'a> {
    pub request: Request<'a>,
    pub client: Client,
    pub https: bool,
    /// The catalogued client that its User-Agent names.
    pub entry: Option<&'a Entry>,
    pub catalogue: &'a Catalogue,
    pub proxies: &'a Proxies,
}
