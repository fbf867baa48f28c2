//! The keys of a configuration file.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};

use http::HeaderName;
use serde::Deserialize;
use toml::Spanned;

use super::listen::Listen;
use super::rule::RuleTable;
use super::text::{List, Located, Text};
use super::values::{
    DomainName, Email, FrontProxy, NameServer, Range, Retention, Span, TrapPath, Trusted,
    WebOrigin, WebUrl,
};
use crate::engine::agent::{AgentPattern, Class, Evidence, Quirk};
use crate::engine::limit::Rate;
use crate::engine::net::{Asn, Country, HostPattern, Upstream};
use crate::engine::policy::{Decisions, Format, Mode, ShieldMode};
use crate::engine::request::{CookiePattern, PathPattern};

/// What an included file may hold: the keys whose values add up.
pub const INCLUDABLE_KEYS: &[&str] =
    &["site", "include", "trusted_proxies", "allow", "block", "rule", "crawlers"];

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct File {
    pub listen: Option<Text<Listen>>,
    pub upstream: Option<Text<Upstream>>,
    pub app: Option<Located>,
    pub mode: Option<Text<Mode>>,
    pub include: Vec<Located>,
    pub trusted_proxies: List<Trusted>,
    pub client_header: Option<Text<HeaderName>>,
    pub offline: bool,
    pub threads: Option<NonZeroUsize>,
    pub proxy_protocol: bool,
    pub contact: Option<Text<String>>,
    pub data_dir: Option<Located>,
    pub tls: Option<Spanned<TlsTable>>,
    pub limits: LimitsTable,
    pub forward_auth: Option<Spanned<ForwardAuthTable>>,
    pub state: StateTable,
    pub admin: AdminTable,
    pub log: LogTable,
    pub history: HistoryTable,
    pub notify: NotifyTable,
    pub site: Vec<Spanned<SiteTable>>,
    pub robots: RobotsTable,
    pub shield: ShieldTable,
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
    pub app: Option<Located>,
    pub mode: Option<Text<Mode>>,
    pub robots: RobotsTable,
    pub shield: ShieldTable,
    pub tls: Option<CertificateTable>,
    pub allow: Option<AllowTable>,
    pub block: Option<BlockTable>,
    pub rule: Vec<Spanned<RuleTable>>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TlsTable {
    pub listen: Option<Text<Listen>>,
    pub cert: Option<Located>,
    pub key: Option<Located>,
    pub acme: List<DomainName>,
    pub acme_email: Option<Text<Email>>,
    pub acme_directory: Option<Text<WebUrl>>,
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
    pub listen: Option<Text<Listen>>,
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
pub struct HistoryTable {
    pub keep: Option<Text<Retention>>,
    pub keep_clients: Option<Text<Retention>>,
    pub megabytes: Option<NonZeroU32>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NotifyTable {
    pub url: Option<Located>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RobotsTable {
    pub file: Option<Located>,
    pub url: Option<Text<WebUrl>>,
    pub meta: Option<bool>,
    pub conduct: Option<bool>,
    pub announce: Option<bool>,
    pub burst: Option<NonZeroU32>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ShieldTable {
    pub mode: Option<Text<ShieldMode>>,
    pub concurrency: Option<NonZeroUsize>,
    pub sessions: Option<List<CookiePattern>>,
    pub copies: Option<bool>,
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
    pub agents: List<AgentPattern>,
    pub ips: List<Range>,
    pub ip_files: Vec<Located>,
    pub agent_files: Vec<Located>,
    pub except: Vec<Located>,
    pub classes: List<Class>,
    pub asns: List<Asn>,
    pub countries: List<Country>,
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
    pub second_hand: Option<List<Evidence>>,
}
