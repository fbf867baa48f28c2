//! Requests added up by topic, in bounded memory.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::hash::{BuildHasher, Hash};
use std::net::IpAddr;
use std::str::FromStr;
use std::sync::LazyLock;

use compact_str::{CompactString, ToCompactString};
use foldhash::HashMap;
use foldhash::fast::RandomState;
use ipnet::IpNet;
use serde::Serialize;

use super::observation::{Observation, Who};
use super::url_kind::url_kind;
use crate::engine::agent::{Class, Identity};
use crate::engine::decide::Reason;
use crate::engine::policy::Action;
use crate::engine::shield::InSiege;
use crate::engine::text::named_enum;
use crate::events::people::Fate;

pub const OTHERS: &str = "(others)";
/// Of a client's text, a label has this many bytes.
const MAX_LABEL: usize = 160;
/// Enough for what comes between two writes.
const DEFAULT_ROWS: usize = 1024;

named_enum! {
    /// A table of totals. Each comment gives its labels. The names are stored.
    Topic, "topic" {
        /// Action, class and who.
        Traffic = "traffic",
        /// None. What observe mode did not carry out.
        Observed = "observed",
        /// None. What was answered from a copy.
        Copies = "copies",
        /// The milliseconds within which a person's page came.
        Waits = "waits",
        /// How a person's page load ended, in a siege.
        Fates = "fates",
        /// None. The challenges that were passed.
        Passes = "passes",
        /// The network of a person who was taken for the swarm, and passed.
        Cleared = "cleared",
        /// The kind of URL, and who.
        Urls = "urls",
        /// Name and class.
        Crawlers = "crawlers",
        /// Address and name, of programs and crawlers that reach the site. One with a name has no address.
        Clients = "clients",
        /// Action and reason.
        Browsers = "browsers",
        /// Class, action and reason, of other refused clients without a name.
        Unnamed = "unnamed",
        /// Name and reason.
        Violations = "violations",
        /// Name and address.
        Impostors = "impostors",
        /// The path of what crawlers were given with a query.
        Queries = "queries",
        /// Name, and the treatment before and after an edit.
        Changes = "changes",
        /// A swarm's network.
        Networks = "networks",
        /// A swarm's User-Agent.
        Agents = "agents",
        /// A pattern for the browser, of a swarm's requests or of a sample of the usual page loads.
        Looks = "looks",
        /// The same for each word of the URL.
        Paths = "paths",
        /// The strength that a swarm's request was challenged at, or what else it was.
        Proof = "proof",
    }
}

impl Topic {
    pub fn holds_addresses(self) -> bool {
        matches!(self, Self::Clients | Self::Impostors | Self::Networks | Self::Cleared)
    }

    fn has_examples(self) -> bool {
        use Topic::*;
        matches!(self, Browsers | Unnamed | Violations | Impostors | Changes)
    }
}

#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Counts {
    pub requests: u64,
    pub bytes: u64,
    pub site_us: u64,
    /// What the gate answered itself, or in observe mode would have.
    pub stopped: u64,
    pub stopped_bytes: u64,
    pub verified: u64,
    pub impostor: u64,
}

#[derive(Clone, Debug)]
pub struct Row {
    pub topic: Topic,
    /// Those that the topic does not use are empty.
    pub labels: [CompactString; 3],
    pub counts: Counts,
    pub example: String,
}

#[derive(Clone, Debug)]
pub struct Totals {
    rows: HashMap<u64, Row>,
    /// For each topic. Past `max_rows`, new labels are added up in one row, so sums stay exact.
    lengths: [usize; Topic::ALL.len()],
    max_rows: usize,
}

/// Seeded, because clients choose what is hashed.
pub fn key(labels: impl Hash) -> u64 {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
    HASHER.hash_one(labels)
}

impl Counts {
    pub fn of(seen: &Observation) -> Self {
        let (stopped, identity) = (u64::from(seen.is_stopped()), seen.verdict.identity);
        Self {
            requests: 1,
            bytes: seen.bytes,
            site_us: seen.site_time.as_micros() as u64,
            stopped,
            stopped_bytes: stopped * seen.bytes,
            verified: (identity == Identity::Verified).into(),
            impostor: (identity == Identity::Impostor).into(),
        }
    }

    pub fn add(&mut self, other: &Self) {
        self.requests += other.requests;
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.site_us = self.site_us.saturating_add(other.site_us);
        self.stopped += other.stopped;
        self.stopped_bytes = self.stopped_bytes.saturating_add(other.stopped_bytes);
        self.verified += other.verified;
        self.impostor += other.impostor;
    }
}

impl Row {
    /// Whether no client can invent its labels, so that it needs no cap.
    pub fn is_bounded(&self) -> bool {
        use Topic::*;
        match self.topic {
            Crawlers => self.labels[1] != Class::Crawler.as_str() && self.labels[2].is_empty(),
            topic => matches!(topic, Traffic | Observed | Copies | Waits | Fates | Passes | Proof),
        }
    }

    pub fn new(topic: Topic, label: &str, counts: Counts) -> Self {
        Self { topic, labels: [label, "", ""].map(Into::into), counts, example: String::new() }
    }
}

/// A label that has no text until a row needs one.
#[derive(Hash)]
enum Raw<'a> {
    Text(&'a [u8]),
    Address(Option<IpAddr>),
}

impl Display for Raw<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => String::from_utf8_lossy(&text[..text.len().min(MAX_LABEL)]).fmt(f),
            Self::Address(address) => address.map_or(Ok(()), |address| address.fmt(f)),
        }
    }
}

impl Default for Totals {
    fn default() -> Self {
        Self::new(DEFAULT_ROWS)
    }
}

impl Totals {
    pub fn new(max_rows: usize) -> Self {
        Self { rows: HashMap::default(), lengths: Default::default(), max_rows }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn add(&mut self, seen: &Observation) {
        let (verdict, who) = (seen.verdict, seen.who());
        let (class, action, client) = (verdict.class, verdict.action(), verdict.client);
        self.add_traffic(seen, who);
        self.count(seen, Topic::Urls, (Raw::Text(&url_kind(seen.target)), who, ""));
        if let Some(name) = &verdict.crawler {
            let source = if class == Class::Ai && !verdict.catalogued { "guessed" } else { "" };
            self.count(seen, Topic::Crawlers, (name, class, source));
        }
        if verdict.identity == Identity::Impostor {
            self.count(seen, Topic::Impostors, (seen.name(), Raw::Address(client), ""));
        }
        if seen.is_stopped() {
            if class == Class::Browser {
                self.count(seen, Topic::Browsers, (action, seen.reason(), ""));
            } else if matches!(verdict.ruling.reason, Reason::Robots(_) | Reason::Limit(..)) {
                self.count(seen, Topic::Violations, (seen.name(), seen.reason(), ""));
            } else if verdict.crawler.is_none() {
                self.count(seen, Topic::Unnamed, (class, action, seen.reason()));
            }
        } else if matches!(who, Who::Programs | Who::Crawlers) {
            let client = Raw::Address(client.filter(|_| verdict.crawler.is_none()));
            self.count(seen, Topic::Clients, (client, seen.name(), ""));
            if who == Who::Crawlers
                && let Some(query) = memchr::memchr(b'?', seen.target)
            {
                self.count_one(seen, Topic::Queries, Raw::Text(&seen.target[..query]));
            }
        }
    }

    /// For the totals of a siege.
    pub fn add_in_siege(&mut self, seen: &Observation) {
        self.add_traffic(seen, seen.who());
        if let Some(fate) = seen.fate.filter(|_| seen.who().may_be_people()) {
            self.count_one(seen, Topic::Fates, fate.as_str());
        }
        if seen.in_siege() == InSiege::Swarm || seen.is_unproven() {
            self.add_to_signature(seen);
            self.count(seen, Topic::Urls, (Raw::Text(&url_kind(seen.target)), Who::Swarms, ""));
            self.count_one(seen, Topic::Agents, Raw::Text(seen.agent));
            self.add_network(seen, Topic::Networks);
        } else if seen.in_siege() == InSiege::Cleared {
            self.add_network(seen, Topic::Cleared);
            self.count_one(seen, Topic::Fates, Fate::Challenged.as_str());
        }
    }

    fn add_network(&mut self, seen: &Observation, topic: Topic) {
        let network = |client: IpAddr| IpNet::new(client, if client.is_ipv4() { 16 } else { 32 });
        if let Some(Ok(network)) = seen.verdict.client.map(network) {
            self.count_one(seen, topic, network.trunc());
        }
    }

    fn add_traffic(&mut self, seen: &Observation, who: Who) {
        let action = seen.verdict.action();
        self.count(seen, Topic::Traffic, (action, seen.verdict.class, who));
        if !seen.verdict.enforced() && action != Action::Allow {
            self.count_one(seen, Topic::Observed, "");
        }
        if seen.is_copy {
            self.count_one(seen, Topic::Copies, "");
        }
        if let Some(time) = seen.page_time.filter(|_| who.may_be_people()) {
            // Rounded up to four bits, which is within an eighth.
            let milliseconds = time.as_millis() as u64 + 1;
            let bound = milliseconds.next_multiple_of(1 << milliseconds.ilog2().saturating_sub(3));
            self.count_one(seen, Topic::Waits, bound);
        }
    }

    /// For a topic with one label, or none.
    pub fn count_one(&mut self, seen: &Observation, topic: Topic, label: impl Hash + Display) {
        self.count(seen, topic, (label, "", ""));
    }

    /// The labels are hashed as they are, and written out only for a new row.
    #[inline]
    pub fn count(
        &mut self,
        seen: &Observation,
        topic: Topic,
        (a, b, c): (impl Hash + Display, impl Hash + Display, impl Hash + Display),
    ) {
        let (key, counts) = (key((topic as u8, &a, &b, &c)), Counts::of(seen));
        match self.rows.get_mut(&key) {
            Some(row) => row.counts.add(&counts),
            None => self.add_row(seen, topic, key, [&a, &b, &c]),
        }
    }

    fn add_row(&mut self, seen: &Observation, topic: Topic, key: u64, labels: [&dyn Display; 3]) {
        let counts = Counts::of(seen);
        if self.is_full(topic) && topic != Topic::Crawlers {
            return self.add_to_others(topic, counts);
        }
        let labels = labels.map(|label| label.to_compact_string());
        let example = if topic.has_examples() { seen.example() } else { String::new() };
        self.insert(key, Row { topic, labels, counts, example });
    }

    fn is_full(&self, topic: Topic) -> bool {
        self.lengths[topic as usize] >= self.max_rows
    }

    pub fn add_to_others(&mut self, topic: Topic, counts: Counts) {
        let empty = || Row::new(topic, OTHERS, Counts::default());
        self.rows.entry(topic as u64).or_insert_with(empty).counts.add(&counts);
    }

    fn insert(&mut self, key: u64, row: Row) {
        if let Some(held) = self.rows.get_mut(&key) {
            held.counts.add(&row.counts);
        } else if row.labels[0] == OTHERS || (self.is_full(row.topic) && !row.is_bounded()) {
            self.add_to_others(row.topic, row.counts);
        } else {
            self.lengths[row.topic as usize] += usize::from(!row.is_bounded());
            self.rows.insert(key, row);
        }
    }

    /// Adds rows by their labels, so not to those that were counted here.
    pub fn extend(&mut self, rows: impl IntoIterator<Item = Row>) {
        rows.into_iter().for_each(|row| self.insert(key((row.topic, &row.labels)), row));
    }

    /// Moves another's rows here.
    pub fn take_from(&mut self, other: &mut Self) {
        other.lengths = Default::default();
        other.rows.drain().for_each(|(key, row)| self.insert(key, row));
    }

    pub fn all(&self) -> impl Iterator<Item = &Row> {
        self.rows.values()
    }

    pub fn of(&self, topic: Topic) -> impl Iterator<Item = &Row> {
        self.all().filter(move |row| row.topic == topic)
    }

    /// A topic's rows, largest first.
    pub fn top(&self, topic: Topic, size: fn(&Counts) -> u64) -> Vec<&Row> {
        let mut rows: Vec<_> = self.of(topic).collect();
        rows.sort_by_key(|&row| (Reverse((size(&row.counts), row.counts.requests)), &row.labels));
        rows
    }

    /// A topic's rows, added up by their label at this place.
    pub fn sum_by<T: FromStr + Ord>(&self, topic: Topic, place: usize) -> BTreeMap<T, Counts> {
        let mut sums = BTreeMap::<T, Counts>::new();
        for row in self.of(topic) {
            if let Ok(label) = row.labels[place].parse() {
                sums.entry(label).or_default().add(&row.counts);
            }
        }
        sums
    }

    pub fn sum(&self, topic: Topic) -> Counts {
        let mut sum = Counts::default();
        self.of(topic).for_each(|row| sum.add(&row.counts));
        sum
    }

    /// Those of the rows with this first label.
    pub fn requests(&self, topic: Topic, label: &str) -> u64 {
        self.of(topic).filter(|row| row.labels[0] == label).map(|row| row.counts.requests).sum()
    }

    /// The milliseconds within which this share of people's pages came; `None` if none was timed.
    pub fn wait_ms(&self, percent: u64) -> Option<u64> {
        let mut left = (self.sum(Topic::Waits).requests * percent).div_ceil(100);
        self.sum_by(Topic::Waits, 0).into_iter().find_map(|(bound, counts)| {
            left = left.saturating_sub(counts.requests);
            (left == 0).then_some(bound)
        })
    }
}
