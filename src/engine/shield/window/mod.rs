//! The requests at the site, and those that wait. Only the excess needs a place in the window, which
//! grows while answers come on time and shrinks when they come late or fail.

mod size;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::{replace, take};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};

use slab::Slab;

use self::size::Size;
use super::arrival::{Answer, Measurement, Outcome, Refusal, Standing, Upload};
use super::rate::{HOLD, Headcount, MOMENT};

/// A request that has taken this many times its due time is stuck, and gives up its place. The site
/// then gets too few such requests to feel them.
const STUCK: f64 = 5.0;
/// How long a page load waits before it gets a page that tries again: people leave at about ten seconds.
const PATIENCE: f64 = 8.0;
/// Anything else may not try again, so it waits just short of the minute that proxies in front allow.
const MAX_WAIT: f64 = 55.0;
/// A wait this long shows that the site is short of room.
const LONG_WAIT: f64 = 1.0;
/// The site is down after about this many of its usual requests have failed in a row.
const FAILURES: u32 = 5;
/// Each holds a connection, so there is a limit for each upstream. A server with few lowers it.
pub static MAX_WAITING: AtomicUsize = AtomicUsize::new(2048);
/// Costs double from class to class, from a millisecond. In the last, any real page tells of another.
const CLASSES: usize = 8;

/// A request's id in the shield, which stays the same when its wait ends. It must be given back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticket {
    AtSite(usize),
    Waiting(usize),
}

/// What decides a request's turn. The lowest goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub is_excess: bool,
    pub standing: Standing,
    pub is_no_page_load: bool,
    /// The logarithm of its work, less how usual it looks.
    pub price: i32,
}

/// Among equals the newest goes first, since serving a long queue's oldest makes everyone late.
type Order = (Rank, Reverse<u64>);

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
    /// Whether it is a poll or a transfer, which any later answer overtakes.
    pub is_long: bool,
    pub upload: Upload,
    /// Whether it goes to the site at once whatever the room, and takes no place.
    pub is_free: bool,
    pub note: T,
}

#[derive(Debug)]
enum Stage {
    Waiting { order: Order, since: f64, waker: Waker },
    Refused(Refusal),
    AtSite(Flight),
}

#[derive(Debug, Default)]
struct Flight {
    began: f64,
    /// How many others were at the site then, as far as the window could have kept them out.
    company: usize,
    holds: Places,
    /// Whether it has been counted as late, and as failed, before its end.
    is_late: bool,
    is_hung: bool,
    /// Whether the client may be what it waits for.
    may_stall: bool,
    has_left: bool,
}

/// Of the window, and under the cap.
#[derive(Clone, Copy, Debug, Default)]
struct Places {
    window: usize,
    cap: usize,
}

#[derive(Debug, Default)]
pub struct Window<T> {
    size: Size,
    /// `[shield] concurrency`
    pub cap: Option<usize>,
    requests: Slab<(Request<T>, Stage)>,
    /// The ids of those that wait.
    queue: BTreeMap<Order, usize>,
    arrivals: u64,
    used: Places,
    used_at: f64,
    /// For each class of cost, when the latest request began that was at least as costly and on time.
    prompt_since: [f64; CLASSES],
    /// Until when the last long wait counts, and whose page loads have waited long since the first.
    short_until: f64,
    delayed: Headcount,
    failures: u32,
}

fn class(cost: f64) -> usize {
    ((cost * 1e3) as u64).max(1).ilog2().min(CLASSES as u32 - 1) as usize
}

impl<T> Request<T> {
    fn is_timed(&self) -> bool {
        !self.is_free && self.upload != Upload::Large
    }

    /// Whether its lateness shows a queue inside the site: no later one like it was on time.
    fn tells_of_site(&self, flight: &Flight, prompt_since: &[f64]) -> bool {
        self.is_timed() && self.is_familiar && prompt_since[class(self.cost)] <= flight.began
    }
}

impl<T> Window<T> {
    pub fn places(&self) -> usize {
        self.size.places().min(self.cap.unwrap_or(usize::MAX))
    }

    pub fn in_flight(&self) -> usize {
        self.used.cap
    }

    pub fn waiting(&self) -> usize {
        self.queue.len()
    }

    pub fn is_short_of_room(&self, now: f64) -> bool {
        now < self.short_until
    }

    /// Whether several visitors' page loads wait long.
    pub fn is_crowded(&self) -> bool {
        self.delayed.is_several()
    }

    /// Whether the site fails its usual traffic.
    pub fn is_down(&self) -> bool {
        self.failures >= FAILURES
    }

    /// When the queue is full, the request that would be served last is refused, which may be this one.
    pub fn enter(&mut self, request: Request<T>, now: f64) -> Ticket {
        // Whoever waits has no room either, or ranks below it.
        if request.is_free || self.has_room(&request) {
            let id = self.requests.insert((request, Stage::AtSite(Flight::default())));
            self.start(id, now);
            return Ticket::AtSite(id);
        }
        self.arrivals += 1;
        let (order, full) = ((request.rank, Reverse(self.arrivals)), self.full());
        let stage = Stage::Waiting { order, since: now, waker: Waker::noop().clone() };
        let id = self.requests.insert((request, stage));
        self.queue.insert(order, id);
        if let Some((_, &last)) =
            self.queue.last_key_value().filter(|_| self.waiting() > MAX_WAITING.load(Relaxed))
        {
            self.end_wait(last, Stage::Refused(full));
        }
        Ticket::Waiting(id)
    }

    /// The end of a wait, once it has come. A refusal also gives the ticket back.
    pub fn poll(&mut self, id: usize, waker: &Waker) -> Poll<Result<Ticket, Refusal>> {
        match self.requests.get_mut(id) {
            Some((_, Stage::AtSite(_))) => return Poll::Ready(Ok(Ticket::AtSite(id))),
            Some(&mut (_, Stage::Refused(refusal))) => {
                self.requests.remove(id);
                return Poll::Ready(Err(refusal));
            }
            Some((_, Stage::Waiting { waker: held, .. })) => held.clone_from(waker),
            None => {}
        }
        Poll::Pending
    }

    /// The site has begun its answer, so the rest may wait for the client.
    pub fn note_head(&mut self, id: usize) {
        if let Some((_, Stage::AtSite(flight))) = self.requests.get_mut(id) {
            flight.may_stall = true;
        }
    }

    /// Gives the request back, with the number of others that it found at the site.
    pub fn finish(&mut self, id: usize, outcome: Outcome, now: f64) -> Option<(Request<T>, usize)> {
        let (request, Stage::AtSite(flight)) = self.requests.get(id)? else { return None };
        let has_failed = outcome.answer == Answer::Failed;
        if request.is_timed() {
            let is_prompt = !has_failed && outcome.work.is_some_and(|work| work <= request.due);
            if is_prompt {
                let alike = (class(request.cost) + 1).min(CLASSES - 1);
                let classes = self.prompt_since[..=alike].iter_mut();
                classes.for_each(|since| *since = since.max(flight.began));
            }
            let tells =
                is_prompt || has_failed || request.tells_of_site(flight, &self.prompt_since);
            if tells && !flight.is_late {
                self.size.note(request.cost, !is_prompt, self.used.window);
            }
        }
        self.failures = match has_failed {
            true => {
                self.failures.saturating_add((!request.rank.is_excess && !flight.is_hung).into())
            }
            false => self.failures.min(FAILURES) / 2,
        };
        let company = flight.company;
        Some((self.withdraw(id, now)?, company))
    }

    /// The client has left. The site goes on working, so a request that reached it keeps its place.
    pub fn leave(&mut self, ticket: Ticket, now: f64) {
        let (Ticket::AtSite(id) | Ticket::Waiting(id)) = ticket;
        match (ticket, self.requests.get_mut(id)) {
            (Ticket::AtSite(_), Some((_, Stage::AtSite(flight)))) => flight.has_left = true,
            _ => _ = self.withdraw(id, now),
        }
    }

    /// Takes a request out, and gives its place to the next.
    pub fn withdraw(&mut self, id: usize, now: f64) -> Option<Request<T>> {
        let (request, stage) = self.requests.try_remove(id)?;
        match stage {
            Stage::Waiting { order, .. } => _ = self.queue.remove(&order),
            Stage::Refused(_) => {}
            Stage::AtSite(Flight { holds, .. }) => {
                self.used.window -= holds.window;
                self.used.cap -= holds.cap;
            }
        }
        self.dispatch(now);
        Some(request)
    }

    /// `refusal` says what a waiting request gets in place of its turn, if anything.
    pub fn tick(&mut self, refusal: impl Fn(&T) -> Option<Refusal>, now: f64) {
        self.review_flights(now);
        let (full, mut refused) = (self.full(), Vec::new());
        for &id in self.queue.values() {
            let (request, Stage::Waiting { since, .. }) = &self.requests[id] else { continue };
            if request.rank.is_excess && now > since + LONG_WAIT {
                self.short_until = now + MOMENT;
                if !request.rank.is_no_page_load {
                    self.delayed.add(request.visitor);
                }
            }
            let patience = if request.rank.is_no_page_load { MAX_WAIT } else { PATIENCE };
            let refusal = refusal(&request.note).or((now > since + patience).then_some(full));
            refused.extend(refusal.map(|refusal| (id, refusal)));
        }
        refused.into_iter().for_each(|(id, refusal)| self.end_wait(id, Stage::Refused(refusal)));
        if !self.is_short_of_room(now) {
            self.delayed = Headcount::default();
        }
        // What an idle window has learned is stale, and a wide one would let the next swarm in.
        if self.used.window > 0 {
            self.used_at = now;
        } else if now > self.used_at + HOLD {
            self.size = Size::default();
        }
        self.dispatch(now);
    }

    /// Counts the requests that are still at the site as late or hung, and frees their places.
    fn review_flights(&mut self, now: f64) {
        self.requests.retain(|_, (request, stage)| {
            let Stage::AtSite(flight) = stage else { return true };
            let (time, due) = (now - flight.began, request.due);
            let tells = request.tells_of_site(flight, &self.prompt_since);
            if time > due && !replace(&mut flight.is_late, true) && tells {
                self.size.note(request.cost, true, self.used.window);
            }
            if time > PATIENCE + due && !replace(&mut flight.is_hung, true) && tells {
                let is_failure = !request.rank.is_excess && !flight.may_stall;
                self.failures = self.failures.saturating_add(is_failure.into());
            }
            // One that later ones overtake waits for something other than a worker.
            let class = if request.is_long { 0 } else { class(request.cost) };
            let is_overtaken = self.prompt_since[class] > flight.began + due.min(MOMENT);
            let is_stuck = time > STUCK * due;
            if is_overtaken || is_stuck {
                self.used.window -= take(&mut flight.holds.window);
            }
            if is_overtaken || (is_stuck && (flight.may_stall || flight.has_left)) {
                self.used.cap -= take(&mut flight.holds.cap);
            }
            if is_overtaken && is_stuck {
                flight.company = 0;
            }
            !flight.has_left || flight.holds.cap > 0
        });
    }

    fn full(&self) -> Refusal {
        let (window, waiting) = (self.places() as u32, self.waiting() as u32);
        Refusal { why: Measurement::Full { window, waiting }, challenge: None }
    }

    fn has_room(&self, request: &Request<T>) -> bool {
        self.cap.is_none_or(|cap| self.used.cap < cap)
            && (!request.rank.is_excess || self.used.window < self.size.places())
    }

    fn dispatch(&mut self, now: f64) {
        while let Some((_, &id)) = self.queue.first_key_value()
            && self.has_room(&self.requests[id].0)
        {
            self.start(id, now);
        }
    }

    fn start(&mut self, id: usize, began: f64) {
        let Request { rank, is_free, cost, upload, .. } = self.requests[id].0;
        // With the window at its narrowest, a slow answer is the site's own pace.
        let company = if self.size.places() == 1 { self.used.window } else { self.used.cap };
        let holds = Places { window: (rank.is_excess && !is_free).into(), cap: (!is_free).into() };
        if holds.window > 0 {
            self.size.note_start(cost);
            self.used_at = began;
        }
        self.used.window += holds.window;
        self.used.cap += holds.cap;
        let may_stall = upload != Upload::None;
        let flight = Flight { began, company, holds, may_stall, ..Flight::default() };
        self.end_wait(id, Stage::AtSite(flight));
    }

    fn end_wait(&mut self, id: usize, next: Stage) {
        if let Stage::Waiting { order, waker, .. } = replace(&mut self.requests[id].1, next) {
            self.queue.remove(&order);
            waker.wake();
        }
    }
}

#[cfg(test)]
mod tests;
