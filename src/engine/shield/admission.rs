//! Whether a request goes to the site, waits, is challenged or is refused:
//! usual, or excess? > a challenge that works? > a place in the window > the site > learn.

use std::task::{Poll, Waker};

use serde::{Deserialize, Serialize};

use super::arrival::{
    Answer, Arrival, Kind, Measurement, Outcome, Privilege, Refusal, Standing, Upload,
};
use super::costs::{Costs, Estimate, Evidence, StoredCosts, UrlWords};
use super::past::Past;
use super::rate::{LATELY, MOMENT, NOTICEABLE, Rate, SEVERAL, Tick};
use super::trials::{Audience, Crawl, News, PageLoad, Relay, Signs, Site, Trials};
use super::usual::{Conditions, Features, Learned, ReadBy, Readers, Usual};
use super::window::{Rank, Request, Ticket, Window};
use crate::engine::challenge::Strength;
use crate::engine::text::named_enum;
use crate::engine::time::{Moment, SECOND};

/// How often the parts catch up with the time: well within the slack that an answer has.
const TICK: f64 = 0.05;
/// How many requests of a tick are studied. More teach nothing new, and cost a busy site its CPU.
const STUDIED: u32 = 16;
/// With no past, everything goes through the window for this long, and is usual if the site has room for it.
const WARM_UP: f64 = 5.0;
/// What an answer may take beyond its own scatter before it is late: a delay that nobody notices.
/// A proven swarm is not worth even that.
const SLACK: f64 = 0.08;
/// The most that a page's part costs.
const CHEAP: f64 = 0.05;
/// What takes longer and is no page is a long poll or a transfer: it waits rather than works.
const LONG: f64 = 2.0;
/// What a visitor is charged for one, which allows it about one a second.
const POLL: f64 = 0.2;
/// Where responses are not seen, the site is taken to be short of room from so many workers.
const ASSUMED_WORKERS: f64 = 10.0;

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

#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub standing: Standing,
    pub siege: InSiege,
    /// Also for a refusal that is not enforced.
    pub ticket: Option<Ticket>,
    pub refusal: Option<Refusal>,
}

/// A request's part in a siege.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum InSiege {
    #[default]
    No,
    Bystander,
    Swarm,
}

/// The shield of one upstream.
#[derive(Debug)]
pub struct Shield {
    costs: Costs,
    /// Of each audience.
    usual: [Usual; 2],
    readers: Readers,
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
    studied: u32,
    /// Of the requests that it has judged lately.
    mean_work: f64,
    /// The work that copies save.
    saved: Rate,
    sees_responses: bool,
}

/// What a shield has learned of its upstream, as it is stored and shared.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredShield {
    costs: StoredCosts,
    usual: [Learned; 2],
    age: f64,
}

/// What is kept of a request while it waits or is at the site.
#[derive(Debug)]
struct Note {
    words: UrlWords,
    /// If it is excess that could be challenged, or that could be part of a crawl.
    page: Option<(Audience, PageLoad)>,
    signs: Option<Signs>,
}

/// How a request stands to the usual.
#[derive(Default)]
struct Judgement {
    features: Option<Features>,
    score: f32,
    is_excess: bool,
}

impl StoredShield {
    pub fn of_costs(costs: StoredCosts) -> Self {
        Self { costs, ..Self::default() }
    }
}

impl Shield {
    pub fn new(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        Self {
            costs: Costs::default(),
            usual: [(); 2].map(|()| Usual::new(Learned::default(), random.fork())),
            readers: Readers::default(),
            window: Window::default(),
            trials: Trials::default(),
            crawl: Crawl::default(),
            random,
            age: 0.0,
            now: 0.0,
            setback: 0.0,
            ticked_at: None,
            studied: 0,
            mean_work: 0.0,
            saved: Rate::default(),
            sees_responses: true,
        }
    }

    pub fn admit(&mut self, arrival: &Arrival, past: &mut Past, at: Moment) -> Admission {
        self.ticked_at.get_or_insert(seconds(at));
        self.tick(at);
        self.sees_responses = arrival.assumed_cost.is_none();
        let Estimate { cost, is_familiar } = match arrival.assumed_cost {
            Some(cost) => Estimate { cost, is_familiar: false },
            None => self.costs.note(&arrival.words, self.now),
        };
        let is_page = matches!(arrival.kind, Kind::PageLoad | Kind::Prefetch);
        // What has not been timed may well be a page like any other.
        let least =
            if is_familiar || !self.sees_responses { 0.0 } else { self.usual[0].mean_cost() };
        let work = if is_page { cost } else { cost.min(LONG) }.max(least);
        past.arrive(at);
        let audience = match past.is_known || arrival.privilege == Privilege::Known {
            true => Audience::Returning,
            false => Audience::Strangers,
        };

        // A visitor's parts and polls go with its page, as long as it takes little.
        let is_modest = !is_page && f64::from(past.taken) < MOMENT;
        let is_poll = is_modest && cost > LONG && (past.is_known || past.has_page_open());
        let is_part = is_modest && cost < CHEAP && past.is_loading_page();
        let mut judged = match is_poll || is_part || arrival.privilege == Privilege::Trusted {
            true => Judgement::default(),
            false => self.judge(arrival, audience, past, work),
        };

        let page = PageLoad {
            visitor: arrival.visitor,
            url: arrival.url,
            pass: arrival.pass,
            work,
            is_prefetch: arrival.kind == Kind::Prefetch,
        };
        let may_hold_back = matches!(arrival.privilege, Privilege::None | Privilege::Suspect);
        let mut note = Note { words: arrival.words, page: None, signs: None };
        let (mut refusal, mut is_swarm) = (None, false);
        if may_hold_back && is_page && arrival.is_enforced {
            if !arrival.is_waived {
                refusal = self.challenge(arrival, (audience, &page), &mut judged, past);
                note.page = judged.is_excess.then_some((audience, page));
            }
            is_swarm = refusal.is_some_and(|one| matches!(one.why, Measurement::Swarm { .. }));
        } else if may_hold_back
            && arrival.upload == Upload::None
            && (is_page || !past.has_page_open())
            && let Some(signs) = self.signs_of_crawl(arrival, &judged)
        {
            if self.age > WARM_UP {
                self.crawl.note(&signs, arrival.visitor, work, self.now);
            }
            refusal = self.crawl.refusal(&signs, self.now);
            is_swarm = refusal.is_some();
            refusal.take_if(|_| self.crawl.admits(work));
            note.signs = Some(signs);
        }

        let standing = match (arrival.privilege, audience) {
            (Privilege::Trusted, _) => Standing::Trusted,
            (Privilege::Suspect, _) => Standing::Suspect,
            (_, Audience::Returning) => Standing::Known,
            _ if judged.is_excess && self.age > WARM_UP => Standing::Stranger,
            _ => Standing::New,
        };
        let ticket = (refusal.is_none() || !arrival.is_enforced).then(|| {
            if judged.features.is_some() {
                self.readers.note(
                    arrival.url,
                    arrival.visitor,
                    !judged.is_excess || self.age < WARM_UP,
                );
            }
            past.taken += if is_poll { POLL } else { work } as f32;
            let price = (past.taken.ln() - judged.score).round();
            let (is_excess, is_no_page_load) = (judged.is_excess, !is_page);
            let request = Request {
                rank: Rank { is_excess, standing, is_no_page_load, price: price as i32 },
                visitor: arrival.visitor,
                cost: work,
                due: work * self.costs.scatter() + if self.is_under_siege() { 0.0 } else { SLACK },
                is_familiar: is_familiar && work == cost,
                is_long: cost > work,
                upload: arrival.upload,
                is_free: is_poll || !arrival.is_enforced || !self.sees_responses,
                note,
            };
            self.window.enter(request, self.now)
        });
        if is_page && matches!(ticket, Some(Ticket::AtSite(_))) {
            past.note_page(at);
        }
        let siege = match self.is_under_siege() {
            true if is_swarm => InSiege::Swarm,
            true => InSiege::Bystander,
            false => InSiege::No,
        };
        Admission { standing, siege, ticket, refusal }
    }

    /// Compares a request with its audience's usual, and learns from it if nothing speaks against that.
    fn judge(
        &mut self,
        arrival: &Arrival,
        audience: Audience,
        past: &mut Past,
        work: f64,
    ) -> Judgement {
        let (usual, is_warming) = (&mut self.usual[audience as usize], self.age < WARM_UP);
        let (is_surge, is_studied) = (usual.is_surge(), self.studied < STUDIED);
        let features = (is_surge || is_studied).then(|| Features {
            traits: (arrival.traits)(),
            is_read_before: self.readers.find(arrival.url, arrival.visitor) == ReadBy::Others,
            cost: work as f32,
            taken: past.taken,
        });
        self.mean_work += (work - self.mean_work) / SEVERAL.pow(2) as f64;
        let (score, is_excess) = usual.judge(features.as_ref(), work);
        let studied = features.as_ref().filter(|_| is_studied);
        if let Some(features) = studied {
            self.studied += 1;
            let cost_of = |words: &_| self.sees_responses.then(|| self.costs.estimate(words).cost);
            usual.compare(features, |words| cost_of(words).filter(|&cost| cost < LONG));
        }
        let is_proven =
            self.trials.of(audience).strength().is_some() || self.crawl.is_proven(self.now);
        if usual.is_learning() {
            usual.teach(studied, &arrival.words);
        } else if let Some(features) = features.as_ref().filter(|_| is_proven && !is_excess) {
            usual.note_in_siege(features);
        }
        past.is_known |= if is_warming { self.window.waiting() == 0 } else { !is_surge };
        Judgement { features, score, is_excess: is_excess || is_warming }
    }

    /// The challenge that a page load gets, in a trial or as part of a proven swarm's excess.
    fn challenge(
        &mut self,
        arrival: &Arrival,
        (audience, page): (Audience, &PageLoad),
        judged: &mut Judgement,
        past: &mut Past,
    ) -> Option<Refusal> {
        if self.age < WARM_UP {
            return None;
        }
        let challenge =
            self.trials.meet((audience, page), judged.is_excess, judged.score >= 0.0, self.now);
        if challenge.is_none()
            && judged.is_excess
            && self.trials.of(audience).proves(page, self.now)
        {
            let usual = &mut self.usual[audience as usize];
            judged.features.inspect(|&features| usual.teach_person(features, &arrival.words));
            (judged.is_excess, past.is_known) = (false, true);
        }
        challenge
    }

    /// `None` unless it is excess for a URL that nobody has read.
    fn signs_of_crawl(&self, arrival: &Arrival, judged: &Judgement) -> Option<Signs> {
        let is_new = || self.readers.find(arrival.url, arrival.visitor) == ReadBy::Nobody;
        let features = judged.features.filter(|_| judged.is_excess && is_new())?;
        let mut signs = [u32::from(features.traits.shape) + 1, 0, 0, 0];
        for (sign, &word) in signs[1..].iter_mut().zip(arrival.words.hashes()) {
            *sign = if self.costs.is_name(word) { 0 } else { word };
        }
        Some(signs)
    }

    /// The end of a wait: the request's place at the site, or why it has none.
    pub fn poll(&mut self, id: usize, waker: &Waker, at: Moment) -> Poll<Result<Ticket, Refusal>> {
        self.tick(at);
        let ending = self.window.poll(id, waker);
        ending.map_or(Poll::Pending, |ending| Poll::Ready(ending.map(Ticket::AtSite)))
    }

    /// The site has begun its answer, so the rest may wait for the client.
    pub fn note_head(&mut self, id: usize) {
        self.window.note_head(id);
    }

    /// The site has finished its answer.
    pub fn finished(&mut self, id: usize, outcome: Outcome, at: Moment) {
        self.tick(at);
        let Some((request, company)) = self.window.finish(id, outcome, self.now) else { return };
        let Note { words, signs, .. } = request.note;
        if let Some(signs) =
            signs.filter(|_| matches!(outcome.answer, Answer::Page | Answer::Content))
        {
            self.crawl.note_answer(&signs, outcome.answer == Answer::Page, self.now);
        }
        // In a surge, only a request that found little more than the usual company hardly waited there.
        let is_alone = !self.usual.iter().any(Usual::is_surge)
            || company as f64 <= 2.0 + self.usual.iter().map(Usual::workers).sum::<f64>();
        let evidence = match outcome.answer {
            _ if request.upload == Upload::Large => return,
            Answer::Page | Answer::Content if is_alone => Evidence::Exact,
            Answer::Page | Answer::Content => Evidence::AtMost,
            Answer::Other if is_alone => Evidence::AtLeast,
            Answer::Other | Answer::Failed => return,
        };
        outcome.work.inspect(|&work| self.costs.learn(&words, work, evidence, self.now));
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

    /// It goes by demand, since a crowd that copies serve leaves the site calm.
    pub fn has_excess(&self) -> bool {
        let [strangers, returning] = self.usual.each_ref().map(Usual::room);
        (strangers < self.saved.per_second || returning < 0.0)
            && (self.age > WARM_UP
                || self.saved.per_second > 0.0
                || self.window.waiting() > SEVERAL)
    }

    pub fn is_troubled(&self) -> bool {
        self.is_under_siege() || self.trials.is_broken(self.now) || self.window.is_down()
    }

    fn is_under_siege(&self) -> bool {
        self.strength().is_some() || self.crawl.is_proven(self.now)
    }

    pub fn status(&mut self, at: Moment) -> Status {
        self.tick(at);
        let sum = |figure: fn(&Usual) -> f64| self.usual.iter().map(figure).sum();
        Status {
            state: match self.is_under_siege() {
                _ if self.window.is_down() => State::Down,
                true => State::Siege,
                false if self.window.is_short_of_room(self.now) => State::Busy,
                false => State::Calm,
            },
            is_siege: self.is_under_siege(),
            is_short_of_room: self.window.is_short_of_room(self.now),
            window: self.window.places(),
            in_flight: self.window.in_flight(),
            waiting: self.window.waiting(),
            demand: sum(Usual::demand),
            usual: sum(Usual::workers),
            excess: self.excess(),
            strength: self.strength(),
            challenges_work: !self.trials.is_broken(self.now),
        }
    }

    pub fn set_concurrency(&mut self, concurrency: Option<usize>) {
        self.window.cap = concurrency;
    }

    pub fn set_relay(&mut self, relay: Relay) {
        self.trials.relay = relay;
    }

    pub fn take_news(&mut self) -> Vec<News> {
        std::mem::take(&mut self.trials.news)
    }

    pub fn hear(&mut self, news: News, at: Moment) {
        self.trials.hear(news, self.now.max(seconds(at) + self.setback));
        self.tick(at);
    }

    /// How many requests it has learned from lately.
    pub fn experience(&self) -> f64 {
        self.usual.iter().map(|usual| usual.learned().seen).sum()
    }

    pub fn stored(&self) -> StoredShield {
        let usual = self.usual.each_ref().map(|usual| usual.learned().clone());
        StoredShield { costs: self.costs.stored(), usual, age: self.age }
    }

    /// Takes over what another has learned, unless this one has seen more.
    pub fn restore(&mut self, StoredShield { costs, usual, age }: StoredShield) {
        let seen: f64 = usual.iter().map(|learned| learned.seen).sum();
        if age.is_finite() && seen >= self.experience() && usual.iter().all(Learned::is_sound) {
            self.costs.restore(costs);
            (self.usual, self.age) =
                (usual.map(|learned| Usual::new(learned, self.random.fork())), age);
            for audience in Audience::ALL {
                self.trials.take_as_audited(audience, self.usual[audience as usize].workers());
            }
        }
    }

    fn strength(&self) -> Option<Strength> {
        self.trials
            .of(Audience::Strangers)
            .strength()
            .max(self.trials.of(Audience::Returning).strength())
    }

    fn excess(&self) -> f64 {
        let surges = self.usual.iter().filter(|usual| usual.is_surge());
        surges.map(|usual| usual.demand() - usual.workers()).fold(0.0, |sum, more| sum + more)
    }

    fn tick(&mut self, at: Moment) {
        // Threads read the clock a little apart, but a clock that was set back must not stop time.
        if seconds(at) + self.setback < self.now - 1.0 {
            self.setback = self.now - seconds(at);
        }
        self.now = self.now.max(seconds(at) + self.setback);
        let (now, elapsed) = (self.now, self.now - self.ticked_at.unwrap_or(self.now));
        if elapsed < TICK {
            return;
        }
        let was_warming = self.age < WARM_UP;
        (self.ticked_at, self.age, self.studied) = (Some(now), self.age + elapsed, 0);
        // Those who came before a swarm was proven get what they would get now.
        let refusal = |note: &Note| match (note.page, note.signs) {
            (Some((audience, page)), _) => self.trials.of(audience).challenge(&page),
            (_, signs) => self.crawl.refusal(&signs?, now),
        };
        self.window.tick(refusal, now);
        let tick = Tick { now, elapsed, moment: MOMENT.max(SEVERAL as f64 * self.mean_work) };
        self.crawl.tick(tick);
        self.saved.tick(elapsed, tick.moment);
        let is_assumed_full = !self.sees_responses && self.excess() > ASSUMED_WORKERS;
        let is_short_of_room = self.window.is_short_of_room(now) || is_assumed_full;
        let is_crowded = self.window.is_crowded() || is_assumed_full;
        let site = Site { is_crowded, is_down: self.window.is_down() };
        let disproven = self.trials.tick(site, &mut self.random, tick);
        let is_warming = self.age < WARM_UP;
        let began_overloaded =
            was_warming && !is_warming && self.window.waiting() > SEVERAL * self.window.places();
        for audience in Audience::ALL {
            let usual = &mut self.usual[audience as usize];
            let is_doubtful = usual.is_doubtful() && usual.workers() > NOTICEABLE;
            if began_overloaded || is_doubtful || disproven[audience as usize] {
                *usual = Usual::new(Learned::default(), self.random.fork());
            }
            let is_crawled = self.crawl.is_proven(now) && usual.is_surge();
            let conditions = Conditions {
                is_warming,
                is_siege: self.trials.of(audience).strength().is_some() || is_crawled,
                has_room: !is_short_of_room,
                should_read_alike: audience == Audience::Strangers && self.age > LATELY,
            };
            usual.tick(conditions, tick);
        }
    }
}

fn seconds(moment: Moment) -> f64 {
    moment.0 as f64 / SECOND as f64
}
