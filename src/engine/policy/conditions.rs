//! What a rule can ask of a request.

use crate::engine::agent::{AgentList, Class, Identity};
use crate::engine::net::{Asn, Country, HostPattern, IpSet};
use crate::engine::request::{CookiePattern, HeaderPattern, MethodName, PathSet, Request};
use crate::engine::visit::Visit;

/// A list means any of its entries.
#[derive(Debug)]
pub enum Condition {
    Classes(Vec<Class>),
    Identity(Vec<Identity>),
    Public(bool),
    Methods(Vec<MethodName>),
    Crawlers(Vec<String>),
    Ips(IpSet),
    Hosts(Vec<HostPattern>),
    Agents(AgentList),
    Headers(Vec<HeaderPattern>),
    Cookies(Vec<CookiePattern>),
    Paths(PathSet),
    Disallowed(bool),
    Asns(Vec<Asn>),
    Countries(Vec<Country>),
}

/// What a match would do to the client, which decides how doubt is settled.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Restriction,
    Exemption,
}

impl Condition {
    pub fn key(&self) -> &'static str {
        match self {
            Self::Classes(_) => "classes",
            Self::Public(_) => "public",
            Self::Identity(_) => "identity",
            Self::Asns(_) => "asns",
            Self::Countries(_) => "countries",
            Self::Methods(_) => "methods",
            Self::Crawlers(_) => "crawlers",
            Self::Ips(_) => "ips",
            Self::Hosts(_) => "hosts",
            Self::Agents(_) => "agents",
            Self::Headers(_) => "headers",
            Self::Cookies(_) => "cookies",
            Self::Paths(_) => "paths",
            Self::Disallowed(_) => "disallowed",
        }
    }

    /// Whether caches, which go by URL and method, can tell where it holds.
    pub fn is_about_url(&self) -> bool {
        matches!(self, Self::Paths(_) | Self::Hosts(_) | Self::Methods(_) | Self::Disallowed(_))
    }

    /// False where a log leaves out what it asks about.
    pub fn is_logged(&self, request: &Request) -> bool {
        match self {
            Self::Cookies(_) => false,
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
            Self::Methods(methods) => methods.iter().any(|method| method.0 == request.method),
            Self::Crawlers(names) => agent.name.as_ref().is_some_and(|name| {
                names.iter().any(|one| one == "*" || name.eq_ignore_ascii_case(one))
            }),
            Self::Ips(ranges) => visit.comes_from(ranges),
            Self::Hosts(hosts) => hosts.iter().any(|host| host.matches(request.host())),
            Self::Agents(agents) => agents.find(&visit.words).is_some(),
            Self::Headers(headers) => headers.iter().any(|header| header.matches(request)),
            Self::Cookies(cookies) => cookies.iter().any(|cookie| cookie.matches(request)),
            Self::Paths(paths) if purpose == Purpose::Restriction => paths.catches(&visit.path),
            Self::Paths(paths) => paths.exempts(&visit.path),
            Self::Disallowed(wanted) => visit.star_disallows(&visit.path) == *wanted,
        }
    }
}
