//! `[allow]` and `[block]`.

use compact_str::ToCompactString;

use super::Reason;
use crate::engine::net::networks;
use crate::engine::policy::Block;
use crate::engine::visit::Visit;

/// The key that lets the request through.
pub fn allowed(visit: &Visit) -> Option<&'static str> {
    visit.allows().find_map(|allow| {
        if visit.comes_from(&allow.ips) {
            return Some("[allow] ips");
        }
        (!allow.paths.is_empty() && allow.paths.exempts(&visit.path)).then_some("[allow] paths")
    })
}

/// A name under `except` passes for now, since its proof comes later.
pub fn blocked(visit: &Visit) -> Option<Reason> {
    visit.blocks().find_map(|block| {
        by_kind(block, visit).filter(|_| !is_excepted(visit)).or_else(|| by_entry(block, visit))
    })
}

/// What blocks a name under `except` that could have been proved, and was not.
pub fn blocked_without_proof(visit: &Visit) -> Option<Reason> {
    visit.unproved_methods().filter(|_| is_excepted(visit))?;
    let Reason::Listed(key, entry) = visit.blocks().find_map(|block| by_kind(block, visit))? else {
        return None;
    };
    Some(Reason::Listed(key, entry + "; `except` needs a verified name"))
}

fn is_excepted(visit: &Visit) -> bool {
    visit.agent.name.as_ref().is_some_and(|name| visit.blocks().any(|block| block.excepts(name)))
}

/// The keys that `except` applies to.
fn by_kind(block: &Block, visit: &Visit) -> Option<Reason> {
    let class = visit.agent.class;
    if block.classes.contains(&class) {
        return Some(Reason::Listed("classes", class.as_str().into()));
    }
    let is_personal = |name: &str| visit.agent.is_personal(&visit.words, name);
    let entry =
        block.agent_lists.iter().find_map(|list| list.find_agent(&visit.words, is_personal))?;
    Some(Reason::Listed("agent_files", entry.into()))
}

fn by_entry(block: &Block, visit: &Visit) -> Option<Reason> {
    if let Some(entry) = block.agents.find(&visit.words) {
        return Some(Reason::Listed("agents", entry.into()));
    }
    let address = visit.client.address?;
    if block.ips.contains(address) {
        return Some(Reason::Listed("ips", address.to_compact_string()));
    }
    // Lists made for firewalls hold the private ranges, which here are the site's own network.
    if let Some(list) = block.lists.iter().find(|list| list.lists(address))
        && !networks::is_private(address)
    {
        return Some(Reason::Listed("ip_files", list.public_name().into()));
    }
    let geo = &visit.policy.geo;
    if !block.asns.is_empty()
        && let Some(asn) = geo.asn(address).filter(|asn| block.asns.contains(asn))
    {
        return Some(Reason::Listed("asns", asn.0.to_compact_string()));
    }
    let country = (!block.countries.is_empty()).then(|| geo.country(address))??;
    block
        .countries
        .contains(&country)
        .then(|| Reason::Listed("countries", country.to_compact_string()))
}
