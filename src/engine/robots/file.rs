//! robots.txt, compiled once and matched many times.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use foldhash::HashMap;

use super::amend::{Amended, Amendments};
use super::group::{Author, Group, Section};
use super::{names, parse};
use crate::engine::agent::{Agent, Class, Quirk, is_comparison, is_own_name};
use crate::engine::request::Path;
use crate::engine::text::{Phrases, Words};

/// The rest of a longer file is ignored.
pub const MAX_BYTES: usize = 2 << 20;
/// What is said of such a file, after its name.
pub const TRUNCATED: &str = "is over 2 MiB; the rest is ignored";

/// A line of robots.txt.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Line {
    /// Counted from one.
    pub number: u32,
    /// The line without its comment.
    pub text: Arc<str>,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.number, self.text)
    }
}

/// A compiled robots.txt.
///
/// ```
/// let robots = crawlgate::Robots::parse("User-agent: *\nDisallow: /*/commit/");
/// assert!(!robots.allows("AcmeBot", "/user/repo/commit/abc"));
/// ```
#[derive(Debug)]
pub struct Robots {
    source: Bytes,
    written: Bytes,
    groups: Vec<Group>,
    /// The groups addressed to each name, in lower case.
    names: HashMap<String, Vec<usize>>,
    /// The same names, as uncatalogued clients are searched for them.
    phrases: Phrases<String>,
    star: Vec<usize>,
}

impl Robots {
    /// Compiles a file. Any bytes will do: lines that make no sense are skipped.
    pub fn parse(source: impl Into<Bytes>) -> Self {
        let source = source.into();
        let records = parse::records(&parse::lines(&source)).into_iter();
        Self::compile(source.clone(), records.map(|record| (Author::Owner, record)), source)
    }

    /// Compiles the file as crawlers are served it. The announcement is left to `[block]` to
    /// enforce, since a group may bind more clients than it is meant for.
    pub(crate) fn as_served(written: Bytes, amendments: &Amendments) -> Self {
        if amendments.is_empty() {
            return Self::parse(written);
        }
        let Amended { text, routes } = amendments.apply(&written);
        let first_route = parse::decode(&text[..routes.start]).split('\n').count() as u32;
        let (added, mut own): (Vec<_>, Vec<_>) =
            parse::records(&parse::all_lines(&text[..routes.end]))
                .into_iter()
                .partition(|record| record.agents.iter().any(|(at, _)| at.number >= first_route));
        let stock = amendments.routes.take_stock(&mut own);
        let records = [(Author::Owner, own), (Author::App, stock), (Author::Profile, added)]
            .into_iter()
            .flat_map(|(author, records)| records.into_iter().map(move |one| (author, one)));
        Self::compile(written, records, text.into())
    }

    fn compile(
        written: Bytes,
        records: impl Iterator<Item = (Author, parse::Record)>,
        source: Bytes,
    ) -> Self {
        // Files that repeat `User-agent: *` before every rule still compile to one matcher.
        let mut merged = BTreeMap::<(Vec<String>, Author), Vec<parse::Record>>::new();
        for (author, record) in records {
            let mut names: Vec<_> =
                record.agents.iter().map(|(_, value)| names::without_version(value)).collect();
            names.sort();
            merged.entry((names, author)).or_default().push(record);
        }
        let (mut names, mut phrases) =
            (HashMap::<String, Vec<usize>>::default(), Phrases::default());
        let mut searchable = foldhash::HashSet::default();
        for (index, (group_names, _)) in merged.keys().enumerate() {
            for name in group_names {
                if !names::is_generic(name) && searchable.insert(name) {
                    phrases.insert(name, name.clone());
                }
                for key in
                    [name, names::leading_token(name)].into_iter().filter(|key| !key.is_empty())
                {
                    let groups = names.entry(key.to_owned()).or_default();
                    if groups.last() != Some(&index) {
                        groups.push(index);
                    }
                }
            }
        }
        let star = names.remove("*").unwrap_or_default();
        let groups = merged.into_iter().map(|((_, author), one)| Group::compile(one, author));
        Self { source, written, groups: groups.collect(), names, phrases, star }
    }

    /// Whether a crawler with this product token may fetch a path (with its query).
    pub fn allows(&self, token: &str, target: &str) -> bool {
        self.for_tokens(&[token.to_ascii_lowercase()], true).refusal(&Path::new(target)).is_none()
    }

    /// The file as the site wrote it.
    pub(crate) fn written(&self) -> &Bytes {
        &self.written
    }

    /// The file as it is served.
    pub(crate) fn source(&self) -> &Bytes {
        &self.source
    }

    pub(crate) fn rule_count(&self) -> usize {
        self.groups.iter().map(Group::rule_count).sum()
    }

    /// The groups addressed to `*`.
    pub(crate) fn star(&self) -> Section<'_> {
        Section::new(&self.groups, &self.star, None)
    }

    /// The groups of the first lower-case token that has any, else those of `*` if it binds.
    pub(crate) fn for_tokens(&self, tokens: &[String], star_binds: bool) -> Section<'_> {
        let unnamed =
            || Section::new(&self.groups, if star_binds { &self.star } else { &[] }, None);
        tokens.iter().find_map(|token| self.named(token)).unwrap_or_else(unnamed)
    }

    /// The groups that bind a client.
    pub(crate) fn for_agent(&self, agent: &Agent, words: &Words) -> Section<'_> {
        if agent.class == Class::Browser {
            return self.for_tokens(&[], false);
        }
        let tokens = agent.entry.map_or(&[][..], |entry| &entry.tokens);
        // Software built on a library may add a name of its own, which is the more specific.
        let own_name =
            agent.entry.is_none() || (agent.has(Quirk::Library) && !leads(tokens, words));
        let by_words = own_name.then(|| self.named_among(words)).flatten();
        by_words.unwrap_or_else(|| self.for_tokens(tokens, agent.bound_by_star()))
    }

    fn named(&self, name: &str) -> Option<Section<'_>> {
        let (name, groups) = self.names.get_key_value(name)?;
        Some(Section::new(&self.groups, groups, Some(name)))
    }

    fn named_among(&self, words: &Words) -> Option<Section<'_>> {
        let mut longest: Option<&String> = None;
        self.phrases.find(words, |span, name| {
            let is_claim = !words.in_url(span.start) && !is_comparison(words, span.start);
            if is_claim
                && is_own_name(words, span)
                && longest.is_none_or(|its| its.len() < name.len())
            {
                longest = Some(name);
            }
        });
        self.named(longest?)
    }
}

/// Whether the User-Agent opens with one of the tokens.
fn leads(tokens: &[String], words: &Words) -> bool {
    tokens.iter().any(|token| {
        Words::new(token.as_bytes()).iter().enumerate().all(|(n, w)| w == words.get(n))
    })
}

pub fn is_html(source: &[u8]) -> bool {
    let start = encoding_rs::UTF_8.decode(&source[..source.len().min(1024)]).0.to_lowercase();
    start.trim_start().starts_with('<')
        && ["<html", "<!doctype", "<head", "<body"].iter().any(|tag| start.contains(tag))
}

/// RFC 9309, 2.3.1.3. Other 4xx answers tend to be passing, or about our request.
pub fn means_no_file(status: http::StatusCode) -> bool {
    matches!(status.as_u16(), 401 | 403 | 404 | 410)
}
