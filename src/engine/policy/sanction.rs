//! Bans, and the marks that the trap leaves.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use super::sites::Mode;
use crate::engine::text::named_enum;
use crate::engine::time::Moment;

named_enum! {
    Kind, "sanction" {
        Ban = "ban",
        Mark = "mark",
    }
}

/// A banned or marked address. What a site only observes is kept apart from what is enforced.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Subject {
    pub kind: Kind,
    pub mode: Mode,
    pub address: IpAddr,
}

/// A new ban or mark, with the rule that imposes it.
#[derive(Clone, Debug)]
pub struct Sanction {
    pub subject: Subject,
    pub span: Duration,
    pub rule: Arc<str>,
}

/// When a ban or mark ends, and the rule that caused it.
#[derive(Clone, Debug)]
pub struct Term {
    pub until: Moment,
    pub rule: Arc<str>,
}

/// `[trap]`
#[derive(Debug)]
pub struct Trap {
    pub path: Arc<str>,
    pub span: Duration,
}
