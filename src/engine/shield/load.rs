//! The requests at the site, whether it is strained, and how many it can then take at once.
//!
//! Work is in seconds of one worker, so work per second is a number of workers.

use std::collections::VecDeque;

use slab::Slab;

use super::average::{Average, weight};
use super::costs::{Costs, Estimate, Evidence};
use super::groups::GroupId;
use super::words::UrlWords;

/// A request that the site takes this long over, while it answers later ones, waits for something else.
const POLL_SECONDS: f64 = 1.0;
const POLL_ROUTES: usize = 64;
/// The long polls of strangers that go uncounted in a siege: so many for each of a known visitor, and some more.
const SPARE_POLLS: (isize, isize) = (4, 8);
/// The longest that a request holds its place after its client has left.
const MAX_ABANDONED_SECONDS: f64 = 10.0;
/// The least for one that was never timed, or a swarm could hide its cost by hanging up.
const MIN_UNTIMED_SECONDS: f64 = 0.5;
/// The mean logarithm of answers' times over their costs, above which they hold each other up.
const CONTENDED: f64 = 0.3;
/// Added to both sides of that ratio, so that a millisecond's jitter does not count.
const JITTER_SECONDS: f64 = 0.005;
/// For this long the costs are guesses, so only a site that leaves most requests unanswered is late.
const WARM_UP_SECONDS: f64 = 5.0;
/// How long demand must stay within capacity for the strain to end.
const RELIEF_SECONDS: f64 = 5.0;
/// How often the limit is lowered for a moment, so that costs are not learned from a full site alone.
const PROBE_EVERY_SECONDS: f64 = 10.0;

/// A body that the site may be waiting for, rather than working.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Upload {
    None,
    /// It takes an honest client no time, so the request's time is the site's.
    Small,
    Large,
}

/// A request on its way to the site, or at it.
#[derive(Debug)]
pub struct Flight {
    pub words: UrlWords,
    pub cost: f64,
    pub is_familiar: bool,
    /// The group to credit once it is served.
    pub group: Option<GroupId>,
    pub upload: Upload,
    /// Whether it may be a long poll, as a request from a visitor that came back and is no page load.
    pub may_poll: bool,
    /// Whether it may show its route to be that of a long poll, which a swarm's must not.
    pub is_witness: bool,
}

#[derive(Debug)]
struct Started {
    flight: Flight,
    at: f64,
    /// Whether the site had room for it, so that its time is its cost.
    had_room: bool,
    /// False once it is taken to be waiting, not working.
    is_work: bool,
    is_abandoned: bool,
}

#[derive(Debug)]
pub struct Load {
    flights: Slab<Started>,
    /// Those of them that are work.
    pub in_flight: usize,
    configured: Option<usize>,
    offered: Average,
    finished: Average,
    /// Seconds that requests spent at the site.
    occupied: Average,
    /// The times and the costs of the answers that the site had room for.
    timed: (Average, Average),
    /// How much longer than their costs answers take when the site has room.
    slowdown: f64,
    usual_slowdown: f64,
    /// The work that the site usually finishes, and for how many seconds that has been measured.
    usual: (f64, f64),
    /// The mean cost of the work in flight.
    typical_cost: f64,
    /// When the newest request that was answered had started.
    newest_answered: f64,
    /// The mean logarithm of recent answers' times over their costs. Cheap ones count as much as any,
    /// since a queue inside the site shows most in them.
    lateness: f64,
    /// The wait inside the site, as the least that answers come later than their costs, and its time.
    delay: (f64, f64),
    /// Seconds since the first request.
    age: f64,
    /// Requests that were started and answered.
    counts: (Average, Average),
    is_late: bool,
    is_surge: bool,
    strain: Option<Strain>,
    poll_routes: [u32; POLL_ROUTES],
    spare_polls: isize,
    /// When a request was last started or answered.
    moved_at: f64,
    /// Whether uploads or long polls may be holding every place. One more request then finds out.
    is_stalled: bool,
}

#[derive(Debug)]
struct Strain {
    capacity: f64,
    pressed_at: f64,
    probe_at: f64,
    is_probing: bool,
    /// Some of the URLs that the capacity was measured on, with their costs then.
    samples: VecDeque<(UrlWords, f64)>,
}

impl Load {
    pub fn new(configured: Option<usize>) -> Self {
        Self {
            flights: Slab::new(),
            in_flight: 0,
            configured,
            offered: Average::default(),
            finished: Average::default(),
            occupied: Average::default(),
            timed: Default::default(),
            slowdown: 1.0,
            usual_slowdown: 1.0,
            usual: (0.0, 0.0),
            typical_cost: 0.0,
            newest_answered: 0.0,
            lateness: 0.0,
            delay: (0.0, 0.0),
            age: 0.0,
            counts: Default::default(),
            is_late: false,
            is_surge: true,
            strain: None,
            poll_routes: [0; _],
            spare_polls: 0,
            moved_at: 0.0,
            is_stalled: false,
        }
    }

    /// What a calm day is like.
    pub fn stored(&self) -> [f64; 4] {
        [self.usual.0, self.usual.1, self.usual_slowdown, self.age]
    }

    pub fn restore(&mut self, [work, seconds, slowdown, age]: [f64; 4]) {
        (self.usual, self.usual_slowdown, self.age) = ((work, seconds), slowdown, age);
    }

    /// In workers, while the site is strained.
    pub fn capacity(&self) -> Option<f64> {
        self.strain.as_ref().map(|strain| strain.capacity)
    }

    /// The workers that the site keeps busy on a calm day.
    pub fn usual(&self) -> f64 {
        self.usual.0
    }

    /// The workers that all requests ask for, served or not.
    pub fn demand(&self) -> f64 {
        self.offered.per_second * self.slowdown
    }

    /// How many requests may be at the site; `None` for any number.
    pub fn limit(&self) -> Option<usize> {
        self.configured.or_else(|| {
            let strain = self.strain.as_ref()?;
            // The margin lets a greater capacity show. It is a queue inside the site, so it is short.
            let margin = (0.06 / self.typical_cost).clamp(0.05, 0.5);
            Some(match strain.is_probing {
                true => (0.7 * strain.capacity).max(1.0) as usize,
                false => (strain.capacity * (1.0 + margin) + 1.0).max(2.0) as usize,
            })
        })
    }

    /// Whether a request may go now. A learned limit may be too low, so the `favoured` get a few more.
    pub fn has_room(&self, favoured: bool) -> bool {
        let is_probing = self.strain.as_ref().is_some_and(|strain| strain.is_probing);
        let has_headroom = favoured && self.configured.is_none() && !is_probing;
        self.limit().is_none_or(|limit| {
            self.is_stalled || self.in_flight < limit + usize::from(has_headroom) * (2 + limit / 4)
        })
    }

    pub fn is_poll(&self, flight: &Flight) -> bool {
        let route = flight.words.route | 1;
        flight.may_poll
            && (flight.is_witness || self.spare_polls > 0)
            && self.poll_routes[(route >> 8) as usize % POLL_ROUTES] == route
    }

    pub fn note_demand(&mut self, cost: f64) {
        self.offered.add(cost);
    }

    /// Whether a request now has the site to itself, as far as its time goes.
    pub fn is_unhurried(&self) -> bool {
        let others = self.in_flight as f64;
        let is_prompt = !self.is_late && self.lateness < CONTENDED;
        match &self.strain {
            // A site that is late with this few is slow by itself, which the costs must be able to learn.
            Some(strain) if strain.capacity < 2.0 => others < 4.0,
            Some(strain) if strain.is_probing => others < 0.7 * strain.capacity,
            Some(strain) => {
                others < 1.0 || (is_prompt && others < (0.8 * strain.capacity).max(2.0))
            }
            None if self.is_warming_up() => true,
            None if self.is_surge => {
                others < 1.0 || (is_prompt && others < 1.5 * self.working() + 3.0)
            }
            None => true,
        }
    }

    /// Whether the costs are still guesses, and the site keeps up.
    fn is_warming_up(&self) -> bool {
        let keeps_up = self.counts.1.per_second > 0.5 * self.counts.0.per_second;
        self.age < WARM_UP_SECONDS && keeps_up && self.strain.is_none()
    }

    pub fn start(&mut self, flight: Flight, now: f64) -> usize {
        let had_room = self.is_unhurried();
        self.counts.0.add(1.0);
        let is_work = !self.is_poll(&flight);
        self.in_flight += usize::from(is_work);
        self.spare_polls -= isize::from(!is_work && !flight.is_witness);
        (self.moved_at, self.is_stalled) = (now, false);
        self.flights.insert(Started { flight, at: now, had_room, is_work, is_abandoned: false })
    }

    /// Learns from the time to a response's head. Gives the group to credit, and the work that it took.
    pub fn answered(
        &mut self,
        id: usize,
        seconds: f64,
        costs: &mut Costs,
    ) -> Option<(GroupId, f64)> {
        let Started { flight, at, had_room, is_work, .. } = self.flights.try_remove(id)?;
        self.in_flight -= usize::from(is_work);
        self.counts.1.add(1.0);
        let is_exact = (had_room || self.is_warming_up())
            && self.is_unhurried()
            && (is_work || flight.upload != Upload::Large);
        let now = at + seconds;
        self.moved_at = now;
        let cost = match is_exact {
            true => costs.learn(&flight.words, seconds, Evidence::Exact, now),
            false if flight.is_familiar || (flight.upload == Upload::Large && !is_work) => {
                costs.learn(&flight.words, seconds, Evidence::AtMost, now)
            }
            false => {
                let own_time =
                    if had_room { seconds } else { (seconds - self.delay.0).max(seconds / 8.0) };
                costs.learn(&flight.words, own_time, Evidence::Rough, now)
            }
        };
        if is_work {
            self.newest_answered = self.newest_answered.max(at);
            self.finished.add(if is_exact && !flight.is_familiar { seconds } else { cost });
            if flight.is_familiar {
                let ratio = (seconds + JITTER_SECONDS) / (cost * self.slowdown + JITTER_SECONDS);
                self.lateness += (ratio.ln().clamp(-1.0, 1.5) - self.lateness) / 12.0;
                let grown = self.delay.0 + (now - self.delay.1).max(0.0);
                self.delay = ((seconds - cost).clamp(0.0, grown), now);
            }
            if is_exact && flight.is_familiar {
                self.timed.0.add(seconds.min(4.0 * cost * self.slowdown));
                self.timed.1.add(cost);
            }
            if let Some(strain) =
                self.strain.as_mut().filter(|_| !is_exact && cost > self.typical_cost / 4.0)
            {
                strain.samples.truncate(15);
                strain.samples.push_front((flight.words, cost));
            }
        }
        Some((flight.group?, seconds - self.delay.0.min(seconds)))
    }

    /// Notes that the client has left. The site goes on working, so the place is held a while.
    pub fn abandon(&mut self, id: usize) {
        self.flights.get_mut(id).into_iter().for_each(|started| started.is_abandoned = true);
    }

    /// Forgets a request that never reached the site, and so tells nothing of it.
    pub fn withdraw(&mut self, id: usize) {
        let started = self.flights.try_remove(id);
        self.in_flight -= usize::from(started.is_some_and(|started| started.is_work));
    }

    /// `waited` is the longest wait in the queue, and `has_hollow` whether any group is hollow.
    pub fn tick(
        &mut self,
        costs: &mut Costs,
        waited: Option<f64>,
        has_hollow: bool,
        elapsed: f64,
        now: f64,
    ) {
        let (familiar, overdue) = self.inspect(costs, now);
        let window = (2.0 * self.typical_cost).clamp(0.5, 10.0);
        self.occupied.add(self.in_flight as f64 * elapsed.min(window));
        self.offered.tick(elapsed, window);
        self.finished.tick(elapsed, window);
        self.occupied.tick(elapsed, window);
        self.timed.0.tick(elapsed, 2.0 * window);
        self.timed.1.tick(elapsed, 2.0 * window);
        if self.timed.1.per_second > 0.0 {
            // A few answers weigh little against what is usual.
            let prior = 0.1 * self.usual.0.min(2.0) + 0.02;
            let times = self.timed.0.per_second + prior * self.usual_slowdown;
            self.slowdown = (times / (self.timed.1.per_second + prior)).max(0.25);
        }
        self.is_late = overdue >= (familiar / 10).max(3);
        // A site that is late with no more to do than usual is slow by itself, which is no siege.
        let chance = 3.0 * (self.usual.0 * self.typical_cost / self.slowdown / window).sqrt();
        self.is_surge = has_hollow || self.offered.per_second > 2.0 * self.usual.0 + chance + 0.1;
        self.age += elapsed.min(0.5);
        self.counts.0.tick(elapsed, 0.25);
        self.counts.1.tick(elapsed, 0.25);

        let (working, in_flight) = (self.working(), self.in_flight as f64);
        let is_overrun = in_flight >= 2.5 * working + 4.0
            || (in_flight >= 1.25 * working + 4.0 && overdue >= familiar / 3);
        let must_wait = waited.is_some_and(|seconds| seconds > 0.25);
        let begins = if self.configured.is_some() {
            must_wait
        } else {
            self.is_late
                && self.is_surge
                && is_overrun
                && !self.is_warming_up()
                && (has_hollow || self.age > 1.0)
        };
        if self.strain.is_some() {
            self.rescale(costs);
            self.adjust(waited, has_hollow, elapsed / window, now);
        } else if begins {
            self.slowdown = self.slowdown.min(self.usual_slowdown);
            self.timed = Default::default();
            let capacity = self.configured.map_or(self.working(), |limit| limit as f64);
            let probe_at = now + 1.5;
            self.strain = Some(Strain {
                capacity,
                pressed_at: now,
                probe_at,
                is_probing: false,
                samples: VecDeque::new(),
            });
        } else if !self.is_late && !has_hollow && self.lateness < CONTENDED {
            self.usual.1 += elapsed;
            let weight = weight(elapsed, self.usual.1.min(120.0));
            self.usual_slowdown +=
                (self.slowdown - self.usual_slowdown) * weight.min(elapsed / 60.0);
            if self.slowdown < 1.5 * self.usual_slowdown {
                self.usual.0 += (self.finished.per_second - self.usual.0) * weight;
            }
        }
    }

    /// The workers that the site keeps busy now.
    fn working(&self) -> f64 {
        self.finished.per_second * self.slowdown
    }

    /// Corrects the capacity when the costs that it was measured in turn out wrong.
    fn rescale(&mut self, costs: &Costs) {
        let Some(strain) = self.strain.as_mut().filter(|_| self.configured.is_none()) else {
            return;
        };
        let (mut then, mut now) = (f64::EPSILON, f64::EPSILON);
        for (words, cost) in &mut strain.samples {
            then += std::mem::replace(cost, costs.estimate(words).cost);
            now += *cost;
        }
        let factor = now / then;
        strain.capacity *= factor;
        self.finished.per_second *= factor;
    }

    /// Follows the site's capacity while it is strained. `step` is the tick's share of the window.
    fn adjust(&mut self, waited: Option<f64>, has_hollow: bool, step: f64, now: f64) {
        let (working, demand) = (self.working(), self.demand());
        let limit = self.limit().unwrap_or_default() as f64;
        let Some(strain) = &mut self.strain else { return };
        let is_full = self.occupied.per_second >= 0.9 * limit;
        if self.configured.is_none() {
            let step = step.min(1.0);
            if self.lateness >= CONTENDED && is_full && !strain.is_probing {
                strain.capacity += (working - strain.capacity) * step;
            } else if self.lateness < CONTENDED
                && waited.is_some()
                && !self.is_late
                && !strain.is_probing
            {
                strain.capacity = strain.capacity.max(1.0) * (1.0 + step / 2.0);
            }
            strain.capacity = strain.capacity.max(working);
            let probe_seconds = (3.0 * self.typical_cost).max(0.5);
            if strain.is_probing && now > strain.probe_at + probe_seconds {
                (strain.is_probing, strain.probe_at) =
                    (false, now + PROBE_EVERY_SECONDS.max(10.0 * probe_seconds));
            } else if !strain.is_probing && now > strain.probe_at {
                strain.is_probing =
                    is_full && waited.is_some() && self.in_flight as f64 <= 1.25 * limit + 3.0;
                strain.probe_at = now;
            }
        }
        // Once a swarm is held back the site looks calm, so demand decides.
        if waited.is_some_and(|seconds| seconds > 0.1)
            || self.is_late
            || demand > 1.1 * limit
            || (has_hollow && demand > 0.8 * strain.capacity)
        {
            strain.pressed_at = now;
        } else if now - strain.pressed_at > RELIEF_SECONDS {
            self.strain = None;
        }
    }

    /// Looks at each outstanding request. Counts those of familiar cost, and those of them overdue.
    fn inspect(&mut self, costs: &mut Costs, now: f64) -> (usize, usize) {
        let (mut familiar, mut overdue, mut work, mut squares) = (0, 0, 0.0, 0.0);
        let (mut lessons, mut may_wait) = (8, false);
        self.spare_polls = SPARE_POLLS.1;
        self.flights.retain(|_, started| {
            let (flight, age) = (&mut started.flight, now - started.at);
            let is_overtaken = self.newest_answered > started.at + POLL_SECONDS;
            let has_body = flight.upload != Upload::None;
            let least = if flight.is_familiar { 0.0 } else { MIN_UNTIMED_SECONDS };
            let has_ended = started.is_abandoned
                && age > (2.0 * flight.cost * self.slowdown).clamp(least, MAX_ABANDONED_SECONDS);
            let is_poll = is_overtaken && flight.is_witness && started.had_room;
            if is_poll && !has_body {
                let route = flight.words.route | 1;
                self.poll_routes[(route >> 8) as usize % POLL_ROUTES] = route;
            }
            let is_waiting = is_poll || (is_overtaken && has_body);
            if started.is_work && (has_ended || is_waiting) {
                (started.is_work, self.in_flight) = (false, self.in_flight - 1);
                self.finished.add(if has_ended { flight.cost } else { 0.0 });
            }
            if !started.is_work && !has_body {
                self.spare_polls += if flight.is_witness { SPARE_POLLS.0 } else { -1 };
            }
            if started.is_work {
                may_wait |= has_body || (flight.is_witness && started.had_room);
                if age > 1.5 * flight.cost {
                    Estimate { cost: flight.cost, is_familiar: flight.is_familiar } =
                        costs.estimate(&flight.words);
                }
                (work, squares) = (work + flight.cost, squares + flight.cost * flight.cost);
                let is_overdue = age > 1.5 * flight.cost * self.slowdown + 0.1;
                if flight.is_familiar {
                    familiar += 1;
                    overdue +=
                        usize::from(is_overdue && !(has_body && self.newest_answered > started.at));
                }
                if is_overdue
                    && started.had_room
                    && flight.upload != Upload::Large
                    && !flight.is_witness
                    && !flight.is_familiar
                    && lessons > 0
                {
                    lessons -= 1;
                    costs.learn(&flight.words, age, Evidence::AtLeast, now);
                }
            }
            !has_ended
        });
        self.is_stalled = may_wait && now - self.moved_at > 1.5 * POLL_SECONDS;
        if work > 0.0 {
            self.typical_cost += (squares / work * self.slowdown - self.typical_cost) / 8.0;
        } else if self.flights.capacity() > 1024 {
            self.flights.shrink_to_fit();
        }
        (familiar, overdue)
    }
}
