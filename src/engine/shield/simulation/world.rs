//! A request's way through a gate to the site, and a browser's way through challenges.

use std::cell::RefCell;
use std::future::poll_fn;
use std::ops::Range;
use std::rc::Rc;

use foldhash::HashMap;
use futures_util::future::join_all;

use super::chance::{between, chance, gap};
use super::clients::{Client, HOST, Population, Purpose, Request, Skill, hash};
use super::clock::{self, moment, now, sleep, within};
use super::score::{Figure, Score};
use super::site::{Files, Server, Serving, Site};
use crate::engine::challenge::Strength;
use crate::engine::shield::admission::{InSiege, Shield};
use crate::engine::shield::arrival::{Answer, Arrival, Kind, Outcome, Refusal, Upload};
use crate::engine::shield::costs::UrlWords;
use crate::engine::shield::past::Past;
use crate::engine::shield::trials::Relay;
use crate::engine::shield::window::Ticket;

/// Seconds until a client gives a request up.
pub const PATIENCE: f64 = 10.0;
/// How much later than the site's own time an answer is still on time.
pub const GRACE: f64 = 1.0;
const NOTICEABLE_WAIT: f64 = 0.1;
const LATENCY: f64 = 0.001;
const POLL_INTERVAL: f64 = 0.25;
const NEWS_INTERVAL: f64 = 0.2;
const REFRESH: f64 = 3.0;
/// Redirects and refreshes that a browser follows for one page.
const MAX_HOPS: usize = 8;

/// What stands in front of the gates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Front {
    Nothing,
    DropsCookies,
    DropsQueries,
}

#[derive(Clone, Copy)]
pub struct Setting {
    pub site: Site,
    pub front: Front,
    /// Each request goes to any of them. With none, it goes straight to the site.
    pub gates: usize,
    /// People take several seconds to press a button, and a fifth leave instead.
    pub people_hesitate: bool,
    pub crowd_grace: f64,
    /// Seconds before the surge,
    pub calm: f64,
    /// of the surge,
    pub length: f64,
    /// and of its beginning that are not scored.
    pub settling: f64,
}

enum Reply {
    Served,
    Failed,
    Refused(Option<(Strength, u64)>),
}

struct Gate {
    shield: Shield,
    pasts: HashMap<u64, Past>,
}

pub struct World {
    pub setting: Setting,
    pub server: Server,
    pub audience: Population,
    pub scored: Range<f64>,
    pub score: RefCell<Score>,
    gates: Vec<RefCell<Gate>>,
}

impl World {
    pub fn new(setting: Setting) -> Rc<Self> {
        let (server, audience) = (Server::new(setting.site), Population::of_people());
        let gate = |_| {
            let mut shield = Shield::new(fastrand::u64(..));
            shield.set_relay(if setting.gates > 1 { Relay::Listening } else { Relay::None });
            RefCell::new(Gate { shield, pasts: HashMap::default() })
        };
        let scored = setting.calm + setting.settling..setting.calm + setting.length;
        let mut score = Score::default();
        score.add(Figure::Swarm, 0.0, (scored.end - scored.start) * setting.site.workers as f64);
        let gates = (0..setting.gates).map(gate).collect();
        Rc::new(Self { setting, server, audience, scored, score: score.into(), gates })
    }

    pub fn is_running(&self) -> bool {
        now() < self.scored.end
    }

    pub fn is_scoring(&self) -> bool {
        self.scored.contains(&now())
    }

    pub fn spawn(self: &Rc<Self>, job: impl AsyncFnOnce(&Rc<Self>) + 'static) {
        let world = self.clone();
        clock::spawn(async move { job(&world).await });
    }

    /// Arrivals from `since` on. They do not slow down when the site does.
    pub fn repeat(
        self: &Rc<Self>,
        since: f64,
        rate: f64,
        mut act: impl FnMut(&Rc<Self>) + 'static,
    ) {
        self.spawn(async move |world| {
            let mut due = since + gap(rate);
            while due < world.scored.end {
                sleep(due - now()).await;
                act(world);
                due += gap(rate);
            }
        });
    }

    /// Takes the client into the shares of people who were asked and tested.
    pub fn counted(&self, client: Client) -> Client {
        for figure in [Figure::Asked, Figure::Tested] {
            self.score.borrow_mut().add(figure, 0.0, 1.0);
        }
        Client { is_counted: true, ..client }
    }

    /// A real visitor's browser, which is counted if it comes while the run is scored.
    pub fn welcome(&self, client: Client) -> Client {
        if self.is_scoring() { self.counted(client) } else { client }
    }

    /// Samples the gates' status, and passes their news on.
    pub fn watch(self: &Rc<Self>, interval: f64, trace_interval: Option<f64>) {
        self.spawn(async move |world| {
            let mut trace_at = 0.0;
            while world.is_running() {
                sleep(interval).await;
                let trace = trace_interval.filter(|_| now() >= trace_at);
                world.gates.iter().for_each(|gate| world.sample(gate, trace.is_some()));
                trace_at = trace.map_or(trace_at, |interval| now() + interval - LATENCY);
            }
        });
        self.spawn(async |world| {
            while world.gates.len() > 1 && world.is_running() {
                sleep(NEWS_INTERVAL).await;
                for (from, gate) in world.gates.iter().enumerate() {
                    for news in gate.borrow_mut().shield.take_news() {
                        for (_, other) in world.gates.iter().enumerate().filter(|to| to.0 != from) {
                            other.borrow_mut().shield.hear(news, moment());
                        }
                    }
                }
            }
        });
    }

    fn sample(&self, gate: &RefCell<Gate>, is_traced: bool) {
        let status = gate.borrow_mut().shield.status(moment());
        let (mut score, is_siege) = (self.score.borrow_mut(), status.is_siege);
        score.was_siege |= is_siege;
        if self.is_scoring() {
            score.count(Figure::Siege, is_siege);
            score.add(Figure::Usual, status.usual, status.demand);
            score.add(Figure::Excess, status.excess, status.demand);
        }
        if is_traced {
            println!("{:8.0} {status:.5?}", now() - self.setting.calm);
        }
    }

    fn any_gate(&self) -> Option<&RefCell<Gate>> {
        self.gates.get(fastrand::usize(..self.gates.len().max(1)))
    }

    async fn send(self: &Rc<Self>, client: &Client, mut request: Request<'_>) -> Reply {
        let deadline = now() + PATIENCE + request.upload;
        sleep(LATENCY).await;
        if self.setting.front == Front::DropsQueries {
            request.target = request.target.split('?').next().unwrap();
        }
        let (mut place, mut told) = (None, (InSiege::No, 0.0));
        if let Some(gate) = self.any_gate() {
            let arrived = now();
            let entered = self.enter(gate, client, &request, &mut told).await;
            if !client.is_bot && self.is_scoring() {
                self.score.borrow_mut().count(Figure::Held, now() > arrived + NOTICEABLE_WAIT);
            }
            match entered {
                Ok(id) => place = id.map(|id| (gate, id)),
                Err(reply) => return reply,
            }
        }
        sleep(request.upload).await;
        let began = now();
        if let (Some((gate, id)), Serving::Streams) = (place, self.setting.site.serving) {
            gate.borrow_mut().shield.note_head(id);
        }
        let mut work = Box::pin(self.clone().work(request.target.to_owned(), client.is_bot));
        let Some(answer) = within(deadline - began, &mut work).await else {
            clock::spawn(async { _ = work.await });
            if let Some((gate, id)) = place {
                gate.borrow_mut().shield.leave(Ticket::AtSite(id), moment());
                self.note_work(0, told.0, told.1);
            }
            return Reply::Failed;
        };
        let reply = if matches!(answer, Answer::Failed) { Reply::Failed } else { Reply::Served };
        if let Some((gate, id)) = place {
            let outcome = Outcome { work: Some(now() - began), answer };
            let shield = &mut gate.borrow_mut().shield;
            shield.note_head(id);
            let work = shield.finished(id, outcome, moment());
            self.note_work(0, told.0, work.unwrap_or(told.1.min(now() - began)));
        }
        reply
    }

    fn note_work(&self, account: usize, siege: InSiege, seconds: f64) {
        if self.is_scoring() {
            self.score.borrow_mut().work[account].add(siege, seconds);
        }
    }

    /// The request's place at the site, if the shield keeps one. `told` gets its part in a siege and its cost.
    async fn enter(
        &self,
        gate: &RefCell<Gate>,
        client: &Client,
        request: &Request<'_>,
        told: &mut (InSiege, f64),
    ) -> Result<Option<usize>, Reply> {
        let deadline = now() + PATIENCE;
        let arrival = Arrival {
            words: UrlWords::new(1, request.method, request.target.as_bytes()),
            url: hash(request.target),
            visitor: hash((client.address, &client.agent)),
            traits: &|| client.traits(request),
            kind: client.kind(request),
            privilege: client.privilege,
            pass: client.pass.get(),
            is_waived: client.is_waived.get(),
            is_excess: false,
            upload: match request.method {
                "" => Upload::None,
                _ if request.upload > 0.0 => Upload::Large,
                _ => Upload::Small,
            },
            is_enforced: true,
            assumed_cost: None,
        };
        let admission = {
            let Gate { shield, pasts } = &mut *gate.borrow_mut();
            shield.admit(&arrival, 1, pasts.entry(arrival.visitor).or_default(), moment())
        };
        *told = (admission.siege, admission.cost);
        if self.is_scoring() {
            let [as_told, in_truth] = &mut self.score.borrow_mut().requests;
            as_told.add(told.0, 1.0);
            in_truth.add(truth(client.is_bot), 1.0);
        }
        let refused = |refusal: Refusal| {
            Reply::Refused(refusal.challenge.map(|(strength, id)| (strength, id.unwrap_or(0))))
        };
        if let Some(refusal) = admission.refusal {
            return Err(refused(refusal));
        }
        let mut ticket = admission.ticket;
        loop {
            let id = match ticket {
                None => return Ok(None),
                Some(Ticket::AtSite(id)) => return Ok(Some(id)),
                Some(Ticket::Waiting(id)) => id,
            };
            let turn = poll_fn(|task| gate.borrow_mut().shield.poll(id, task.waker(), moment()));
            match within(POLL_INTERVAL, turn).await {
                Some(settled) => {
                    ticket = Some(settled.map_err(refused)?);
                    if arrival.kind == Kind::PageLoad {
                        let pasts = &mut gate.borrow_mut().pasts;
                        pasts.entry(arrival.visitor).or_default().note_page(moment());
                    }
                }
                None if now() < deadline => {}
                None => {
                    gate.borrow_mut().shield.leave(Ticket::Waiting(id), moment());
                    return Err(Reply::Failed);
                }
            }
        }
    }

    async fn work(self: Rc<Self>, target: String, is_bot: bool) -> Answer {
        let (answer, seconds) = self.server.answer(&target).await;
        self.note_work(1, truth(is_bot), seconds);
        if is_bot && self.is_scoring() {
            self.score.borrow_mut().add(Figure::Swarm, seconds, 0.0);
        }
        answer
    }

    /// Loads a page as far as the client's skill goes. If it came, the seconds spent clicking.
    pub async fn load(self: &Rc<Self>, client: &Client, target: &str, from: &str) -> Option<f64> {
        let request = Request::get(target, Purpose::Page, from);
        let (mut clicking, mut hops) = (0.0, 0);
        while hops <= MAX_HOPS {
            let challenge = match self.send(client, request).await {
                Reply::Served => return Some(clicking),
                Reply::Failed => return None,
                Reply::Refused(challenge) => challenge,
            };
            self.note_refusal(client, !matches!(challenge, Some((Strength::Redirect, _))));
            let hesitates = self.setting.people_hesitate && !client.is_bot;
            let (skill, seconds) = match challenge {
                None => (Skill::Cookies, REFRESH),
                Some((Strength::Redirect, _)) => (Skill::Cookies, 0.0),
                Some((Strength::Cookie, _)) => (Skill::Cookies, 0.1),
                Some((Strength::Work, _)) => (Skill::Scripts, 0.3),
                Some((Strength::Click, _)) if !hesitates => (Skill::Clicks, 1.5),
                Some((Strength::Click, _)) if chance(0.2) => return None,
                Some((Strength::Click, _)) => (Skill::Clicks, between(3.0, 8.0)),
            };
            if client.skill < skill {
                return None;
            }
            sleep(seconds).await;
            clicking += if skill == Skill::Clicks { seconds } else { 0.0 };
            hops += 1;
            match challenge {
                None => {}
                // The answer is in the query, so the gate sees only another request for the page.
                Some(_) if self.setting.front == Front::DropsQueries => {}
                Some((strength, ticket)) => {
                    self.answer(client, strength, ticket).await;
                    hops += 1;
                }
            }
        }
        None
    }

    fn note_refusal(&self, client: &Client, is_visible: bool) {
        let mut score = self.score.borrow_mut();
        if client.is_counted && !client.was_tested.replace(true) {
            score.add(Figure::Tested, 1.0, 0.0);
        }
        if client.is_counted && is_visible && !client.was_asked.replace(true) {
            score.add(Figure::Asked, 1.0, 0.0);
        }
    }

    async fn answer(&self, client: &Client, strength: Strength, ticket: u64) {
        sleep(LATENCY).await;
        let has_passed = self.setting.front != Front::DropsCookies;
        if has_passed {
            client.pass.update(|pass| pass.max(Some(strength)));
        }
        if ticket != 0 {
            self.any_gate().unwrap().borrow_mut().shield.note_answer(ticket, has_passed, moment());
        } else if !has_passed {
            self.note_refusal(client, true);
            sleep(REFRESH).await;
            client.is_waived.set(true);
        }
    }

    /// A page with its parts, which counts towards `figure`.
    pub async fn view(
        self: &Rc<Self>,
        figure: Option<Figure>,
        client: &Client,
        (target, from): (&str, &str),
        parts: &[impl AsRef<str>],
    ) -> bool {
        let began = now();
        let clicking = self.load(client, target, from).await;
        let mut is_served = clicking.is_some();
        if is_served && self.setting.site.files != Files::Cdn {
            let replies = join_all(parts.iter().map(|part| self.send(client, part_of_page(part))));
            is_served = replies.await.iter().all(|reply| matches!(reply, Reply::Served));
        }
        let own_time = self.server.own_time(target) + clicking.unwrap_or_default();
        self.note_result(figure, began, is_served.then_some(own_time));
        is_served
    }

    /// One request, which is not tried again.
    pub async fn call(
        self: &Rc<Self>,
        figure: Option<Figure>,
        client: &Client,
        request: Request<'_>,
    ) -> bool {
        let began = now();
        let is_served = matches!(self.send(client, request).await, Reply::Served);
        let own_time = self.server.own_time(request.target) + request.upload;
        self.note_result(figure, began, is_served.then_some(own_time));
        is_served
    }

    /// `own_time` is `None` if it was not served.
    fn note_result(&self, figure: Option<Figure>, began: f64, own_time: Option<f64>) {
        let Some(figure) = figure.filter(|_| self.scored.contains(&began)) else { return };
        let delay = own_time.map_or(f64::INFINITY, |own_time| now() - began - own_time);
        let Setting { site, crowd_grace, .. } = self.setting;
        // A very costly page's own time varies by more than the grace.
        let grace =
            if figure == Figure::Crowd { crowd_grace } else { GRACE.max(1.5 * site.costly) };
        let mut score = self.score.borrow_mut();
        score.count(figure, delay <= grace);
        if matches!(figure, Figure::Regulars | Figure::Newcomers) {
            score.delays.push(delay.clamp(0.0, PATIENCE) as f32);
        }
    }
}

fn truth(is_bot: bool) -> InSiege {
    if is_bot { InSiege::Swarm } else { InSiege::No }
}

pub fn part_of_page(target: &impl AsRef<str>) -> Request<'_> {
    let purpose = match target.as_ref().rsplit_once('.') {
        Some((_, "css")) => Purpose::Style,
        None | Some((_, "js")) => Purpose::Data,
        Some(_) => Purpose::Image,
    };
    Request::get(target.as_ref(), purpose, HOST)
}
