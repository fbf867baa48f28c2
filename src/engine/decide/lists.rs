//! `[allow]` and `[block]`.

use compact_str::ToCompactString;

use super::Reason;
use crate::engine::net::networks;
use crate::engine::visit::Visit;

/// The key that lets the request through.
pub fn allowed(visit: &Visit) -> Option<&'static str> {
    let allow = &visit.policy.allow;
    if visit.comes_from(&allow.ips) {
        return Some("[allow] ips");
    }
    (!allow.paths.is_empty() && allow.paths.exempts(&visit.path)).then_some("[allow] paths")
}

pub fn blocked(visit: &Visit) -> Option<Reason> {
    let (block, class) = (&visit.policy.block, visit.agent.class);
    if block.classes.contains(&class) {
        return Some(Reason::Listed("classes", class.as_str().into()));
    }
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
