//! What sets a siege's requests apart from the usual page loads, and a rule that challenges them.

mod fleet;
mod traits;

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use serde::Serialize;

pub use self::fleet::{Days, Fleet};
use super::observation::Observation;
use super::totals::{OTHERS, Topic, Totals};
use crate::engine::challenge::{Step, Strength};
use crate::engine::shield::InSiege;

/// The label of `Topic::Proof` for excess of which nothing is proven.
pub const UNPROVEN: &str = "none";
/// Unproven excess is told of once it has lasted so many seconds.
pub const LASTING: u64 = 600;
/// So many usual page loads are studied each second. That costs little, and a flood weighs little.
pub const STUDIED: u64 = 4;
/// Fewer usual page loads say nothing.
const MIN_USUAL: u64 = 10;
/// A trait sets a swarm apart if it is so many times as common as usually.
const CLEARLY: f64 = 2.0;
/// The least share of one browser in a swarm's pool, and that of a pool or a path in a signature.
const SOME: f64 = 0.05;
const MOST: f64 = 0.7;
/// A rule gets a second condition only if that lets hardly any of the swarm go.
const NEARLY_ALL: f64 = 0.95;

#[derive(Clone, Default, Serialize)]
pub struct Signature {
    pub proven: bool,
    /// A fleet's share of all page loads, or of their site time if that is more.
    pub takes: Option<f64>,
    #[serde(rename = "signature")]
    pub traits: Vec<Trait>,
    pub rule: Option<Rule>,
}

#[derive(Clone, Serialize)]
pub struct Trait {
    #[serde(rename = "trait")]
    pub words: String,
    pub share: f64,
    /// Estimated from a sample; `None` if too few usual page loads have been seen.
    pub usual: Option<f64>,
    #[serde(skip)]
    pattern: String,
}

#[derive(Clone, Serialize)]
pub struct Rule {
    pub toml: String,
    /// The share of usual page loads that it would meet; with two conditions, at most.
    pub meets_usual: Option<f64>,
}

pub fn share(part: u64, whole: u64) -> f64 {
    (1e3 * part as f64 / whole.max(1) as f64).round() / 1e3
}

impl Totals {
    pub fn add_look(&mut self, seen: &Observation) {
        self.count_one(seen, Topic::Looks, traits::agent(seen.agent));
    }

    /// Notes a usual page load, or one of a swarm's requests.
    pub fn add_traits(&mut self, seen: &Observation) {
        self.add_look(seen);
        traits::paths(seen.target).iter().for_each(|path| self.count_one(seen, Topic::Paths, path));
    }

    /// Notes one of a swarm's requests, or of an unproven excess's.
    pub(super) fn add_to_signature(&mut self, seen: &Observation) {
        self.add_traits(seen);
        // A trial's strength is not known to be needed.
        let challenge = seen.verdict.ruling.challenge.as_ref().filter(|it| it.ticket_id.is_none());
        let proof = match challenge.map(|exchange| &exchange.step) {
            _ if seen.in_siege() == InSiege::No => UNPROVEN,
            Some(Step::Ask(strength)) => strength.as_str(),
            _ if seen.is_page_load => "page load",
            _ => "program",
        };
        self.count_one(seen, Topic::Proof, proof);
    }
}

impl Signature {
    /// `was_tried` is false for a log, which cannot show what a swarm would solve.
    pub fn new(swarm: &Totals, usual: &Totals, was_tried: bool) -> Self {
        let [all, all_usual] = [swarm, usual].map(|totals| totals.sum(Topic::Looks).requests);
        let unusual = |topic, least, words: fn(&str) -> String| {
            let rows = swarm.top(topic, |counts| counts.requests).into_iter();
            let rows = rows.filter(|row| !matches!(&*row.labels[0], "" | OTHERS));
            rows.take_while(move |row| share(row.counts.requests, all) >= least)
                .map(move |row| Trait {
                    words: words(&row.labels[0]),
                    share: share(row.counts.requests, all),
                    usual: (all_usual >= MIN_USUAL)
                        .then(|| share(usual.requests(topic, &row.labels[0]), all_usual)),
                    pattern: row.labels[0].to_string(),
                })
                .filter(|one| one.share >= CLEARLY * one.usual.unwrap_or_default())
        };
        let covers = |traits: &[Trait]| traits.iter().map(|one| one.share).sum::<f64>();
        let mut agents: Vec<_> = unusual(Topic::Looks, SOME, traits::agent_in_words).collect();
        // Any audience has a few common browsers, so only the usual can show that they are a pool.
        agents.truncate(if all_usual >= MIN_USUAL { usize::MAX } else { 1 });
        agents.truncate(if covers(&agents) >= MOST { usize::MAX } else { 0 });
        let lead = |one: &Trait| one.share - one.usual.unwrap_or_default();
        let paths = unusual(Topic::Paths, MOST, |pattern| format!("URLs like {pattern}"));
        let paths = Vec::from_iter(paths.max_by(|a, b| lead(a).total_cmp(&lead(b))));

        let proof = |label| swarm.requests(Topic::Proof, label);
        let proven = proof(UNPROVEN) == 0;
        // A crowd on a good day wants one page too, but comes with the usual browsers.
        if !proven && agents.is_empty() {
            return Self::default();
        }
        let failed = Strength::ALL.iter().copied().filter(|one| proof(one.as_str()) > 0).max();
        let strength = failed.filter(|_| was_tried).unwrap_or(Strength::Click);
        let widest = covers(&agents).max(covers(&paths)).clamp(MOST, NEARLY_ALL);
        let mut conditions = vec![("agents", &agents[..]), ("paths", &paths[..])];
        // A challenge lets programs pass.
        conditions.retain(|(_, traits)| covers(traits) >= widest && 2 * proof("program") < all);
        let rule = (!conditions.is_empty()).then(|| Rule::new(&conditions, strength));
        Self { proven, takes: None, traits: [agents, paths].concat(), rule }
    }

    /// Whether a siege of so many seconds is worth the owner's attention.
    pub fn is_told(&self, seconds: u64) -> bool {
        self.proven || (seconds >= LASTING && !self.traits.is_empty())
    }
}

impl Rule {
    fn new(conditions: &[(&str, &[Trait])], strength: Strength) -> Self {
        let line = |(key, traits): &(&str, &[Trait])| {
            let mut patterns: Vec<_> =
                traits.iter().flat_map(|one| traits::exact(&one.pattern)).collect();
            patterns.sort_unstable();
            format!("{key} = {}\n", toml::Value::from(patterns))
        };
        let mut lines: String = conditions.iter().map(line).collect();
        let agents = conditions.iter().filter(|it| it.0 == "agents").flat_map(|it| it.1);
        let mut spared: Vec<_> =
            agents.clone().flat_map(|one| traits::on_systems(&one.pattern)).collect();
        spared.retain(|pattern| agents.clone().all(|one| one.pattern != *pattern));
        spared.sort_unstable();
        if !spared.is_empty() {
            lines += &format!("unless = {{ agents = {} }}\n", toml::Value::from(spared));
        }
        let keys = format!(
            "classes = [\"browser\"]\n{lines}action = \"challenge\"\nstrength = \"{strength}\"\n"
        );
        // Rules that differ must not share a name.
        let name = FixedState::default().hash_one(&keys) as u32;
        let usual = conditions
            .iter()
            .filter_map(|(_, traits)| traits.iter().map(|one| one.usual).sum::<Option<f64>>());
        Self {
            toml: format!("[[rule]]\nname = \"swarm-{name:08x}\"\n{keys}"),
            meets_usual: usual.reduce(f64::min),
        }
    }
}
