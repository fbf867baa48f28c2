//! Bans, and the marks that the trap leaves.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::sites::Mode;
use crate::engine::net::networks;
use crate::engine::text::named_enum;
use crate::engine::visit::Visit;

named_enum! {
    Kind, "sanction" {
        Ban = "ban",
        Mark = "mark",
    }
}

/// What an address is held to. What a site only observes is kept apart from what is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Subject {
    pub kind: Kind,
    pub mode: Mode,
    pub address: IpAddr,
}

impl Subject {
    /// `None` for an address that many may share.
    pub fn of(kind: Kind, visit: &Visit) -> Option<Self> {
        let address = networks::host_prefix(visit.client.address.filter(|_| visit.client.public)?);
        Some(Self { kind, mode: visit.site.mode, address })
    }
}

#[derive(Clone, Debug)]
pub struct Sanction {
    pub subject: Subject,
    pub span: Duration,
    pub rule: Arc<str>,
}

/// `[trap]`
#[derive(Debug)]
pub struct Trap {
    pub path: Arc<str>,
    pub span: Duration,
}
