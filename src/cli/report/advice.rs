//! Lines worth adding to the blocklist and to robots.txt. Search engines are never on them.

use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use super::findings::Row;
use crate::engine::agent::Catalogue;
use crate::engine::robots::is_generic;

/// The rule names them too, since a client may choose a name that a search engine's contains.
const UNWANTED: [&str; 3] = ["seo", "scanner", "crawler"];
const MAX_LINES: usize = 8;
/// Worth a line: this many requests, and one in this many of all.
const MIN_REQUESTS: u64 = 10;
const MIN_SHARE: u64 = 500;

#[derive(Serialize)]
pub struct Advice {
    pub blocklist: String,
    pub robots_txt: String,
}

impl Advice {
    pub fn new(crawlers: &[Row], queries: &[Row], total: u64, catalogue: &Catalogue) -> Self {
        let matters = |requests: u64| requests >= MIN_REQUESTS.max(total / MIN_SHARE);
        // Names and paths come from clients, so only plain ones may end up in a pasted file.
        let is_plain = |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" ./_-".contains(&byte))
        };
        let heavy = |classes: &'static [&str]| {
            let fitting = move |row: &&Row| {
                // The gate fetches robots.txt under its own name.
                classes.contains(&row.label(1))
                    && is_plain(row.label(0))
                    && !row.label(0).eq_ignore_ascii_case("crawlgate")
            };
            crawlers
                .iter()
                .filter(fitting)
                .filter(|row| matters(row.counts.requests - row.counts.stopped))
                .take(MAX_LINES)
        };
        let cost = |requests: u64, bytes: u64| {
            format!("{} requests, {}", HumanCount(requests), DecimalBytes(bytes))
        };
        let still_served = |row: &Row| {
            cost(
                row.counts.requests - row.counts.stopped,
                row.counts.bytes - row.counts.stopped_bytes,
            )
        };

        let mut agents = String::new();
        for row in heavy(&UNWANTED).filter(|row| !is_generic(&row.label(0).to_lowercase())) {
            let spellings = catalogue
                .named(row.label(0))
                .map_or(vec![row.label(0).to_owned()], |entry| entry.agents.clone());
            // A phrase tied to the start of the User-Agent would match too much anywhere else.
            for phrase in spellings.iter().filter(|phrase| !phrase.starts_with('^')).take(2) {
                agents += &format!("  {phrase:?},  # {}: {}\n", row.label(1), still_served(row));
            }
        }

        let mut robots_txt = String::new();
        for row in heavy(&["ai"]) {
            let token = catalogue
                .named(row.label(0))
                .and_then(|entry| entry.tokens.first())
                .map_or(row.label(0), String::as_str);
            robots_txt += &format!("User-agent: {token}  # {}\nDisallow: /\n\n", still_served(row));
        }
        let is_worthy = |row: &&Row| {
            is_plain(row.label(0)) && !row.label(0).contains(' ') && matters(row.counts.requests)
        };
        let paths: Vec<_> = queries.iter().filter(is_worthy).take(MAX_LINES).collect();
        if !paths.is_empty() {
            robots_txt += "# Crawled with a query. Keep a line only if those pages need not be found in search.\nUser-agent: *\n";
        }
        for row in paths {
            robots_txt += &format!(
                "Disallow: {}?  # {}\n",
                row.label(0),
                cost(row.counts.requests, row.counts.bytes)
            );
        }
        // A rule can be pasted after anything, where a second `[block]` would be an error.
        let name = format!("unwanted-{:04x}", crate::engine::limit::scope(&[&agents]) as u16);
        let rule = format!(
            "[[rule]]\nname = \"{name}\"\naction = \"block\"\nclasses = {UNWANTED:?}\nagents = [\n{agents}]\n"
        );
        Self { blocklist: if agents.is_empty() { agents } else { rule }, robots_txt }
    }
}
