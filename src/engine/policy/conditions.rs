//! What a rule can ask of a request.

use crate::engine::agent::{AgentList, Class, Identity};
use crate::engine::challenge::Strength;
use crate::engine::net::{Asn, Country, HostPattern, IpSet};
use crate::engine::request::{CookiePattern, HeaderPattern, MethodName, PathSet};
use crate::engine::text::named_enum;

named_enum! {
    /// How the visitor reached us, or a trusted proxy.
    Scheme, "scheme" {
        Http = "http",
        Https = "https",
    }
}

/// One key of a rule or of its `unless`. A list means any of its entries.
#[derive(Debug)]
pub enum Condition {
    Classes(Vec<Class>),
    Identity(Vec<Identity>),
    Public(bool),
    Posing(bool),
    Scheme(Vec<Scheme>),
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
    Pass(PassTest),
}

/// `pass`: whether the client holds a pass of at least this strength.
#[derive(Debug)]
pub struct PassTest {
    pub is_held: bool,
    pub strength: Strength,
}

impl PassTest {
    /// A test that any pass meets.
    pub fn any(&is_held: &bool) -> Self {
        Self { is_held, strength: Strength::Redirect }
    }
}

impl Condition {
    pub fn key(&self) -> &'static str {
        match self {
            Self::Classes(_) => "classes",
            Self::Public(_) => "public",
            Self::Posing(_) => "posing",
            Self::Scheme(_) => "scheme",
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
            Self::Pass(_) => "pass",
            Self::Paths(_) => "paths",
            Self::Disallowed(_) => "disallowed",
        }
    }

    /// Whether caches, which go by URL and method, can tell where it holds.
    pub fn is_about_url(&self) -> bool {
        matches!(
            self,
            Self::Paths(_)
                | Self::Scheme(_)
                | Self::Hosts(_)
                | Self::Methods(_)
                | Self::Disallowed(_)
        )
    }
}
