//! People, services and what a swarm's members do.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use futures_util::future::join_all;

use super::world::{Reply, TIMEOUT, World};
use crate::engine::challenge::Strength;
use crate::engine::shield::visitors::Visitor;
use crate::engine::shield::{Arrival, Kind, Privilege, Upload, UrlWords};

const PARTS: [&str; 3] = ["/assets/main.css", "/assets/icon.svg", "/data/alerts"];
const SERVICES: [&str; 4] =
    ["/code/n1.git/info/refs?service=upload", "/code/n1.rss", "/data/releases", "/"];

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Regular,
    Newcomer,
    Service,
    Swarm,
}

/// What happened while the score was kept.
#[derive(Default)]
pub struct Score {
    pub span: Cell<(f64, f64)>,
    /// How much later than the site's own time each view or call ended.
    pub waits: RefCell<Vec<(Role, f64)>>,
    pub swarm_work: Cell<f64>,
    pub people: Cell<u32>,
    pub challenged: Cell<u32>,
}

pub struct Client {
    pub world: Rc<World>,
    score: Rc<Score>,
    role: Role,
    record: RefCell<Visitor>,
    pass: Cell<Option<Strength>>,
    /// The strongest challenge that it answers.
    answers: Option<Strength>,
}

impl Client {
    pub fn new(
        world: &Rc<World>,
        score: &Rc<Score>,
        role: Role,
        answers: Option<Strength>,
    ) -> Self {
        let is_person = matches!(role, Role::Regular | Role::Newcomer);
        score.people.set(score.people.get() + u32::from(is_person));
        let (world, score) = (world.clone(), score.clone());
        Self { world, score, role, record: RefCell::default(), pass: None.into(), answers }
    }

    /// The same client at a new address.
    pub fn another(&self) -> Self {
        Self::new(&self.world, &self.score, self.role, self.answers)
    }

    pub fn page(&self, is_costly: bool) -> String {
        let is_costly = is_costly && (self.role == Role::Swarm || self.world.site.people_dig);
        self.world.site.page(is_costly, &mut self.world.random.borrow_mut())
    }

    /// Asks once, answering what challenges it can.
    pub async fn ask(&self, kind: Kind, method: &str, target: &str) -> bool {
        let world = &self.world;
        loop {
            let arrival = Arrival {
                words: UrlWords::new(0, method, target.as_bytes()),
                kind,
                privilege: Privilege::None,
                pass: self.pass.get(),
                is_waived: false,
                upload: if method == "POST" { Upload::Small } else { Upload::None },
                is_enforced: true,
                assumed_cost: world.is_blind.then(|| world.site.cost(target)),
            };
            match world.send(target, arrival, &self.record).await {
                Reply::Served(work) => {
                    if self.role == Role::Swarm && self.is_scored(world.now()) {
                        self.score.swarm_work.set(self.score.swarm_work.get() + work);
                    }
                    return true;
                }
                Reply::Challenged(strength) if self.answers >= Some(strength) => {
                    let is_first =
                        self.pass.replace(Some(strength)).is_none() && self.role != Role::Swarm;
                    self.score.challenged.set(self.score.challenged.get() + u32::from(is_first));
                    world.sleep(if strength == Strength::Work { 0.3 } else { 0.01 }).await;
                }
                _ => return false,
            }
        }
    }

    /// A page counts only with its parts.
    pub async fn view(&self, target: &str) {
        let began = self.world.now();
        let parts = PARTS.iter().filter(|_| self.world.site.has_parts);
        let served = self.ask(Kind::PageLoad, "", target).await
            && !join_all(parts.map(|part| self.ask(Kind::Fetch, "", part))).await.contains(&false);
        self.note(began, target, served);
    }

    pub async fn call(&self, target: &str) {
        let began = self.world.now();
        let served = self.ask(Kind::Program, "", target).await;
        self.note(began, target, served);
    }

    pub async fn browse(self) {
        self.world.sleep(self.world.between(0.0, 3.0)).await;
        loop {
            self.view(&self.page(self.world.between(0.0, 1.0) < 0.25)).await;
            self.world.sleep(self.world.between(2.0, 4.0)).await;
        }
    }

    /// Lands on any page, then opens a costly one.
    pub async fn drop_in(self) {
        self.view(&self.page(self.world.between(0.0, 1.0) < 0.25)).await;
        self.world.sleep(self.world.between(1.0, 2.0)).await;
        self.view(&self.page(true)).await;
    }

    pub async fn call_regularly(self, number: usize) {
        loop {
            self.world.sleep(self.world.between(0.2, 1.8)).await;
            self.call(SERVICES[number % SERVICES.len()]).await;
        }
    }

    pub async fn clone_once(self) {
        self.call(SERVICES[0]).await;
    }

    /// Asks for so many costly URLs in a row, until one fails.
    pub async fn scrape(self, kind: Kind, method: &str, count: usize, pause: f64) {
        for _ in 0..count {
            if !self.ask(kind, method, &self.page(true)).await {
                return;
            }
            self.world.sleep(pause).await;
        }
    }

    fn is_scored(&self, time: f64) -> bool {
        let (start, end) = self.score.span.get();
        (start..end).contains(&time)
    }

    fn note(&self, began: f64, target: &str, served: bool) {
        let own = self.world.site.cost(target) * self.world.slowdown.get();
        if self.is_scored(began) {
            let wait = if served { self.world.now() - began - own } else { TIMEOUT };
            self.score.waits.borrow_mut().push((self.role, wait));
        }
    }
}
