//! Bots from many addresses that want costly pages.

use std::rc::Rc;

use super::chance::{any, between, chance, often, word};
use super::clients::{Client, HOST, Population, Purpose, Request, Skill};
use super::clock::{now, sleep};
use super::people::PARTS;
use super::world::World;
use crate::engine::shield::arrival::Privilege;

const LIBRARIES: [&str; 3] = ["python-requests/2.32.4", "Go-http-client/1.1", "okhttp/4.12.0"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guise {
    Browser,
    /// A browser's name over a library's headers.
    Script,
    /// A page's script.
    Fetch,
    /// So many HTTP libraries under their own names, Python's first.
    Tools(usize),
    /// A new crawler's name each time.
    Named,
}

/// A way in which a swarm is just like the site's people.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Likeness {
    Networks,
    Browsers,
    Languages,
    Referers,
    Pages,
}

impl Likeness {
    pub const ALL: [Self; 5] =
        [Self::Networks, Self::Browsers, Self::Languages, Self::Referers, Self::Pages];
}

#[derive(Clone)]
pub struct Swarm {
    /// The most that it asks for, in capacities of the site.
    pub load: f64,
    /// From seconds since its onset to the share of `load`.
    pub shape: Rc<dyn Fn(f64) -> f64>,
    pub guise: Guise,
    pub skill: Skill,
    /// The share that has the skill.
    pub skilled: f64,
    pub agents: usize,
    pub likeness: Vec<Likeness>,
    pub is_sloppy: bool,
    /// For each visit, with `pause` seconds between them.
    pub pages: usize,
    pub pause: f64,
    pub loads_parts: bool,
    /// Once, from another address.
    pub retries: bool,
    /// It uses so many addresses again and again; with 0, each only once.
    pub pool: usize,
    /// The pool browses like people before the onset.
    pub sleeps: bool,
    /// Seconds until it changes its browsers, networks and Referer.
    pub shifts: Option<f64>,
}

impl Default for Swarm {
    fn default() -> Self {
        Self {
            load: 4.0,
            shape: Rc::new(|_| 1.0),
            guise: Guise::Browser,
            skill: Skill::None,
            skilled: 1.0,
            agents: 8,
            likeness: Vec::new(),
            is_sloppy: false,
            pages: 1,
            pause: 0.0,
            loads_parts: false,
            retries: false,
            pool: 0,
            sleeps: false,
            shifts: None,
        }
    }
}

impl Swarm {
    pub fn start(&self, world: &Rc<World>) {
        let (swarm, onset) = (Rc::new(self.clone()), world.setting.calm);
        let mut bots = self.population(world);
        let pool: Vec<_> = (0..self.pool).map(|_| self.bot(&bots)).collect();
        for bot in if self.sleeps { pool.clone() } else { Vec::new() } {
            world.spawn(async move |world| {
                sleep(between(0.0, onset - 5.0)).await;
                for _ in 0..2 {
                    world.view(None, &bot, ("/", ""), &PARTS).await;
                    sleep(2.0).await;
                }
            });
        }
        let period = self.shifts.unwrap_or(f64::INFINITY);
        let mut shift_at = onset + period;
        let rate = self.load * world.setting.site.capacity() / self.pages as f64;
        world.repeat(onset, rate, move |world| {
            if !chance((swarm.shape)(now() - onset)) {
                return;
            }
            if now() > shift_at {
                (bots, shift_at) = (swarm.population(world), shift_at + period);
            }
            let next = || if pool.is_empty() { swarm.bot(&bots) } else { any(&pool) };
            let (first, second) = (next(), swarm.retries.then(next));
            let (swarm, from) = (swarm.clone(), often(&bots.referers));
            world.spawn(async move |world| {
                if !swarm.visit(world, &first, from, second.is_some()).await {
                    swarm.visit(world, &second.unwrap(), from, false).await;
                }
            });
        });
    }

    fn population(&self, world: &World) -> Population {
        let (mut bots, people) = (Population::of_bots(self.agents), &world.audience);
        for likeness in &self.likeness {
            match likeness {
                Likeness::Networks => bots.networks.clone_from(&people.networks),
                Likeness::Browsers => bots.browsers.clone_from(&people.browsers),
                Likeness::Languages => bots.languages.clone_from(&people.languages),
                Likeness::Referers => bots.referers.clone_from(&people.referers),
                Likeness::Pages => {}
            }
        }
        bots
    }

    fn bot(&self, bots: &Population) -> Rc<Client> {
        let client = match self.guise {
            Guise::Tools(count) => bots.program(any(&LIBRARIES[..count])),
            Guise::Named => bots.program(&format!("{}Bot/1.0", word())),
            _ => bots.browser(),
        };
        let is_posing = self.guise == Guise::Script;
        Rc::new(Client {
            skill: if chance(self.skilled) { self.skill } else { Skill::None },
            privilege: if is_posing { Privilege::Suspect } else { Privilege::None },
            is_bot: true,
            is_sloppy: self.is_sloppy,
            is_posing,
            ..client
        })
    }

    /// Whether the visit came to its end, which it does unless it `gives_up` at a refusal.
    async fn visit(&self, world: &Rc<World>, bot: &Client, mut from: &str, gives_up: bool) -> bool {
        let parts = if self.loads_parts { &PARTS[..] } else { &[] };
        for _ in (0..self.pages).take_while(|_| world.is_running()) {
            let target = &if self.likeness.contains(&Likeness::Pages) {
                world.server.wanted()
            } else {
                world.setting.site.page(true)
            };
            let is_served = match self.guise {
                Guise::Browser => world.view(None, bot, (target, from), parts).await,
                Guise::Fetch => {
                    world.call(None, bot, Request::get(target, Purpose::Data, HOST)).await
                }
                _ => world.call(None, bot, Request::get(target, Purpose::Call, "")).await,
            };
            if gives_up && !is_served {
                return false;
            }
            if self.likeness.contains(&Likeness::Referers) {
                from = HOST;
            }
            sleep(self.pause).await;
        }
        true
    }
}
