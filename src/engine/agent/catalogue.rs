//! The table of known clients.

use std::collections::BTreeSet;
use std::sync::Arc;

use compact_str::CompactString;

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
        Self {
            name: name.into(),
            class,
            operator: None,
            agents,
            tokens,
            quirks: Vec::new(),
            methods: Methods::default(),
        }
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
        Self { entries, phrases, dns_suffixes: suffixes.into_iter().collect() }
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
        let typed = Words::new(text.as_bytes());
        let is_whole =
            |name: &String| Words::new(name.as_bytes()).iter().any(|word| word == typed.get(0));
        let mut spellings =
            self.entries.iter().flat_map(|entry| entry.agents.iter().chain(&entry.tokens));
        if typed.len() != 1 || text.len() < 4 || text.contains('*') || spellings.any(is_whole) {
            return None;
        }
        let text = text.to_lowercase();
        let names = || self.entries.iter().map(|entry| entry.name.as_str());
        let whole = names()
            .filter(|name| name.to_lowercase().starts_with(&text))
            .min_by_key(|name| name.len());
        whole.or_else(|| {
            names().find(|name| {
                text.len() > 7 && strsim::osa_distance(&text, &name.to_lowercase()) == 1
            })
        })
    }

    /// The entry that a User-Agent most specifically claims to be.
    pub fn find(&self, words: &Words) -> Option<&Entry> {
        let mut best = None;
        self.phrases.find(words, |hit| {
            let (phrase, start) = (hit.value, hit.words.start);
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

/// Whether the word is only a comparison, as in `FreshRSS (like Googlebot)`, and so no claim.
pub fn is_comparison(words: &Words, index: usize) -> bool {
    index.checked_sub(1).is_some_and(|previous| matches!(words.get(previous), b"like" | b"not"))
        || words.get(index + 1) == b"like" && words.after(index).starts_with(b"-")
}
