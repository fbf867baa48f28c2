//! One trial: a few page loads get each of some strengths, and a few returning visitors the weakest.

use super::super::rate::{HOLD, MOMENT};
use crate::engine::challenge::{Strength, TRIAL_MARK};

/// The page loads that get each strength. With fewer, chance decides too often.
const SUBJECTS: usize = 8;
/// The returning visitors. If they fail too, challenges do not work here.
const CONTROLS: usize = 3;
/// Each strength that is tried, how long people take to pass it, and the share of passes below which
/// it has failed. Those are lower for the visible ones, since some people are slow or leave.
const STRENGTHS: [(Strength, f64, f64); 3] =
    [(Strength::Redirect, 1.0, 0.5), (Strength::Work, 3.0, 0.3), (Strength::Click, 6.0, 0.2)];

#[derive(Debug)]
struct Subject {
    visitor: u64,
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
    began: f64,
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
    pub fn new(strengths: (Strength, Strength), random: u32, now: f64) -> Self {
        let id = TRIAL_MARK | u64::from(random) << u8::BITS;
        Self { id, strengths, subjects: Vec::new(), began: now }
    }

    pub fn is_visible(&self) -> bool {
        self.strengths.1 > Strength::Redirect
    }

    pub fn is_short_of_subjects(&self) -> bool {
        self.of(Some(self.strengths.1)).count() < SUBJECTS
    }

    /// Whether this visitor has been tried. One who is back without a pass has lost it on the way.
    pub fn has_tried(&mut self, visitor: u64, has_pass: bool) -> bool {
        let subject = self.subjects.iter_mut().find(|subject| subject.visitor == visitor);
        subject
            .map(|subject| subject.answer.get_or_insert(has_pass && subject.strength.is_none()))
            .is_some()
    }

    /// Takes a page load as a subject, if one is still needed for a strength that its pass lacks.
    pub fn pick(
        &mut self,
        visitor: u64,
        pass: Option<Strength>,
        now: f64,
    ) -> Option<(Strength, u64)> {
        let is_open =
            |strength| Some(strength) > pass && self.of(Some(strength)).count() < SUBJECTS;
        let strength = self.tried().map(|(strength, ..)| strength).find(|&one| is_open(one))?;
        Some((strength, self.add(visitor, Some(strength), now)))
    }

    pub fn pick_control(&mut self, visitor: u64, now: f64) -> Option<(Strength, u64)> {
        let is_needed = self.of(None).count() < CONTROLS && !self.has_any_passed();
        is_needed.then(|| (Strength::Redirect, self.add(visitor, None, now)))
    }

    /// Gives whether the ticket was this trial's.
    pub fn note_answer(&mut self, ticket: u64, has_passed: bool) -> bool {
        let subject = self.subjects.get_mut(ticket.wrapping_sub(self.id) as usize);
        subject.map(|one| one.answer = one.answer.max(Some(has_passed))).is_some()
    }

    /// `delay` is how long an answer may take to get here from another gate.
    pub fn finding(&self, delay: f64, now: f64) -> Option<Finding> {
        let is_over = now > self.subjects.last().map_or(self.began, |last| last.at) + HOLD / 2.0;
        // For each strength up to the first that is still open: the share that passed, and its limit.
        let results = self.tried().map_while(|(strength, seconds, limit)| {
            let last = self.of(Some(strength)).nth(SUBJECTS - 1)?.at + seconds + delay;
            let passed = self.of(Some(strength)).filter(|one| one.answer == Some(true)).count();
            (now > last).then_some((strength, passed as f64 / SUBJECTS as f64, limit, last))
        });
        let results: Vec<_> = results.collect();
        if let Some(&(strength, passed, _, ended)) = results.iter().find(|one| one.1 < one.2) {
            let controls = self.of(None).map(|control| control.at + STRENGTHS[0].1 + delay);
            let has_controls = controls.clone().filter(|&end| now > end).count() == CONTROLS;
            let has_waited = now > controls.fold(ended + MOMENT, f64::max);
            // Without controls, only those who never came back are known to have failed.
            let came_back = self.subjects.iter().filter(|one| one.answer.is_some()).count();
            let is_in_doubt = self.of(None).count() > 0 || 2 * came_back > self.subjects.len();
            return match self.has_any_passed() {
                false if !has_controls && !has_waited => None,
                false if is_in_doubt => Some(Finding::Broken),
                _ => Some(Finding::Swarm(strength, 1.0 - passed as f32)),
            };
        }
        match results.len() == self.tried().count() {
            // Halfway between the limit and all is too near the limit to let the matter rest.
            true if results.iter().all(|one| one.1 >= one.2 + one.2 / 2.0) => Some(Finding::People),
            is_whole => (is_whole || is_over).then_some(Finding::Unclear),
        }
    }

    fn tried(&self) -> impl Iterator<Item = (Strength, f64, f64)> {
        STRENGTHS.into_iter().filter(|one| (self.strengths.0..=self.strengths.1).contains(&one.0))
    }

    fn of(&self, strength: Option<Strength>) -> impl Iterator<Item = &Subject> + Clone {
        self.subjects.iter().filter(move |subject| subject.strength == strength)
    }

    fn has_any_passed(&self) -> bool {
        self.subjects.iter().any(|subject| subject.answer == Some(true))
    }

    fn add(&mut self, visitor: u64, strength: Option<Strength>, now: f64) -> u64 {
        self.subjects.push(Subject { visitor, strength, at: now, answer: None });
        self.id + self.subjects.len() as u64 - 1
    }
}
