//! The requests at the site, and those that wait. Only the excess needs a place in the window, which
//! grows while answers come on time and shrinks when they come late or fail.

mod queue;
mod size;

use std::task::Waker;

use slab::Slab;

use self::queue::Queue;
pub use self::queue::Rank;
use self::size::Size;
use super::arrival::{Answer, Measurement, Outcome, Refusal, Upload};
use super::rate::{HOLD, Headcount, MOMENT};

/// A request that has taken this many times its due time is stuck, and gives up its place. The site
/// then gets too few such requests to feel them.
const STUCK: f64 = 5.0;
/// How long a page load waits before it gets a page that tries again, and how long anything else
/// does, which may not try again: just short of the minute that proxies in front allow.
const PATIENCE: (f64, f64) = (8.0, 55.0);
/// A wait this long shows that the site is short of room.
const LONG_WAIT: f64 = 1.0;
/// The site is down after about this many of its usual requests have failed in a row.
const FAILURES: f64 = 5.0;

/// A request's place in the shield. It must be given back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticket {
    AtSite(usize),
    Waiting(usize),
}

/// A request, with what the caller wants back at its end.
#[derive(Debug)]
pub struct Request<T> {
    pub rank: Rank,
    pub visitor: u64,
    pub cost: f64,
    /// The time after which its answer is late.
    pub due: f64,
    /// Whether a late answer would say more about the site than about the estimate.
    pub is_familiar: bool,
    pub is_long: bool,
    pub upload: Upload,
    /// Whether it goes to the site at once whatever the room, and takes no place.
    pub is_free: bool,
    pub note: T,
}

#[derive(Debug)]
struct Flight<T> {
    request: Request<T>,
    began: f64,
    /// How many others were at the site then, as far as the window could have kept them out.
    company: usize,
    /// Whether it counts against the window, and against the cap.
    holds: (bool, bool),
    /// Whether it has been counted as late or on time, and as failed or not.
    is_counted: (bool, bool),
    /// Whether the client may be what it waits for.
    may_stall: bool,
    has_left: bool,
}

#[derive(Debug)]
pub struct Window<T> {
    size: Size,
    /// `[shield] concurrency`
    pub cap: Option<usize>,
    flights: Slab<Flight<T>>,
    /// Each with the time at which it came.
    queue: Queue<(Request<T>, f64)>,
    /// The places in use: of the window, and of the cap.
    used: (usize, usize),
    /// For each class of cost, when the latest request began that was at least as costly and on time.
    prompt_since: [f64; CLASSES],
    used_at: f64,
    /// When a request last waited long, and whose page loads have since that began.
    short_at: f64,
    delayed: Headcount,
    failures: f64,
}

/// Costs double from class to class, from a millisecond. In the last, any real page tells of another.
const CLASSES: usize = 8;

fn class(cost: f64) -> usize {
    ((cost * 1e3) as u64).max(1).ilog2().min(CLASSES as u32 - 1) as usize
}

impl<T> Default for Window<T> {
    fn default() -> Self {
        Self {
            size: Size::default(),
            cap: None,
            flights: Slab::new(),
            queue: Queue::default(),
            used: (0, 0),
            prompt_since: [0.0; CLASSES],
            used_at: 0.0,
            short_at: f64::MIN,
            delayed: Headcount::default(),
            failures: 0.0,
        }
    }
}

impl<T> Flight<T> {
    /// The answers that tell of it. Any does of a poll or a transfer.
    fn class(&self) -> usize {
        if self.request.is_long { 0 } else { class(self.request.cost) }
    }

    fn is_timed(&self) -> bool {
        !self.request.is_free && self.request.upload != Upload::Large
    }

    fn release(&mut self, used: &mut (usize, usize), from_cap: bool) {
        used.0 -= usize::from(std::mem::take(&mut self.holds.0));
        used.1 -= usize::from(from_cap && std::mem::take(&mut self.holds.1));
    }
}

impl<T> Window<T> {
    pub fn places(&self) -> usize {
        (self.size.places as usize).min(self.cap.unwrap_or(usize::MAX))
    }

    pub fn in_flight(&self) -> usize {
        self.used.1
    }

    pub fn waiting(&self) -> usize {
        self.queue.len()
    }

    pub fn is_short_of_room(&self, now: f64) -> bool {
        now < self.short_at + MOMENT
    }

    pub fn is_crowded(&self) -> bool {
        self.delayed.is_several()
    }

    /// Whether the site fails its usual traffic.
    pub fn is_down(&self) -> bool {
        self.failures >= FAILURES
    }

    pub fn enter(&mut self, request: Request<T>, now: f64) -> Ticket {
        // Whoever waits has no room either, or ranks below it.
        if request.is_free || self.has_room(&request) {
            return Ticket::AtSite(self.start(request, now));
        }
        Ticket::Waiting(self.queue.push(request.rank, (request, now), self.full()))
    }

    /// The end of a wait, once it has come: the request's id at the site, unless it is refused.
    pub fn poll(&mut self, id: usize, waker: &Waker) -> Option<Result<usize, Refusal>> {
        self.queue.poll(id, waker)
    }

    /// The site has begun its answer, so the rest may wait for the client.
    pub fn note_head(&mut self, id: usize) {
        self.flights.get_mut(id).into_iter().for_each(|flight| flight.may_stall = true);
    }

    /// Gives the request back, with the number of others that it found at the site.
    pub fn finish(&mut self, id: usize, outcome: Outcome, now: f64) -> Option<(Request<T>, usize)> {
        let mut flight = self.flights.try_remove(id)?;
        let has_failed = outcome.answer == Answer::Failed;
        if flight.is_timed() {
            let is_prompt =
                !has_failed && outcome.work.is_some_and(|work| work <= flight.request.due);
            if is_prompt {
                let alike = (class(flight.request.cost) + 1).min(CLASSES - 1);
                let classes = self.prompt_since[..=alike].iter_mut();
                classes.for_each(|since| *since = since.max(flight.began));
            }
            let is_late = has_failed || (!is_prompt && self.tells_of_site(&flight));
            if !flight.is_counted.0 && (is_prompt || is_late) {
                self.size.note(flight.request.cost, is_late, self.used.0);
            }
        }
        if !has_failed {
            self.failures = (self.failures.min(FAILURES) / 2.0).floor();
        } else if !flight.request.rank.is_excess && !flight.is_counted.1 {
            self.failures += 1.0;
        }
        flight.release(&mut self.used, true);
        self.dispatch(now);
        Some((flight.request, flight.company))
    }

    /// The client has left. The site goes on working, so a request that reached it keeps its place.
    pub fn leave(&mut self, ticket: Ticket, now: f64) {
        match ticket {
            Ticket::AtSite(id) => {
                self.flights.get_mut(id).into_iter().for_each(|flight| flight.has_left = true)
            }
            Ticket::Waiting(id) => self.queue.remove(id).into_iter().for_each(|id| {
                self.withdraw(id, now);
            }),
        }
    }

    /// The request had its place, but never reached the site.
    pub fn withdraw(&mut self, id: usize, now: f64) {
        if let Some(mut flight) = self.flights.try_remove(id) {
            flight.release(&mut self.used, true);
            self.dispatch(now);
        }
    }

    /// `refusal` says what a waiting request gets in place of its turn, if anything.
    pub fn tick(&mut self, mut refusal: impl FnMut(&T) -> Option<Refusal>, now: f64) {
        let mut flights = std::mem::take(&mut self.flights);
        flights.retain(|_, flight| self.review(flight, now));
        self.flights = flights;
        let full = self.full();
        self.queue.refuse(|(request, since)| {
            if request.rank.is_excess && now > since + LONG_WAIT {
                self.short_at = now;
                if !request.rank.is_no_page_load {
                    self.delayed.add(request.visitor);
                }
            }
            let patience = if request.rank.is_no_page_load { PATIENCE.1 } else { PATIENCE.0 };
            refusal(&request.note).or((now > since + patience).then_some(full))
        });
        if !self.is_short_of_room(now) {
            self.delayed = Headcount::default();
        }
        if self.used.0 > 0 {
            self.used_at = now;
        } else if now > self.used_at + HOLD {
            self.size = Size::default();
        }
        self.dispatch(now);
    }

    /// Looks at a request that is still at the site. Gives whether to keep it.
    fn review(&mut self, flight: &mut Flight<T>, now: f64) -> bool {
        let (time, due) = (now - flight.began, flight.request.due);
        if time > due
            && !std::mem::replace(&mut flight.is_counted.0, true)
            && self.tells_of_site(flight)
        {
            self.size.note(flight.request.cost, true, self.used.0);
        }
        // One that later ones overtake waits for something other than a worker.
        let is_overtaken = self.prompt_since[flight.class()] > flight.began + due.min(MOMENT);
        if is_overtaken && time > STUCK * due {
            flight.company = 0;
        }
        if is_overtaken || time > STUCK * due {
            flight.release(&mut self.used, is_overtaken || flight.may_stall || flight.has_left);
        }
        if time > PATIENCE.0 + due
            && !std::mem::replace(&mut flight.is_counted.1, true)
            && !flight.request.rank.is_excess
            && !flight.may_stall
            && self.tells_of_site(flight)
        {
            self.failures += 1.0;
        }
        !flight.has_left || flight.holds.1
    }

    /// Whether a request's lateness shows a queue inside the site: no later one like it was on time.
    fn tells_of_site(&self, flight: &Flight<T>) -> bool {
        flight.is_timed()
            && flight.request.is_familiar
            && self.prompt_since[class(flight.request.cost)] <= flight.began
    }

    fn full(&self) -> Refusal {
        let why =
            Measurement::Full { window: self.places() as u32, waiting: self.waiting() as u32 };
        Refusal { why, challenge: None }
    }

    fn has_room(&self, request: &Request<T>) -> bool {
        self.cap.is_none_or(|cap| self.used.1 < cap)
            && (!request.rank.is_excess || self.used.0 < self.size.places as usize)
    }

    fn dispatch(&mut self, now: f64) {
        while self.queue.first().is_some_and(|(request, _)| self.has_room(request)) {
            let mut queue = std::mem::take(&mut self.queue);
            queue.admit_first(|(request, _)| self.start(request, now));
            self.queue = queue;
        }
    }

    fn start(&mut self, request: Request<T>, now: f64) -> usize {
        // With the window at its narrowest, a slow answer is the site's own pace.
        let company = if self.size.places < 2.0 { self.used.0 } else { self.used.1 };
        let holds = (request.rank.is_excess && !request.is_free, !request.is_free);
        if holds.0 {
            self.size.note_start(request.cost);
            self.used_at = now;
        }
        self.used = (self.used.0 + usize::from(holds.0), self.used.1 + usize::from(holds.1));
        self.flights.insert(Flight {
            began: now,
            company,
            holds,
            is_counted: (false, false),
            may_stall: request.upload != Upload::None,
            has_left: false,
            request,
        })
    }
}
