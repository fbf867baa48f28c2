//! What is known of one audience's page loads: whether they hold a swarm, and what stops it.

use super::super::arrival::{Measurement, Refusal};
use super::super::rate::{
    CLEARLY, Demand, HOLD, LASTING, LATELY, MOMENT, NOTICEABLE, Rate, SLIGHT, Tick,
};
use super::trial::{Finding, PageLoad, Trial};
use crate::engine::challenge::Strength;

/// A pass shows a person while less than this share of the excess has one.
const RARE: f64 = 0.2;

#[derive(Debug, Default)]
pub struct Case {
    /// The challenge that its excess gets, and the share that failed it in the trial.
    pub swarm: Option<(Strength, f32)>,
    pub trial: Option<Trial>,
    proven_at: f64,
    until: f64,
    /// When other gates were last told of it.
    pub told_at: f64,
    /// The excess's work: what is challenged, and what is not.
    challenged: Rate,
    through: Demand,
    /// For the invisible trial and the visible one.
    rests: [Rest; 2],
    /// The work within the usual, and what that was at the last audit.
    usual: Rate,
    pub audited: f64,
    /// How long there has been a siege or the site has been down, less the rest after an audit.
    trouble: f64,
}

/// A trial that people passed is not repeated soon, unless the excess doubles.
#[derive(Clone, Copy, Debug, Default)]
struct Rest {
    since: f64,
    seconds: f64,
    workers: f64,
}

/// How the site fares.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    /// Whether several visitors' page loads wait long.
    pub is_crowded: bool,
    pub is_down: bool,
}

impl Case {
    pub fn strength(&self) -> Option<Strength> {
        self.swarm.map(|(strength, _)| strength)
    }

    pub fn workers(&self) -> f64 {
        self.challenged.per_second + self.through.workers()
    }

    /// Whether the swarm is still there. That goes by demand, since one that is held back leaves the
    /// site calm. People are challenged once and then come through, so they do not keep a siege up.
    pub fn is_besieged(&self) -> bool {
        self.challenged.per_second > SLIGHT.max(CLEARLY * self.through.workers())
    }

    /// Whether this pass shows a person: so few have one, and those few need no stronger challenge.
    pub fn proves(&self, pass: Option<Strength>, now: f64) -> bool {
        let is_last_word = self.strength() == Some(Strength::Click)
            || !self.through.is_noticeable()
            || self.rests[1].seconds > 0.0;
        self.swarm.is_some()
            && pass >= self.strength()
            && now > self.proven_at + MOMENT
            && self.through.workers() < RARE * self.workers()
            && is_last_word
    }

    /// The challenge for a page load of the excess, if a swarm is proven and its pass will not do.
    pub fn challenge(&self, page: &PageLoad) -> Option<Refusal> {
        let (strength, failed) = self.swarm.filter(|swarm| page.pass < Some(swarm.0))?;
        let why = Measurement::Swarm { workers: self.workers() as f32, strength, failed };
        Some(Refusal { why, challenge: Some((strength, None)) })
    }

    pub fn count(&mut self, page: &PageLoad, is_excess: bool) {
        match is_excess {
            true if page.pass < self.strength() => _ = self.challenged.add(page.work),
            true => self.through.add(page.visitor, page.work),
            false => _ = self.usual.add(page.work),
        }
    }

    pub fn prove(&mut self, strength: Strength, failed: f32, now: f64) {
        if Some(strength) > self.strength() {
            (self.swarm, self.proven_at) = (Some((strength, failed)), now);
            // What got through so far says nothing of this strength.
            self.challenged.per_second += std::mem::take(&mut self.through).workers();
            (self.rests, self.trial) = Default::default();
        }
        self.until = now + HOLD;
    }

    /// Each rest that follows another is twice as long.
    pub fn rest(&mut self, is_visible: bool, now: f64) {
        for rest in &mut self.rests[..=usize::from(is_visible)] {
            let seconds = match now - (rest.since + rest.seconds) {
                ..0.0 => rest.seconds,
                ..LATELY => (2.0 * rest.seconds).clamp(HOLD, LASTING),
                _ => HOLD,
            };
            *rest = Rest { since: now, seconds, workers: self.through.workers() };
        }
    }

    pub fn tick(&mut self, site: Site, random: u32, tick @ Tick { now, elapsed, .. }: Tick) {
        self.through.tick(tick);
        self.challenged.tick(tick);
        self.usual.tick(Tick { moment: LATELY, ..tick });
        let is_trouble = self.swarm.is_some() || site.is_down;
        self.trouble = if is_trouble { self.trouble + elapsed } else { self.trouble.min(0.0) };
        if self.is_besieged() {
            self.until = now + HOLD;
        }
        self.swarm.take_if(|_| now > self.until);
        if self.trial.as_ref().is_none_or(|trial| trial.is_audit)
            && let Some(strengths) = self.due_trial(site, now)
        {
            self.trial = Some(Trial::new(strengths, false, random, now));
        } else if self.trial.is_none() {
            self.trial = self.due_audit().map(|strengths| Trial::new(strengths, true, random, now));
        }
    }

    /// Acts on a trial that has ended.
    pub fn conclude(&mut self, trial: &Trial, finding: Finding, now: f64) {
        match finding {
            Finding::Swarm(strength, failed) => self.prove(strength, failed, now),
            Finding::Broken | Finding::People if !trial.is_audit => {
                self.rest(trial.is_visible() || finding == Finding::Broken, now);
            }
            _ => {}
        }
        if trial.is_audit {
            self.usual.per_second *= f64::from(!matches!(finding, Finding::Swarm(..)));
            self.audited = self.usual.per_second;
            self.trouble = if self.trouble > LATELY { -LASTING } else { self.trouble };
        }
    }

    /// Only a proven swarm or a site that is short of room is worth a page that a person would see.
    fn due_trial(&self, site: Site, now: f64) -> Option<(Strength, Strength)> {
        let weakest = match self.strength() {
            None => Strength::Redirect,
            Some(Strength::Redirect | Strength::Cookie) => Strength::Work,
            Some(Strength::Work) => Strength::Click,
            Some(Strength::Click) => return None,
        };
        let is_visible = self.swarm.is_some() || site.is_crowded;
        let rest = self.rests[usize::from(is_visible)];
        let has_doubled = self.through.workers() > CLEARLY * rest.workers;
        let is_rested =
            now > rest.since + if has_doubled { rest.seconds.min(HOLD) } else { rest.seconds };
        (self.through.is_noticeable() && is_rested)
            .then_some((weakest, if is_visible { Strength::Click } else { weakest }))
    }

    /// A swarm that came first or grew slowly may have been learned as usual. So the usual is tried
    /// too: when it has doubled, and when trouble lasts.
    fn due_audit(&self) -> Option<(Strength, Strength)> {
        let (usual, invisible) = (self.usual.per_second, Strength::Redirect);
        if self.trouble > LATELY && usual > NOTICEABLE {
            return Some(self.strength().map_or((invisible, Strength::Click), |one| (one, one)));
        }
        (usual > CLEARLY * self.audited + NOTICEABLE).then_some((invisible, invisible))
    }
}
