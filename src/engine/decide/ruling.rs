//! What is to be done with a request, and why.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use compact_str::CompactString;
use http::{HeaderValue, StatusCode};

use crate::engine::challenge::{Exchange, Step, Strength};
use crate::engine::policy::{Action, ActionParams, Rule};
use crate::engine::robots::Line;
use crate::engine::shield::Measurement;
use crate::engine::visit::{Visit, covers_other_queries};
use crate::engine::visitors::Conduct;

/// An action, with its reason and what is needed to carry it out.
#[derive(Clone, Debug)]
pub struct Ruling {
    pub action: Action,
    pub reason: Reason,
    pub case: Case,
    /// What made the client a crawler, if not its name.
    pub conduct: Option<Conduct>,
    /// The status of the gate's own answer; `None` when the site answers.
    pub status: Option<StatusCode>,
    pub params: Option<Arc<ActionParams>>,
    /// For `limit` and a ban: how long until the client may ask again.
    pub wait: Duration,
    pub challenge: Option<Arc<Exchange>>,
    /// For `redirect` and `decoy`: the path and query that were asked for. For a form: where to get a pass.
    pub target: Box<str>,
    /// For `decoy`: whether the page may link to more of its kind.
    pub with_links: bool,
}

/// What a person is told of a refusal, in place of its reason.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Case {
    Rule,
    Network,
    Browser,
    Ban,
    OwnLimit,
    /// Others have used up the site's room, or a budget that all share.
    Busy,
    /// It needs a pass, and cannot be sent to a challenge and back.
    NoPass,
    /// The visitor has passed, and can send the form again.
    Passed,
}

impl Ruling {
    pub fn new(action: Action, status: Option<StatusCode>, reason: Reason) -> Self {
        let (wait, target) = (Duration::ZERO, Box::default());
        let case = match reason {
            Reason::Listed("ips" | "ip_files" | "asns" | "countries", _) => Case::Network,
            Reason::Listed(..) => Case::Browser,
            _ if action == Action::Limit => Case::OwnLimit,
            _ => Case::Rule,
        };
        Self {
            action,
            reason,
            case,
            conduct: None,
            status,
            params: None,
            wait,
            challenge: None,
            target,
            with_links: false,
        }
    }

    /// The whole reason.
    pub fn why(&self) -> impl fmt::Display + '_ {
        fmt::from_fn(|f| {
            write!(f, "{}", self.reason)?;
            self.conduct.map_or(Ok(()), |conduct| write!(f, "; {conduct}"))
        })
    }

    pub fn allow(reason: &'static str) -> Self {
        Self::new(Action::Allow, None, Reason::Fixed(reason))
    }

    pub fn block(reason: Reason) -> Self {
        Self::new(Action::Block, Some(StatusCode::FORBIDDEN), reason)
    }

    pub fn malformed_host() -> Self {
        Self::new(Action::Block, Some(StatusCode::BAD_REQUEST), Reason::MalformedHost)
    }

    pub fn limit(wait: Duration, reason: Reason) -> Self {
        Self { wait, ..Self::new(Action::Limit, Some(StatusCode::TOO_MANY_REQUESTS), reason) }
    }

    /// For a client that is banned for so long, by this request or an earlier one.
    pub fn banned(self, span: Duration) -> Self {
        Self { case: Case::Ban, wait: self.wait.max(span), ..self }
    }

    /// Allows a request for robots.txt, and answers it with the gate's own copy.
    pub fn robots(text: bytes::Bytes, reason: &'static str) -> Self {
        let page = (HeaderValue::from_static("text/plain; charset=utf-8"), text);
        let params = Arc::new(ActionParams { page: Some(page), ..ActionParams::default() });
        Self { status: Some(StatusCode::OK), params: Some(params), ..Self::allow(reason) }
    }

    pub fn challenge(step: Step, visit: &Visit, reason: Reason) -> Self {
        let exchange =
            Exchange::new(step, &visit.policy.challenges, &visit.request, visit.time_of_day);
        Self {
            challenge: Some(exchange.into()),
            ..Self::new(Action::Challenge, Some(status_of(step)), reason)
        }
    }

    /// Makes a new challenge's ruling ask for this strength. A trial chooses the ticket's id.
    pub fn asking(mut self, strength: Strength, ticket_id: Option<u64>) -> Self {
        let step = Step::Ask(strength);
        if let Some(exchange) = self.challenge.as_mut().and_then(Arc::get_mut) {
            (exchange.step, exchange.ticket_id) = (step, ticket_id);
        }
        Self { action: Action::Challenge, status: Some(status_of(step)), ..self }
    }

    /// The action of a rule that matches, other than a challenge.
    pub fn of_rule(action: Action, rule: &Rule, visit: &Visit) -> Self {
        let reason = Reason::Rule(rule.name.clone());
        let ruling = match action {
            Action::Block => return Self::block(reason),
            Action::Decoy => Self {
                with_links: covers_other_queries(rule, visit),
                ..Self::new(action, Some(StatusCode::OK), reason)
            },
            _ => Self::new(action, rule.params.status, reason),
        };
        let needs_target = matches!(action, Action::Redirect | Action::Decoy);
        let target = if needs_target { visit.request.target } else { "" };
        // A request with a malformed Host never gets here, so this is a bare name or address.
        let params = match rule.params.to.contains("{host}") {
            true => Arc::new(ActionParams {
                status: rule.params.status,
                to: rule.params.to.replace("{host}", visit.request.host()),
                ..ActionParams::default()
            }),
            false => rule.params.clone(),
        };
        Self { params: Some(params), target: target.into(), ..ruling }
    }
}

fn status_of(step: Step) -> StatusCode {
    match step {
        Step::Script => StatusCode::OK,
        Step::Admit(_) => StatusCode::SEE_OTHER,
        Step::Ask(Strength::Redirect) => StatusCode::TEMPORARY_REDIRECT,
        _ => StatusCode::TOO_MANY_REQUESTS,
    }
}

/// The rule, line or list entry that decided.
#[derive(Clone, Debug, PartialEq)]
pub enum Reason {
    Fixed(&'static str),
    Text(String),
    /// A key of `[block]`, and its entry that matched.
    Listed(&'static str, CompactString),
    Rule(Arc<str>),
    /// A rule, and its limit as written.
    Limit(Arc<str>, Arc<str>),
    Robots(Line),
    /// The rule that imposed it.
    Ban(Arc<str>),
    Shield(Measurement),
    MalformedHost,
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(text) => f.write_str(text),
            Self::Text(text) => f.write_str(text),
            Self::Listed(key, entry) => write!(f, "[block] {key}: {entry}"),
            Self::Rule(name) => write!(f, "rule {name}"),
            Self::Limit(name, limit) => write!(f, "rule {name}: over {limit}"),
            Self::Ban(rule) => write!(f, "this address is banned by rule {rule}"),
            Self::Shield(measurement) => write!(f, "[shield] {measurement}"),
            Self::MalformedHost => f.write_str("the Host is malformed"),
            Self::Robots(line) => write!(f, "robots.txt {line}"),
        }
    }
}
