//! Whether a request goes to the site, waits, is challenged or is refused.

use std::fmt;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::costs::{Costs, Estimate, StoredCosts};
use super::groups::{self, COSTLY, Conditions, GroupId, Groups, Kind, Level};
use super::ladder::Ladder;
use super::load::{Flight, Load, Upload};
use super::queue::{Queue, Rank, Turn};
use super::visitors::{MIN_FAIR_SHARE, Standing, TAKEN_WINDOW, Visitor};
use super::words::UrlWords;
use crate::engine::challenge::Strength;
use crate::engine::time::Moment;

const TICK_SECONDS: f64 = 0.05;
/// The part of the capacity that is left to what cannot answer a challenge.
const SMALL_SHARE: f64 = 0.05;
/// The part of it that goes to timing a challenged swarm's URLs, and the least time between two.
const SAMPLED_SHARE: f64 = 0.03;
const MIN_SAMPLE_SECONDS: f64 = 0.25;
const MAX_WAIT_SECONDS: f64 = 10.0;
/// For the members of a hollow group, and suspects.
const MAX_DOUBTED_WAIT_SECONDS: f64 = 3.0;
/// A person takes at least this long to ask for the next page.
const PAUSE_SECONDS: f64 = 0.7;
/// How long it takes to become known during a siege.
const PROBATION_SECONDS: f64 = 180.0;

/// What a long poll is charged to its visitor, so that only a few at once go uncounted.
const POLL_COST: f64 = 0.1;
const MAX_FAVOURED_IN_A_ROW: u8 = 8;
/// The capacity that is assumed where responses are not seen, in workers.
const BLIND_CAPACITY: f64 = 10.0;

/// What a request is granted without a record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Privilege {
    Suspect,
    None,
    /// It is never challenged or rationed, but waits its turn.
    Exempt,
    /// A verified search engine.
    Known,
    Trusted,
}

/// A request as the shield sees it.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub words: UrlWords,
    pub kind: Kind,
    pub privilege: Privilege,
    /// The strongest challenge that its pass answers.
    pub pass: Option<Strength>,
    /// Whether it could not answer a challenge, and has waited in place of that.
    pub is_waived: bool,
    pub upload: Upload,
    /// False in observe mode, where it goes to the site whatever is decided.
    pub is_enforced: bool,
    /// Its cost in seconds where no response is seen, as in forward-auth.
    pub assumed_cost: Option<f64>,
}

/// A request's place in the shield. It must be given back, by `answered` or `leave`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ticket {
    AtSite(usize),
    Waiting(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub standing: Standing,
    pub siege: InSiege,
    /// The group that it is judged with, unless it has a pass.
    pub group: Option<GroupId>,
    /// Why it is held back, and the challenge if it can answer one.
    pub refusal: Option<(Measurement, Option<Strength>)>,
    pub ticket: Option<Ticket>,
}

/// A request's part in a siege.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum InSiege {
    #[default]
    No,
    Bystander,
    /// A suspect, or a member of a doubted group that has no pass.
    Swarm,
}

/// The reason for holding a request back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Measurement {
    Hollow { kind: Kind, cost: f32, workers: f32, returns: f32, is_rationed: bool },
    Full { limit: u32, waiting: u32, demand: f32 },
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Status {
    pub is_under_siege: bool,
    pub is_strained: bool,
    pub limit: Option<usize>,
    pub in_flight: usize,
    pub waiting: usize,
    /// The workers that all requests ask for, served or not.
    pub demand: f64,
    /// Of the challenge that hollow groups get.
    pub strength: Option<Strength>,
}

/// The shield of one upstream.
#[derive(Debug)]
pub struct Shield {
    costs: Costs,
    load: Load,
    groups: Groups,
    ladder: Ladder,
    queue: Queue,
    /// Work that may still go to what cannot answer: programs and fetches, then waiting browsers.
    small_shares: [f64; 2],
    /// Of the browsers that became known lately: how many, and how many of them loaded parts.
    browsers: (f32, f32),
    favoured_in_a_row: u8,
    is_blind: bool,
    siege_since: Option<f64>,
    ticked_at: f64,
    next_sample: f64,
}

/// What a shield has learned of its upstream, as it is stored.
#[derive(serde::Serialize, serde::Deserialize)]
pub struct StoredShield {
    costs: StoredCosts,
    calm: [f64; 4],
    browsers: (f32, f32),
}

fn seconds(moment: Moment) -> f64 {
    moment.0 as f64 / 1e9
}

impl Shield {
    /// `concurrency` fixes the limit that is otherwise learned.
    pub fn new(concurrency: Option<usize>) -> Self {
        Self {
            costs: Costs::default(),
            load: Load::new(concurrency),
            groups: Groups::default(),
            ladder: Ladder::default(),
            queue: Queue::default(),
            small_shares: [0.0; 2],
            browsers: (0.0, 0.0),
            favoured_in_a_row: 0,
            is_blind: false,
            siege_since: None,
            ticked_at: 0.0,
            next_sample: 0.0,
        }
    }

    pub fn stored(&self) -> StoredShield {
        StoredShield {
            costs: self.costs.stored(),
            calm: self.load.stored(),
            browsers: self.browsers,
        }
    }

    pub fn restore(&mut self, stored: StoredShield) {
        let (words, noise) = &stored.costs;
        let of_words = words.iter().flat_map(|word| [word.1.abs(), word.2]);
        let figures = of_words.chain([*noise, stored.browsers.0, stored.browsers.1]).map(f64::from);
        if !figures.chain(stored.calm).all(|figure| (0.0..1e12).contains(&figure)) {
            return;
        }
        self.costs.restore(stored.costs);
        self.load.restore(stored.calm);
        self.browsers = stored.browsers;
    }

    pub fn is_under_siege(&self) -> bool {
        self.siege_since.is_some()
    }

    pub fn admit(&mut self, arrival: &Arrival, visitor: &mut Visitor, now: Moment) -> Admission {
        self.tick(now);
        let now = seconds(now);
        self.is_blind = arrival.assumed_cost.is_some();
        let Estimate { cost, is_familiar } = match arrival.assumed_cost {
            Some(cost) => Estimate { cost, is_familiar: false },
            None => self.costs.note(&arrival.words, now),
        };
        let earlier = visitor.taken(now);
        let may_poll = arrival.kind != Kind::PageLoad
            && visitor.level > Level::Nothing
            && earlier < MIN_FAIR_SHARE;
        let is_witness = may_poll && (visitor.is_known || self.siege_since.is_none());
        let Arrival { words, upload, .. } = *arrival;
        let mut flight =
            Flight { words, cost, is_familiar, group: None, upload, may_poll, is_witness };
        let is_poll = self.load.is_poll(&flight);
        let work = if is_poll { 0.0 } else { cost };
        self.load.note_demand(work);

        let is_greedy = earlier > self.fair_share(cost);
        let (standing, group) = self.assess(arrival, visitor, work, is_greedy, now);
        let hollow = group.filter(|&id| self.groups.get(id).is_hollow);
        let refusal = hollow.and_then(|id| self.hold_back(arrival, id, cost, now));
        let is_served = refusal.is_none();
        visitor.note_request(
            earlier
                + if !is_served {
                    0.0
                } else if is_poll {
                    POLL_COST
                } else {
                    cost
                },
            now,
        );
        if is_served {
            visitor.had_page |= arrival.kind == Kind::PageLoad;
            if group.is_none_or(|id| !self.groups.get(id).is_doubted())
                && visitor.level == Level::Nothing
            {
                visitor.level = Level::Served;
            }
            // Only a visitor's first request in a group is waited on to come back.
            flight.group = group.filter(|_| visitor.group != group);
            visitor.group = group;
        }

        let is_favoured = standing <= Standing::Known;
        let ticket = if self.is_blind {
            flight.group.into_iter().for_each(|id| self.groups.get(id).note_served(cost));
            None
        } else if !arrival.is_enforced
            || (is_served
                && (is_poll || (self.queue.len() == 0 && self.load.has_room(is_favoured))))
        {
            Some(Ticket::AtSite(self.load.start(flight, now)))
        } else if is_served {
            let is_doubted = hollow.is_some() || standing == Standing::Suspect;
            let deadline =
                now + if is_doubted { MAX_DOUBTED_WAIT_SECONDS } else { MAX_WAIT_SECONDS };
            let rank = Rank {
                standing,
                is_greedy,
                taken: earlier + cost,
                group: group.filter(|_| hollow.is_none()),
                since: now,
                deadline,
            };
            let id = self.queue.push(rank, flight);
            self.dispatch(now);
            Some(Ticket::Waiting(id))
        } else {
            None
        };
        let group = group.filter(|_| arrival.pass.is_none() && !arrival.is_waived);
        Admission { standing, siege: self.part_in_siege(standing, group), group, refusal, ticket }
    }

    /// It may change while the site has the request, as it does for a swarm's first ones.
    pub fn part_in_siege(&mut self, standing: Standing, group: Option<GroupId>) -> InSiege {
        match group {
            _ if !self.is_under_siege() => InSiege::No,
            Some(id) if standing == Standing::Suspect || self.groups.get(id).is_doubted() => {
                InSiege::Swarm
            }
            _ => InSiege::Bystander,
        }
    }

    /// The end of a wait: the request's place at the site, or why it has none.
    pub fn poll(
        &mut self,
        id: usize,
        waker: &Waker,
        now: Moment,
    ) -> Poll<Result<Ticket, Measurement>> {
        self.tick(now);
        match self.queue.poll(id, waker) {
            None => Poll::Pending,
            Some(Turn::Admitted(id)) => Poll::Ready(Ok(Ticket::AtSite(id))),
            Some(_) => Poll::Ready(Err(Measurement::Full {
                limit: self.load.limit().unwrap_or_default() as u32,
                waiting: self.queue.len() as u32,
                demand: self.load.demand() as f32,
            })),
        }
    }

    /// The site took so long to start its response.
    pub fn answered(&mut self, id: usize, time: Duration, now: Moment) {
        if let Some((group, work)) = self.load.answered(id, time.as_secs_f64(), &mut self.costs) {
            self.groups.get(group).note_served(work);
        }
        self.tick(now);
        self.dispatch(seconds(now));
    }

    /// The client has left without an answer.
    pub fn leave(&mut self, ticket: Ticket, now: Moment) {
        match ticket {
            Ticket::AtSite(id) => self.load.abandon(id),
            Ticket::Waiting(id) => {
                if let Some(Turn::Admitted(id)) = self.queue.remove(id) {
                    self.withdraw(id, now);
                }
            }
        }
    }

    /// The request had its place, but never reached the site.
    pub fn withdraw(&mut self, id: usize, now: Moment) {
        self.load.withdraw(id);
        self.dispatch(seconds(now));
    }

    pub fn status(&mut self, now: Moment) -> Status {
        self.tick(now);

        Status {
            is_under_siege: self.is_under_siege(),
            is_strained: self.load.capacity().is_some(),
            limit: self.load.limit(),
            in_flight: self.load.in_flight,
            waiting: self.queue.len(),
            demand: self.load.demand(),
            strength: self.groups.hollow().next().map(|_| self.ladder.strength),
        }
    }

    /// Updates the visitor's record. Gives its standing, and its group if it is judged by one.
    fn assess(
        &mut self,
        arrival: &Arrival,
        visitor: &mut Visitor,
        cost: f64,
        is_greedy: bool,
        now: f64,
    ) -> (Standing, Option<GroupId>) {
        let (age, pause) = (visitor.age(now), visitor.pause(now));
        let is_part = arrival.kind == Kind::Fetch && visitor.had_page;
        let loads_parts = is_part && cost < COSTLY;
        // Where people load parts, a browser that only loads pages is not like them.
        let needs_parts = arrival.kind != Kind::Program && visitor.had_page && self.has_parts();
        let comes_back = loads_parts
            || (!needs_parts
                && (pause >= PAUSE_SECONDS
                    || (age >= groups::WINDOW && arrival.kind != Kind::PageLoad)));
        if let Some(id) = visitor.group.take_if(|_| comes_back) {
            self.groups.get(id).note_return();
        }
        if loads_parts {
            visitor.level = Level::LoadedParts;
        } else if is_part && visitor.level == Level::Nothing {
            visitor.level = Level::Served;
        }

        let id = GroupId::of(arrival.kind, visitor.level, cost);
        let group = self.groups.get(id);
        let is_early = match self.siege_since {
            None => age >= 1.0,
            Some(since) => {
                (age >= PROBATION_SECONDS && pause < PROBATION_SECONDS / 2.0)
                    || (now - age < since - 1.0 && visitor.level == Level::LoadedParts)
            }
        };
        if !visitor.is_known
            && is_early
            && !is_greedy
            && visitor.level > Level::Nothing
            && !group.is_doubted()
        {
            visitor.is_known = true;
            if visitor.had_page {
                let loaded = f32::from(visitor.level == Level::LoadedParts);
                self.browsers = (0.99 * self.browsers.0 + 1.0, 0.99 * self.browsers.1 + loaded);
            }
        }
        let standing = match arrival.privilege {
            Privilege::Trusted if is_greedy => Standing::Known,
            Privilege::Trusted => Standing::Trusted,
            Privilege::Known | Privilege::Exempt if is_greedy => Standing::Stranger,
            Privilege::Known => Standing::Known,
            Privilege::None | Privilege::Exempt if visitor.is_known && !is_greedy => {
                Standing::Known
            }
            Privilege::Exempt => Standing::New,
            Privilege::None | Privilege::Suspect => {
                // A visitor counts as a member once in each window of its stay.
                let window = |age: f64| (age / groups::WINDOW).floor();
                let is_joining = match visitor.group {
                    Some(last) => last != id,
                    None => visitor.is_first_request() || (pause > 0.0 && age < groups::WINDOW),
                };
                group.note_arrival(cost, is_joining || window(age) != window(age - pause));
                if comes_back && visitor.level == Level::Served {
                    group.note_return();
                }
                let is_strange = is_greedy
                    || group.is_doubted()
                    || (group.is_heavy && visitor.level == Level::Nothing);
                let standing = match arrival.privilege {
                    Privilege::Suspect => Standing::Suspect,
                    _ if is_strange => Standing::Stranger,
                    _ => Standing::New,
                };
                return (standing, Some(id));
            }
        };
        (standing, None)
    }

    /// What a member of a hollow group gets, unless it may go on.
    fn hold_back(
        &mut self,
        arrival: &Arrival,
        id: GroupId,
        cost: f64,
        now: f64,
    ) -> Option<(Measurement, Option<Strength>)> {
        let is_strained = self.capacity().is_some();
        let group = self.groups.get(id);
        let can_answer = arrival.kind == Kind::PageLoad && !arrival.is_waived;
        let measurement = Measurement::Hollow {
            kind: arrival.kind,
            cost: cost as f32,
            workers: group.workers() as f32,
            returns: group.returns() as f32,
            is_rationed: !can_answer,
        };
        if arrival.pass >= Some(self.ladder.strength) {
            self.ladder.note_pass(cost * (1.0 - group.returns()).max(0.25));
            return None;
        }
        // A few are let through and timed, or their cost would drift with that of other URLs.
        if can_answer
            && now >= self.next_sample
            && !self.is_blind
            && is_strained
            && self.load.is_unhurried()
        {
            let workers = self.load.capacity().unwrap_or_default().max(1.0);
            self.next_sample = now + (cost / (SAMPLED_SHARE * workers)).max(MIN_SAMPLE_SECONDS);
            return None;
        }
        if can_answer {
            return Some((measurement, Some(self.ladder.strength)));
        }
        let share = &mut self.small_shares[usize::from(arrival.is_waived)];
        if is_strained && *share <= 0.0 {
            return Some((measurement, None));
        }
        *share -= if is_strained { cost } else { 0.0 };
        None
    }

    /// Sends those whose turn it is to the site. Known visitors alone may fill it, so now and then a
    /// new one goes ahead of them.
    fn dispatch(&mut self, now: f64) {
        while self.queue.len() > 0 && self.load.has_room(true) {
            let workers = self.load.capacity().unwrap_or(f64::MAX);
            let is_due = self.favoured_in_a_row >= MAX_FAVOURED_IN_A_ROW;
            let newcomer = is_due.then(|| self.queue.next(workers, Standing::New)).flatten();
            let Some((place, rank)) =
                newcomer.or_else(|| self.queue.next(workers, Standing::Trusted))
            else {
                return;
            };
            let is_favoured = rank.standing <= Standing::Known;
            if !self.load.has_room(is_favoured || is_due) {
                return;
            }
            self.favoured_in_a_row =
                if is_favoured { self.favoured_in_a_row.saturating_add(1) } else { 0 };
            self.queue.settle(place, |flight| Turn::Admitted(self.load.start(flight, now)));
        }
    }

    fn tick(&mut self, now: Moment) {
        let now = seconds(now);
        let elapsed = now - self.ticked_at;
        // Threads read the clock a little apart, but a clock that was set back must not stop ticks.
        if (-1.0..TICK_SECONDS).contains(&elapsed) {
            return;
        }
        if std::mem::replace(&mut self.ticked_at, now) == 0.0 || elapsed < 0.0 {
            return;
        }
        let has_hollow = self.groups.hollow().next().is_some();
        self.load.tick(&mut self.costs, self.queue.longest_wait(now), has_hollow, elapsed, now);
        let (capacity, usual) = (self.load.capacity(), self.load.usual());
        let heavy =
            capacity.map_or(1.0, |workers| (workers / 4.0).clamp(0.25, 1.0)).max(usual / 4.0);
        let conditions =
            Conditions { heavy, sudden: 4.0 * (usual + 1.0), capacity, is_blind: self.is_blind };
        self.groups.tick(&conditions, elapsed, now);

        let bearable = match capacity {
            Some(workers) => heavy.max(workers / 8.0),
            None if self.has_parts() => heavy,
            // Without parts to load, people who read one page look like a swarm.
            None => conditions.sudden,
        };
        self.ladder.tick(bearable, elapsed, now);
        let share = SMALL_SHARE * self.capacity().unwrap_or_default().max(1.0);
        self.small_shares = self.small_shares.map(|left| (left + share * elapsed).min(share / 2.0));
        self.queue.refuse_overdue(now, |id| self.groups.get(id).is_hollow);
        self.queue.reestimate(&self.costs);
        self.dispatch(now);

        let is_siege = capacity.is_some() || self.groups.hollow().next().is_some();
        self.siege_since = is_siege.then(|| self.siege_since.unwrap_or(now));
    }

    /// The site's capacity while it is strained. Without responses, demand alone has to tell.
    fn capacity(&self) -> Option<f64> {
        match self.is_blind {
            true => self
                .groups
                .hollow()
                .any(|group| group.workers() > BLIND_CAPACITY)
                .then_some(BLIND_CAPACITY),
            false => self.load.capacity(),
        }
    }

    /// Whether most of the site's known browsers load parts from it, rather than from a CDN.
    fn has_parts(&self) -> bool {
        self.browsers.1 >= 3.0 && self.browsers.1 > 0.6 * self.browsers.0
    }

    /// The work that a visitor may have taken lately, in seconds: far more than a person reads.
    fn fair_share(&self, cost: f64) -> f64 {
        let workers = self.load.capacity().unwrap_or_default();
        (15.0 * cost).max(MIN_FAIR_SHARE).max(0.02 * workers * TAKEN_WINDOW)
    }
}

impl fmt::Display for Measurement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Hollow { kind, cost, workers, returns, is_rationed } => {
                let who = match kind {
                    Kind::PageLoad => "page loads",
                    Kind::Fetch => "fetches",
                    Kind::Program => "programs",
                };
                let [cost, workers, returns] =
                    [cost * 1e3, workers, returns * 100.0].map(|figure| figure.round() as u32);
                write!(
                    f,
                    "strangers' {who} on URLs of {cost} ms ask for {workers} workers, and {returns}% come back"
                )?;
                f.write_str(if is_rationed { "; their share is used up" } else { "" })
            }
            Self::Full { limit, waiting, demand } => write!(
                f,
                "the site takes {limit} requests at once, {waiting} are waiting, and all ask for {demand:.0} workers"
            ),
        }
    }
}
