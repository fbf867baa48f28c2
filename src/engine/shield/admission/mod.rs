//! The shield of one upstream: its parts, its clock, and what it learns from answers.

mod accounts;
mod admit;
#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
mod status;
mod stored;

use std::task::{Poll, Waker};

pub use self::accounts::InSiege;
use self::accounts::Stopped;
pub use self::admit::{Admission, audience};
pub use self::status::{State, Status};
pub use self::stored::StoredShield;
use super::arrival::{Answer, Outcome, Refusal, Upload};
use super::costs::{Costs, Evidence, UrlWords};
use super::rate::{FEW, LATELY, MOMENT, Rate, SEVERAL, Tick};
use super::trials::{Audience, Crawl, News, PageLoad, Relay, Signs, Site, Trials};
use super::usual::{Conditions, Readers, Rush, Usual};
use super::window::{Ticket, Window};
use crate::engine::time::{Moment, SECOND};

/// How often the parts catch up with the time: well within the slack that an answer has.
const TICK: f64 = 0.05;
/// With no past, everything goes through the window for this long, and is usual if the site has room for it.
const WARM_UP: f64 = 5.0;
/// Where responses are not seen, the site is taken to be short of room from so many workers.
const ASSUMED_WORKERS: f64 = 10.0;
/// The requests a second of each audience that it looks at in calm. At this rate, a request must cost
/// over a thousand times the mean before it makes a surge by standing for others.
const SAMPLE_RATE: f64 = 1000.0;

#[derive(Debug, Default)]
pub struct Shield {
    costs: Costs,
    /// Of each audience.
    usual: [Usual; 2],
    readers: Readers,
    rush: Rush,
    window: Window<Note>,
    trials: Trials,
    crawl: Crawl,
    random: fastrand::Rng,
    /// How long it has watched the site.
    age: f64,
    /// Its own clock, which never goes back, and how far the caller's has.
    now: f64,
    setback: f64,
    ticked_at: Option<f64>,
    /// The requests that it has studied in this tick.
    studied: usize,
    /// Of each audience: the requests compared in this tick, and how many each that it sees now stands for.
    arrivals: [f64; 2],
    strides: [u32; 2],
    /// Of the requests that it has judged lately.
    mean_work: f64,
    /// The work that copies save.
    saved: Rate,
    stopped: Stopped,
    /// Whether it sees no responses, as in forward-auth.
    is_blind: bool,
}

/// What is kept of a request while it waits or is at the site.
#[derive(Debug, Default)]
struct Note {
    words: UrlWords,
    /// If it is excess that could be challenged, or that could be part of a crawl.
    page: Option<PageLoad>,
    signs: Option<Signs>,
}

impl Shield {
    pub fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), ..Self::default() }
    }

    /// The end of a wait: the request's place at the site, or why it has none.
    pub fn poll(&mut self, id: usize, waker: &Waker, at: Moment) -> Poll<Result<Ticket, Refusal>> {
        self.tick(at);
        self.window.poll(id, waker)
    }

    /// The site has begun its answer, so the rest may wait for the client.
    pub fn note_head(&mut self, id: usize) {
        self.window.note_head(id);
    }

    /// The site has finished its answer. Gives the work that this took, as far as that can be told.
    pub fn finished(&mut self, id: usize, outcome: Outcome, at: Moment) -> Option<f64> {
        self.tick(at);
        let (request, company) = self.window.finish(id, outcome, self.now)?;
        let Note { words, signs, .. } = request.note;
        if let (Some(signs), Answer::Page | Answer::Content) = (signs, outcome.answer) {
            self.crawl.note_answer(&signs, outcome.answer == Answer::Page, self.now);
        }
        // In a surge, only a request that found little more than the usual company hardly waited there.
        let is_alone = !self.usual.iter().any(Usual::is_surge)
            || company as f64 <= FEW + self.sum(Usual::workers);
        let evidence = match outcome.answer {
            _ if request.upload == Upload::Large => return None,
            Answer::Page | Answer::Content if is_alone => Evidence::Exact,
            Answer::Page | Answer::Content => Evidence::AtMost,
            Answer::Other if is_alone => Evidence::AtLeast,
            Answer::Other | Answer::Failed => return None,
        };
        let seconds = outcome.work?;
        self.costs.learn(&words, seconds, evidence, self.now);
        Some(accounts::work(seconds, request.cost, is_alone, || self.costs.estimate(&words).cost))
    }

    /// The client has left without an answer.
    pub fn leave(&mut self, ticket: Ticket, at: Moment) {
        self.tick(at);
        self.window.leave(ticket, self.now);
    }

    /// The request had its place, but never reached the site.
    pub fn withdraw(&mut self, id: usize) {
        self.window.withdraw(id, self.now);
    }

    /// A client has come back with the answer to a trial's challenge.
    pub fn note_answer(&mut self, ticket: u64, has_passed: bool, at: Moment) {
        self.trials.note_answer(ticket, has_passed, self.now);
        self.tick(at);
    }

    pub fn note_saved(&mut self, work: f64) {
        self.saved.add(work);
    }

    pub fn set_concurrency(&mut self, concurrency: Option<usize>) {
        (self.window.cap, self.strides) = (concurrency, [1; 2]);
    }

    /// It needs to see one request in so many of each audience.
    pub fn strides(&self) -> [u32; 2] {
        self.strides
    }

    #[cfg_attr(not(feature = "redis"), allow(dead_code))]
    pub fn set_relay(&mut self, relay: Relay) {
        self.trials.relay = relay;
    }

    #[cfg_attr(not(feature = "redis"), allow(dead_code))]
    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.trials.news)
    }

    #[cfg_attr(not(feature = "redis"), allow(dead_code))]
    pub fn hear(&mut self, news: News, at: Moment) {
        self.trials.hear(news, self.now.max(seconds(at) + self.setback));
        self.tick(at);
    }

    fn is_warming(&self) -> bool {
        self.age < WARM_UP
    }

    /// Over both audiences.
    fn sum(&self, figure: fn(&Usual) -> f64) -> f64 {
        self.usual.iter().map(figure).sum()
    }

    fn tick(&mut self, at: Moment) {
        // Threads read the clock a little apart, but a clock that was set back must not stop time.
        if seconds(at) + self.setback < self.now - MOMENT {
            self.setback = self.now - seconds(at);
        }
        self.now = self.now.max(seconds(at) + self.setback);
        let (now, elapsed) = (self.now, self.now - self.ticked_at.unwrap_or(self.now));
        if elapsed < TICK {
            return;
        }
        let was_warming = self.is_warming();
        (self.ticked_at, self.age, self.studied) = (Some(now), self.age + elapsed, 0);
        // Those who came before a swarm was proven get what they would get now.
        let refusal = |note: &Note| match note.page {
            Some(page) => self.trials.of(page.audience).challenge(&page),
            None => self.crawl.refusal(&note.signs?, now),
        };
        self.window.tick(refusal, now);
        let tick = Tick { now, elapsed, moment: MOMENT.max(SEVERAL as f64 * self.mean_work) };
        self.crawl.tick(tick);
        self.saved.tick(tick);
        self.rush.tick(tick.elapsed * self.usual.iter().map(Usual::allowance).sum::<f64>());
        self.stopped.tick(tick);
        let is_assumed_full = self.is_blind && self.sum(Usual::excess) > ASSUMED_WORKERS;
        let is_crowded = self.window.is_crowded() || is_assumed_full;
        let site = Site { is_crowded, is_down: self.window.is_down() };
        let is_warming = self.is_warming();
        let began_overloaded =
            was_warming && !is_warming && self.window.waiting() > SEVERAL * self.window.places();
        for (audience, usual) in Audience::ALL.into_iter().zip(&mut self.usual) {
            let is_disproven = self.trials.tick(audience, site, self.random.u32(..), tick);
            if began_overloaded || is_disproven || usual.is_doubtful() {
                *usual = Usual::default();
            }
            let is_crawled = self.crawl.is_proven(now) && usual.is_surge();
            let conditions = Conditions {
                is_warming,
                is_siege: self.trials.of(audience).strength().is_some() || is_crawled,
                has_room: !self.window.is_short_of_room(now) && !is_assumed_full,
                should_read_alike: audience == Audience::Strangers && self.age > LATELY,
            };
            usual.tick(conditions, &mut self.random, tick);
        }
        let strides =
            std::mem::take(&mut self.arrivals).map(|count| (count / elapsed / SAMPLE_RATE) as u32);
        self.strides = if self.decides_nothing() { strides } else { [1; 2] };
    }

    /// Whether any request would simply go to the site.
    fn decides_nothing(&self) -> bool {
        let is_quiet = |audience: Audience| {
            !self.usual[audience as usize].is_surge() && self.trials.of(audience).trial.is_none()
        };
        Audience::ALL.into_iter().all(is_quiet)
            && self.window.cap.is_none()
            && !(self.is_warming() || self.is_troubled() || self.has_excess())
    }
}

fn seconds(moment: Moment) -> f64 {
    moment.0 as f64 / SECOND as f64
}

#[cfg(test)]
pub(super) mod tests;
