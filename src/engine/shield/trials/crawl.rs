//! Excess that cannot be challenged and walks ever new HTML pages is a crawl, and proven by that.

use std::collections::HashSet;

use super::super::rate::{HOLD, MOMENT, Rate};
use super::NOTICEABLE;

/// The workers that a crawl gets.
const SHARE: f64 = NOTICEABLE / 4.0;
/// The answers that it takes to tell that a kind of request gets pages.
const ANSWERS: f64 = 8.0;
const MAX_SIGNS: usize = 8192;

/// What a crawl is recognised by: the shape of its headers, and the first words of its URLs.
pub type Signs = [u32; 4];

#[derive(Debug, Default)]
pub struct Crawl {
    /// Of the requests that got a new page. One with any other sign is no part of the crawl.
    signs: HashSet<u32>,
    asked: Rate,
    served: Rate,
    /// The share of those that looked like it which did get a page.
    pages: f64,
    until: f64,
    seen_at: f64,
}

impl Crawl {
    pub fn is_proven(&self, now: f64) -> bool {
        now < self.until
    }

    pub fn workers(&self) -> f64 {
        self.asked.per_second
    }

    /// Notes a request for a new URL. Gives whether it is part of a proven crawl.
    pub fn includes(&mut self, signs: &Signs, work: f64, now: f64) -> bool {
        if !self.resembles(signs) {
            return false;
        }
        self.asked.add(work);
        self.seen_at = now;
        self.is_proven(now)
    }

    /// Whether the crawl's share has room for this work.
    pub fn admits(&mut self, work: f64) -> bool {
        let has_room = self.served.per_second < SHARE;
        self.served.add(f64::from(has_room) * work);
        has_room
    }

    pub fn note_answer(&mut self, signs: &Signs, is_page: bool, now: f64) {
        if self.resembles(signs) {
            self.pages += (f64::from(is_page) - self.pages) / ANSWERS;
        } else if is_page && self.signs.len() < MAX_SIGNS {
            self.signs.extend(signs);
            self.seen_at = now;
        }
    }

    pub fn tick(&mut self, elapsed: f64, now: f64) {
        self.asked.tick(elapsed);
        self.served.tick(elapsed);
        if self.workers() > NOTICEABLE && self.pages > 0.5 {
            self.until = now + HOLD - MOMENT;
        } else if now > self.seen_at + HOLD && !self.signs.is_empty() {
            *self = Self::default();
        }
    }

    fn resembles(&self, signs: &Signs) -> bool {
        signs.iter().all(|sign| *sign == 0 || self.signs.contains(sign))
    }
}
