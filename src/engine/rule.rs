//! A rule: conditions, and what follows when they all hold.

use std::str::FromStr;
use std::sync::Arc;

use http::HeaderName;

use super::conditions::{Condition, Stake};
use super::matchers::header_name;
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
        matches!(self.action, Some(Outcome::Pass))
    }

    /// Whether any condition, under `unless` too, has this key.
    pub fn asks(&self, key: &str) -> bool {
        self.when.iter().chain(&self.unless).any(|condition| condition.key() == key)
    }
}
