//! Lines worth adding to the blocklist and to robots.txt. Search engines are never on them.

use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use super::report::Row;
use super::tally::{Crawler, Group, Rows};
use crate::engine::agent::Catalogue;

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
    pub fn new(
        crawlers: &[Row<Crawler>],
        queries: &Rows<1, Group>,
        total: u64,
        catalogue: &Catalogue,
    ) -> Self {
        let matters = |requests: u64| requests >= MIN_REQUESTS.max(total / MIN_SHARE);
        // Names and paths come from clients, so only plain ones may end up in a pasted file.
        let is_plain = |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" ./_-".contains(&byte))
        };
        let heavy = |classes: &'static [&str]| {
            let fitting = move |row: &&Row<Crawler>| {
                classes.contains(&row.label(1)) && is_plain(row.label(0))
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
        let still_served = |row: &Row<Crawler>| {
            cost(
                row.counts.requests - row.counts.stopped,
                row.counts.bytes - row.counts.stopped_bytes,
            )
        };

        let mut agents = String::new();
        for row in heavy(&["seo", "scanner", "crawler"]) {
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
        let mut paths: Vec<_> = queries
            .0
            .iter()
            .filter(|([path], group)| {
                is_plain(path) && !path.contains(' ') && matters(group.requests)
            })
            .collect();
        paths.sort_by_key(|(_, group)| std::cmp::Reverse(group.requests));
        if !paths.is_empty() {
            robots_txt += "# Crawled with a query. Keep a line only if those pages need not be found in search.\nUser-agent: *\n";
        }
        for ([path], group) in paths.into_iter().take(MAX_LINES) {
            robots_txt += &format!("Disallow: {path}?  # {}\n", cost(group.requests, group.bytes));
        }
        let blocklist =
            if agents.is_empty() { agents } else { format!("[block]\nagents = [\n{agents}]\n") };
        Self { blocklist, robots_txt }
    }
}
