//! What the gate adds to a site's robots.txt: the trap, an app's routes, and whom `[block]` refuses.
//!
//! All of it is appended, so the site's lines keep their numbers. RFC 9309 merges groups of one name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use memchr::memmem;

use super::file::{MAX_BYTES, is_html};
use super::names;
use super::parse::{self, Directive, Key, Record};
use super::routes::{Routes, lengthened};

const START: &str = "# Added by crawlgate\n";
const END: &str = "# End of crawlgate's lines\n";
const PADDING: &str = "\
    # The next group repeats paths from above. Its extra asterisks mean the same as one,\n\
    # and are there on purpose: where two rules match a URL, the longer one wins.\n";

#[derive(Debug, Default, Hash, PartialEq)]
pub struct Amendments {
    pub trap: Option<Arc<str>>,
    pub routes: Routes,
    /// The names, in lower case, of clients that do not crawl. Their groups get no routes.
    pub not_crawlers: BTreeSet<String>,
    /// The names to announce as refused.
    pub refused: Vec<String>,
}

/// A file as it is served.
pub struct Amended {
    pub text: Vec<u8>,
    /// The offsets of the routes. The announcement follows them.
    pub routes: std::ops::Range<usize>,
}

/// Names that the same groups of the site address.
struct Audience<'r> {
    names: Vec<&'r str>,
    rules: Vec<&'r Directive>,
    has_shell_patterns: bool,
}

impl Amendments {
    pub fn is_empty(&self) -> bool {
        self.trap.is_none() && self.routes.is_empty() && self.refused.is_empty()
    }

    pub fn apply(&self, written: &[u8]) -> Amended {
        let mut text = own_lines(written);
        let records = parse::records(&parse::all_lines(&text));
        let audiences = audiences(&records);
        // A group without rules would run on into ours, and take on a `Disallow: /`.
        if records.last().is_some_and(|last| last.rules.is_empty()) {
            text.extend(b"Disallow:\n");
        }
        if !text.is_empty() {
            text.push(b'\n');
        }
        text.extend(START.as_bytes());
        text.extend(self.trap_group(&audiences).as_bytes());
        let start = text.len();
        text.extend(self.route_groups(&audiences).as_bytes());
        let routes = start..text.len();
        text.extend(self.announcement(&audiences).as_bytes());
        text.extend(END.as_bytes());
        Amended { text, routes }
    }

    fn trap_group(&self, audiences: &[Audience]) -> String {
        let names: Vec<_> = audiences.iter().flat_map(|one| one.names.iter().copied()).collect();
        self.trap
            .as_ref()
            .map_or(String::new(), |path| group(&names, &format!("Disallow: {path}\n")))
    }

    fn route_groups(&self, audiences: &[Audience]) -> String {
        let (mut by_lines, mut restated) = (BTreeMap::<_, Vec<_>>::new(), String::new());
        for audience in audiences {
            let gets_routes = |name: &&str| {
                !self.refuses(name) && !self.not_crawlers.contains(&names::without_version(name))
            };
            let names: Vec<_> = audience.names.iter().copied().filter(gets_routes).collect();
            let fitted = self.routes.fit(&audience.rules, audience.has_shell_patterns);
            restated += &padded_group(&names, &fitted.restated);
            by_lines.entry(fitted.lines).or_default().extend(names);
        }
        by_lines.iter().map(|(lines, names)| group(names, lines)).chain([restated]).collect()
    }

    fn announcement(&self, audiences: &[Audience]) -> String {
        let mut text: String =
            self.refused.iter().map(|name| group(&[name], "Disallow: /\n")).collect();
        // The site's own `Allow` would win, unless a longer `Disallow` answers it.
        for audience in audiences {
            let names: Vec<_> =
                audience.names.iter().copied().filter(|name| self.refuses(name)).collect();
            let allows = audience.rules.iter().filter(|rule| rule.key == Key::Allow);
            let lines = allows.map(|rule| format!("Disallow: {}\n", lengthened(&rule.value, 1)));
            text += &padded_group(&names, &lines.collect::<String>());
        }
        text
    }

    fn refuses(&self, name: &str) -> bool {
        let name = names::without_version(name);
        let spellings = [&name, names::leading_token(&name)];
        self.refused.iter().any(|one| spellings.iter().any(|name| one.eq_ignore_ascii_case(name)))
    }
}

/// A file that was fetched through the gate, as the site wrote it.
pub fn without_amendments(mut served: Vec<u8>) -> Vec<u8> {
    if let Some(start) = memmem::find(&served, START.as_bytes())
        && let Some(length) = memmem::find(&served[start..], END.as_bytes())
    {
        let blank_line = usize::from(served[..start].ends_with(b"\n\n"));
        served.drain(start - blank_line..start + length + END.len());
    }
    served
}

/// The whole lines within the cap, in an encoding that ASCII can follow.
fn own_lines(written: &[u8]) -> Vec<u8> {
    let within_cap = &written[..written.len().min(MAX_BYTES)];
    let mut text = match within_cap {
        _ if is_html(written) => Vec::new(),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => parse::decode(within_cap).into_bytes(),
        _ => within_cap.to_vec(),
    };
    if written.len() > MAX_BYTES {
        text.truncate(memchr::memrchr2(b'\n', b'\r', &text).unwrap_or(0));
    }
    if text.last().is_some_and(|last| *last != b'\n') {
        text.push(b'\n');
    }
    text
}

/// Every name that the file addresses, and `*`.
fn audiences(records: &[Record]) -> Vec<Audience<'_>> {
    let mut by_name = BTreeMap::from([("*".to_owned(), ("*", BTreeSet::new()))]);
    for (index, record) in records.iter().enumerate() {
        for (_, name) in record.agents.iter().filter(|(_, name)| !name.is_empty()) {
            let slot = by_name.entry(names::without_version(name));
            slot.or_insert((name, BTreeSet::new())).1.insert(index);
        }
    }
    let mut by_records = BTreeMap::<_, Vec<_>>::new();
    for (name, indices) in by_name.into_values() {
        by_records.entry(indices).or_default().push(name);
    }
    let audience = |(indices, names): (BTreeSet<usize>, _)| {
        let records = || indices.iter().map(|&index| &records[index]);
        Audience {
            names,
            rules: records().flat_map(|record| &record.rules).collect(),
            has_shell_patterns: records().any(|record| record.shell_patterns),
        }
    };
    by_records.into_iter().map(audience).collect()
}

fn group(names: &[&str], lines: &str) -> String {
    if names.is_empty() || lines.is_empty() {
        return String::new();
    }
    let agents: String = names.iter().map(|name| format!("User-agent: {name}\n")).collect();
    format!("{agents}{lines}\n")
}

/// A group of lengthened rules, which would look corrupt without a word of explanation.
fn padded_group(names: &[&str], lines: &str) -> String {
    let group = group(names, lines);
    if group.is_empty() { group } else { format!("{PADDING}{group}") }
}
