//! What the shield tells the owner of itself.

use super::super::rate::SEVERAL;
use super::super::trials::Audience;
use super::super::usual::Usual;
use super::Shield;
use crate::engine::challenge::Strength;
use crate::engine::text::named_enum;
use crate::engine::time::Moment;

named_enum! {
    State, "state" {
        /// Nothing waits.
        Calm = "calm",
        /// Excess waits, and no swarm is proven.
        Busy = "busy",
        /// A swarm is proven.
        Siege = "siege",
        /// The site fails its usual traffic.
        Down = "down",
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Status {
    pub state: State,
    /// Whether a swarm is proven, also while the site is down.
    pub is_siege: bool,
    pub is_short_of_room: bool,
    pub window: usize,
    pub in_flight: usize,
    pub waiting: usize,
    /// The workers that all requests ask for, that the usual takes, and that are beyond it.
    pub demand: f64,
    pub usual: f64,
    pub excess: f64,
    /// Of the challenge that the excess gets.
    pub strength: Option<Strength>,
    /// False once returning visitors have failed a trial.
    pub challenges_work: bool,
}

impl Shield {
    pub fn status(&mut self, at: Moment) -> Status {
        self.tick(at);
        let is_short_of_room = self.window.is_short_of_room(self.now);
        Status {
            state: match self.is_under_siege() {
                _ if self.window.is_down() => State::Down,
                true => State::Siege,
                false if is_short_of_room => State::Busy,
                false => State::Calm,
            },
            is_siege: self.is_under_siege(),
            is_short_of_room,
            window: self.window.places(),
            in_flight: self.window.in_flight()
                * self.strides.into_iter().fold(1, u32::max) as usize,
            waiting: self.window.waiting(),
            demand: self.sum(Usual::demand),
            usual: self.sum(Usual::workers),
            excess: self.sum(Usual::excess),
            strength: self.strength(),
            challenges_work: !self.trials.is_broken(self.now),
        }
    }

    /// It goes by demand, since a crowd that copies serve leaves the site calm.
    pub fn has_excess(&self) -> bool {
        let [strangers, returning] = self.usual.each_ref().map(Usual::room);
        // While it warms up, the usual is whatever comes, and so may be a crowd.
        let is_surge = match self.is_warming() {
            true => self.saved.per_second > 0.0,
            false => strangers < self.saved.per_second || returning < 0.0,
        };
        is_surge || self.rush.is_on() || self.window.waiting() > SEVERAL
    }

    pub fn is_troubled(&self) -> bool {
        self.is_under_siege() || self.trials.is_broken(self.now) || self.window.is_down()
    }

    pub fn is_under_siege(&self) -> bool {
        self.strength().is_some() || self.crawl.is_proven(self.now)
    }

    fn strength(&self) -> Option<Strength> {
        Audience::ALL.into_iter().filter_map(|audience| self.trials.of(audience).strength()).max()
    }
}
