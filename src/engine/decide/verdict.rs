//! What was decided, and why.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use http::StatusCode;

use super::effects::Effects;
use crate::engine::agent::{Class, Identity};
use crate::engine::challenge::{Challenges, Step};
use crate::engine::net::Upstream;
use crate::engine::policy::{Action, Mode};
use crate::engine::robots::{Line, Robots};
use crate::engine::visit::Visit;

/// An action with what is needed to carry it out.
#[derive(Clone, Debug)]
pub enum Outcome {
    Pass,
    /// Answer with the gate's own copy of robots.txt.
    Robots(Arc<Robots>),
    Block,
    Limit(Duration),
    Serve(Arc<Page>),
    /// To a target that may hold `{path}`.
    Redirect(StatusCode, Arc<str>),
    Route(Arc<Upstream>),
    Markdown,
    Challenge(Step, Arc<Challenges>),
    Decoy {
        with_links: bool,
    },
}

#[derive(Debug)]
pub struct Page {
    pub status: StatusCode,
    pub content_type: http::HeaderValue,
    pub body: bytes::Bytes,
}

impl Outcome {
    pub fn action(&self) -> Action {
        match self {
            Self::Pass | Self::Robots(_) => Action::Allow,
            Self::Block => Action::Block,
            Self::Limit(_) => Action::Limit,
            Self::Serve(_) => Action::Serve,
            Self::Redirect(..) => Action::Redirect,
            Self::Route(_) => Action::Route,
            Self::Markdown => Action::Markdown,
            Self::Challenge(..) => Action::Challenge,
            Self::Decoy { .. } => Action::Decoy,
        }
    }

    /// `None` when the site answers.
    pub fn status(&self) -> Option<StatusCode> {
        match self {
            Self::Pass | Self::Route(_) | Self::Markdown => None,
            Self::Serve(page) => Some(page.status),
            Self::Redirect(status, _) => Some(*status),
            Self::Robots(_) | Self::Decoy { .. } => Some(StatusCode::OK),
            Self::Block => Some(StatusCode::FORBIDDEN),
            Self::Challenge(Step::Script, _) => Some(StatusCode::OK),
            Self::Challenge(Step::Admit(_), _) => Some(StatusCode::SEE_OTHER),
            Self::Limit(_) | Self::Challenge(..) => Some(StatusCode::TOO_MANY_REQUESTS),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Fixed(&'static str),
    /// A key of `[block]`, and its entry that matched.
    Listed(&'static str, CompactString),
    Rule(Arc<str>),
    /// A rule, and its limit as written.
    Limit(Arc<str>, Arc<str>),
    Robots(Line),
    /// The rule that imposed it.
    Ban(Arc<str>),
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(text) => f.write_str(text),
            Self::Listed(key, entry) => write!(f, "[block] {key}: {entry}"),
            Self::Rule(name) => write!(f, "rule {name}"),
            Self::Limit(name, limit) => write!(f, "rule {name}: over {limit}"),
            Self::Ban(rule) => write!(f, "this address is banned by rule {rule}"),
            Self::Robots(line) => write!(f, "robots.txt {line}"),
        }
    }
}

/// The gate's decision on one request. Handlers get it as a request extension or an extractor.
#[derive(Clone, Debug)]
pub struct Verdict {
    pub(crate) class: Class,
    pub(crate) crawler: Option<CompactString>,
    pub(crate) identity: Identity,
    pub(crate) client: Option<IpAddr>,
    pub(crate) outcome: Outcome,
    pub(crate) reason: Reason,
    pub(crate) mode: Mode,
    /// In a replay: whether something that the log does not record could have changed it.
    pub(crate) uncertain: bool,
    pub(crate) effects: Option<Box<Effects>>,
    pub(crate) forwarding: Forwarding,
}

/// What the proxy needs in order to pass a request on.
#[derive(Clone, Debug, Default)]
pub struct Forwarding {
    pub upstream: Option<Arc<Upstream>>,
    pub peer: Option<IpAddr>,
    pub peer_trusted: bool,
    /// Whether `Forwarded` is the header that the trusted proxy maintains.
    pub keeps_forwarded: bool,
    pub https: bool,
}

impl Verdict {
    pub(crate) fn new(visit: &Visit, outcome: Outcome, reason: Reason) -> Self {
        let upstream = match &outcome {
            Outcome::Route(upstream) if visit.site.mode == Mode::Enforce => Some(upstream.clone()),
            _ => visit.site.upstream.clone(),
        };
        Self {
            uncertain: visit.uncertain.get().is_some()
                || (visit.request.known != crate::engine::request::Known::All
                    && outcome.action() == Action::Challenge),
            class: visit.agent.class,
            crawler: visit.agent.name.clone(),
            identity: visit.identity,
            client: visit.client.address,
            outcome,
            reason,
            mode: visit.site.mode,
            effects: None,
            forwarding: Forwarding {
                upstream,
                peer: visit.request.peer.address(),
                peer_trusted: visit.client.peer_trusted,
                keeps_forwarded: visit.client.peer_trusted
                    && visit.policy.proxies.header == http::header::FORWARDED,
                https: visit.https,
            },
        }
    }

    /// For a request that the gate itself makes of the visitor's site.
    pub(crate) fn of_own_request(visit: &Visit) -> Self {
        let mut verdict = Self::new(visit, Outcome::Pass, Reason::Fixed("the gate's own request"));
        (verdict.forwarding.peer, verdict.forwarding.peer_trusted) = (None, false);
        Self {
            class: Class::Tool,
            crawler: None,
            identity: Identity::Unverified,
            client: None,
            ..verdict
        }
    }

    /// What kind of client this is.
    pub fn class(&self) -> Class {
        self.class
    }

    /// The client's name in the catalogue, or the one that it gives itself.
    pub fn crawler(&self) -> Option<&str> {
        self.crawler.as_deref()
    }

    /// Whether that name was proved.
    pub fn identity(&self) -> Identity {
        self.identity
    }

    /// The client's address, behind any trusted proxies.
    pub fn client(&self) -> Option<IpAddr> {
        self.client
    }

    /// What was decided. In observe mode it is not carried out.
    pub fn action(&self) -> Action {
        self.outcome.action()
    }

    /// The status of the gate's own answer; `None` when the site answers.
    pub fn status(&self) -> Option<StatusCode> {
        self.outcome.status()
    }

    /// The rule or robots.txt line that decided.
    pub fn reason(&self) -> impl fmt::Display + '_ {
        &self.reason
    }

    /// False in observe mode.
    pub fn enforced(&self) -> bool {
        self.mode == Mode::Enforce
    }
}

impl serde::Serialize for Verdict {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        use serde::ser::SerializeStruct;
        let mut fields = serializer.serialize_struct("Verdict", 8)?;
        fields.serialize_field("action", &self.action())?;
        fields.serialize_field("status", &self.status().map(|status| status.as_u16()))?;
        fields.serialize_field("class", &self.class)?;
        fields.serialize_field("crawler", &self.crawler)?;
        fields.serialize_field("identity", &self.identity)?;
        fields.serialize_field("client", &self.client)?;
        fields.serialize_field("reason", &self.reason.to_string())?;
        fields.serialize_field("enforced", &self.enforced())?;
        fields.end()
    }
}
