//! The keys of a configuration file, and their defaults.

use std::collections::BTreeMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::time::Duration;

use http::HeaderName;
use serde::Deserialize;
use toml::Spanned;

use super::listen::Listen;
use super::rule::RuleTable;
use super::table::{DIFFICULTY, count, difficulty, megabytes, parsed, span, span_or_zero, tables};
use super::text::{List, Located, Text};
use super::values::{
    DomainName, Email, FrontProxy, NameServer, Range, Span, TrapPath, Trusted, WebOrigin, WebUrl,
};
use crate::engine::agent::{AgentPattern, Class, Evidence, Quirk};
use crate::engine::limit::Rate;
use crate::engine::net::{Asn, Country, HostPattern, Upstream};
use crate::engine::policy::{Decisions, Format, Mode, ShieldMode};
use crate::engine::request::{CookiePattern, PathPattern};

/// What an included file may hold: the keys whose values add up.
pub const INCLUDABLE_KEYS: &[&str] =
    &["site", "include", "trusted_proxies", "allow", "block", "rule", "crawlers"];

const ONE_A_SECOND: Rate = Rate { count: 1, period: Duration::from_secs(1) };

tables! {
    File {
        listen: Option<Text<Listen>>,
        upstream: Option<Text<Upstream>>,
        app: Option<Located>,
        mode: Option<Text<Mode>>,
        include: Vec<Located>,
        trusted_proxies: List<Trusted>,
        client_header: Option<Text<HeaderName>>,
        offline: bool,
        threads: Option<NonZeroUsize>,
        proxy_protocol: bool,
        contact: Option<Text<String>>,
        data_dir: Option<Located>,
        tls: Option<Spanned<TlsTable>>,
        limits: Limits,
        forward_auth: Option<Spanned<ForwardAuthTable>>,
        state: StateTable,
        admin: AdminTable,
        log: LogTable,
        history: Keep,
        notify: NotifyTable,
        site: Vec<Spanned<SiteTable>>,
        robots: RobotsTable,
        shield: ShieldTable,
        verify: VerifyTable,
        geo: GeoTable,
        challenge: ChallengeTable,
        trap: Option<TrapTable>,
        allow: AllowTable,
        block: BlockTable,
        rule: Vec<Spanned<RuleTable>>,
        crawlers: BTreeMap<String, Spanned<CrawlerTable>>,
    }

    SiteTable {
        hosts: List<HostPattern>,
        upstream: Option<Text<Upstream>>,
        app: Option<Located>,
        mode: Option<Text<Mode>>,
        robots: RobotsTable,
        shield: ShieldTable,
        tls: Option<CertificateTable>,
        allow: Option<AllowTable>,
        block: Option<BlockTable>,
        rule: Vec<Spanned<RuleTable>>,
    }

    TlsTable {
        listen: Option<Text<Listen>>,
        cert: Option<Located>,
        key: Option<Located>,
        acme: List<DomainName>,
        acme_email: Option<Text<Email>>,
        acme_directory: Option<Text<WebUrl>>,
    }

    #[derive(Clone, Copy, Debug, PartialEq)]
    Limits {
        connections: usize as "count" = 16_384,
        header_bytes: u32 as "count" = 64 << 10,
        header_time: Duration as "span" = Duration::from_secs(20),
        body_time: Duration as "span" = Duration::from_secs(60),
        // Longer than the 60 s of common load balancers, so that they close first.
        idle_time: Duration as "span" = Duration::from_secs(75),
        connect_time: Duration as "span" = Duration::from_secs(3),
        upstream_time: Duration as "span" = Duration::from_secs(60),
        // Shorter than the 30 s that Kubernetes grants.
        shutdown_time: Duration as "span" = Duration::from_secs(25),
    }

    StateTable {
        redis: Option<Located>,
        password_file: Option<Located>,
        prefix: String as "parsed" = "crawlgate".to_owned(),
        timeout: Duration as "span" = Duration::from_millis(100),
    }

    AdminTable {
        listen: Option<Text<Listen>>,
        token: Option<Located>,
        token_file: Option<Located>,
        hosts: List<HostPattern>,
    }

    LogTable {
        decisions: Decisions as "parsed" = Decisions::Refusals,
        format: Format as "parsed" = Format::Text,
        file: Option<Located>,
        queries: bool,
        limit: Option<Text<Rate>>,
    }

    /// How much history is kept. A span of zero turns its part off.
    #[derive(Clone, Copy, Debug, PartialEq)]
    Keep {
        #[serde(rename = "keep")]
        totals: Duration as "span_or_zero" = Duration::from_hours(90 * 24),
        /// For all that holds addresses.
        #[serde(rename = "keep_clients")]
        clients: Duration as "span_or_zero" = Duration::from_hours(7 * 24),
        #[serde(rename = "megabytes")]
        bytes: u64 as "megabytes" = 256 << 20,
    }

    NotifyTable {
        url: Option<Located>,
    }

    #[derive(Clone)]
    RobotsTable {
        file: Option<Located>,
        url: Option<Text<WebUrl>>,
        meta: Option<bool>,
        conduct: Option<bool>,
        announce: Option<bool>,
        burst: Option<NonZeroU32>,
    }

    #[derive(Clone)]
    ShieldTable {
        mode: Option<Text<ShieldMode>>,
        concurrency: Option<NonZeroUsize>,
        sessions: Option<List<CookiePattern>>,
        copies: Option<bool>,
    }

    VerifyTable {
        dns: List<NameServer>,
        ranges: BTreeMap<String, Located>,
        keys: BTreeMap<String, Located>,
    }

    GeoTable {
        databases: Vec<Located>,
    }

    ChallengeTable {
        secret_file: Option<Located>,
        page: Option<Located>,
        lifetime: Duration as "span" = Duration::from_hours(12),
        difficulty: u32 as "difficulty" = DIFFICULTY,
        pass_limit: Rate as "parsed" = ONE_A_SECOND,
        pass_burst: u32 as "count" = 60,
        new_pass_limit: Rate as "parsed" = ONE_A_SECOND,
        new_pass_burst: u32 as "count" = 100,
    }

    AllowTable {
        ips: List<Range>,
        paths: List<PathPattern>,
    }

    BlockTable {
        agents: List<AgentPattern>,
        ips: List<Range>,
        ip_files: Vec<Located>,
        agent_files: Vec<Located>,
        except: Vec<Located>,
        classes: List<Class>,
        asns: List<Asn>,
        countries: List<Country>,
    }

    CrawlerTable {
        class: Option<Text<Class>>,
        operator: Option<String>,
        agents: Option<List<String>>,
        tokens: Option<List<String>>,
        quirks: Option<List<Quirk>>,
        ranges: Option<Vec<Located>>,
        dns: Option<List<String>>,
        keys: Option<List<WebOrigin>>,
        verify_as: Option<Located>,
        second_hand: Option<List<Evidence>>,
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertificateTable {
    pub cert: Located,
    pub key: Located,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ForwardAuthTable {
    pub listen: Text<Listen>,
    pub proxy: Text<FrontProxy>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrapTable {
    pub path: Text<TrapPath>,
    pub duration: Option<Text<Span>>,
}
