//! What is played, and what must hold.

use std::rc::Rc;

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;

use super::clients::{Client, Role, Score};
use super::site::{SITE, Site};
use super::world::{TIMEOUT, World};
use crate::engine::challenge::Strength;
use crate::engine::shield::Kind;

const SEEDS: u64 = 3;

type Act = fn(Client) -> LocalBoxFuture<'static, ()>;

#[derive(Clone, Copy)]
struct Scenario {
    site: Site,
    /// Scales the number of people and services.
    pace: f64,
    /// What each new client does, so many times a second once the calm is over.
    act: Act,
    rate: f64,
    role: Role,
    answers: Option<Strength>,
    /// Seconds of calm, of the rate's rise, and then of the swarm before the score is kept.
    calm: f64,
    ramp: f64,
    settling: f64,
    length: f64,
    /// How many of the regulars keep a long poll open.
    polls: usize,
    concurrency: Option<usize>,
    is_blind: bool,
    /// The least shares of earlier visitors' and newcomers' requests that are within a second.
    on_time: (f64, f64),
    max_swarm_share: f64,
    max_challenged: f64,
}

const SWARM: Scenario = Scenario {
    site: SITE,
    pace: 1.0,
    act: |bot| bot.scrape(Kind::PageLoad, "", 1, 0.0).boxed_local(),
    rate: 200.0,
    role: Role::Swarm,
    answers: None,
    calm: 10.0,
    ramp: 0.0,
    settling: 3.0,
    length: 30.0,
    polls: 0,
    concurrency: None,
    is_blind: false,
    on_time: (0.98, 0.95),
    max_swarm_share: 0.2,
    max_challenged: 0.3,
};
const TOOLS: Scenario =
    Scenario { act: |bot| bot.scrape(Kind::Program, "", 1, 0.0).boxed_local(), ..SWARM };
const JAR: Scenario = Scenario {
    act: |bot| bot.scrape(Kind::PageLoad, "", 5, 0.0).boxed_local(),
    rate: 40.0,
    answers: Some(Strength::Cookie),
    ..SWARM
};
/// It does all that a newcomer does, so only earlier visitors can be told from it.
const MIMIC: Scenario = Scenario {
    act: |bot| {
        let walk = async move {
            for page in 0..6 {
                bot.view(&bot.page(page > 0)).await;
            }
        };
        walk.boxed_local()
    },
    answers: Some(Strength::Work),
    on_time: (0.95, 0.0),
    max_swarm_share: 1.1,
    max_challenged: 1.0,
    ..JAR
};
const CALM: Scenario = Scenario {
    act: |_| async {}.boxed_local(),
    rate: 1.0,
    on_time: (1.0, 1.0),
    max_swarm_share: 1.1,
    max_challenged: 0.0,
    ..SWARM
};
const CROWD: Scenario = Scenario {
    act: |person| person.drop_in().boxed_local(),
    rate: 12.0,
    role: Role::Newcomer,
    answers: Some(Strength::Work),
    on_time: (0.99, 0.99),
    ..CALM
};

const TINY: Site = Site { workers: 2, ..SITE };
const SHORT_OF_CPU: Site = Site { workers: 4, shares_cpu: true, cheap: 0.01, costly: 0.1, ..SITE };
const ON_A_CDN: Site = Site { has_parts: false, ..SITE };
const SLOW_PAGES: Site = Site { costly: 2.0, people_dig: false, ..SITE };
const ASSETS_APART: Site = Site { serves_assets_apart: true, ..SITE };
const NOISY: Site = Site { noise: 0.8, ..SITE };

impl Scenario {
    fn on(self, site: Site) -> Self {
        let share = site.workers as f64 / site.costly / (SITE.workers as f64 / SITE.costly);
        let pace = if site.people_dig { share } else { 1.0 };
        Self { site, pace, rate: self.rate * share, ..self }
    }

    fn cold(self) -> Self {
        Self { calm: 0.0, settling: 10.0, max_challenged: self.max_challenged.max(0.6), ..self }
    }

    fn play(self, seed: u64) -> Result<(), String> {
        let world = World::new(self.site, self.concurrency, self.is_blind, seed);
        let (start, score) = (self.calm + self.ramp + self.settling, Rc::new(Score::default()));
        let end = start + self.length;
        score.span.set((start, end));
        let client = |role| Client::new(&world, &score, role, Some(Strength::Work));
        let repeat = |from: f64, ramp: f64, rate: f64, role, answers, act: Act| {
            let (shared, score) = (world.clone(), score.clone());
            world.spawn(async move {
                let mut due = from;
                while due < end {
                    due -= shared.between(0.0, 1.0).ln() / rate;
                    shared.sleep((due - shared.now()).max(0.0)).await;
                    if due - from >= shared.between(0.0, ramp) {
                        shared.spawn(act(Client::new(&shared, &score, role, answers)));
                    }
                }
            });
        };
        (0..(20.0 * self.pace) as usize).for_each(|_| world.spawn(client(Role::Regular).browse()));
        (0..(5.0 * self.pace) as usize)
            .for_each(|n| world.spawn(client(Role::Service).call_regularly(n)));
        for tab in (0..self.polls).map(|_| client(Role::Regular)) {
            world.spawn(async move {
                tab.world.sleep(tab.world.between(0.0, 4.0)).await;
                tab.view("/").await;
                while tab.ask(Kind::Fetch, "", "/events").await {}
                tab.call("/").await;
            });
        }
        let work = Some(Strength::Work);
        repeat(0.0, 0.0, 2.0 * self.pace, Role::Newcomer, work, |one| one.drop_in().boxed_local());
        repeat(0.0, 0.0, 0.5 * self.pace, Role::Service, None, |git| {
            git.clone_once().boxed_local()
        });
        repeat(self.calm, self.ramp, self.rate, self.role, self.answers, self.act);
        world.run_until(end + TIMEOUT + 1.0);

        let waits = score.waits.borrow();
        let on_time = |role| {
            let own = waits.iter().filter(|(whose, _)| *whose == role);
            own.clone().filter(|(_, wait)| *wait <= 1.0).count() as f64 / own.count() as f64
        };
        let earlier = on_time(Role::Regular).min(on_time(Role::Service));
        let newcomers = on_time(Role::Newcomer);
        let swarm = score.swarm_work.get() / self.length / self.site.workers as f64;
        let challenged = f64::from(score.challenged.get()) / f64::from(score.people.get());
        let holds = earlier >= self.on_time.0
            && newcomers >= self.on_time.1
            && swarm <= self.max_swarm_share
            && challenged <= self.max_challenged;
        let figures = || {
            format!(
                "seed {seed}: earlier {earlier:.2}, newcomers {newcomers:.2}, swarm {swarm:.2}, challenged {challenged:.2}"
            )
        };
        holds.then_some(()).ok_or_else(figures)
    }

    fn check(self) {
        let faults: Vec<_> = (0..SEEDS).filter_map(|seed| self.play(seed).err()).collect();
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }
}

macro_rules! scenarios {
    ($($name:ident: $scenario:expr,)*) => {
        $(#[test] fn $name() { $scenario.check(); })*
    };
}

scenarios! {
    a_calm_day: CALM,
    a_calm_day_with_long_polls: Scenario { polls: 60, ..CALM },
    a_calm_day_on_a_noisy_site: Scenario { on_time: (0.97, 0.95), ..CALM.on(NOISY) },
    a_real_crowd: CROWD,
    a_real_crowd_on_a_cdn: CROWD.on(ON_A_CDN),
    a_real_crowd_short_of_cpu: CROWD.on(SHORT_OF_CPU),
    a_real_crowd_on_a_large_site: Scenario { length: 10.0, ..CROWD.on(Site { workers: 80, ..SITE }) },
    a_calm_day_on_a_large_site_with_slow_pages: Scenario { pace: 10.0, length: 10.0, ..CALM.on(Site { workers: 400, cheap: 0.3, costly: 1.0, noise: 0.1, ..SITE }) },
    a_slow_database: Scenario {
        act: |one| async move { one.world.slowdown.set(4.0) }.boxed_local(),
        polls: 60,
        on_time: (0.9, 0.85),
        ..CALM
    },
    a_very_slow_database_with_workers_to_spare: Scenario {
        site: Site { workers: 100, noise: 0.1, ..SITE },
        act: |one| async move { one.world.slowdown.set(10.0) }.boxed_local(),
        on_time: (0.97, 0.95),
        max_challenged: 0.05,
        ..CALM
    },
    a_load_test_of_cheap_pages: Scenario {
        act: |tester| {
            let run = async move {
                while tester.world.now() < 43.0 {
                    tester.call(&tester.page(false)).await;
                }
            };
            run.boxed_local()
        },
        rate: 2.0,
        role: Role::Service,
        ..CALM
    },
    one_busy_api_client: Scenario {
        act: |api| {
            let is_first = api.world.slowdown.replace(1.001) == 1.0;
            let api = Rc::new(api);
            for api in (0..40).filter(|_| is_first).map(|_| api.clone()) {
                api.world.clone().spawn(async move {
                    while api.world.now() < 43.0 {
                        assert!(api.ask(Kind::Program, "", &api.page(true)).await);
                    }
                });
            }
            async {}.boxed_local()
        },
        on_time: (0.98, 0.95),
        ..CALM
    },

    page_loads: SWARM,
    page_loads_at_twenty_times_the_capacity: Scenario { rate: 800.0, settling: 7.0, length: 10.0, ..SWARM },
    page_loads_from_the_start: SWARM.cold(),
    page_loads_that_take_half_the_site: Scenario { rate: 20.0, settling: 10.0, max_swarm_share: 0.1, ..SWARM },
    page_loads_on_a_tiny_site: Scenario { settling: 6.0, max_challenged: 0.4, ..SWARM.on(TINY) },
    page_loads_on_a_cdn: SWARM.on(ON_A_CDN),
    page_loads_without_digits: SWARM.on(Site { has_digits: false, ..SITE }),
    page_loads_of_slow_unseen_pages: Scenario { settling: 10.0, ..SWARM.on(SLOW_PAGES) },
    page_loads_under_forward_auth: Scenario { is_blind: true, ..SWARM },
    fetches: Scenario { act: |bot| bot.scrape(Kind::Fetch, "", 1, 0.0).boxed_local(), ..SWARM },
    posts: Scenario { act: |bot| bot.scrape(Kind::Fetch, "POST", 1, 0.0).boxed_local(), ..SWARM },
    tools: TOOLS,
    tools_from_the_start: TOOLS.cold(),
    tools_that_ask_five_times: Scenario { act: |bot| bot.scrape(Kind::Program, "", 5, 1.0).boxed_local(), rate: 100.0, ..SWARM },
    tools_that_grow_slowly: Scenario { ramp: 60.0, ..TOOLS },
    tools_just_over_the_capacity: Scenario { rate: 50.0, settling: 5.0, ..TOOLS },
    tools_beside_long_polls: Scenario { polls: 60, ..TOOLS },
    tools_on_a_tiny_site: Scenario { settling: 6.0, ..TOOLS.on(TINY) },
    tools_where_assets_need_no_worker: TOOLS.on(ASSETS_APART),
    tools_short_of_cpu: TOOLS.on(SHORT_OF_CPU),
    tools_on_a_noisy_site: Scenario { on_time: (0.94, 0.9), ..TOOLS.on(NOISY) },
    tools_on_a_large_site: Scenario { length: 5.0, ..TOOLS.on(Site { workers: 80, ..SITE }) },
    tools_on_slow_unseen_pages: Scenario { settling: 10.0, ..TOOLS.on(SLOW_PAGES) },
    tools_on_unseen_pages_without_digits: TOOLS.on(Site { has_digits: false, people_dig: false, ..SITE }),
    tools_under_a_fixed_limit: Scenario { concurrency: Some(8), ..TOOLS },
    tools_under_forward_auth: Scenario { is_blind: true, ..TOOLS },
    several_disguises_at_once: Scenario {
        act: |bot| {
            let kind = [Kind::PageLoad, Kind::Fetch, Kind::Program][bot.world.between(0.0, 3.0) as usize];
            bot.scrape(kind, "", 1, 0.0).boxed_local()
        },
        ..SWARM
    },
    cookie_jars: JAR,
    cookie_jars_on_a_cdn: Scenario { max_challenged: 0.45, ..JAR.on(ON_A_CDN) },
    cookie_jars_that_pause: Scenario { act: |bot| bot.scrape(Kind::PageLoad, "", 5, 1.5).boxed_local(), ..JAR },
    cookie_jars_that_land_on_a_cheap_page: Scenario {
        act: |bot| {
            let walk = async move {
                bot.ask(Kind::PageLoad, "", "/").await;
                bot.scrape(Kind::PageLoad, "", 5, 0.0).await;
            };
            walk.boxed_local()
        },
        ..JAR
    },
    tools_on_a_hundred_connections: Scenario {
        act: |first| {
            let keep_asking = async move {
                while first.world.now() < 43.0 {
                    first.another().scrape(Kind::Program, "", 1, 0.0).await;
                    first.world.sleep(0.02).await;
                }
            };
            keep_asking.boxed_local()
        },
        rate: 3.0,
        settling: 10.0,
        length: 20.0,
        ..SWARM
    },
    full_browsers: Scenario { rate: 20.0, answers: Some(Strength::Work), max_swarm_share: 1.0, on_time: (0.98, 0.85), ..JAR },
    mimics: MIMIC,
    mimics_that_answer_no_challenge: Scenario { answers: None, rate: 100.0, on_time: (0.95, 0.8), max_swarm_share: 0.7, ..MIMIC },
    mimics_that_grow_slowly: Scenario { ramp: 30.0, ..MIMIC },
    mimics_for_five_minutes: Scenario { settling: 300.0, rate: 15.0, ..MIMIC },
    mimics_short_of_cpu: MIMIC.on(SHORT_OF_CPU),
    mimics_where_assets_need_no_worker: MIMIC.on(ASSETS_APART),
    mimics_on_a_tiny_site: MIMIC.on(TINY),
    mimics_beside_long_polls: Scenario { polls: 60, ..MIMIC },
}
