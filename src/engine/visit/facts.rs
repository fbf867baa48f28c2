//! Identifying a request: everything known about who is asking for what.

use std::sync::OnceLock;

use http::{HeaderName, header};

use super::navigation;
use super::posing::Posing;
use crate::engine::agent::{Agent, Class, Identity, Methods};
use crate::engine::challenge::{Dropped, Token};
use crate::engine::net::{IpSet, networks};
use crate::engine::policy::{
    Allow, Block, Kind, Policy, RobotsSource, Rule, Sanction, Site, Subject,
};
use crate::engine::request::{Client, Path, Request, is_fediverse_type, list_items};
use crate::engine::robots::{Author, Robots};
use crate::engine::text::Words;
use crate::engine::time::Moment;
use crate::engine::verify::Claimant;
use crate::engine::visitors::Conduct;

static X_API_KEY: HeaderName = HeaderName::from_static("x-api-key");

/// A request, with all that is known of who is asking.
#[derive(Debug)]
pub struct Visit<'a> {
    pub policy: &'a Policy,
    pub site: &'a Site,
    /// Whether the configuration lists this very Host, so that no client invented it.
    pub host_is_named: bool,
    pub request: Request<'a>,
    pub client: Client,
    /// Whether the visitor used HTTPS, to us or to a trusted proxy.
    pub https: bool,
    pub words: Words,
    pub agent: Agent<'a>,
    pub posing: Option<Posing<'a>>,
    /// What made it a crawler; `None` until the caller has looked.
    pub conduct: Option<Conduct>,
    pub path: Path,
    /// Unverified until the caller has looked.
    pub identity: Identity,
    /// `None` until the caller has a copy.
    pub robots: Option<&'a Robots>,
    pub page_load: bool,
    /// Whether the trap has marked the address; false until the caller has looked.
    pub marked: bool,
    /// When it arrived.
    pub at: Moment,
    /// The same by the system's clock, which may have been set back. Passes and robots.txt go by it.
    pub time_of_day: Moment,
    /// The id of the waiver that it has waited for, in place of a pass; `None` until the caller has looked.
    pub waiver: Option<u64>,
    pub(super) pass: OnceLock<Option<Token>>,
    /// Set if a pass or ticket turned out to be signed with another key.
    pub saw_unknown_key: OnceLock<()>,
    /// Set if a challenge showed that something in front drops part of a request.
    pub dropped: OnceLock<Dropped>,
    /// Set if a rule turned on something that a log does not record.
    pub uncertain: OnceLock<&'static str>,
}

impl<'a> Visit<'a> {
    /// Inlined, so that the visit is built in place.
    #[inline(always)]
    pub fn identify(policy: &'a Policy, request: Request<'a>, at: Moment) -> Self {
        let (site, host_is_named) = policy.sites.find(&request);
        let client = policy.proxies.client(request.peer, request.headers);
        let told_https = client.peer_trusted.then(|| policy.proxies.says_https(request.headers));
        let mut visit = Self {
            policy,
            site,
            host_is_named,
            client,
            https: told_https.flatten().unwrap_or(request.tls),
            path: Path::new(request.target),
            words: Words::default(),
            request,
            agent: Agent::unnamed(Class::Tool),
            posing: None,
            conduct: None,
            identity: Identity::Unverified,
            robots: if let RobotsSource::Fixed { robots, .. } = &site.robots {
                Some(robots)
            } else {
                None
            },
            page_load: false,
            marked: false,
            at,
            time_of_day: at,
            waiver: None,
            pass: OnceLock::new(),
            saw_unknown_key: OnceLock::new(),
            dropped: OnceLock::new(),
            uncertain: OnceLock::new(),
        };
        visit.read_agent();
        visit
    }

    fn read_agent(&mut self) {
        let user_agent = self.request.user_agent();
        self.words.read(user_agent);
        self.agent = Agent::identify(&self.policy.catalogue, user_agent, &self.words);
        match self.agent.class {
            Class::Crawler if self.has_credentials() => self.agent.class = Class::Tool,
            Class::Ai if self.agent.entry.is_none() && self.has_credentials() => {
                self.agent.class = Class::Tool
            }
            Class::Browser => {
                self.posing =
                    Posing::find(&self.policy.browsers, &self.request, &self.words, self.https);
            }
            _ => {}
        }
        self.page_load = navigation::is_page_load(self);
    }

    pub fn take_as_posing(&mut self) {
        if self.agent.class == Class::Browser {
            self.posing = Posing::logged(&self.policy.browsers, &self.words);
            self.page_load = navigation::is_page_load(self);
        }
    }

    pub fn has_credentials(&self) -> bool {
        let names = [&header::AUTHORIZATION, &X_API_KEY];
        names.iter().any(|&name| self.request.headers.contains_key(name))
    }

    /// The top level's `[allow]`, then the site's.
    pub fn allows(&self) -> impl Iterator<Item = &'a Allow> + use<'a> {
        std::iter::once(&self.policy.allow).chain(&self.site.allow)
    }

    /// The top level's `[block]`, then the site's.
    pub fn blocks(&self) -> impl Iterator<Item = &'a Block> + use<'a> {
        std::iter::once(&self.policy.block).chain(&self.site.block)
    }

    pub fn comes_from(&self, ranges: &IpSet) -> bool {
        self.client.address.is_some_and(|address| ranges.contains(address))
    }

    /// The ways to check this client's name, unless it has none or is proved already.
    pub fn unproved_methods(&self) -> Option<&'a Methods> {
        let methods = &self.agent.entry?.methods;
        (!methods.is_empty() && self.identity != Identity::Verified).then_some(methods)
    }

    pub fn claimant(&self) -> Claimant<'a> {
        Claimant {
            request: self.request,
            client: self.client,
            https: self.https,
            entry: self.agent.entry,
            catalogue: &self.policy.catalogue,
            proxies: &self.policy.proxies,
        }
    }

    /// The address as bans and marks know it; `None` for one that many may share.
    pub fn subject(&self, kind: Kind) -> Option<Subject> {
        let address = networks::host_prefix(self.client.address.filter(|_| self.client.public)?);
        Some(Subject { kind, mode: self.site.mode, address })
    }

    /// The ban that breaking this rule brings.
    pub fn ban_by(&self, rule: &Rule) -> Option<Sanction> {
        let span = rule.ban.filter(|_| navigation::is_deliberate(self))?;
        Some(Sanction { subject: self.subject(Kind::Ban)?, span, rule: rule.name.clone() })
    }

    pub fn describe_client(&self) -> String {
        let address =
            self.client.address.map_or("no address".to_owned(), |address| address.to_string());
        let kind = if self.client.public {
            "public"
        } else {
            "not public, so built-in per-address limits skip it"
        };
        format!(
            "{address}{}, {kind}",
            if self.client.peer_trusted { " via a trusted proxy" } else { "" }
        )
    }

    pub fn describe_agent(&self) -> String {
        let name = self.agent.name.as_deref().unwrap_or("no name");
        let source = match self.agent.entry {
            Some(entry) => entry.operator.as_deref().unwrap_or("catalogued"),
            None => "not in the catalogue",
        };
        format!("class {}, {name} ({source})", self.agent.class)
    }

    pub fn star_disallows(&self, path: &Path) -> bool {
        self.robots
            .is_some_and(|robots| robots.star().up_to(self.last_author()).refusal(path).is_some())
    }

    /// Whether the app's own programs fetch this path.
    pub fn is_for_programs(&self) -> bool {
        self.site.app.as_ref().is_some_and(|app| {
            app.programs.exempts(&Path::new(self.request.path()))
                || app.program_queries.exempts(&self.path)
        })
    }

    /// Whether the catalogue says that it crawls, rather than a guess from its name or conduct.
    pub fn is_known_crawler(&self) -> bool {
        self.agent.class.crawls() && self.agent.entry.is_some() && self.conduct.is_none()
    }

    /// Whose lines of robots.txt apply. Where programs fetch, a guess is held only to the owner's.
    pub fn last_author(&self) -> Author {
        if !self.is_known_crawler() && self.is_for_programs() {
            Author::Owner
        } else {
            Author::Profile
        }
    }

    pub fn is_verified_search_engine(&self) -> bool {
        self.identity == Identity::Verified && self.agent.class.affects_ranking()
    }

    pub fn is_unproved_crawler(&self) -> bool {
        self.agent.class.crawls() && self.identity != Identity::Verified
    }

    /// Whether it may be a fediverse server fetching a post or a profile. Some call themselves bots.
    pub fn may_federate(&self) -> bool {
        self.agent.class == Class::Crawler
            && self.agent.entry.is_none()
            && list_items(self.request.headers, header::ACCEPT).any(is_fediverse_type)
    }

    pub fn asks_for_robots(&self) -> bool {
        let rest = self.request.target.as_bytes().strip_prefix(b"/robots.txt");
        matches!(rest, Some([] | [b'?', ..])) && self.request.reads()
    }

    /// Whether judging this request can involve robots.txt.
    pub fn needs_robots(&self) -> bool {
        self.site.rules_read_robots
            || self.page_load
            || self.agent.class.crawls()
            || (self.agent.class != Class::Browser && self.request.reads())
    }
}
