//! Weighing the evidence for a crawler's claim. A privilege needs proof, calling a client an
//! impostor needs disproof, and "could not check" is neither.

use std::net::IpAddr;
use std::sync::Arc;

use super::Claimant;
use crate::engine::agent::{Identity, Quirk};
use crate::engine::published::PublishedList;
use crate::engine::time::{DAY_SECONDS, Moment};
use crate::engine::trace::Trace;

/// How long a list can disprove a claim. An older one may lack the operator's newest addresses.
const DISPROVES_FOR_SECONDS: u64 = 7 * DAY_SECONDS;

/// What DNS says of an address.
#[derive(Clone, Debug)]
pub enum Reverse {
    /// Its names, each with whether it resolves back to the address.
    #[cfg_attr(not(feature = "dns"), allow(dead_code))]
    Names(Arc<[(String, bool)]>),
    Unknown(&'static str),
}

/// What one method says of a claim. Of several findings, the greatest counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    No,
    Unknown,
    Yes,
}

impl Finding {
    /// The finding as it counts: a method that only proves has no say when it fails to.
    pub fn counted(self, only_proves: bool, trace: &mut Trace) -> Option<Self> {
        if only_proves && self == Self::No {
            trace
                .note("disproof", || "does not count, since this method is known only second-hand");
            return None;
        }
        Some(self)
    }
}

pub fn is_under(name: &str, suffix: &str) -> bool {
    name.strip_suffix(suffix).is_some_and(|head| head.is_empty() || head.ends_with('.'))
}

/// The identity that follows from the greatest finding.
pub fn identity(finding: Option<Finding>, claimant: &Claimant, trace: &mut Trace) -> Identity {
    match finding {
        Some(Finding::Yes) => Identity::Verified,
        Some(Finding::No) => match excuse(claimant) {
            Some(excuse) => {
                trace.note("disproof", || format!("does not count, since {excuse}"));
                Identity::Unverified
            }
            None => Identity::Impostor,
        },
        _ => Identity::Unverified,
    }
}

/// Why disproof does not count here. A forgotten setting must not lock the real crawler out.
fn excuse(claimant: &Claimant) -> Option<&'static str> {
    if !claimant.client.public {
        Some("the address is not public")
    } else if claimant.proxies.leaves_entries_unread(claimant.client, claimant.request.headers) {
        Some("forwarding entries were left unread")
    } else if claimant.proxies.has_unknown_via(
        claimant.client,
        claimant.request.peer,
        claimant.request.headers,
    ) {
        Some("Via names a proxy that is not trusted")
    } else {
        claimant
            .entry?
            .has(Quirk::RunsAnywhere)
            .then_some("this client also runs on people's own machines")
    }
}

/// `None` if the operator publishes no list.
pub fn by_lists(lists: &[Arc<PublishedList>], address: IpAddr, now: Moment) -> Option<Finding> {
    lists.iter().map(|list| by_list(list, address, now).0).max()
}

pub fn trace_lists(lists: &[Arc<PublishedList>], address: IpAddr, now: Moment, trace: &mut Trace) {
    for list in lists {
        trace.note("ranges", || {
            let failure = list.failure.load().as_deref().map(|failure| format!(" ({failure})"));
            format!(
                "{} {}{}",
                list.label(),
                by_list(list, address, now).1,
                failure.unwrap_or_default()
            )
        });
    }
}

fn by_list(list: &PublishedList, address: IpAddr, now: Moment) -> (Finding, &'static str) {
    let is_old =
        |fetched: Moment| now.seconds().saturating_sub(fetched.seconds()) > DISPROVES_FOR_SECONDS;
    match list.snapshot.load().as_deref() {
        None => (Finding::Unknown, "is not at hand"),
        Some(snapshot) if snapshot.lists(address) => (Finding::Yes, "lists the address"),
        Some(snapshot) if snapshot.fetched.is_some_and(is_old) => {
            (Finding::Unknown, "does not list the address, but is over a week old")
        }
        Some(_) => (Finding::No, "does not list the address"),
    }
}

pub fn by_dns(suffixes: &[String], reverse: &Reverse, trace: &mut Trace) -> Finding {
    let names = match reverse {
        Reverse::Names(names) => names,
        Reverse::Unknown(why) => {
            trace.note("reverse DNS", || format!("could not check: {why}"));
            return Finding::Unknown;
        }
    };
    let fitting =
        names.iter().filter(|(name, _)| suffixes.iter().any(|suffix| is_under(name, suffix)));
    let best = fitting.max_by_key(|(_, confirmed)| *confirmed);
    trace.note("reverse DNS", || match (best, names.first()) {
        (Some((name, true)), _) => format!("{name} resolves back to the address"),
        (Some((name, false)), _) => format!("{name} does not resolve back to the address"),
        (None, Some((name, _))) => format!("{name} is not under {}", suffixes.join(" or ")),
        (None, None) => "the address has no name".to_owned(),
    });
    if matches!(best, Some((_, true))) { Finding::Yes } else { Finding::No }
}
