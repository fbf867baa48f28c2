//! One finished request as the totals see it, live or from a log.

use std::time::Duration;

use compact_str::{CompactString, CompactStringExt, ToCompactString, format_compact};

use super::url_kind::url_kind;
use crate::engine::agent::Class;
use crate::engine::decide::{Reason, Verdict};
use crate::engine::policy::Action;
use crate::engine::shield::InSiege;
use crate::engine::text::named_enum;
use crate::events::people::Fate;

named_enum! {
    /// Whom the site's time goes to.
    Who, "kind of client" {
        People = "people",
        /// git, feed readers, apps and other tools.
        Programs = "programs",
        Crawlers = "crawlers",
        Swarms = "swarms",
        /// Browsers that may be a crowd or a swarm.
        Unproven = "unproven",
    }
}

impl Who {
    pub fn may_be_people(self) -> bool {
        matches!(self, Self::People | Self::Unproven)
    }
}

#[derive(Clone, Copy)]
pub struct Observation<'a> {
    pub verdict: &'a Verdict,
    pub target: &'a [u8],
    pub agent: &'a [u8],
    pub bytes: u64,
    pub site_time: Duration,
    pub is_copy: bool,
    /// For a browser's page load: how it ended, and how long it took to get its page or to leave.
    pub fate: Option<Fate>,
    pub page_time: Option<Duration>,
    /// The shield's view.
    pub siege: InSiege,
    pub is_page_load: bool,
    /// Whether its reason and example may hold its address and URL.
    pub is_shown_whole: bool,
}

impl Observation<'_> {
    /// A swarm that a limit challenges never gets as far as the shield.
    pub fn in_siege(&self) -> InSiege {
        match (self.verdict.action(), &self.verdict.ruling.reason) {
            (Action::Challenge, Reason::Limit(..)) => InSiege::Swarm,
            _ if self.siege == InSiege::Doubted => InSiege::No,
            _ => self.siege,
        }
    }

    /// Whether it is a page load beyond the usual, while no swarm is proven.
    pub fn is_unproven(&self) -> bool {
        self.is_page_load && self.siege == InSiege::Doubted
    }

    /// Whether it is a page load that was served in calm.
    pub fn is_usual(&self) -> bool {
        self.is_page_load && self.siege == InSiege::No && !self.is_stopped()
    }

    pub fn who(&self) -> Who {
        match self.verdict.class {
            // A swarm may invent names.
            Class::Crawler if self.siege == InSiege::Swarm => Who::Swarms,
            class if class.crawls() => Who::Crawlers,
            _ if self.in_siege() == InSiege::Swarm => Who::Swarms,
            class if class != Class::Browser || self.verdict.posing => Who::Programs,
            _ if self.siege == InSiege::Doubted => Who::Unproven,
            // The shield never sees whom a copy answers.
            _ if self.is_copy && self.siege.is_proven() => Who::Unproven,
            _ => Who::People,
        }
    }

    /// Whether the gate answers in the site's stead, or in observe mode would.
    pub fn is_stopped(&self) -> bool {
        self.verdict.action() != Action::Allow && self.verdict.status().is_some()
    }

    pub fn name(&self) -> CompactString {
        let unnamed = || ["(", self.verdict.class.as_str(), ")"].concat_compact();
        self.verdict.crawler.clone().unwrap_or_else(unnamed)
    }

    /// Without what differs from one request to the next.
    pub fn reason(&self) -> CompactString {
        match &self.verdict.ruling.reason {
            Reason::Shield(_) => "[shield]".into(),
            Reason::Listed("ips", _) if !self.is_shown_whole => "[block] ips".into(),
            reason if self.verdict.uncertain => {
                format_compact!("{reason} (depends on what the log does not record)")
            }
            reason => reason.to_compact_string(),
        }
    }

    pub fn example(&self) -> String {
        let client =
            self.verdict.client.filter(|_| self.is_shown_whole).map(|client| format!("{client} "));
        let kind = url_kind(self.target);
        let target = if self.is_shown_whole { self.target } else { &kind };
        let [target, agent] = [target, self.agent].map(String::from_utf8_lossy);
        format!("{}{target} {agent}", client.unwrap_or_default()).trim().chars().take(240).collect()
    }
}
