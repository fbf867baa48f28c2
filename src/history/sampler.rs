//! Which refusals are stored. In a flood the common kinds are sampled and the rare ones kept, so that a
//! swarm cannot push out a person's one refusal. What the log shows is kept too, since the owner may ask.

use std::mem::discriminant;

use super::observation::Observation;
use super::totals::key;
use crate::engine::decide::Reason;
use crate::engine::limit::Quota;
use crate::engine::time::{Moment, SECOND};

const SLOTS: usize = 1 << 14;
/// For one kind of reason and client, and for one address within that.
const PER_KIND: Quota = Quota { interval: SECOND, burst: 1000 };
const PER_CLIENT: Quota = Quota { interval: 10 * SECOND, burst: 100 };
/// In a kind that is flooded, the User-Agents and list entries that stay within this are rare.
const RARE: Quota = Quota { interval: 60 * SECOND, burst: 5 };
/// For all those.
const SPARE: Quota = Quota { interval: SECOND / 20, burst: 1000 };
/// For refusals that only the log's line speaks for: twice what the log writes by default.
const LOGGED: Quota = Quota { interval: SECOND / 100, burst: 1000 };
/// A budget of which more is used is flooded.
const CALM: u64 = 200;

/// When each budget is whole again. What a flood's User-Agents use is apart, since they may be many.
pub struct Sampler {
    budgets: Box<[Moment]>,
    agents: Box<[Moment]>,
    logged: Moment,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Sample {
    /// The last to go when the history is full.
    Rare,
    Common,
}

impl Sampler {
    pub fn new() -> Self {
        let slots = || vec![Moment::default(); SLOTS].into();
        Self { budgets: slots(), agents: slots(), logged: Moment::default() }
    }

    pub fn take(&mut self, seen: &Observation, is_logged: bool, now: Moment) -> Option<Sample> {
        self.sample(seen, now).or_else(|| {
            (is_logged && LOGGED.take(&mut self.logged, now).is_ok()).then_some(Sample::Common)
        })
    }

    fn sample(&mut self, seen: &Observation, now: Moment) -> Option<Sample> {
        let (verdict, reason) = (seen.verdict, &seen.verdict.ruling.reason);
        let (name, entry) = match reason {
            Reason::Fixed(text) => (*text, ""),
            // Its entry is the client's own address.
            Reason::Listed("ips", _) => ("ips", ""),
            Reason::Listed(key, entry) => (*key, entry.as_str()),
            Reason::Rule(rule) | Reason::Limit(rule, _) | Reason::Ban(rule) => (&**rule, ""),
            Reason::Robots(line) => ("", &*line.text),
            _ => ("", ""),
        };
        let kind =
            key((discriminant(reason), name, verdict.action(), verdict.class, verdict.posing));
        let (slot, calm) =
            (|key: u64| key as usize % SLOTS, |quota: Quota| now.0 + CALM * quota.interval);
        let client = slot(key((kind, verdict.client)));
        let mut of_client = self.budgets[client];
        PER_CLIENT.take(&mut of_client, now).ok()?;
        let is_flooded = self.budgets[slot(kind)].0 > calm(PER_KIND);
        let is_rare = is_flooded
            && RARE.take(&mut self.agents[slot(key((kind, entry, seen.agent)))], now).is_ok();
        let (shared, quota) = if is_rare { (0, SPARE) } else { (slot(kind), PER_KIND) };
        quota.take(&mut self.budgets[shared], now).ok()?;
        self.budgets[client] = of_client;
        Some(if self.budgets[shared].0 > calm(quota) { Sample::Common } else { Sample::Rare })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::engine::agent::Class;
    use crate::engine::decide::Verdict;
    use crate::engine::shield::InSiege;

    #[test]
    fn a_swarm_with_a_pool_of_names_leaves_room_for_a_person_who_is_refused_alike() {
        let (mut sampler, mut kept) = (Sampler::new(), 0);
        let mut take = |n: u32, agent: &[u8]| {
            let verdict = &Verdict::allowing(Class::Browser).with_client(n.to_be_bytes().into());
            let (site_time, siege) = (Duration::ZERO, InSiege::No);
            let seen = Observation {
                verdict,
                target: b"/",
                agent,
                bytes: 0,
                site_time,
                is_copy: false,
                fate: None,
                page_time: None,
                siege,
                is_page_load: false,
                is_shown_whole: false,
            };
            sampler.take(&seen, false, Moment(u64::from(n) * SECOND / 200))
        };
        for n in 0..120_000 {
            kept += u32::from(take(n, &[n as u8 % 100]).is_some());
        }
        assert!(kept < 4000, "{kept}");
        // One name in a hundred or so shares a slot with one of the swarm's.
        let people = (0..10).filter(|&n| take(120_000 + n, &[200, n as u8]) == Some(Sample::Rare));
        assert!(people.count() >= 7);
    }
}
