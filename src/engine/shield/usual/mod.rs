//! The usual traffic of one audience, strangers or returning visitors, and what is excess over it.
//!
//! A classifier scores how usual each request looks. The best pass until they have used up the usual
//! work and some headroom, so that bound holds however wrong the score is.

mod classifier;
mod level;
mod readers;
mod rush;

use fastrand::Rng;
use serde::{Deserialize, Serialize};

use self::classifier::Classifier;
pub use self::classifier::Features;
use self::level::Level;
pub use self::readers::{ReadBy, Readers};
pub use self::rush::Rush;
use super::costs::UrlWords;
use super::rate::{CLEARLY, LASTING, LATELY, NOTICEABLE, Rate, TRIFLE, Tick};
use crate::engine::time::DAY_SECONDS;

/// Times the usual work that passes freely: room for chance, and for a somewhat better day.
const HEADROOM: f64 = 1.5;
/// In a siege, what is seven times as common now as usually passes only within the better half of the usual.
pub const SWARM_LIKE: f32 = -2.0;
/// Enough to hold a trait that one visitor in a few hundred has.
const SAMPLE_SIZE: usize = 1024;
/// The sample turns over in three days, which follows browsers' updates.
const SAMPLE_SECONDS: f64 = 3.0 * DAY_SECONDS as f64;
/// Traffic is the site's audience while at least this much of its usual share goes to pages that
/// others read too. A swarm wants pages that nobody reads, so its growth shows here first.
const AUDIENCE_LIKENESS: f64 = 0.75;
/// No audience of strangers has less of such pages than this. On real blogs it is three quarters.
const LEAST_READ: f64 = 0.1;
/// What the audience reads is remembered for a month, so that no swarm grows in under that measure.
const AUDIENCE_SECONDS: f64 = 30.0 * DAY_SECONDS as f64;
/// Scores are ranked in quarters, up to odds of ten million either way.
const RANKS: usize = 128;

/// A request of the sample. Its words give its present cost.
type Example = (Features, UrlWords);

/// What is stored and shared.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learned {
    sample: Vec<Example>,
    /// How many requests the sample stands for.
    pub seen: f64,
    level: Level,
    reading: Reading,
}

/// Requests for pages that others read too, and all requests.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
struct Reading {
    read: f64,
    all: f64,
}

/// A stretch of traffic. It is learned only once the next has been usual too, so a swarm's onset is not.
#[derive(Debug, Default)]
struct Lesson {
    count: f64,
    seconds: f64,
    studied: Vec<Example>,
}

#[derive(Debug, Default)]
pub struct Usual {
    pub learned: Learned,
    /// Of the sample. They are kept at present costs, so that a site that slows down makes no excess.
    costs: f64,
    classifier: Classifier,
    /// The last stretch, and the present one.
    lessons: [Lesson; 2],
    /// The workers asked for now, by the rank of its score, and in all.
    ranks: Vec<f32>,
    asked: Rate,
    reading: Reading,
    /// Rises during a surge, and falls otherwise.
    surge_seconds: f64,
    conditions: Conditions,
}

/// What the rest of the shield knows that bears on learning.
#[derive(Clone, Copy, Debug, Default)]
pub struct Conditions {
    pub is_warming: bool,
    pub is_siege: bool,
    pub has_room: bool,
    /// Whether these are strangers, at a site whose much-read pages are known by now.
    pub should_read_alike: bool,
}

impl Learned {
    pub fn is_sound(&self) -> bool {
        let costs = self.sample.iter().map(|(features, _)| f64::from(features.cost));
        let mut figures = costs.chain([self.seen, self.reading.read, self.reading.all]);
        self.sample.len() <= SAMPLE_SIZE
            && self.level.is_sound()
            && figures.all(|figure| figure.is_finite() && figure >= 0.0)
    }
}

impl Reading {
    fn add(&mut self, features: &Features) {
        self.read += f64::from(features.is_read_before);
        self.all += 1.0;
    }

    fn fade(&mut self, kept: f64) {
        *self = Self { read: self.read * kept, all: self.all * kept };
    }
}

impl Usual {
    pub fn new(learned: Learned) -> Self {
        let costs = learned.sample.iter().map(|(features, _)| f64::from(features.cost)).sum();
        Self { learned, costs, ..Self::default() }
    }

    /// The workers that the usual traffic takes at this hour.
    pub fn workers(&self) -> f64 {
        self.learned.level.per_second() * self.mean_cost()
    }

    /// The requests a second that are usual at this hour.
    pub fn requests(&self) -> f64 {
        self.learned.level.per_second()
    }

    /// The workers that are asked for now, served or not.
    pub fn demand(&self) -> f64 {
        self.asked.per_second
    }

    pub fn is_surge(&self) -> bool {
        self.demand() > self.allowance()
    }

    /// The workers that a surge asks for beyond the usual.
    pub fn excess(&self) -> f64 {
        if self.is_surge() { self.demand() - self.workers() } else { 0.0 }
    }

    /// The workers that may still be asked for before a surge is more than a burst or a little growth.
    pub fn room(&self) -> f64 {
        self.allowance() + NOTICEABLE - self.demand()
    }

    /// Gives how usual a request looks, and whether it is excess. Outside a surge it needs no features.
    pub fn judge(&mut self, features: Option<&Features>, cost: f64) -> (f32, bool) {
        let score = features.map_or(0.0, |features| self.classifier.score(features));
        let rank = ((4.0 * score + RANKS as f32 / 2.0) as usize).min(RANKS - 1);
        self.ranks.resize(RANKS, 0.0);
        let ahead = || f64::from(self.ranks[rank..].iter().sum::<f32>());
        let allowance = match self.conditions.is_siege && score < SWARM_LIKE {
            true => self.workers() / CLEARLY,
            false => self.allowance(),
        };
        let is_excess = self.is_surge() && ahead() > allowance;
        self.ranks[rank] += self.asked.add(cost) as f32;
        (score, is_excess)
    }

    /// Trains the classifier on a present request and a usual one. `cost_of` gives present costs.
    pub fn study(
        &mut self,
        present: &Features,
        random: &mut Rng,
        cost_of: impl FnOnce(&UrlWords) -> Option<f64>,
    ) {
        self.reading.add(present);
        let Some((usual, words)) = random.choice(&mut self.learned.sample) else { return };
        if let Some(cost) = cost_of(words) {
            self.costs += f64::from(cost as f32) - f64::from(usual.cost);
            usual.cost = cost as f32;
        }
        self.classifier.train(present, false);
        self.classifier.train(usual, true);
    }

    /// Whether all that comes now is taken for usual.
    pub fn is_learning(&self) -> bool {
        match self.conditions {
            Conditions { is_warming: true, .. } => true,
            Conditions { is_siege: true, .. } => false,
            _ if self.room() >= 0.0 => self.is_audience() || self.demand() <= self.workers(),
            Conditions { has_room, .. } => {
                has_room && self.is_audience() && self.surge_seconds > self.lasting()
            }
        }
    }

    /// Notes a request that stands for so many, while it is learning. One with features may enter the sample.
    pub fn teach(&mut self, count: f64, features: Option<&Features>, words: &UrlWords) {
        self.lessons[1].count += count;
        self.lessons[1].studied.extend(features.map(|features| (*features, *words)));
    }

    /// Learns from one who has passed a challenge that most fail.
    pub fn teach_person(&mut self, request: Example, random: &mut Rng) {
        self.learned.level.count_person();
        self.add_to_sample(request, random);
    }

    fn add_to_sample(&mut self, request: Example, random: &mut Rng) {
        let Learned { sample, seen, reading, .. } = &mut self.learned;
        reading.add(&request.0);
        *seen += 1.0;
        if sample.len() < SAMPLE_SIZE {
            self.costs += f64::from(request.0.cost);
            sample.push(request);
        } else if let Some(slot) = sample.get_mut((random.f64() * *seen) as usize) {
            self.costs += f64::from(request.0.cost) - f64::from(slot.0.cost);
            *slot = request;
        }
    }

    /// Counts a request that passed freely during a siege, if it wants what the swarm does not. So the
    /// level follows the people's day even where the swarm was there first.
    pub fn note_in_siege(&mut self, features: &Features) {
        if features.is_read_before && !self.is_audience() {
            self.learned.level.count_person();
        }
    }

    pub fn tick(
        &mut self,
        conditions: Conditions,
        random: &mut Rng,
        tick @ Tick { elapsed, moment, .. }: Tick,
    ) {
        self.lessons[1].seconds += elapsed;
        if !self.is_learning() {
            self.lessons = Default::default();
        } else if self.lessons[1].seconds > moment / 2.0 {
            self.lessons.swap(0, 1);
            let Lesson { count, seconds, studied } = std::mem::take(&mut self.lessons[1]);
            if seconds > 0.0 {
                self.learned.level.learn(count, seconds);
            }
            studied.into_iter().for_each(|request| self.add_to_sample(request, random));
        }
        self.conditions = conditions;
        self.learned.level.tick(tick);
        self.learned.seen *= tick.kept(SAMPLE_SECONDS);
        self.learned.reading.fade(tick.kept(AUDIENCE_SECONDS));
        self.reading.fade(tick.kept(LATELY));
        let kept = tick.kept(moment) as f32;
        self.ranks.iter_mut().for_each(|work| *work *= kept);
        self.asked.tick(tick);
        self.surge_seconds +=
            if self.room() < 0.0 && !conditions.is_siege { elapsed } else { -elapsed };
        self.surge_seconds = self.surge_seconds.clamp(0.0, CLEARLY * self.lasting());
    }

    /// A surge is a lasting change once it has outlasted what came before it, or any crowd.
    fn lasting(&self) -> f64 {
        self.learned.level.seconds.clamp(LATELY, LASTING)
    }

    fn is_audience(&self) -> bool {
        let (now, usual) = (self.reading, self.learned.reading);
        now.read * usual.all >= AUDIENCE_LIKENESS * usual.read * now.all && !self.is_unread(now)
    }

    /// Whether what it has learned wants only pages that nobody reads, as a swarm that came first does.
    pub fn is_doubtful(&self) -> bool {
        self.is_unread(self.learned.reading) && self.workers() > NOTICEABLE
    }

    fn is_unread(&self, Reading { read, all }: Reading) -> bool {
        self.conditions.should_read_alike && read < LEAST_READ * all
    }

    pub fn mean_cost(&self) -> f64 {
        self.costs / self.learned.sample.len().max(1) as f64
    }

    /// The workers that pass freely.
    pub fn allowance(&self) -> f64 {
        HEADROOM * self.workers() + TRIFLE
    }
}

#[cfg(test)]
mod tests;
