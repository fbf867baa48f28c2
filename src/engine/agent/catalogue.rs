//! The table of known clients.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::class::Class;
use crate::engine::published::PublishedList;
use crate::engine::text::{Phrases, Words, named_enum};

named_enum! {
    /// A way in which a client departs from the usual.
    Quirk, "quirk" {
        IgnoresStar = "ignores-star",
        IgnoresDelay = "ignores-delay",
        RunsAnywhere = "runs-anywhere",
        Library = "library",
        /// The real one asks for no pages, so its name does not excuse walking them.
        NoPages = "no-pages",
    }
}

named_enum! {
    /// A way to check an address.
    Evidence, "method" {
        Ranges = "ranges",
        Dns = "dns",
    }
}

/// How an operator lets sites check its crawler.
#[derive(Clone, Debug, Default)]
pub struct Methods {
    pub ranges: Vec<Arc<PublishedList>>,
    /// Suffixes of reverse DNS names, in lower case.
    pub dns: Vec<String>,
    /// Web Bot Auth directories, each with the origin that requests name it by.
    pub keys: Vec<(String, Arc<PublishedList>)>,
    /// Whether the method is known only second-hand, and so never disproves a name.
    pub ranges_only_prove: bool,
    pub dns_only_proves: bool,
}

impl Methods {
    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty() && self.dns.is_empty() && self.keys.is_empty()
    }
}

/// One known client.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: CompactString,
    pub class: Class,
    pub operator: Option<String>,
    /// Phrases of its User-Agent; `^` ties one to the start.
    pub agents: Vec<String>,
    /// Its names in robots.txt, in fallback order and lower case.
    pub tokens: Vec<String>,
    pub quirks: Vec<Quirk>,
    pub methods: Methods,
}

impl Entry {
    /// A client that goes by its name alone.
    pub fn new(name: &str, class: Class) -> Self {
        let (agents, tokens) = (vec![name.to_owned()], vec![name.to_ascii_lowercase()]);
        let (operator, quirks, methods) = Default::default();
        Self { name: name.into(), class, operator, agents, tokens, quirks, methods }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.quirks.contains(&quirk)
    }
}

#[derive(Clone, Copy, Debug)]
struct Phrase {
    entry: usize,
    length: usize,
    leading: bool,
    /// A phrase with a dot names a site, so it counts inside URLs too.
    in_urls: bool,
}

#[derive(Debug)]
pub struct Catalogue {
    entries: Vec<Entry>,
    phrases: Phrases<Phrase>,
    dns_suffixes: Arc<[String]>,
    /// The lists and suffixes of all of an operator's clients.
    operators: HashMap<String, Methods>,
}

impl Catalogue {
    /// Indexes the entries. Where two share a phrase, the later one has it.
    pub fn new(entries: Vec<Entry>) -> Self {
        let mut phrases = Phrases::default();
        for (entry, known) in entries.iter().enumerate() {
            for agent in &known.agents {
                let (leading, in_urls) = (agent.starts_with('^'), agent.contains('.'));
                phrases.insert(agent, Phrase { entry, length: agent.len(), leading, in_urls });
            }
        }
        let suffixes: BTreeSet<_> =
            entries.iter().flat_map(|entry| &entry.methods.dns).cloned().collect();
        let operators = by_operator(&entries);
        Self { entries, phrases, dns_suffixes: suffixes.into_iter().collect(), operators }
    }

    /// The ways to tell an address of the entry's operator, whichever of its clients uses it.
    pub fn operators_methods(&self, entry: &Entry) -> Option<&Methods> {
        self.operators.get(entry.operator.as_ref()?)
    }

    pub fn dns_suffixes(&self) -> &Arc<[String]> {
        &self.dns_suffixes
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn named(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.name.eq_ignore_ascii_case(name))
    }

    /// The known name that `text` is only a part of, or a typo of; `None` if it matches as it is.
    pub fn suggest_name(&self, text: &str) -> Option<&str> {
        let (typed, bytes) = (Words::new(text.as_bytes()), text.as_bytes());
        if typed.len() != 1 || text.len() < 4 || text.contains('*') {
            return None;
        }
        // Lists hold thousands of names, so the cheap tests come first.
        let names = || self.entries.iter().map(|entry| entry.name.as_str());
        let has_at = |name: &str, at: usize, part: &[u8]| {
            name.as_bytes()
                .get(at..at + part.len())
                .is_some_and(|its| its.eq_ignore_ascii_case(part))
        };
        let is_typo = |name: &&str| {
            text.len() > 7
                && name.len().abs_diff(text.len()) <= 1
                && (has_at(name, 0, &bytes[..3])
                    || has_at(name, name.len() - 3, &bytes[text.len() - 3..]))
                && strsim::osa_distance(&text.to_lowercase(), &name.to_lowercase()) == 1
        };
        let whole = names().filter(|name| has_at(name, 0, bytes)).min_by_key(|name| name.len());
        let known = whole.or_else(|| names().find(is_typo))?;
        let is_whole =
            |name: &String| Words::new(name.as_bytes()).iter().any(|word| word == typed.get(0));
        let mut spellings =
            self.entries.iter().flat_map(|entry| entry.agents.iter().chain(&entry.tokens));
        (!spellings.any(is_whole)).then_some(known)
    }

    /// The entry that a User-Agent most specifically claims to be.
    pub fn find(&self, words: &Words) -> Option<&Entry> {
        let mut best = None;
        self.phrases.find(words, |Range { start, .. }, phrase| {
            let in_url = words.in_url(start);
            if (phrase.leading && start > 0)
                || (in_url && !phrase.in_urls)
                || is_comparison(words, start)
            {
                return;
            }
            let entry = &self.entries[phrase.entry];
            let library = entry.has(Quirk::Library);
            // A service that mentions a crawler is that service; a crawling library outranks the library below it.
            let class_first = entry.class.crawls() == library;
            best = best.max(Some((!library, !in_url, class_first, phrase.length, phrase.entry)));
        });
        best.map(|(.., entry)| &self.entries[entry])
    }
}

fn by_operator(entries: &[Entry]) -> HashMap<String, Methods> {
    let mut operators = HashMap::<String, Methods>::default();
    for entry in entries.iter().filter(|entry| !entry.methods.is_empty()) {
        let Some(operator) = &entry.operator else { continue };
        let all = operators.entry(operator.clone()).or_default();
        for list in &entry.methods.ranges {
            if !all.ranges.iter().any(|known| Arc::ptr_eq(known, list)) {
                all.ranges.push(list.clone());
            }
        }
        all.dns.extend_from_slice(&entry.methods.dns);
        all.dns.sort();
        all.dns.dedup();
    }
    operators
}

/// Whether the word is only a comparison, as in `FreshRSS (like Googlebot)`, and so no claim.
pub fn is_comparison(words: &Words, index: usize) -> bool {
    let back = |steps| index.checked_sub(steps).map_or(&[][..], |at| words.get(at));
    let introduced = match back(1) {
        b"like" | b"not" => true,
        // The rest may also end a name or a URL, so only a space may follow them.
        _ if words.span(index).start != words.span(index.saturating_sub(1)).end + 1 => false,
        _ if !words.before(index).ends_with(b" ") || words.in_url(index - 1) => false,
        b"following" | b"follows" | b"obeys" | b"obeying" | b"respects" | b"mimics"
        | b"mimicking" | b"emulates" | b"emulating" | b"imitating" | b"unlike" | b"as" => true,
        b"with" => back(2) == b"compatible",
        b"to" => matches!(back(2), b"similar" | b"compatible" | b"equivalent"),
        b"on" => matches!(back(2), b"based" | b"modeled" | b"modelled"),
        b"by" => back(2) == b"inspired",
        _ => false,
    };
    introduced
        || matches!(words.get(index + 1), b"like" | b"compatible" | b"style")
            && words.after(index).starts_with(b"-")
}
