//! Whose a request was, and what work it made. This is for the owner's figures, and decides nothing.

use super::super::past::Past;
use super::super::rate::{CLEARLY, Demand, MANY, NOTICEABLE, Rate, Tick};
use super::super::trials::Audience;
use super::super::usual::SWARM_LIKE;
use super::Shield;
use super::admit::{Judgement, LONG};
use crate::engine::time::Moment;

/// What a page that is never fetched is taken to cost, so that three a second are noticeable.
const UNSEEN_COST: f64 = NOTICEABLE / 3.0;
/// Times its cost that an answer takes before it counts as hung, if that is also long.
const HUNG: f64 = 10.0;
/// Looks clear no stranger once this share of a swarm looks usual. Of most swarms, next to none does.
const ALIKE: f64 = 0.1;

/// A request's part in a siege. It is an estimate, since a swarm does not name its members.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum InSiege {
    #[default]
    No,
    /// No siege is proven, but it was the swarm's if one soon is.
    Doubted,
    Bystander,
    /// A bystander who was taken for the swarm, and has since passed the challenge.
    Cleared,
    Swarm,
}

impl InSiege {
    /// How long requests in doubt wait for a swarm to be proven. One that solves challenges takes about ten.
    #[cfg_attr(not(feature = "history"), allow(dead_code))]
    pub const DOUBT_SECONDS: u64 = 15;

    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub fn is_proven(self) -> bool {
        !matches!(self, Self::No | Self::Doubted)
    }
}

#[derive(Debug, Default)]
pub struct Stopped {
    /// Browsers that the owner's rules stop before the shield, and those that pass a challenge.
    requests: Demand,
    passes: Rate,
    /// Of those that the shield stops as a swarm, the share that looks usual.
    alike: f64,
}

impl Stopped {
    pub fn tick(&mut self, tick: Tick) {
        self.requests.tick(tick);
        self.passes.tick(tick);
    }
}

impl Shield {
    pub(super) fn attribute(&mut self, judged: &mut Judgement) -> InSiege {
        let (audience, now) = (judged.audience, self.now);
        let (case, was_swarm) = (self.trials.of(audience), judged.past.is_swarm);
        let is_surge = !self.is_warming() && self.usual[audience as usize].is_surge();
        let is_siege = self.is_under_siege();
        if judged.is_swarm {
            self.stopped.alike += (f64::from(judged.score >= 0.0) - self.stopped.alike) / MANY;
        }
        // A swarm also fills the usual's headroom, with pages that nobody reads.
        let is_unread = judged.features.is_some_and(|features| !features.is_read_before);
        let is_odd = match audience {
            _ if !is_surge => is_unread && judged.score < if was_swarm { 0.0 } else { SWARM_LIKE },
            // A person who reads on also comes to such pages.
            _ if judged.past.has_page_open() && !was_swarm => false,
            Audience::Strangers if is_siege && self.stopped.alike > ALIKE => true,
            _ => is_unread && judged.score < 0.0,
        };
        let is_other = is_siege && case.strength().is_none();
        let has_passed = case.proves(judged.arrival.pass, now);
        let is_swarm = match judged.features {
            _ if judged.is_swarm => true,
            _ if !judged.is_page && (judged.past.has_page_open() || was_swarm) => was_swarm,
            None => false,
            Some(_) if has_passed || !(is_surge || is_siege) => false,
            Some(_) if !judged.is_page => !is_siege && judged.note.signs.is_some(),
            // What is proven of a crawl, or of the other audience, says nothing of this one's excess.
            Some(_) if is_other && (is_surge || self.crawl.is_proven(now)) => false,
            Some(_) => is_odd || (is_surge && judged.is_excess),
        };
        if judged.is_page {
            judged.past.is_swarm = is_swarm;
        }
        match (is_siege, is_swarm) {
            (true, true) => InSiege::Swarm,
            (true, false) if was_swarm && has_passed => InSiege::Cleared,
            (true, false) => InSiege::Bystander,
            (false, true) if is_surge => InSiege::Doubted,
            (false, _) if self.is_flood() => InSiege::Bystander,
            (false, _) => InSiege::No,
        }
    }

    /// Whether rules stop far more browsers than the site has strangers, and most of them never pass.
    fn is_flood(&self) -> bool {
        let Stopped { requests, passes, .. } = &self.stopped;
        let usual = || self.usual[Audience::Strangers as usize].requests() * UNSEEN_COST;
        requests.is_noticeable()
            && !self.is_warming()
            && requests.workers() > CLEARLY * usual().max(passes.per_second)
    }

    /// For a browser that a rule has stopped, or that `has_passed` a challenge.
    pub fn attribute_stopped(
        &mut self,
        visitor: u64,
        past: &Past,
        has_passed: bool,
        at: Moment,
    ) -> InSiege {
        self.tick(at);
        match has_passed {
            true => _ = self.stopped.passes.add(UNSEEN_COST),
            false => self.stopped.requests.add(visitor, UNSEEN_COST),
        }
        let is_flood = self.is_flood();
        match is_flood || self.is_under_siege() {
            false => InSiege::No,
            true if has_passed || past.is_known || !(is_flood || past.is_swarm) => {
                InSiege::Bystander
            }
            true => InSiege::Swarm,
        }
    }
}

/// The site's work for an answer that took this long: its cost, where the time holds a queue or a hang.
pub(super) fn work(seconds: f64, expected: f64, is_alone: bool, cost: impl FnOnce() -> f64) -> f64 {
    match is_alone {
        _ if seconds > LONG.max(HUNG * expected) => expected,
        true => seconds,
        false => seconds.min(cost()),
    }
}
