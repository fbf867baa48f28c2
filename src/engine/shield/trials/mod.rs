//! Proving a swarm before it is challenged. Looking unusual proves nothing, since a good day does too.

mod case;
mod crawl;
mod trial;

use serde::{Deserialize, Serialize};

use self::case::Case;
pub use self::case::Site;
pub use self::crawl::{Crawl, Signs};
pub use self::trial::{Audience, PageLoad};
use self::trial::{Finding, Trial};
use super::arrival::{Measurement, Refusal};
use super::rate::{CLEARLY, HOLD, LATELY, Tick};
use crate::engine::challenge::Strength;

/// How long an answer takes to get here from another gate.
const RELAY_SECONDS: f64 = 0.4;
/// Clients' answers are news, so there is a limit: those of a few trials at each of a few gates.
const MAX_NEWS: usize = 256;

/// What gates that share a site tell each other. A `strength` is its place in `Strength::ALL`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    Answer { ticket: u64, has_passed: bool },
    Swarm { audience: Audience, strength: u8, failed: f32 },
    People { audience: Audience, is_visible: bool },
}

/// How news gets to the site's other gates.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Relay {
    #[default]
    None,
    Listening,
    /// Answers that reach them are lost, and would count as failures. So nobody is tried.
    CutOff,
}

#[derive(Debug, Default)]
pub struct Trials {
    cases: [Case; 2],
    /// When anyone last showed that challenges work here, and when a trial last showed that they do not.
    pass_seen_at: f64,
    broken_at: f64,
    pub relay: Relay,
    pub news: Vec<News>,
}

impl Trials {
    pub fn of(&self, audience: Audience) -> &Case {
        &self.cases[audience as usize]
    }

    pub fn is_broken(&self, now: f64) -> bool {
        self.broken_at > self.pass_seen_at.max(now - LATELY)
    }

    /// Takes a usual that was learned before, and so audited then.
    pub fn take_as_audited(&mut self, audience: Audience, workers: f64) {
        self.cases[audience as usize].audited = workers;
    }

    /// The challenge that a page load gets: as excess where a swarm is proven, or in a trial.
    /// `looks_usual` says whether the sample has more like it than the present has.
    pub fn meet(
        &mut self,
        page: &PageLoad,
        is_excess: bool,
        looks_usual: bool,
        now: f64,
    ) -> Option<Refusal> {
        let case = &mut self.cases[page.audience as usize];
        case.count(page, is_excess);
        self.pass_seen_at = page.pass.map_or(self.pass_seen_at, |_| now);
        let challenge = case.challenge(page).filter(|_| is_excess);
        let trials = self.cases.iter_mut().filter_map(|case| case.trial.as_mut());
        if challenge.is_some()
            || page.is_prefetch
            || trials.map(|trial| trial.has_tried(page)).max()?
        {
            return challenge;
        }
        let may_control =
            page.audience == Audience::Returning && !is_excess && now > self.pass_seen_at + HOLD;
        self.cases.iter_mut().zip(Audience::ALL).find_map(|(case, own)| {
            let why = Measurement::Trial { workers: case.workers() as f32 };
            // In a siege the swarm fills the headroom, which says nothing of what was learned.
            let is_learned = !is_excess && (looks_usual || case.swarm.is_none());
            let trial = case.trial.as_mut()?;
            let is_subject = if trial.is_audit { is_learned } else { is_excess };
            let (strength, ticket) = match own == page.audience && is_subject {
                true => trial.pick(page, now)?,
                false => may_control.then(|| trial.pick_control(page, now))??,
            };
            Some(Refusal { why, challenge: Some((strength, Some(ticket))) })
        })
    }

    pub fn note_answer(&mut self, ticket: u64, has_passed: bool, now: f64) {
        if !self.takes_answer(ticket, has_passed, now) {
            self.tell(News::Answer { ticket, has_passed });
        }
    }

    #[cfg_attr(not(feature = "redis"), allow(dead_code))]
    pub fn hear(&mut self, news: News, now: f64) {
        match news {
            News::Answer { ticket, has_passed } => _ = self.takes_answer(ticket, has_passed, now),
            News::Swarm { audience, strength, failed } => {
                if let Some(&strength) = Strength::ALL.get(usize::from(strength)) {
                    self.cases[audience as usize].prove(strength, failed, now);
                }
            }
            News::People { audience, is_visible } => {
                self.cases[audience as usize].rest(is_visible, now);
            }
        }
    }

    /// Gives whether the audience's usual has turned out to be a swarm.
    pub fn tick(&mut self, audience: Audience, site: Site, random: u32, tick: Tick) -> bool {
        let (case, now) = (&mut self.cases[audience as usize], tick.now);
        case.tick(site, random, tick);
        let trial = case.trial.take().filter(|_| self.relay != Relay::CutOff);
        let delay = if self.relay == Relay::Listening { RELAY_SECONDS } else { 0.0 };
        let works = |trial: &Trial| self.pass_seen_at > trial.began - LATELY;
        let finding = trial.as_ref().and_then(|trial| trial.finding(delay, works(trial), now));
        let is_proof = matches!(finding, Some(Finding::Swarm(..)));
        let is_audit = trial.as_ref().is_some_and(|trial| trial.is_audit);
        let mut news = None;
        match (trial, finding) {
            (Some(trial), Some(finding)) => {
                case.conclude(&trial, finding, now);
                news = (finding == Finding::People && !is_audit)
                    .then_some(News::People { audience, is_visible: trial.is_visible() });
                if finding != Finding::Unclear {
                    self.broken_at = if finding == Finding::Broken { now } else { 0.0 };
                }
            }
            (open, _) => case.trial = open,
        }
        // Other gates hear of a swarm again well before they would forget it.
        let is_due = is_proof || (case.is_besieged() && now > case.told_at + HOLD / CLEARLY);
        if let Some((strength, failed)) = case.swarm.filter(|_| is_due) {
            case.told_at = now;
            self.tell(News::Swarm { audience, strength: strength as u8, failed });
        }
        news.into_iter().for_each(|news| self.tell(news));
        is_proof && is_audit
    }

    fn takes_answer(&mut self, ticket: u64, has_passed: bool, now: f64) -> bool {
        self.pass_seen_at = if has_passed { now } else { self.pass_seen_at };
        let mut trials = self.cases.iter_mut().filter_map(|case| case.trial.as_mut());
        trials.any(|trial| trial.note_answer(ticket, has_passed))
    }

    fn tell(&mut self, news: News) {
        self.news
            .extend((self.relay == Relay::Listening && self.news.len() < MAX_NEWS).then_some(news));
    }
}

#[cfg(test)]
mod tests;
