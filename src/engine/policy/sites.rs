//! Everything that decisions are made from, compiled from the configuration.

use std::sync::Arc;

use super::app::App;
use super::rule::Rule;
use super::sanction::Trap;
use super::shield::ShieldSettings;
use crate::engine::agent::{AgentList, Browsers, Catalogue, Class, Entry};
use crate::engine::challenge::Challenges;
use crate::engine::net::{Asn, Country, Geo, Hosts, IpSet, Upstream};
use crate::engine::published::PublishedList;
use crate::engine::request::{PathSet, Proxies, Request};
use crate::engine::robots::{Amendments, Robots};
use crate::engine::text::{Words, named_enum};

named_enum! {
    /// Whether decisions are carried out.
    #[derive(Default)]
    Mode, "mode" {
        /// Carry decisions out.
        #[default]
        Enforce = "enforce",
        /// Decide and log, but change nothing.
        Observe = "observe",
    }
}

#[derive(Debug)]
pub struct Policy {
    pub catalogue: Catalogue,
    pub browsers: Browsers,
    /// An address or URL for refusals to show.
    pub contact: Option<Arc<str>>,
    pub geo: Geo,
    pub challenges: Arc<Challenges>,
    pub trap: Option<Trap>,
    /// The lists that every request may be checked against, rather than only a crawler's claim.
    pub address_lists: Vec<Arc<PublishedList>>,
    pub proxies: Proxies,
    pub allow: Allow,
    pub block: Block,
    pub sites: Sites,
}

#[derive(Debug)]
pub struct Sites {
    /// The top level of the configuration, for every host that no `[[site]]` lists.
    pub main: Site,
    pub others: Vec<Site>,
    pub by_host: Hosts<usize>,
}

#[derive(Debug)]
pub struct Allow {
    pub ips: IpSet,
    pub paths: PathSet,
}

#[derive(Debug)]
pub struct Block {
    pub agents: AgentList,
    pub agent_lists: Vec<Arc<PublishedList>>,
    /// Names that `classes` and `agent_lists` spare.
    pub except: Vec<String>,
    pub classes: Vec<Class>,
    pub ips: IpSet,
    pub lists: Vec<Arc<PublishedList>>,
    pub asns: Vec<Asn>,
    pub countries: Vec<Country>,
}

#[derive(Debug, Default)]
pub struct Site {
    /// Its first host; empty for the top level.
    pub name: String,
    /// Names this site's budgets, alike across reloads.
    pub scope: u64,
    pub mode: Mode,
    pub upstream: Option<Arc<Upstream>>,
    pub app: Option<Arc<App>>,
    pub robots: RobotsSource,
    /// `[robots] announce`
    pub announces: bool,
    pub amendments: Arc<Amendments>,
    /// The app's routes alone, for while there is no copy of robots.txt.
    pub routes_alone: Option<Arc<Robots>>,
    pub robots_burst: u32,
    /// `[robots] meta`
    pub page_rules: bool,
    /// `[robots] conduct`
    pub conduct: bool,
    pub shield: ShieldSettings,
    /// A `[[site]]`'s own entries, which add to the policy's.
    pub allow: Option<Allow>,
    pub block: Option<Block>,
    pub flood: Option<Arc<Rule>>,
    pub own_rules: Vec<Arc<Rule>>,
    pub before_robots: Vec<Arc<Rule>>,
    pub after_robots: Vec<Arc<Rule>>,
    /// Whether any rule needs robots.txt for a browser's request that is no page load.
    pub rules_read_robots: bool,
}

#[derive(Clone, Debug, Default)]
pub enum RobotsSource {
    /// Ask the site itself.
    #[default]
    Site,
    /// May hold `{host}`.
    Url(String),
    /// From a file or a string; the gate serves it.
    Fixed { name: String, robots: Arc<Robots> },
}

impl Policy {
    /// Every list and key directory, once each.
    pub fn published_lists(&self) -> impl Iterator<Item = &Arc<PublishedList>> {
        let methods = self.catalogue.entries().iter().map(|entry| &entry.methods);
        let of_crawlers = methods.flat_map(|methods| {
            methods.ranges.iter().chain(methods.keys.iter().map(|(_, list)| list))
        });
        let mut seen = std::collections::HashSet::new();
        self.sites
            .blocks()
            .chain([&self.block])
            .flat_map(Block::published)
            .chain(&self.proxies.published)
            .chain(of_crawlers)
            .filter(move |list| seen.insert(&list.name))
    }

    pub fn has_upstream(&self) -> bool {
        self.sites.all().any(|site| site.upstream.is_some())
    }
}

impl Block {
    pub fn goes_by_name(&self) -> bool {
        !(self.agents.len() == 0
            && self.agent_lists.is_empty()
            && self.except.is_empty()
            && self.classes.is_empty())
    }

    pub fn published(&self) -> impl Iterator<Item = &Arc<PublishedList>> {
        self.lists.iter().chain(&self.agent_lists)
    }

    /// Whether these together refuse a client that sends `name`, even once it is verified.
    pub fn refuse(blocks: &[&Self], entry: Option<&Entry>, name: &str) -> bool {
        let words = Words::new(name.as_bytes());
        let is_excepted =
            blocks.iter().any(|block| block.excepts(entry.map_or(name, |entry| &entry.name)));
        blocks.iter().any(|block| {
            let by_kind = entry.is_some_and(|entry| block.classes.contains(&entry.class))
                || block
                    .agent_lists
                    .iter()
                    .any(|list| list.find_agent(&words, |_| false).is_some());
            (by_kind && !is_excepted) || block.agents.find(&words).is_some()
        })
    }

    pub fn excepts(&self, name: &str) -> bool {
        self.except.iter().any(|one| one.eq_ignore_ascii_case(name))
    }
}

impl Sites {
    pub fn all(&self) -> impl Iterator<Item = &Site> {
        std::iter::once(&self.main).chain(&self.others)
    }

    /// The `[[site]]`s' own `[block]` tables.
    pub fn blocks(&self) -> impl Iterator<Item = &Block> {
        self.others.iter().filter_map(|site| site.block.as_ref())
    }

    /// Leaves out a top level that only holds what the `[[site]]`s share.
    pub fn serving(&self) -> impl Iterator<Item = &Site> {
        self.all().skip(usize::from(!self.others.is_empty() && self.main.upstream.is_none()))
    }

    /// Also says whether the configuration names this very host.
    pub fn find(&self, request: &Request) -> (&Site, bool) {
        if self.others.is_empty() {
            return (&self.main, false);
        }
        self.by_host
            .find(request.host())
            .map_or((&self.main, false), |(&index, named)| (&self.others[index], named))
    }
}

impl Site {
    pub fn title(&self) -> String {
        if self.name.is_empty() { "the site".to_owned() } else { self.name.clone() }
    }

    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.flood
            .iter()
            .chain(&self.own_rules)
            .chain(&self.before_robots)
            .chain(&self.after_robots)
            .map(|rule| &**rule)
    }
}

impl std::fmt::Display for RobotsSource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Site => "the site itself",
            Self::Url(name) | Self::Fixed { name, .. } => name,
        })
    }
}
