//! Whether one condition holds for a request.

use super::Visit;
use crate::engine::policy::{Condition, Scheme};
use crate::engine::request::Request;

/// What a match would do to the client, which decides how doubt is settled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Restriction,
    Exemption,
}

impl Condition {
    /// False where a log leaves out what it asks about.
    pub fn is_logged(&self, request: &Request) -> bool {
        match self {
            Self::Cookies(_) | Self::Pass(_) => false,
            Self::Posing(_) => request.knows(&http::header::ACCEPT_LANGUAGE),
            Self::Scheme(_) => request.tls,
            Self::Hosts(_) => !request.authority.is_empty(),
            Self::Headers(headers) => headers.iter().all(|header| request.knows(&header.name)),
            _ => true,
        }
    }

    pub fn holds(&self, visit: &Visit, purpose: Purpose) -> bool {
        let (request, agent) = (&visit.request, &visit.agent);
        let (address, geo) = (visit.client.address, &visit.policy.geo);
        match self {
            Self::Classes(classes) => classes.contains(&agent.class),
            Self::Identity(identities) => identities.contains(&visit.identity),
            Self::Asns(asns) => {
                address.and_then(|address| geo.asn(address)).is_some_and(|asn| asns.contains(&asn))
            }
            Self::Countries(countries) => address
                .and_then(|address| geo.country(address))
                .is_some_and(|country| countries.contains(&country)),
            Self::Public(public) => visit.client.public == *public,
            Self::Posing(posing) => visit.posing.is_some() == *posing,
            Self::Scheme(schemes) => {
                schemes.contains(if visit.https { &Scheme::Https } else { &Scheme::Http })
            }
            Self::Methods(methods) => methods.iter().any(|method| method.0 == request.method),
            Self::Crawlers(names) => agent.name.as_ref().is_some_and(|name| {
                names.iter().any(|one| one == "*" || name.eq_ignore_ascii_case(one))
            }),
            Self::Ips(ranges) => visit.comes_from(ranges),
            Self::Hosts(hosts) => hosts.iter().any(|host| host.matches(request.host())),
            Self::Agents(agents) => agents.find(&visit.words).is_some(),
            Self::Headers(headers) => headers.iter().any(|header| header.matches(request)),
            Self::Cookies(cookies) => cookies.iter().any(|cookie| cookie.matches(request)),
            Self::Pass(test) => visit.has_passed(test.strength) == test.is_held,
            Self::Paths(paths) if purpose == Purpose::Restriction => paths.catches(&visit.path),
            Self::Paths(paths) => paths.exempts(&visit.path),
            Self::Disallowed(wanted) => visit.star_disallows(&visit.path) == *wanted,
        }
    }
}
