//! Weighing the evidence for a crawler's claim. A privilege needs proof, calling a client an
//! impostor needs disproof, and "could not check" is neither.

use std::net::IpAddr;
use std::sync::Arc;

use crate::engine::agent::{Identity, Quirk};
use crate::engine::published::PublishedList;
use crate::engine::time::{DAY_SECONDS, Moment};
use crate::engine::trace::Trace;
use crate::engine::visit::Visit;

/// An older list may lack the operator's newest addresses.
const DISPROVES_FOR_SECONDS: u64 = 7 * DAY_SECONDS;

/// What DNS says of an address.
#[derive(Clone, Debug)]
pub enum Reverse {
    /// Its names, each with whether it resolves back to the address.
    Names(Arc<[(String, bool)]>),
    Unknown(&'static str),
}

/// Ordered so that the greatest of several findings is their sum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    No,
    Unknown,
    Yes,
}

pub fn is_under(name: &str, suffix: &str) -> bool {
    name.strip_suffix(suffix).is_some_and(|head| head.is_empty() || head.ends_with('.'))
}

/// Judges by the lists at hand and by `reverse`.
pub fn assess(
    visit: &Visit,
    reverse: impl FnOnce() -> Reverse,
    now: Moment,
    trace: &mut Trace,
) -> Identity {
    let (Some(entry), Some(address)) = (visit.agent.entry, visit.client.address) else {
        return Identity::Unverified;
    };
    let mut finding =
        entry.methods.ranges.iter().map(|list| by_list(list, address, now, trace)).max();
    if finding != Some(Finding::Yes) && !entry.methods.dns.is_empty() {
        finding = finding.max(Some(by_dns(&entry.methods.dns, &reverse(), trace)));
    }
    match finding {
        Some(Finding::Yes) => Identity::Verified,
        Some(Finding::No) => match excuse(visit) {
            Some(excuse) => {
                trace.note("disproof", || format!("does not count, since {excuse}"));
                Identity::Unverified
            }
            None => Identity::Impostor,
        },
        _ => Identity::Unverified,
    }
}

/// A forgotten setting must not lock the real crawler out.
fn excuse(visit: &Visit) -> Option<&'static str> {
    if !visit.client.public {
        Some("the address is not public")
    } else if visit.policy.proxies.leaves_entries_unread(visit.client, visit.request.headers) {
        Some("forwarding entries were left unread")
    } else {
        visit
            .agent
            .has(Quirk::RunsAnywhere)
            .then_some("this client also runs on people's own machines")
    }
}

fn by_list(list: &PublishedList, address: IpAddr, now: Moment, trace: &mut Trace) -> Finding {
    let is_old =
        |fetched: Moment| now.seconds().saturating_sub(fetched.seconds()) > DISPROVES_FOR_SECONDS;
    let (finding, says) = match list.snapshot.load().as_deref() {
        None => (Finding::Unknown, "is not at hand"),
        Some(snapshot) if snapshot.lists(address) => (Finding::Yes, "lists the address"),
        Some(snapshot) if snapshot.fetched.is_some_and(is_old) => {
            (Finding::Unknown, "does not list the address, but is over a week old")
        }
        Some(_) => (Finding::No, "does not list the address"),
    };
    trace.note("ranges", || match list.failure.load().as_deref() {
        Some(failure) => format!("{} {says} ({failure})", list.label()),
        None => format!("{} {says}", list.label()),
    });
    finding
}

fn by_dns(suffixes: &[String], reverse: &Reverse, trace: &mut Trace) -> Finding {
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
