//! The keys of a configuration file.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::actions::{Over, RuleAction};
use super::proxies::Trusted;
use super::settings::{FrontProxy, Listen};
use super::trap::TrapPath;
use super::value::{Headers, NameServer, Range, Span, Text, WebOrigin, WebUrl};
use crate::engine::agent::{AgentPattern, Class, Identity, Quirk};
use crate::engine::challenge::Strength;
use crate::engine::limit::Rate;
use crate::engine::net::{Asn, Country, HostPattern, Upstream};
use crate::engine::policy::{Decisions, Emails, Format, Mode, Per};
use crate::engine::request::{CookiePattern, MethodName, PathPattern};

/// Typed below a `[table]` by mistake, these would land in that table.
pub const TOP_LEVEL_KEYS: &[&str] = &[
    "proxy_protocol",
    "client_header",
    "listen",
    "upstream",
    "mode",
    "include",
    "trusted_proxies",
    "offline",
    "threads",
];
/// What an included file may hold: the things that add up.
pub const INCLUDABLE_KEYS: &[&str] =
    &["site", "include", "trusted_proxies", "allow", "block", "rule", "crawlers"];

pub type List<T> = Vec<Text<T>>;
pub type Located = Spanned<Text<String>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub listen: Option<Text<Listen>>,
    pub upstream: Option<Text<Upstream>>,
    pub mode: Option<Text<Mode>>,
    pub include: Vec<Located>,
    pub trusted_proxies: List<Trusted>,
    pub client_header: Option<Text<HeaderName>>,
    pub offline: bool,
    pub threads: Option<NonZeroUsize>,
    pub proxy_protocol: bool,
    pub tls: Option<TlsTable>,
    pub limits: LimitsTable,
    pub forward_auth: Option<Spanned<ForwardAuthTable>>,
    pub state: StateTable,
    pub admin: AdminTable,
    pub log: LogTable,
    pub site: Vec<Spanned<SiteTable>>,
    pub robots: RobotsTable,
    pub verify: VerifyTable,
    pub geo: GeoTable,
    pub challenge: ChallengeTable,
    pub trap: Option<TrapTable>,
    pub allow: AllowTable,
    pub block: BlockTable,
    pub rule: Vec<Spanned<RuleTable>>,
    pub crawlers: BTreeMap<String, Spanned<CrawlerTable>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SiteTable {
    pub hosts: List<HostPattern>,
    pub upstream: Option<Text<Upstream>>,
    pub mode: Option<Text<Mode>>,
    pub robots: RobotsTable,
    pub tls: Option<CertificateTable>,
    pub rule: Vec<Spanned<RuleTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TlsTable {
    pub listen: Option<Text<Listen>>,
    pub cert: Located,
    pub key: Located,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertificateTable {
    pub cert: Located,
    pub key: Located,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LimitsTable {
    pub connections: Option<NonZeroUsize>,
    pub header_bytes: Option<NonZeroU32>,
    pub header_time: Option<Text<Span>>,
    pub body_time: Option<Text<Span>>,
    pub idle_time: Option<Text<Span>>,
    pub connect_time: Option<Text<Span>>,
    pub upstream_time: Option<Text<Span>>,
    pub shutdown_time: Option<Text<Span>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForwardAuthTable {
    pub listen: Text<Listen>,
    pub proxy: Text<FrontProxy>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StateTable {
    pub redis: Option<Located>,
    pub password_file: Option<Located>,
    pub prefix: Option<Text<String>>,
    pub timeout: Option<Text<Span>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AdminTable {
    pub listen: Option<Spanned<Text<Listen>>>,
    pub token: Option<Located>,
    pub token_file: Option<Located>,
    pub hosts: List<HostPattern>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LogTable {
    pub decisions: Option<Text<Decisions>>,
    pub format: Option<Text<Format>>,
    pub file: Option<Located>,
    pub queries: bool,
    pub limit: Option<Text<Rate>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RobotsTable {
    pub file: Option<Located>,
    pub url: Option<Text<WebUrl>>,
    pub meta: Option<bool>,
    pub burst: Option<NonZeroU32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct VerifyTable {
    pub dns: List<NameServer>,
    pub ranges: BTreeMap<String, Located>,
    pub keys: BTreeMap<String, Located>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GeoTable {
    pub databases: Vec<Located>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ChallengeTable {
    pub secret_file: Option<Located>,
    pub page: Option<Located>,
    pub lifetime: Option<Text<Span>>,
    pub difficulty: Option<Spanned<u32>>,
    pub pass_limit: Option<Text<Rate>>,
    pub pass_burst: Option<NonZeroU32>,
    pub new_pass_limit: Option<Text<Rate>>,
    pub new_pass_burst: Option<NonZeroU32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrapTable {
    pub path: Text<TrapPath>,
    pub duration: Option<Text<Span>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AllowTable {
    pub ips: List<Range>,
    pub paths: List<PathPattern>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BlockTable {
    pub agents: Vec<Spanned<Text<AgentPattern>>>,
    pub ips: List<Range>,
    pub ip_files: Vec<Located>,
    pub classes: List<Class>,
    pub asns: Vec<Spanned<Text<Asn>>>,
    pub countries: Vec<Spanned<Text<Country>>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CrawlerTable {
    pub class: Option<Text<Class>>,
    pub operator: Option<String>,
    pub agents: Option<List<String>>,
    pub tokens: Option<List<String>>,
    pub quirks: Option<List<Quirk>>,
    pub ranges: Option<Vec<Located>>,
    pub dns: Option<List<String>>,
    pub keys: Option<List<WebOrigin>>,
    pub verify_as: Option<Located>,
}

/// Declares a table that holds the conditions, between some keys of its own. Serde's `flatten`
/// would do the same, but cannot refuse unknown keys.
macro_rules! with_conditions {
    ($name:ident { $($before:ident: $b:ty,)* } .. { $($after:ident: $a:ty,)* }) => {
        #[derive(Deserialize, Serialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            $(pub $before: $b,)*
            pub classes: Option<List<Class>>,
            pub crawlers: Option<List<String>>,
            pub agents: Option<List<AgentPattern>>,
            pub ips: Option<List<Range>>,
            pub identity: Option<List<Identity>>,
            pub asns: Option<List<Asn>>,
            pub countries: Option<List<Country>>,
            pub public: Option<bool>,
            pub hosts: Option<List<HostPattern>>,
            pub methods: Option<List<MethodName>>,
            pub paths: Option<List<PathPattern>>,
            pub disallowed: Option<bool>,
            pub headers: Option<Headers>,
            pub cookies: Option<List<CookiePattern>>,
            $(pub $after: $a,)*
        }
    };
}

with_conditions!(ConditionsTable {}..{});

with_conditions!(RuleTable {
    name: Option<Text<String>>,
    enabled: Option<bool>,
} .. {
    unless: Option<ConditionsTable>,
    limit: Option<Text<Rate>>,
    burst: Option<NonZeroU32>,
    per: Option<Text<Per>>,
    shared: Option<bool>,
    over: Option<Text<Over>>,
    action: Option<Text<RuleAction>>,
    strength: Option<Text<Strength>>,
    ban: Option<Text<Span>>,
    file: Option<Text<String>>,
    text: Option<String>,
    status: Option<u16>,
    content_type: Option<Text<HeaderValue>>,
    to: Option<Text<String>>,
    upstream: Option<Text<Upstream>>,
    emails: Option<Text<Emails>>,
    robots_tag: Option<Text<HeaderValue>>,
});
