//! Which refusals are stored. In a flood the common kinds are sampled and the rare ones kept, so that a
//! swarm cannot push out a person's one refusal.

use std::mem::discriminant;

use super::observation::Observation;
use super::totals::key;
use crate::engine::decide::Reason;
use crate::engine::limit::Quota;
use crate::engine::time::{Moment, SECOND};

const SLOTS: usize = 1 << 14;
/// For one address; for one reason and User-Agent; for one kind of reason and client.
const PER_CLIENT: Quota = Quota { interval: 10 * SECOND, burst: 100 };
const PER_AGENT: Quota = Quota { interval: 2 * SECOND, burst: 300 };
const PER_KIND: Quota = Quota { interval: SECOND / 2, burst: 1000 };
/// For the rare ones of all kinds that are used up.
const SPARE: Quota = Quota { interval: SECOND / 20, burst: 1000 };
/// A reason and User-Agent that have had fewer lately are rare.
const RARE: u64 = 5;

/// When each budget is whole again. Only what is stored is charged, so few slots are in use.
pub struct Sampler(Box<[Moment]>);

#[derive(Clone, Copy, PartialEq)]
pub enum Sample {
    /// The last to go when the history is full.
    Rare,
    Common,
}

impl Sampler {
    pub fn new() -> Self {
        Self(vec![Moment::default(); SLOTS].into())
    }

    pub fn take(&mut self, seen: &Observation, now: Moment) -> Option<Sample> {
        let (verdict, reason) = (seen.verdict, &seen.verdict.ruling.reason);
        let (name, entry) = match reason {
            Reason::Fixed(text) => (*text, ""),
            Reason::Listed(key, entry) => (*key, entry.as_str()),
            Reason::Rule(rule) | Reason::Limit(rule, _) | Reason::Ban(rule) => (&**rule, ""),
            Reason::Robots(line) => ("", &*line.text),
            _ => ("", ""),
        };
        let kind =
            key((discriminant(reason), name, verdict.action(), verdict.class, verdict.posing));
        let ask = |key: u64, quota: Quota| {
            let (slot, mut refilled_at) = (key as usize % SLOTS, self.0[key as usize % SLOTS]);
            quota.take(&mut refilled_at, now).ok().map(|()| (slot, refilled_at))
        };
        let agent = ask(key((kind, entry, seen.agent)), PER_AGENT)?;
        let client = ask(key(verdict.client), PER_CLIENT)?;
        let is_rare = agent.1.0 - now.0 <= RARE * PER_AGENT.interval;
        let (shared, sample) = match ask(kind, PER_KIND) {
            Some(kind) => (kind, if is_rare { Sample::Rare } else { Sample::Common }),
            None => (ask(0, SPARE).filter(|_| is_rare)?, Sample::Common),
        };
        for (slot, refilled_at) in [agent, client, shared] {
            self.0[slot] = refilled_at;
        }
        Some(sample)
    }
}
