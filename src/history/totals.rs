//! Requests added up by topic, in bounded memory.

use std::hash::{BuildHasher, Hash};
use std::net::IpAddr;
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
        matches!(
            self,
            Self::Browsers | Self::Unnamed | Self::Violations | Self::Impostors | Self::Changes
        )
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
    fn of(seen: &Observation) -> Self {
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
        match self.topic {
            Topic::Traffic | Topic::Observed | Topic::Copies | Topic::Waits => true,
            Topic::Crawlers => {
                self.labels[1] != Class::Crawler.as_str() && self.labels[2].is_empty()
            }
            Topic::Fates | Topic::Passes | Topic::Proof => true,
            _ => false,
        }
    }

    pub fn others(topic: Topic, counts: Counts) -> Self {
        Self { topic, labels: labels([OTHERS]), counts, example: String::new() }
    }
}

pub fn labels<const N: usize>(given: [impl Into<CompactString>; N]) -> [CompactString; 3] {
    let mut given = given.into_iter();
    std::array::from_fn(|_| given.next().map(Into::into).unwrap_or_default())
}

fn text(bytes: &[u8]) -> CompactString {
    CompactString::from_utf8_lossy(&bytes[..bytes.len().min(160)])
}

fn address(address: Option<IpAddr>) -> CompactString {
    address.map(|address| address.to_compact_string()).unwrap_or_default()
}

impl Totals {
    pub fn new(max_rows: usize) -> Self {
        Self { rows: HashMap::default(), lengths: Default::default(), max_rows }
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    pub fn add(&mut self, seen: &Observation) {
        let (verdict, who, is_stopped) = (seen.verdict, seen.who(), seen.is_stopped());
        let (class, action, client) = (verdict.class, verdict.action(), verdict.client);
        self.add_traffic(seen, who);
        self.add_url(seen, who);
        if let Some(name) = &verdict.crawler {
            let source = if class == Class::Ai && !verdict.catalogued { "guessed" } else { "" };
            self.count(seen, Topic::Crawlers, (name, class), || {
                labels([name, class.as_str(), source])
            });
        }
        if verdict.identity == Identity::Impostor {
            self.count(seen, Topic::Impostors, (&verdict.crawler, client), || {
                labels([seen.name(), address(client)])
            });
        }
        if is_stopped {
            let reason = seen.reason();
            if class == Class::Browser {
                self.count(seen, Topic::Browsers, (action, &reason), || {
                    labels([action.as_str(), &reason])
                });
            } else if matches!(verdict.ruling.reason, Reason::Robots(_) | Reason::Limit(..)) {
                let name = seen.name();
                self.count(seen, Topic::Violations, (&name, &reason), || labels([&*name, &reason]));
            } else if verdict.crawler.is_none() {
                let given = [class.as_str(), action.as_str(), &reason];
                self.count(seen, Topic::Unnamed, given, || labels(given));
            }
        } else if matches!(who, Who::Programs | Who::Crawlers) {
            let client = client.filter(|_| verdict.crawler.is_none());
            self.count(seen, Topic::Clients, (client, &verdict.crawler, class), || {
                labels([address(client), seen.name()])
            });
            if who == Who::Crawlers && seen.target.contains(&b'?') {
                self.count(seen, Topic::Queries, seen.path(), || labels([text(seen.path())]));
            }
        }
    }

    /// For the totals of a siege.
    pub fn add_in_siege(&mut self, seen: &Observation) {
        self.add_traffic(seen, seen.who());
        if let Some(fate) = seen.fate.filter(|_| seen.who().may_be_people()) {
            self.add_fate(seen, fate);
        }
        if seen.in_siege() == InSiege::Swarm || seen.is_unproven() {
            self.add_to_signature(seen);
            self.add_url(seen, Who::Swarms);
            self.count(seen, Topic::Agents, seen.agent, || labels([text(seen.agent)]));
            self.add_network(seen, Topic::Networks);
        } else if seen.in_siege() == InSiege::Cleared {
            self.add_network(seen, Topic::Cleared);
            self.add_fate(seen, Fate::Challenged);
        }
    }

    /// For a request that passed a challenge, which counts nowhere else.
    pub fn add_pass(&mut self, seen: &Observation) {
        self.count(seen, Topic::Passes, (), || labels([""]));
    }

    fn add_network(&mut self, seen: &Observation, topic: Topic) {
        let network =
            |client: IpAddr| IpNet::new(client, if client.is_ipv4() { 16 } else { 32 }).ok();
        if let Some(network) = seen.verdict.client.and_then(network).map(|it| it.trunc()) {
            self.count(seen, topic, network, || labels([network.to_compact_string()]));
        }
    }

    fn add_fate(&mut self, seen: &Observation, fate: Fate) {
        self.count(seen, Topic::Fates, fate as u8, || labels([fate.as_str()]));
    }

    pub fn add_change(&mut self, seen: &Observation, before: &str, after: &str) {
        let name = seen.name();
        self.count(seen, Topic::Changes, (&name, before, after), || labels([&name, before, after]));
    }

    fn add_traffic(&mut self, seen: &Observation, who: Who) {
        let (class, action) = (seen.verdict.class, seen.verdict.action());
        let code = [action as u8, class as u8, who as u8];
        self.count(seen, Topic::Traffic, code, || {
            labels([action.as_str(), class.as_str(), who.as_str()])
        });
        if !seen.verdict.enforced() && action != Action::Allow {
            self.count(seen, Topic::Observed, (), || labels([""]));
        }
        if seen.is_copy {
            self.count(seen, Topic::Copies, (), || labels([""]));
        }
        if let Some(time) = seen.page_time.filter(|_| who.may_be_people()) {
            // Rounded up to four bits, which is within an eighth.
            let milliseconds = time.as_millis() as u64 + 1;
            let bound = milliseconds.next_multiple_of(1 << milliseconds.ilog2().saturating_sub(3));
            self.count(seen, Topic::Waits, bound, || labels([bound.to_compact_string()]));
        }
    }

    fn add_url(&mut self, seen: &Observation, who: Who) {
        let kind = url_kind(seen.target);
        self.count(seen, Topic::Urls, (&kind[..], who), || {
            labels([text(&kind), who.as_str().into()])
        });
    }

    /// `identity` stands for the labels, which are made only for a new row.
    #[inline]
    pub(super) fn count(
        &mut self,
        seen: &Observation,
        topic: Topic,
        identity: impl Hash,
        labels: impl FnOnce() -> [CompactString; 3],
    ) {
        let (key, counts) = (key((topic as u8, identity)), Counts::of(seen));
        let is_full = self.is_full(topic);
        match self.rows.get_mut(&key) {
            Some(row) => row.counts.add(&counts),
            None if is_full && topic != Topic::Crawlers => self.add_to_others(topic, counts),
            None => {
                let example = topic.has_examples().then(|| seen.example());
                self.insert(
                    key,
                    Row { topic, labels: labels(), counts, example: example.unwrap_or_default() },
                );
            }
        }
    }

    fn is_full(&self, topic: Topic) -> bool {
        self.lengths[topic as usize] >= self.max_rows
    }

    fn add_to_others(&mut self, topic: Topic, counts: Counts) {
        let row =
            self.rows.entry(topic as u64).or_insert_with(|| Row::others(topic, Counts::default()));
        row.counts.add(&counts);
    }

    pub fn insert(&mut self, key: u64, row: Row) {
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

    /// A topic's rows, largest first.
    pub fn top(&self, topic: Topic, size: fn(&Counts) -> u64) -> Vec<&Row> {
        let mut rows: Vec<_> = self.all().filter(|row| row.topic == topic).collect();
        rows.sort_by_key(|&row| {
            (std::cmp::Reverse((size(&row.counts), row.counts.requests)), &row.labels)
        });
        rows
    }

    /// All traffic, added up by its label at this place.
    pub fn traffic_by<T: std::str::FromStr + Ord>(
        &self,
        place: usize,
    ) -> std::collections::BTreeMap<T, Counts> {
        let mut sums = std::collections::BTreeMap::<T, Counts>::new();
        for row in self.all().filter(|row| row.topic == Topic::Traffic) {
            if let Ok(label) = row.labels[place].parse() {
                sums.entry(label).or_default().add(&row.counts);
            }
        }
        sums
    }

    pub fn sum(&self, topic: Topic) -> Counts {
        let mut sum = Counts::default();
        self.all().filter(|row| row.topic == topic).for_each(|row| sum.add(&row.counts));
        sum
    }

    /// The milliseconds within which this share of people's pages came; `None` if none was timed.
    pub fn wait_ms(&self, percent: u64) -> Option<u64> {
        let bucket = |row: &Row| Some((row.labels[0].parse::<u64>().ok()?, row.counts.requests));
        let mut buckets: Vec<_> =
            self.all().filter(|row| row.topic == Topic::Waits).filter_map(bucket).collect();
        buckets.sort_unstable();
        let mut left = (self.sum(Topic::Waits).requests * percent).div_ceil(100);
        buckets.into_iter().find_map(|(bound, count)| {
            left = left.saturating_sub(count);
            (left == 0).then_some(bound)
        })
    }
}
