//! Excess that cannot be challenged and walks ever new HTML pages is a crawl, and proven by that.

use std::collections::{HashMap, HashSet};

use super::super::arrival::{Measurement, Refusal};
use super::super::rate::{Demand, HOLD, Rate, SEVERAL, SLIGHT, TRIFLE, Tick};

/// Clients choose them, so there is a limit. A crawl needs a few dozen.
const MAX_SIGNS: usize = 8192;

/// What a crawl is recognised by: the shape of its headers, and the first words of its URLs.
pub type Signs = [u32; 4];

#[derive(Debug, Default)]
pub struct Crawl {
    /// Of the requests that got a new page. One with any other sign is no part of the crawl.
    signs: HashSet<u32>,
    /// The work of each shape of headers among them. One that asks for little is no part of it either.
    shapes: HashMap<u32, Rate>,
    asked: Demand,
    served: Rate,
    /// Above zero while most of those that look like it do get a page.
    pages: f64,
    until: f64,
    seen_at: f64,
}

impl Crawl {
    pub fn is_proven(&self, now: f64) -> bool {
        now < self.until
    }

    /// Notes a request for a new URL.
    pub fn note(&mut self, signs: &Signs, visitor: u64, work: f64, now: f64) {
        if self.resembles(signs) {
            self.asked.add(visitor, work);
            self.shapes.entry(signs[0]).or_default().add(work);
            self.seen_at = now;
        }
    }

    /// The refusal for a part of a proven crawl.
    pub fn refusal(&self, signs: &Signs, now: f64) -> Option<Refusal> {
        let why = Measurement::Crawl { workers: self.asked.workers() as f32 };
        (self.is_proven(now)
            && self.resembles(signs)
            && self.shapes.get(&signs[0])?.per_second > SLIGHT)
            .then_some(Refusal { why, challenge: None })
    }

    /// Whether the crawl's share has room for this work.
    pub fn admits(&mut self, work: f64) -> bool {
        let has_room = self.served.per_second < TRIFLE;
        self.served.add(f64::from(has_room) * work);
        has_room
    }

    pub fn note_answer(&mut self, signs: &Signs, is_page: bool, now: f64) {
        if self.resembles(signs) {
            self.pages += (if is_page { 1.0 } else { -1.0 } - self.pages) / SEVERAL as f64;
        } else if is_page && self.signs.len() < MAX_SIGNS {
            self.signs.extend(signs);
            self.seen_at = now;
        }
    }

    pub fn tick(&mut self, tick @ Tick { now, .. }: Tick) {
        self.asked.tick(tick);
        self.shapes.values_mut().for_each(|rate| rate.tick(tick));
        self.served.tick(tick);
        if self.asked.is_noticeable() && self.pages > 0.0 {
            self.until = now + HOLD;
        } else if now > self.seen_at + HOLD && !self.signs.is_empty() {
            *self = Self::default();
        }
    }

    fn resembles(&self, signs: &Signs) -> bool {
        signs.iter().all(|sign| *sign == 0 || self.signs.contains(sign))
    }
}
