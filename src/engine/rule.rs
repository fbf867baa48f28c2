//! A rule: conditions, and what follows when they all hold.

use std::str::FromStr;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};

use super::conditions::{Condition, Stake};
use super::effects::Emails;
use super::matchers::header_name;
use super::path::Path;
use super::rate::Quota;
use super::suggest;
use super::verdict::Outcome;
use super::visit::Visit;

#[derive(Debug)]
pub struct Rule {
    pub name: Arc<str>,
    pub when: Vec<Condition>,
    pub unless: Vec<Condition>,
    pub limit: Option<Limit>,
    pub action: Option<Outcome>,
    pub emails: Option<Emails>,
    pub robots_tag: Option<HeaderValue>,
    /// Whether it tells clients apart, rather than only URLs.
    pub selective: bool,
}

#[derive(Debug)]
pub struct Limit {
    pub quota: Quota,
    pub per: Per,
    /// Names this rule's counters, alike across reloads.
    pub scope: u64,
    /// As written, for reasons: `30/m per ip`.
    pub text: Arc<str>,
}

/// Who shares one budget.
#[derive(Clone, Debug, PartialEq)]
pub enum Per {
    Ip,
    Crawler,
    Site,
    Header(HeaderName),
}

impl FromStr for Per {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().as_str() {
            "ip" => Ok(Self::Ip),
            "crawler" => Ok(Self::Crawler),
            "site" => Ok(Self::Site),
            other if let Some(name) = other.strip_prefix("header:") => {
                header_name(name).map(Self::Header)
            }
            _ => {
                let help = suggest::choices(text, &["ip", "crawler", "site", "header:NAME"]);
                Err(format!("a limit cannot be counted per `{text}`\n{help}"))
            }
        }
    }
}

impl Rule {
    /// The key of the first condition that stops the rule from matching.
    pub fn mismatch(&self, visit: &Visit) -> Option<&'static str> {
        let (when, unless) = match self.action {
            Some(Outcome::Pass) => (Stake::Exemption, Stake::Restriction),
            _ => (Stake::Restriction, Stake::Exemption),
        };
        if let Some(failed) = self.when.iter().find(|condition| !condition.holds(visit, when)) {
            return Some(failed.key());
        }
        let by_name = |one: &Condition| {
            matches!(one, Condition::Crawlers(_) | Condition::Classes(_) | Condition::Agents(_))
        };
        if self.grants_privilege()
            && visit.unproved_methods().is_some()
            && self.when.iter().any(by_name)
        {
            return Some("the name is not verified");
        }
        let excused =
            !self.unless.is_empty() && self.unless.iter().all(|one| one.holds(visit, unless));
        excused.then_some("unless")
    }

    fn grants_privilege(&self) -> bool {
        matches!(self.action, Some(Outcome::Pass | Outcome::Route(_)))
    }

    /// Whether a decoy's links, which change only the query, would lead back to this rule.
    pub fn covers_other_queries(&self, visit: &Visit) -> bool {
        let link = Path::new(&format!("{}?page=a", visit.request.path()));
        self.when.iter().all(|condition| match condition {
            Condition::Paths(paths) => paths.catches(&link),
            Condition::Disallowed(wanted) => visit.star_disallows(&link) == *wanted,
            _ => true,
        })
    }

    pub fn describe_match(&self) -> String {
        let consequences = [
            self.limit.as_ref().map(|limit| format!("charged to {}", limit.text)),
            self.emails.map(|emails| format!("emails: {emails}")),
            self.robots_tag.as_ref().map(|tag| format!("X-Robots-Tag: {tag:?}")),
            self.action.as_ref().map(|action| action.action().to_string()),
        ];
        consequences
            .into_iter()
            .flatten()
            .fold("matches".to_owned(), |text, more| format!("{text}; {more}"))
    }

    /// Whether any condition, under `unless` too, has this key.
    pub fn asks(&self, key: &str) -> bool {
        self.when.iter().chain(&self.unless).any(|condition| condition.key() == key)
    }
}
