//! Fitting an app's routes to a group of the site's, so that they open nothing that it closes.

use super::parse::{Directive, Key, Record};
use crate::engine::request::pieces;
use crate::engine::text::Wildcards;

/// One such line may well be the owner's own idea.
const MIN_STOCK_LINES: usize = 2;

/// robots.txt patterns.
#[derive(Clone, Debug, Default, Hash, PartialEq)]
pub struct Routes {
    pub costly: Vec<String>,
    /// Exceptions to `costly`.
    pub allow: Vec<String>,
    /// What the file that the app ships disallows.
    pub stock: Vec<String>,
}

#[derive(Default)]
pub struct Fitted {
    pub lines: String,
    /// The site's rules again, made long enough to win over the app's `Allow` lines.
    pub restated: String,
}

impl Routes {
    pub fn is_empty(&self) -> bool {
        self.costly.is_empty() && self.stock.is_empty()
    }

    /// Takes the lines that came with the app out of a site's `*` groups.
    pub(super) fn take_stock(&self, records: &mut [Record]) -> Vec<Record> {
        // An app's versions differ in how they end a pattern.
        fn stem(pattern: &str) -> &str {
            pattern.trim_end_matches(['*', '/', '$'])
        }
        let is_stock = |rule: &Directive| {
            rule.key == Key::Disallow && self.stock.iter().any(|one| stem(one) == stem(&rule.value))
        };
        let is_star = |record: &&mut Record| record.agents.iter().all(|(_, name)| name == "*");
        let stars: Vec<_> = records.iter_mut().filter(is_star).collect();
        let found = stars.iter().flat_map(|record| &record.rules).filter(|rule| is_stock(rule));
        if found.count() < MIN_STOCK_LINES {
            return Vec::new();
        }
        stars.into_iter().map(|record| record.split_off(is_stock)).collect()
    }

    pub(super) fn fit(&self, own: &[&Directive], has_shell_patterns: bool) -> Fitted {
        let closed: Vec<_> =
            own.iter().filter(|rule| rule.key == Key::Disallow).map(|rule| &*rule.value).collect();
        let closes_all = closed.iter().any(|pattern| matches!(*pattern, "/" | "/*" | "*"));
        if self.is_empty() || (closes_all && closed.len() == own.len() && !has_shell_patterns) {
            return Fitted::default();
        }
        let closed_set = Wildcards::new(closed.iter().map(|pattern| (pieces(pattern), ())));
        let is_open = |pattern: &&String| closed_set.best(&pieces(pattern).join(&b'*')).is_none();
        let mut allow: Vec<_> = self.allow.iter().filter(is_open).collect();
        // Where the site's rules cannot be restated, the app's exceptions give way.
        let restated = if has_shell_patterns && !closed.is_empty() {
            allow.clear();
            String::new()
        } else {
            restate(own, &closed, &allow).unwrap_or_else(|| {
                allow.retain(|open| !closed.iter().any(|closed| beats(open, closed)));
                String::new()
            })
        };
        let allows = allow.iter().map(|pattern| format!("Allow: {pattern}\n"));
        let disallows = self.costly.iter().map(|pattern| format!("Disallow: {pattern}\n"));
        Fitted { lines: allows.chain(disallows).collect(), restated }
    }
}

/// `Allow: /*?page=` would open `/a/?page=2` despite `Disallow: /a/`. So that rule is lengthened,
/// and with it all that are as long, which keeps their order. A rule for one exact URL cannot be.
fn restate(own: &[&Directive], closed: &[&str], allow: &[&String]) -> Option<String> {
    let longest_rival = |closed: &str| {
        let rivals = allow.iter().filter(|open| beats(open, closed));
        rivals.map(|open| (closed.len(), open.len() - closed.len() + 1)).max()
    };
    let beaten = closed.iter().filter_map(|closed| longest_rival(closed));
    let Some((shortest, stars)) = beaten.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))) else {
        return Some(String::new());
    };
    let line = |rule: &&Directive| {
        let key = if rule.key == Key::Allow { "Allow" } else { "Disallow" };
        let is_exact = rule.value.ends_with('$') && !rule.value.contains('*');
        (!is_exact).then(|| format!("{key}: {}\n", lengthened(&rule.value, stars)))
    };
    own.iter().filter(|rule| rule.value.len() >= shortest).map(line).collect()
}

/// Whether the `Allow` may win over the `Disallow` for some URL.
fn beats(open: &str, closed: &str) -> bool {
    open.len() >= closed.len()
        && pieces(open)[0].iter().zip(&pieces(closed)[0]).all(|(a, b)| a == b)
}

/// A pattern that ranks higher. It matches the same URLs, or more if it was for one exact URL.
pub fn lengthened(pattern: &str, stars: usize) -> String {
    let end = pattern.strip_suffix('$').unwrap_or(pattern).len();
    let (start, rest) = pattern.split_at(pattern.find('*').unwrap_or(end));
    format!("{start}{}{rest}", "*".repeat(stars))
}
