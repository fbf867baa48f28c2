//! One trial: a few page loads get each of some strengths, and a few returning visitors the weakest.

use super::super::rate::{CLEARLY, HOLD, LATELY, MOMENT, SEVERAL};
use crate::engine::challenge::{Strength, TRIAL_MARK};

/// Each strength that is tried, how long people take to pass it, and the share of passes below which
/// it has failed. Those are lower for the visible ones, since some people are slow or leave.
const STRENGTHS: [(Strength, f64, f64); 3] =
    [(Strength::Redirect, 1.0, 0.5), (Strength::Work, 3.0, 0.3), (Strength::Click, 6.0, 0.2)];

/// Strangers and returning visitors are judged apart, so that neither can crowd out the other.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Audience {
    Strangers,
    Returning,
}

impl Audience {
    pub const ALL: [Self; 2] = [Self::Strangers, Self::Returning];
}

/// A page load that could be challenged.
#[derive(Clone, Copy, Debug)]
pub struct PageLoad {
    pub audience: Audience,
    pub visitor: u64,
    pub url: u64,
    pub pass: Option<Strength>,
    pub work: f64,
    /// Nobody is there to answer a trial.
    pub is_prefetch: bool,
}

#[derive(Debug)]
struct Subject {
    visitor: u64,
    url: u64,
    /// `None` for a control.
    strength: Option<Strength>,
    at: f64,
    /// Whether it passed, once it has come back.
    answer: Option<bool>,
}

#[derive(Debug)]
pub struct Trial {
    /// A ticket's id is this plus its subject's number.
    id: u64,
    /// The weakest strength that is tried, and the strongest.
    strengths: (Strength, Strength),
    subjects: Vec<Subject>,
    pub began: f64,
    /// Whether it tries the usual traffic itself.
    pub is_audit: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Finding {
    /// With the weakest strength that stops it, and the share that failed that.
    Swarm(Strength, f32),
    People,
    /// Something in front drops cookies or queries.
    Broken,
    Unclear,
}

impl Trial {
    pub fn new(strengths: (Strength, Strength), is_audit: bool, random: u32, now: f64) -> Self {
        let id = TRIAL_MARK | u64::from(random) << u8::BITS;
        Self { id, strengths, subjects: Vec::new(), began: now, is_audit }
    }

    pub fn is_visible(&self) -> bool {
        self.strengths.1 > Strength::Redirect
    }

    /// Whether this visitor has been tried. One who asks for that page again has lost its answer on the way.
    pub fn has_tried(&mut self, page: &PageLoad) -> bool {
        let Some(subject) = self.subjects.iter_mut().find(|one| one.visitor == page.visitor) else {
            return false;
        };
        subject.answer = subject.answer.or((subject.url == page.url).then_some(false));
        true
    }

    /// Takes a page load as a subject, if one is still needed for a strength that its pass lacks.
    pub fn pick(&mut self, page: &PageLoad, now: f64) -> Option<(Strength, u64)> {
        let is_open = |one| Some(one) > page.pass && self.of(Some(one)).count() < SEVERAL;
        let strength = self.tried().map(|(strength, ..)| strength).find(|&one| is_open(one))?;
        Some((strength, self.add(page, Some(strength), now)))
    }

    pub fn pick_control(&mut self, page: &PageLoad, now: f64) -> Option<(Strength, u64)> {
        let is_needed = self.of(None).count() < SEVERAL;
        is_needed.then(|| (Strength::Redirect, self.add(page, None, now)))
    }

    /// Gives whether the ticket was this trial's.
    pub fn note_answer(&mut self, ticket: u64, has_passed: bool) -> bool {
        let subject = self.subjects.get_mut(ticket.wrapping_sub(self.id) as usize);
        subject.map(|one| one.answer = one.answer.max(Some(has_passed))).is_some()
    }

    /// `delay` is how long an answer may take to get here from another gate. `works` says whether
    /// anyone has been seen with a pass lately.
    pub fn finding(&self, delay: f64, works: bool, now: f64) -> Option<Finding> {
        let patience = if self.is_audit { LATELY } else { HOLD };
        let is_over = now > self.subjects.last().map_or(self.began, |last| last.at) + patience;
        // Where a swarm is proven already, waiting does more harm than counting a slow person as a failure.
        let haste = if self.strengths.0 > Strength::Redirect { CLEARLY } else { 1.0 };
        let mut is_near_limit = false;
        for (strength, seconds, limit) in self.tried() {
            let subjects = self.of(Some(strength));
            let ended = subjects.clone().nth(SEVERAL - 1).map(|it| it.at + seconds / haste + delay);
            let Some(ended) = ended.filter(|&ended| now > ended) else {
                return is_over.then_some(Finding::Unclear);
            };
            let passed =
                subjects.filter(|one| one.answer == Some(true)).count() as f64 / SEVERAL as f64;
            // Every site has some bots among its usual traffic, so an audit needs nearly all to fail.
            let limit = if self.is_audit { limit / CLEARLY } else { limit };
            is_near_limit |= passed < limit + limit / CLEARLY;
            if passed >= limit {
                continue;
            }
            let swarm = Finding::Swarm(strength, 1.0 - passed as f32);
            if works {
                return Some(swarm);
            }
            // Those who come back empty-handed may have been robbed on the way. Those who never do are not.
            let came_back = |strength| self.of(strength).filter(|one| one.answer.is_some()).count();
            return match (came_back(None) > 0, 2 * came_back(Some(strength)) > SEVERAL) {
                _ if now < ended + MOMENT => None,
                (true, _) => Some(Finding::Broken),
                (false, true) => (now > ended + LATELY).then_some(Finding::Unclear),
                (false, false) => Some(swarm),
            };
        }
        // Near its limit, a strength is better tried again.
        Some(if is_near_limit { Finding::Unclear } else { Finding::People })
    }

    fn tried(&self) -> impl Iterator<Item = (Strength, f64, f64)> {
        STRENGTHS.into_iter().filter(|one| (self.strengths.0..=self.strengths.1).contains(&one.0))
    }

    fn of(&self, strength: Option<Strength>) -> impl Iterator<Item = &Subject> + Clone {
        self.subjects.iter().filter(move |subject| subject.strength == strength)
    }

    fn add(&mut self, page: &PageLoad, strength: Option<Strength>, at: f64) -> u64 {
        let PageLoad { visitor, url, .. } = *page;
        self.subjects.push(Subject { visitor, url, strength, at, answer: None });
        self.id + self.subjects.len() as u64 - 1
    }
}
