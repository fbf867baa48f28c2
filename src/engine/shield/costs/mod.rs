//! What URLs cost, learned from the time that the site takes to answer.
//!
//! The logarithm of a cost is a sum of weights, one for each word of the URL. Each weight has a
//! variance, and an error goes mostly to the least certain ones: a Kalman filter without covariances.
//! That fits a fixed table, and carries over to URLs that were never seen.

mod words;

use std::cmp::Reverse;

use smallvec::SmallVec;

pub use self::words::UrlWords;
use super::rate::MANY;

/// Of four words each: room for a large site's routes and query keys.
const SETS: usize = 2048;
/// The cost of a URL of which nothing is known, in seconds.
const PRIOR: f32 = 0.02;
/// Faster answers all cost this much, since their differences are noise.
const MIN_COST: f32 = 0.0005;
/// Proxies in front give up after a minute.
const MAX_COST: f32 = 60.0;
/// The variance of a word that is seen for the first time. Most such are names, which say little.
const NEW_WORD: f32 = 0.125;
/// A word that keeps returning is no name, so each of this many returns doubles what it gains.
const RETURNS: u8 = 3;
/// A word with this much variance has not been timed yet.
const UNTIMED: f32 = 1.5;
/// One with this much has had no exact time to speak of.
const UNSURE: f32 = UNTIMED / 4.0;
/// A factor of four either way: as little as can be known of a word.
const MAX_VARIANCE: f32 = 2.0;
/// An error of more than two standard deviations is an outlier. This is their square.
const OUTLIER: f32 = 4.0;
/// Of the word that all a site's URLs share. With more, it would take the blame for a swarm that comes
/// first, whose cost would then fall with the first cheap page.
const SITE_VARIANCE: f32 = 0.25;
/// The least variance of one response's time around its cost.
const MIN_NOISE: f32 = 0.1;
/// The variance that a word gains each minute, so that a lasting change is followed.
const DRIFT: f32 = 0.003;

#[derive(Clone, Copy, Debug, Default)]
struct Word {
    /// Zero for an empty slot.
    hash: u32,
    weight: f32,
    variance: f32,
    /// The minute, wrapping, at which it last learned.
    updated: u16,
    returns: u8,
}

#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// In seconds.
    pub cost: f64,
    /// Whether a late answer would say more about the site than about the estimate.
    pub is_familiar: bool,
}

/// What a time says of a cost.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    /// The site had room for the request.
    Exact,
    /// The request may have waited inside the site.
    AtMost,
    /// It was redirected or refused, which may have cut the work short.
    AtLeast,
}

/// 128 KB. A set fills one cache line, and a new word replaces the least certain in it.
#[derive(Debug)]
pub struct Costs {
    sets: Box<[[Word; 4]]>,
    /// The variance of this site's times around their costs.
    noise: f32,
}

/// The fields of each word, and the noise.
pub type StoredCosts = (Vec<(u32, f32, f32, u16, u8)>, f32);

type Places = SmallVec<[(usize, usize); 16]>;

impl Default for Costs {
    fn default() -> Self {
        Self { sets: vec![[Word::default(); 4]; SETS].into(), noise: 2.0 * MIN_NOISE }
    }
}

impl Word {
    fn variance_at(&self, minute: u16) -> f32 {
        let idle = minute.wrapping_sub(self.updated);
        (self.variance + DRIFT * f32::from(idle)).min(MAX_VARIANCE)
    }

    fn is_untimed(&self) -> bool {
        self.variance >= UNTIMED
    }
}

impl Costs {
    pub fn stored(&self) -> StoredCosts {
        let timed = self.sets.iter().flatten().filter(|word| word.hash != 0 && word.weight != 0.0);
        let row = |word: &Word| (word.hash, word.weight, word.variance, word.updated, word.returns);
        (timed.map(row).collect(), self.noise)
    }

    pub fn restore(&mut self, (words, noise): StoredCosts) {
        let figures = words.iter().flat_map(|word| [word.1.abs(), word.2]);
        if !figures.chain([noise]).all(|figure| (0.0..MAX_COST).contains(&figure)) {
            return;
        }
        self.noise = noise.max(MIN_NOISE);
        for (hash, weight, variance, updated, returns) in words {
            let ((set, way), _) = self.place(hash, updated);
            self.sets[set][way] = Word { hash, weight, variance, updated, returns };
        }
    }

    /// The cost of a request that has just arrived. Its words are noted.
    pub fn note(&mut self, words: &UrlWords, now: f64) -> Estimate {
        for (index, &hash) in words.hashes().iter().enumerate() {
            let ((set, way), is_new) = self.place(hash, minute(now));
            let word = &mut self.sets[set][way];
            if index == 0 && is_new {
                (word.returns, word.variance) = (RETURNS, SITE_VARIANCE);
            } else if !is_new && word.returns < RETURNS {
                word.returns += 1;
                word.variance += NEW_WORD * f32::from(1u8 << word.returns);
            }
        }
        self.estimate(words)
    }

    pub fn estimate(&self, words: &UrlWords) -> Estimate {
        let (mut sum, mut timed, mut is_familiar) = (0.0_f32, 0, true);
        for word in words.hashes().iter().filter_map(|&hash| self.find(hash)) {
            (sum, timed) = (sum + word.weight, timed + usize::from(word.weight != 0.0));
            is_familiar &= !word.is_untimed();
        }
        let cost = (PRIOR * sum.exp()).clamp(MIN_COST, MAX_COST).into();
        Estimate { cost, is_familiar: is_familiar && 2 * timed > words.hashes().len() }
    }

    /// Times its cost that one answer in six takes on an idle site.
    pub fn scatter(&self) -> f64 {
        self.noise.sqrt().exp().into()
    }

    /// Whether a word names a thing, since it has not kept returning.
    pub fn is_name(&self, hash: u32) -> bool {
        self.find(hash).is_none_or(|word| word.returns < RETURNS)
    }

    fn find(&self, hash: u32) -> Option<&Word> {
        self.sets[set_of(hash)].iter().find(|word| word.hash == hash)
    }

    /// Learns from a response's time.
    pub fn learn(&mut self, words: &UrlWords, seconds: f64, evidence: Evidence, now: f64) {
        let minute = minute(now);
        let mut places: Places =
            words.hashes().iter().map(|&hash| self.place(hash, minute).0).collect();
        let sum: f32 = places.iter().map(|&(set, way)| self.sets[set][way].weight).sum();
        let error = ((seconds as f32).clamp(MIN_COST, MAX_COST) / PRIOR).ln() - sum;
        // An inexact time teaches only the words of which nothing better is known.
        let least_variance = match evidence {
            Evidence::Exact => 0.0,
            Evidence::AtMost if error < 0.0 => UNSURE,
            Evidence::AtMost => UNTIMED,
            Evidence::AtLeast if error > 0.0 => UNSURE,
            Evidence::AtLeast => return,
        };
        places.retain(|&mut (set, way)| self.sets[set][way].variance >= least_variance);
        let variance: f32 =
            places.iter().map(|&(set, way)| self.sets[set][way].variance_at(minute)).sum();
        // An outlier counts as a noisy time, so that it does not move what is well known.
        let noise =
            self.noise + (error * error - OUTLIER * (variance + self.noise)).max(0.0) / OUTLIER;
        if evidence == Evidence::Exact && variance < UNTIMED / 2.0 {
            self.noise += ((error * error).min(MAX_VARIANCE) - self.noise) / MANY as f32;
            self.noise = self.noise.max(MIN_NOISE);
        }
        for (set, way) in places {
            let word = &mut self.sets[set][way];
            let own = word.variance_at(minute);
            let gain = own / (variance + noise);
            word.weight += gain * error;
            match evidence {
                Evidence::Exact => (word.variance, word.updated) = (own * (1.0 - gain), minute),
                // It stays uncertain, so that the next exact time decides.
                _ if word.is_untimed() => (word.variance, word.updated) = (own / 2.0, minute),
                _ => {}
            }
        }
    }

    /// A word's set and way, and whether it had to be added.
    fn place(&mut self, hash: u32, minute: u16) -> ((usize, usize), bool) {
        let set = &mut self.sets[set_of(hash)];
        if let Some(way) = set.iter().position(|word| word.hash == hash) {
            return ((set_of(hash), way), false);
        }
        let worth = |&way: &usize| {
            let word = &set[way];
            (word.returns, word.hash != 0, Reverse(word.variance_at(minute).to_bits()))
        };
        let way = (0..set.len()).min_by_key(worth).unwrap_or_default();
        set[way] = Word { hash, weight: 0.0, variance: NEW_WORD, updated: minute, returns: 0 };
        ((set_of(hash), way), true)
    }
}

fn set_of(hash: u32) -> usize {
    (hash >> 8) as usize % SETS
}

fn minute(now: f64) -> u16 {
    (now / 60.0) as u64 as u16
}

#[cfg(test)]
mod tests;
