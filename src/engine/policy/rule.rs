//! A rule: conditions, and what follows when they all hold.

use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue};

use super::action::{Action, ActionParams, Emails};
use super::conditions::Condition;
use crate::engine::challenge::Strength;
use crate::engine::limit::Quota;
use crate::engine::request::header_name;
use crate::engine::text::suggest;

#[derive(Clone, Debug)]
pub struct Rule {
    pub name: Arc<str>,
    pub when: Arc<[Condition]>,
    pub unless: Arc<[Condition]>,
    pub limit: Option<Limit>,
    pub action: Option<Action>,
    pub params: Arc<ActionParams>,
    /// The strength of its challenge, whether that is the action or follows past the limit.
    pub strength: Strength,
    pub ban: Option<Duration>,
    pub emails: Option<Emails>,
    pub robots_tag: Option<HeaderValue>,
    /// Whether it tells clients apart, rather than only URLs.
    pub selective: bool,
}

#[derive(Clone, Debug)]
pub struct Limit {
    pub quota: Quota,
    pub per: Per,
    pub shared: bool,
    /// Whether a request past it is challenged, in place of a plain 429.
    pub challenges: bool,
    /// Names this rule's counters, alike across reloads.
    pub scope: u64,
    /// The limit as written, for reasons: `30/m per ip`.
    pub text: Arc<str>,
}

/// Who shares one budget.
#[derive(Clone, Debug, PartialEq)]
pub enum Per {
    Ip,
    Crawler,
    Site,
    Header(HeaderName),
    /// A /24 or /48. Only built-in pacing uses it.
    Network,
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
    pub fn challenges(&self) -> bool {
        self.action == Some(Action::Challenge)
            || self.limit.as_ref().is_some_and(|limit| limit.challenges)
    }

    pub fn describe_match(&self) -> String {
        let consequences = [
            self.limit.as_ref().map(|limit| format!("charged to {}", limit.text)),
            self.emails.map(|emails| format!("emails: {emails}")),
            self.robots_tag.as_ref().map(|tag| format!("X-Robots-Tag: {tag:?}")),
            self.action.map(|action| match action {
                Action::Challenge => format!("challenge ({})", self.strength),
                other => other.to_string(),
            }),
        ];
        consequences
            .into_iter()
            .flatten()
            .fold("matches".to_owned(), |text, more| format!("{text}; {more}"))
    }

    /// Whether any condition, under `unless` too, has this key.
    pub fn asks(&self, key: &str) -> bool {
        self.when.iter().chain(&*self.unless).any(|condition| condition.key() == key)
    }
}
