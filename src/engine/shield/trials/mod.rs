//! Proving a swarm before it is challenged. Looking unusual proves nothing, since a good day does too.

mod crawl;
mod demand;
mod trial;

use serde::{Deserialize, Serialize};

pub use self::crawl::{Crawl, Signs};
pub use self::demand::NOTICEABLE;
use self::demand::Demand;
use self::trial::{Finding, Trial};
use super::arrival::{Measurement, Refusal};
use super::rate::{HOLD, LASTING, LATELY, MOMENT, Rate};
use crate::engine::challenge::Strength;

/// A pass shows a person while less than this share of the excess has one.
const FEW: f64 = 0.2;
/// A swarm is still there while challenges outnumber the passes that come back by this much.
const MOST_FAIL: f64 = 1.5;
/// How long an answer takes to get here from another gate.
const RELAY_SECONDS: f64 = 0.4;
const MAX_NEWS: usize = 256;

/// Strangers and returning visitors are judged apart, so that neither can crowd out the other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Audience {
    Strangers,
    Returning,
}

/// What gates that share a site tell each other.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum News {
    Answer {
        ticket: u64,
        has_passed: bool,
    },
    /// `strength` is its place in `Strength::ALL`.
    Swarm {
        audience: Audience,
        strength: u8,
        failed: f32,
    },
    People {
        audience: Audience,
        is_visible: bool,
    },
}

/// A page load that could be challenged.
#[derive(Clone, Copy, Debug)]
pub struct PageLoad {
    pub audience: Audience,
    pub visitor: u64,
    pub pass: Option<Strength>,
    pub work: f64,
}

/// What is known of one audience's page loads.
#[derive(Debug, Default)]
struct Case {
    /// The challenge that its excess gets, and the share that failed it in the trial.
    swarm: Option<(Strength, f32)>,
    proven_at: f64,
    until: f64,
    told_at: f64,
    /// The excess's work: what is challenged, and what is not.
    challenged: Rate,
    through: Demand,
    /// For the invisible trial and the visible one.
    rests: [Rest; 2],
    /// The work within the usual, and what that was at the last audit.
    usual: Option<Rate>,
    audited: f64,
    /// How long there has been a siege or the site has been down, since the last audit.
    trouble: f64,
}

/// A trial that people passed is not repeated soon, unless the excess doubles.
#[derive(Clone, Copy, Debug, Default)]
struct Rest {
    until: f64,
    seconds: f64,
    workers: f64,
}

#[derive(Debug, Default)]
pub struct Trials {
    cases: [Case; 2],
    /// With its audience, and whether it is an audit: a trial of the usual traffic itself.
    trial: Option<(Trial, Audience, bool)>,
    pub is_broken: bool,
    /// `None` unless other gates listen.
    pub news: Option<Vec<News>>,
}

/// How the site fares.
#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub is_short_of_room: bool,
    pub is_overloaded: bool,
}

impl Case {
    fn strength(&self) -> Option<Strength> {
        self.swarm.map(|(strength, _)| strength)
    }

    fn workers(&self) -> f64 {
        self.challenged.per_second + self.through.workers()
    }

    /// Only a proven swarm or a site that is short of room is worth a page that a person would see.
    fn due_trial(&self, site: Site, now: f64) -> Option<(Strength, Strength)> {
        let weakest = match self.strength() {
            None => Strength::Redirect,
            Some(Strength::Redirect | Strength::Cookie) => Strength::Work,
            Some(Strength::Work) => Strength::Click,
            Some(Strength::Click) => return None,
        };
        let is_visible = self.swarm.is_some() || site.is_short_of_room;
        let (rest, through) = (self.rests[usize::from(is_visible)], self.through.workers());
        let is_rested = now > rest.until
            || (through > 2.0 * rest.workers && now > rest.until - rest.seconds + HOLD);
        (self.through.is_noticeable() && is_rested)
            .then_some((weakest, if is_visible { Strength::Click } else { weakest }))
    }

    /// A swarm that came first or grew slowly may have been learned as usual. So the usual is tried
    /// too: when it has doubled, and when trouble lasts.
    fn due_audit(&self) -> Option<(Strength, Strength)> {
        let usual = self.usual?.per_second;
        if self.trouble > LATELY && usual > NOTICEABLE {
            let strength = self.strength();
            return Some((
                strength.unwrap_or(Strength::Redirect),
                strength.unwrap_or(Strength::Click),
            ));
        }
        (usual > 2.0 * self.audited + NOTICEABLE)
            .then_some((Strength::Redirect, Strength::Redirect))
    }

    fn prove(&mut self, strength: Strength, failed: f32, now: f64) {
        if Some(strength) > self.strength() {
            (self.swarm, self.proven_at) = (Some((strength, failed)), now);
            // What got through so far says nothing of this strength.
            self.challenged.per_second += std::mem::take(&mut self.through).workers();
            self.rests = Default::default();
        }
        self.until = now + HOLD;
    }

    fn rest(&mut self, is_visible: bool, now: f64) {
        for rest in &mut self.rests[..=usize::from(is_visible)] {
            let is_again = now < rest.until + LATELY;
            let seconds = if is_again { (2.0 * rest.seconds).clamp(HOLD, LASTING) } else { HOLD };
            *rest = Rest { until: now + seconds, seconds, workers: self.through.workers() };
        }
    }
}

impl Trials {
    /// The challenge that an audience's excess gets.
    pub fn strength(&self, audience: Audience) -> Option<Strength> {
        self.cases[audience as usize].strength()
    }

    /// Whether this pass shows a person, because so little of the excess has one.
    pub fn proves(&self, page: &PageLoad, now: f64) -> bool {
        let case = &self.cases[page.audience as usize];
        let is_last_word = case.strength() == Some(Strength::Click)
            || !case.through.is_noticeable()
            || case.rests[1].seconds >= HOLD;
        case.swarm.is_some()
            && page.pass >= case.strength()
            && now > case.proven_at + MOMENT
            && case.through.workers() < FEW * case.workers()
            && is_last_word
    }

    /// The challenge for a page load of the excess, if a swarm is proven and its pass will not do.
    pub fn challenge(&self, page: &PageLoad) -> Option<Refusal> {
        let case = &self.cases[page.audience as usize];
        let (strength, failed) = case.swarm.filter(|swarm| page.pass < Some(swarm.0))?;
        let why = Measurement::Swarm { workers: case.workers() as f32, strength, failed };
        Some(Refusal { why, challenge: Some((strength, None)) })
    }

    pub fn of_excess(&mut self, page: &PageLoad, now: f64) -> Option<Refusal> {
        let (challenge, case) = (self.challenge(page), &mut self.cases[page.audience as usize]);
        if challenge.is_some() {
            case.challenged.add(page.work);
            return challenge;
        }
        case.through.add(page.visitor, page.work);
        self.try_on(page, |is_audit| !is_audit, false, now)
    }

    /// `looks_usual` says whether the sample has more like it than the present has.
    pub fn of_usual(&mut self, page: &PageLoad, looks_usual: bool, now: f64) -> Option<Refusal> {
        self.cases[page.audience as usize].usual.get_or_insert(Rate::over(LATELY)).add(page.work);
        let may_control = page.audience == Audience::Returning && page.pass.is_none();
        self.try_on(page, |is_audit| is_audit && looks_usual, may_control, now)
    }

    /// Takes a page load into the open trial, if that has a use for it.
    fn try_on(
        &mut self,
        page: &PageLoad,
        is_subject: impl Fn(bool) -> bool,
        may_control: bool,
        now: f64,
    ) -> Option<Refusal> {
        let (trial, audience, is_audit) = self.trial.as_mut()?;
        let (strength, ticket) = match trial.has_tried(page.visitor, page.pass.is_some()) {
            false if *audience == page.audience && is_subject(*is_audit) => {
                trial.pick(page.visitor, page.pass, now)?
            }
            false if may_control => trial.pick_control(page.visitor, now)?,
            _ => return None,
        };
        let why = Measurement::Trial { workers: self.cases[*audience as usize].workers() as f32 };
        Some(Refusal { why, challenge: Some((strength, Some(ticket))) })
    }

    pub fn note_answer(&mut self, ticket: u64, has_passed: bool) {
        if !self.trial.as_mut().is_some_and(|(trial, ..)| trial.note_answer(ticket, has_passed)) {
            self.tell(News::Answer { ticket, has_passed });
        }
    }

    pub fn hear(&mut self, news: News, now: f64) {
        match news {
            News::Answer { ticket, has_passed } => {
                self.trial
                    .iter_mut()
                    .for_each(|(trial, ..)| _ = trial.note_answer(ticket, has_passed));
            }
            News::Swarm { audience, strength, failed } => {
                if let Some(&strength) = Strength::ALL.get(usize::from(strength)) {
                    self.cases[audience as usize].prove(strength, failed, now);
                }
            }
            News::People { audience, is_visible } => {
                let case = &mut self.cases[audience as usize];
                if now > case.rests[usize::from(is_visible)].until {
                    case.rest(is_visible, now);
                }
            }
        }
    }

    /// Gives the audience whose usual has turned out to be a swarm.
    pub fn tick(&mut self, site: Site, random: u32, elapsed: f64, now: f64) -> Option<Audience> {
        for audience in [Audience::Strangers, Audience::Returning] {
            let case = &mut self.cases[audience as usize];
            case.through.tick(elapsed);
            case.usual.iter_mut().chain([&mut case.challenged]).for_each(|rate| rate.tick(elapsed));
            let is_trouble = case.swarm.is_some() || site.is_overloaded;
            case.trouble = if is_trouble { case.trouble + elapsed } else { case.trouble.min(0.0) };
            // It goes by demand, since a swarm that is held back leaves the site calm.
            let failing = case.challenged.per_second;
            let is_there =
                failing > NOTICEABLE / 2.0 && failing > MOST_FAIL * case.through.workers();
            case.swarm.take_if(|_| !is_there && now > case.until);
            let due = match &self.trial {
                None | Some((.., true)) if let Some(due) = case.due_trial(site, now) => Some((due, false)),
                None => case.due_audit().map(|due| (due, true)),
                _ => None,
            };
            if let Some((strengths, is_audit)) = due {
                self.trial = Some((Trial::new(strengths, random, now), audience, is_audit));
            }
            if let Some((strength, failed)) = case.swarm.filter(|_| is_there) {
                case.until = now + HOLD;
                if now > case.told_at + HOLD / 2.0 || case.told_at < case.proven_at {
                    case.told_at = now;
                    self.tell(News::Swarm { audience, strength: strength as u8, failed });
                }
            }
        }
        self.conclude(now)
    }

    fn conclude(&mut self, now: f64) -> Option<Audience> {
        let delay = if self.news.is_some() { RELAY_SECONDS } else { 0.0 };
        let finding = self.trial.as_ref()?.0.finding(delay, now)?;
        let (trial, audience, is_audit) = self.trial.take()?;
        let (case, is_visible) = (&mut self.cases[audience as usize], trial.is_visible());
        if finding != Finding::Unclear {
            self.is_broken = finding == Finding::Broken;
        }
        if is_audit && !(finding == Finding::Unclear && trial.is_short_of_subjects()) {
            case.audited = case.usual.map_or(0.0, |usual| usual.per_second);
            case.trouble = if case.trouble > LATELY { -LASTING } else { case.trouble };
        }
        match finding {
            Finding::Swarm(strength, failed) => {
                case.prove(strength, failed, now);
                if is_audit {
                    (case.usual, case.audited) = (None, 0.0);
                    return Some(audience);
                }
            }
            _ if is_audit => {}
            Finding::Broken => case.rest(true, now),
            Finding::People => {
                case.rest(is_visible, now);
                self.tell(News::People { audience, is_visible });
            }
            Finding::Unclear => {}
        }
        None
    }

    fn tell(&mut self, news: News) {
        self.news.iter_mut().filter(|told| told.len() < MAX_NEWS).for_each(|told| told.push(news));
    }
}
