//! Whether a request goes to the site, waits, is challenged or is refused:
//! usual, or excess? > a challenge that works? > a place in the window.

use super::super::arrival::{Arrival, Kind, Measurement, Privilege, Refusal, Standing, Upload};
use super::super::costs::Estimate;
use super::super::past::{Past, VISIT};
use super::super::rate::{HOLD, MANY, MOMENT};
use super::super::trials::{Audience, PageLoad, Signs};
use super::super::usual::{Features, ReadBy};
use super::super::window::{Rank, Request, Ticket};
use super::{InSiege, Note, Shield, seconds};
use crate::engine::time::Moment;

/// How many requests of a tick are studied. More teach nothing new, and cost a busy site its CPU.
const STUDIED: usize = 16;
/// What an answer may take beyond its own scatter before it is late: a delay that nobody notices.
/// A proven swarm is not worth even that.
const SLACK: f64 = 0.08;
/// The most that a page's part costs: about what a framework takes to serve a file.
const CHEAP: f64 = 0.05;
/// What takes longer and is no page is a long poll or a transfer: it waits rather than works.
pub(super) const LONG: f64 = 2.0;

#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub standing: Standing,
    pub siege: InSiege,
    /// The work that it is expected to make.
    pub cost: f64,
    /// Also for a refusal that is not enforced.
    pub ticket: Option<Ticket>,
    pub refusal: Option<Refusal>,
}

impl Admission {
    /// For a request in calm that the shield does not see, since another stands for it.
    pub fn unseen(arrival: &Arrival, past: &mut Past, at: Moment) -> Self {
        past.arrive(at);
        if arrival.is_page() {
            past.note_page(at);
        }
        let standing = standing(arrival, audience(arrival, past), false);
        past.is_known = true;
        // Its time counts as work, short of a hang or a poll.
        let cost = arrival.assumed_cost.unwrap_or(if arrival.is_page() { HOLD } else { LONG });
        Self { standing, siege: InSiege::No, cost, ticket: None, refusal: None }
    }
}

pub fn audience(arrival: &Arrival, past: &Past) -> Audience {
    let is_returning = past.is_known || arrival.privilege == Privilege::Known;
    if is_returning { Audience::Returning } else { Audience::Strangers }
}

fn standing(arrival: &Arrival, audience: Audience, is_excess: bool) -> Standing {
    match (arrival.privilege, audience) {
        (Privilege::Own | Privilege::Trusted, _) => Standing::Trusted,
        (Privilege::Suspect, _) => Standing::Suspect,
        (_, Audience::Returning) => Standing::Known,
        _ if is_excess => Standing::Stranger,
        _ => Standing::New,
    }
}

/// A request with its visitor's past, and what the steps find out about it.
pub(super) struct Judgement<'a> {
    pub arrival: &'a Arrival<'a>,
    pub past: &'a mut Past,
    pub audience: Audience,
    pub is_page: bool,
    pub is_poll: bool,
    pub estimate: Estimate,
    pub work: f64,
    /// How many requests it stands for.
    pub count: f64,
    pub features: Option<Features>,
    pub score: f32,
    pub is_excess: bool,
    pub is_swarm: bool,
    pub note: Note,
}

impl Shield {
    /// `count` is how many requests this one stands for.
    pub fn admit(
        &mut self,
        arrival: &Arrival,
        count: u32,
        past: &mut Past,
        at: Moment,
    ) -> Admission {
        self.ticked_at.get_or_insert(seconds(at));
        self.tick(at);
        self.is_blind = arrival.assumed_cost.is_some();
        past.arrive(at);

        let mut judged = self.judge(arrival, count.into(), past);
        let refusal = match arrival.privilege {
            Privilege::Exempt | Privilege::Known | Privilege::Own | Privilege::Trusted => None,
            _ if judged.is_page && arrival.is_enforced => self.challenge(&mut judged),
            _ => self.ration_crawl(&mut judged),
        };
        let standing = standing(arrival, judged.audience, judged.is_excess && !self.is_warming());
        let (siege, cost) = (self.attribute(&mut judged), judged.work);
        let goes_on = refusal.is_none() || !arrival.is_enforced;
        let ticket = goes_on.then(|| self.enter(judged, standing, at));
        Admission { standing, siege, cost, ticket, refusal }
    }

    /// Usual, or excess?
    fn judge<'a>(&mut self, arrival: &'a Arrival, count: f64, past: &'a mut Past) -> Judgement<'a> {
        let estimate @ Estimate { cost, is_familiar } = match arrival.assumed_cost {
            Some(cost) => Estimate { cost, is_familiar: false },
            None => self.costs.note(&arrival.words, self.now),
        };
        let is_page = arrival.is_page();
        // What has not been timed may well be a page like any other.
        let least = if is_familiar || self.is_blind { 0.0 } else { self.usual[0].mean_cost() };
        // A visitor's parts and polls go with its page, as long as it takes little.
        let is_modest = !is_page && f64::from(past.taken) < MOMENT;
        let is_part = is_modest && cost < CHEAP && past.is_loading_page();
        let mut judged = Judgement {
            audience: audience(arrival, past),
            count,
            is_page,
            is_poll: is_modest && cost > LONG && (past.is_known || past.has_page_open()),
            estimate,
            work: if is_page { cost } else { cost.min(LONG) }.max(least),
            note: Note { words: arrival.words, ..Note::default() },
            features: None,
            score: 0.0,
            is_excess: false,
            is_swarm: false,
            arrival,
            past,
        };
        match arrival.privilege {
            Privilege::Own => judged.is_excess = true,
            Privilege::Trusted => {}
            _ if (is_part || judged.is_poll) && !arrival.is_excess => {}
            _ => self.compare(&mut judged),
        }
        judged
    }

    /// Compares a request with its audience's usual, and learns from it if nothing speaks against that.
    fn compare(&mut self, judged: &mut Judgement) {
        let Judgement { arrival, audience, work, count, .. } = *judged;
        self.arrivals[audience as usize] += count;
        let (is_warming, usual) = (self.is_warming(), &mut self.usual[audience as usize]);
        let (is_surge, is_studied) = (usual.is_surge(), self.studied < STUDIED);
        judged.features = (is_surge || is_studied).then(|| Features {
            traits: (arrival.traits)(),
            is_read_before: self.readers.find(arrival.url, arrival.visitor) == ReadBy::Others,
            cost: work as f32,
            taken: judged.past.taken,
        });
        self.mean_work += (work - self.mean_work) / MANY;
        (judged.score, judged.is_excess) = usual.judge(judged.features.as_ref(), count * work);
        let studied = judged.features.as_ref().filter(|_| is_studied);
        if let Some(features) = studied {
            self.studied += 1;
            let cost_of = |words: &_| (!self.is_blind).then(|| self.costs.estimate(words).cost);
            usual.study(features, &mut self.random, |words| cost_of(words).filter(|&it| it < LONG));
        }
        let is_proven =
            self.trials.of(audience).strength().is_some() || self.crawl.is_proven(self.now);
        if usual.is_learning() {
            usual.teach(count, studied, &arrival.words);
        } else if let Some(features) = judged.features.filter(|_| is_proven && !judged.is_excess) {
            usual.note_in_siege(&features);
        }
        judged.past.is_known |= if is_warming { self.window.waiting() == 0 } else { !is_surge };
        let burst = SLACK * (1.0 + usual.allowance());
        let may_rush = audience == Audience::Strangers && !is_warming && !self.is_blind;
        let is_rush = may_rush && self.rush.note(arrival.url, count * work, burst);
        judged.is_excess |= is_warming || is_rush || arrival.is_excess;
    }

    /// The challenge that a page load gets, in a trial or as part of a proven swarm's excess.
    fn challenge(&mut self, judged: &mut Judgement) -> Option<Refusal> {
        let Judgement { arrival, audience, work, count, features, .. } = *judged;
        let Arrival { visitor, url, pass, kind, words, is_waived, .. } = *arrival;
        if is_waived {
            return None;
        }
        let is_prefetch = kind == Kind::Prefetch;
        let page = PageLoad { audience, visitor, url, pass, work: count * work, is_prefetch };
        let challenge = match self.is_warming() {
            true => None,
            false => self.trials.meet(&page, judged.is_excess, judged.score >= 0.0, self.now),
        };
        if let Some(Refusal { why, .. }) = challenge {
            judged.is_swarm = matches!(why, Measurement::Swarm { .. });
        } else if judged.is_excess && self.trials.of(audience).proves(page.pass, self.now) {
            let usual = &mut self.usual[audience as usize];
            features.inspect(|&it| usual.teach_person((it, words), &mut self.random));
            (judged.is_excess, judged.past.is_known) = (false, true);
        }
        judged.note.page = judged.is_excess.then_some(page);
        challenge
    }

    /// What cannot be challenged is refused if it is part of a crawl that has used up its share.
    fn ration_crawl(&mut self, judged: &mut Judgement) -> Option<Refusal> {
        let arrival = judged.arrival;
        let may_crawl = judged.is_excess
            && arrival.upload == Upload::None
            && (judged.is_page || !judged.past.has_page_open())
            && self.readers.find(arrival.url, arrival.visitor) == ReadBy::Nobody;
        let shape = judged.features.filter(|_| may_crawl)?.traits.shape;
        let mut signs: Signs = [u32::from(shape) + 1, 0, 0, 0];
        for (sign, &word) in signs[1..].iter_mut().zip(arrival.words.hashes()) {
            *sign = if self.costs.is_name(word) { 0 } else { word };
        }
        if !self.is_warming() {
            self.crawl.note(&signs, arrival.visitor, judged.work, self.now);
        }
        let refusal = self.crawl.refusal(&signs, self.now);
        (judged.is_swarm, judged.note.signs) = (refusal.is_some(), Some(signs));
        refusal.filter(|_| !self.crawl.admits(judged.work))
    }

    /// A place at the site, or in the queue for one.
    fn enter(&mut self, judged: Judgement, standing: Standing, at: Moment) -> Ticket {
        let Judgement { arrival, past, is_page, is_poll, is_excess, estimate, work, .. } = judged;
        if judged.features.is_some() {
            self.readers.note(arrival.url, arrival.visitor, !is_excess || self.is_warming());
        }
        // At this charge, a visitor stays modest with about one poll a second.
        past.taken += if is_poll { MOMENT / VISIT } else { work } as f32;
        let price = (past.taken.ln() - judged.score).round() as i32;
        let request = Request {
            rank: Rank { is_excess, standing, is_no_page_load: !is_page, price },
            visitor: arrival.visitor,
            cost: work,
            due: work * self.costs.scatter() + if self.is_under_siege() { 0.0 } else { SLACK },
            is_familiar: estimate.is_familiar && work == estimate.cost,
            is_long: estimate.cost > work,
            upload: arrival.upload,
            is_free: is_poll || !arrival.is_enforced || self.is_blind,
            note: judged.note,
        };
        let ticket = self.window.enter(request, self.now);
        if is_page && matches!(ticket, Ticket::AtSite(_)) {
            past.note_page(at);
        }
        ticket
    }
}
