//! What robots meta tags and `X-Robots-Tag` say to one crawler.

use std::time::Duration;

use crate::engine::agent::{Agent, Class};
use crate::engine::time;

/// Directives that take a value after a colon, which a crawler's name also precedes.
const TAKE_VALUES: [&str; 4] =
    ["unavailable_after", "max-snippet", "max-image-preview", "max-video-preview"];

/// A crawler that page-level rules bind.
#[derive(Clone, Debug)]
pub struct BoundCrawler {
    class: Class,
    /// The names that scoped rules may use for it, in lower case.
    names: Vec<String>,
    pub obeys_general_rules: bool,
    /// Stands for this crawler and this page in the table of visits.
    pub visit_key: u64,
}

impl BoundCrawler {
    /// Search engines are left out: they must see a tag in order to obey it.
    pub fn new(agent: &Agent) -> Option<Self> {
        let tokens = agent.entry.iter().flat_map(|entry| entry.tokens.iter().cloned());
        (agent.class.crawls() && agent.class != Class::Search).then(|| Self {
            class: agent.class,
            names: tokens.chain(agent.name.as_deref().map(str::to_lowercase)).collect(),
            obeys_general_rules: agent.bound_by_star(),
            visit_key: 0,
        })
    }

    fn is_addressed(&self, scope: &str) -> bool {
        if scope == "robots" {
            self.obeys_general_rules
        } else {
            self.names.iter().any(|name| name == scope)
        }
    }
}

/// The sum of a page's rules. The stricter always wins, so `index` and `all` change nothing.
#[derive(Clone, Debug, Default)]
pub struct Directives {
    pub withheld_by: Option<&'static str>,
    pub nofollow: bool,
    pub revisit_after: Option<Duration>,
}

impl Directives {
    /// Reads `noindex, nofollow` or `gptbot: noindex, otherbot: nofollow`.
    pub fn add_header(&mut self, line: &str, crawler: &BoundCrawler) {
        let line = line.to_ascii_lowercase();
        let mut scope = "robots";
        for mut item in line.split(',') {
            if let Some((name, rest)) = item.split_once(':').map(|(name, rest)| (name.trim(), rest))
                && !TAKE_VALUES.contains(&name)
                && !name.starts_with(|c: char| c.is_ascii_digit() && name.contains(' '))
            {
                (scope, item) = (name, rest);
            }
            if crawler.is_addressed(scope) {
                self.add(item, crawler);
            }
        }
    }

    #[cfg_attr(not(feature = "html"), allow(dead_code))]
    pub fn add_meta(&mut self, name: &str, content: &str, crawler: &BoundCrawler) {
        let (name, content) = (name.trim().to_ascii_lowercase(), content.to_ascii_lowercase());
        if name == "revisit-after" && crawler.obeys_general_rules {
            // A bare number means days here.
            let span =
                time::parse_span(&format!("{content}d")).or_else(|| time::parse_span(&content));
            self.revisit_after = self
                .revisit_after
                .max(span.filter(|_| content.contains(|c: char| c.is_ascii_digit())));
        } else if crawler.is_addressed(&name) {
            content.split(',').for_each(|item| self.add(item, crawler));
        }
    }

    fn add(&mut self, item: &str, crawler: &BoundCrawler) {
        // `max-image-preview: none` is not `none`.
        for word in item.split([' ', ';', '\t', '\n']).filter(|_| !item.contains(':')) {
            let withheld = match (word, crawler.class) {
                ("noindex", _) => Some("noindex"),
                ("none", _) => Some("none"),
                ("noarchive", Class::Archive | Class::Ai) => Some("noarchive"),
                ("nosnippet", Class::Assistant) => Some("nosnippet"),
                _ => None,
            };
            self.withheld_by = self.withheld_by.or(withheld);
            self.nofollow |= word == "nofollow";
        }
    }
}
