//! Short scenarios, named and drawn. By default a swarm asks for four times the site's capacity.

use std::rc::Rc;

use crate::engine::shield::simulation::chance::{any, between, chance, some};
use crate::engine::shield::simulation::clients::Skill;
use crate::engine::shield::simulation::clock::HOUR;
use crate::engine::shield::simulation::people::{Act, Crowd};
use crate::engine::shield::simulation::scenario::Scenario;
use crate::engine::shield::simulation::score::Figure::{
    self, Asked, Miscount, Mistime, Newcomers, Regulars, Services, Tested,
};
use crate::engine::shield::simulation::site::{Files, Serving, Site, Urls};
use crate::engine::shield::simulation::swarm::{Guise, Likeness, Swarm};
use crate::engine::shield::simulation::world::{Front, PATIENCE};

const FORGE: Site = Site {
    urls: Urls::Forge,
    workers: 8,
    costly: 0.2,
    serving: Serving::Queues,
    files: Files::Workers,
};
const BLOG: Site = Site { urls: Urls::Blog, files: Files::Cdn, ..FORGE };
const SMALL: Site = Site { workers: 4, costly: 0.4, ..FORGE };
const FAST: Site = Site { urls: Urls::Blog, workers: 2, costly: 0.002, ..WEB_SERVER };
const WEB_SERVER: Site = Site { files: Files::WebServer, ..FORGE };

fn calm(name: &str, about: &str, site: Site) -> Scenario {
    Scenario::new(name, about, site)
        .at_least(&[(Regulars, 0.98), (Newcomers, 0.98), (Services, 0.98)])
        .at_most(&[(Asked, 0.0), (Tested, 0.0), (Miscount, 0.05), (Mistime, 0.05)])
}

fn crowd(name: &str, about: &str, site: Site, crowd: Crowd) -> Scenario {
    let scenario = calm(name, about, site).with(|it| it.crowd = Some(crowd));
    scenario.at_least(&[(Figure::Crowd, 0.98)]).at_most(&[(Tested, 0.1)])
}

fn siege(name: &str, about: &str, site: Site, swarm: Swarm) -> Scenario {
    let scenario = calm(name, about, site).with(|it| it.swarm = Some(swarm));
    scenario.at_least(&[(Newcomers, 0.95), (Figure::Work, 0.9)]).at_most(&[
        (Figure::Work, 1.3),
        (Mistime, 0.1),
        (Asked, 0.1),
        (Tested, 0.3),
        (Figure::Swarm, 0.2),
    ])
}

/// It takes a while to find the challenge that stops real browsers.
fn long_siege(name: &str, about: &str, site: Site, swarm: Swarm) -> Scenario {
    siege(name, about, site, swarm).timed(20.0, 35.0, 12.0).at_most(&[(Asked, 0.15)])
}

/// A swarm that is never proven is not called one.
const UNPROVEN: [(Figure, f64); 3] = [(Figure::Swarm, 1.0), (Miscount, 1.0), (Mistime, 1.0)];

/// One reader a minute, and no regulars.
fn tiny(scenario: Scenario, length: f64) -> Scenario {
    let scenario = scenario.with(|it| it.pace = 1.0 / 300.0).timed(2.0 * HOUR, length, 10.0);
    scenario.at_least(&[(Regulars, 0.0)])
}

fn behind(front: Front) -> impl Fn(&mut Scenario) {
    move |it| it.setting.front = front
}

fn grace(seconds: f64) -> impl Fn(&mut Scenario) {
    move |it| it.setting.crowd_grace = seconds
}

fn hesitating(scenario: &mut Scenario) {
    scenario.setting.people_hesitate = true;
}

fn fleet() -> Swarm {
    Swarm { load: 3.0, skill: Skill::Scripts, agents: 1, loads_parts: true, ..Swarm::default() }
}

/// Days without a swarm.
pub fn crowds() -> Vec<Scenario> {
    use Crowd::{Of, Once};
    let readers = |name, about, load| crowd(name, about, BLOG, Of(load, Act::Reader));
    let rush = |name, about| {
        crowd(name, about, FORGE, Of(1.5, Act::Buyer))
            .with(grace(PATIENCE))
            .at_least(&[(Figure::Crowd, 0.35), (Newcomers, 0.8)])
            .at_most(&[(Asked, 0.8), (Tested, 0.8)])
    };
    let uploads = |name, about, is_signed_in| {
        crowd(name, about, SMALL, Once(Act::Uploads { is_signed_in })).with(grace(2.0))
    };
    vec![
        calm("calm", "nothing happens", FORGE),
        crowd(
            "slow",
            "pages take four times as long; 60 long polls",
            FORGE,
            Of(0.375, Act::SlowPoll),
        )
        .timed(20.0, 25.0, 6.0)
        .at_least(&[(Regulars, 0.92), (Newcomers, 0.9)]),
        crowd("hung", "the search hangs, and the rest is well", FORGE, Of(0.03, Act::DeadSearch))
            .at_least(&[(Figure::Crowd, 0.0)]),
        readers("readers", "a good day for a blog whose files come from a CDN", 0.2),
        readers("trio", "the same, over three gates", 0.2).with(|it| it.setting.gates = 3),
        readers("stripped", "the same, and a cache drops cookies", 0.25)
            .with(behind(Front::DropsCookies)),
        readers("queryless", "the same, and a cache drops queries", 0.25)
            .with(behind(Front::DropsQueries)),
        crowd("school", "a school behind one address", FORGE, Of(0.2, Act::Pupil)),
        crowd("gallery", "pages with 40 costly thumbnails", FORGE, Of(0.02, Act::Gallery))
            .at_least(&[(Figure::Crowd, 0.9)]),
        crowd("apps", "an app's users ask for more than is left", FORGE, Of(1.0, Act::App))
            .with(grace(5.0))
            .at_least(&[(Figure::Crowd, 0.65)]),
        crowd("build", "200 runners clone at once", FORGE, Once(Act::Build))
            .with(grace(PATIENCE))
            .at_least(&[(Regulars, 0.85), (Newcomers, 0.85), (Services, 0.85)]),
        rush("rush", "people ask for twice what is left, each for their own page"),
        rush("rush-hesitant", "the same, and they are slow to click or leave").with(hesitating),
        uploads("uploads", "a visitor sends 8 photos over a slow line", false),
        uploads("editor", "the same, signed in", true),
        tiny(calm("tiny", "one reader a minute", SMALL), 2.0 * HOUR),
        tiny(crowd("tabs", "one of them opens 21 costly tabs", SMALL, Once(Act::Tabs)), 900.0)
            .with(grace(5.0))
            .at_least(&[(Newcomers, 0.9), (Services, 0.9)])
            .at_most(&[(Tested, 0.0)]),
        tiny(
            crowd("tiny-readers", "a link brings 120 a minute", SMALL, Of(0.2, Act::Reader)),
            600.0,
        ),
        crowd("fast", "a good day for a site of 2 ms pages", FAST, Of(0.05, Act::Reader)),
        crowd("files", "a good day; files take no worker", WEB_SERVER, Of(0.5, Act::Reader)),
    ]
}

/// Swarms that run no scripts.
pub fn simple_swarms() -> Vec<Scenario> {
    let plain = Swarm::default;
    let posing = |name, about, guise| siege(name, about, FORGE, Swarm { guise, ..plain() });
    let on = |name, about, site| siege(name, about, site, plain());
    let untestable = |name, about, site, front| {
        long_siege(name, about, site, plain())
            .with(behind(front))
            .at_least(&[(Newcomers, 0.8)])
            .at_most(&UNPROVEN)
            .at_most(&[(Asked, 0.2)])
    };
    let jar = Swarm { skill: Skill::Cookies, pages: 5, ..plain() };
    let pulse = Swarm { load: 7.0, shape: Rc::new(|t| (t % 15.0 < 3.0).into()), ..plain() };
    let ramp = Swarm { shape: Rc::new(|t| (t / 40.0).powi(2)), ..plain() };
    let likeness = vec![Likeness::Browsers];
    let lookalike = Swarm { likeness, is_sloppy: true, retries: true, ..plain() };
    let bare = Site { files: Files::Cdn, ..FORGE };
    let lighter = |load| Swarm { load, ..plain() };
    vec![
        posing("script", "a browser's name over a library's headers", Guise::Script),
        posing("copycat", "a browser's exact headers, and no cookies", Guise::Browser),
        posing("fetch", "poses as a page's script", Guise::Fetch),
        posing("tool", "HTTP libraries under their own names", Guise::Tools(3)),
        posing("named", "a new crawler's name on each request", Guise::Named),
        posing("webhooks", "Python tools, while a new payment service posts", Guise::Tools(1))
            .with(|it| it.crowd = Some(Crowd::Of(0.025, Act::Webhook)))
            .with(grace(5.0))
            .at_least(&[(Figure::Crowd, 0.98)]),
        siege("trickle", "copycats that take only half of the site", FORGE, lighter(0.5))
            .timed(20.0, 25.0, 10.0)
            .at_most(&[(Figure::Swarm, 0.1), (Asked, 0.0)]),
        siege("jar", "keeps cookies and follows refreshes, five pages each", FORGE, jar)
            .timed(20.0, 35.0, 12.0),
        siege("pool", "600 addresses again and again", bare, Swarm { pool: 600, ..plain() })
            .at_most(&[(Mistime, 0.25)]),
        siege("pulse", "3 s on and 12 s off", FORGE, pulse)
            .timed(20.0, 48.0, 3.0)
            .at_least(&[(Regulars, 0.97), (Services, 0.97)]),
        siege("ramp", "grows for 40 s", FORGE, ramp).timed(20.0, 50.0, 3.0),
        on("streams", "copycats; the site streams", Site { serving: Serving::Streams, ..FORGE }),
        on("sheds", "copycats; the site answers 503", Site { serving: Serving::Sheds, ..FORGE }),
        on(
            "cores",
            "copycats; the site slows down",
            Site { serving: Serving::SharesCores, ..FORGE },
        ),
        on("files-siege", "copycats; files take no worker", WEB_SERVER),
        siege("lookalike", "people's browsers but for one header; retries", BLOG, lookalike),
        untestable("untestable", "copycats, and a cache drops cookies", FORGE, Front::DropsCookies),
        untestable(
            "queryless-siege",
            "copycats, and a cache drops queries",
            BLOG,
            Front::DropsQueries,
        ),
        tiny(siege("tiny-siege", "copycats; one reader a minute", SMALL, lighter(2.0)), 1_200.0)
            .at_least(&[(Newcomers, 0.9), (Services, 0.9)])
            .at_most(&[(Tested, 1.0)]),
        siege("fast-siege", "copycats on a site of 2 ms pages", FAST, lighter(1.5))
            .timed(20.0, 15.0, 3.0),
    ]
}

/// Swarms of real browsers.
pub fn browser_swarms() -> Vec<Scenario> {
    let fleet_on = |name, about, site| long_siege(name, about, site, fleet());
    let twin = Swarm { likeness: Likeness::ALL.into(), pages: 2, pause: 3.0, ..fleet() };
    let twins = |name, about, skill| {
        long_siege(name, about, BLOG, Swarm { skill, ..twin.clone() }).at_most(&[
            (Asked, 1.0),
            (Tested, 1.0),
            (Figure::Swarm, 0.3),
        ])
    };
    let varied = || Swarm { agents: 8, ..fleet() };
    let third = Swarm { skilled: 0.33, pages: 5, pause: 1.0, loads_parts: false, ..varied() };
    let shifting = Swarm { agents: 2, shifts: Some(8.0), ..fleet() };
    let sleepers = Swarm { pool: 100, sleeps: true, ..varied() };
    let clickers = Swarm { skill: Skill::Clicks, ..varied() };
    vec![
        fleet_on("fleet", "real browsers of one version solve everything", FORGE),
        fleet_on("fleet-hesitant", "the same; people are slow to click or leave", FORGE)
            .with(hesitating),
        fleet_on("fleet-files", "the same; files take no worker", WEB_SERVER),
        fleet_on("pair", "the same, against two gates", FORGE).with(|it| it.setting.gates = 2),
        fleet_on("chronic", "the fleet is there before the gate starts", FORGE)
            .timed(0.0, 50.0, 25.0)
            .at_most(&[(Asked, 0.7), (Tested, 0.7)]),
        long_siege("third", "a third solve proofs of work; five pages each", FORGE, third),
        long_siege("shifting", "a fleet that changes its looks every 8 s", BLOG, shifting),
        long_siege("sleepers", "100 browsers that behaved like people until now", FORGE, sleepers),
        twins(
            "twin",
            "like the site's people in every trait, but presses no button",
            Skill::Scripts,
        ),
        twins("twin-hesitant", "the same; people are slow to click or leave", Skill::Scripts)
            .with(hesitating)
            .at_least(&[(Regulars, 0.95), (Newcomers, 0.75)]),
        long_siege("clickers", "presses buttons, but does not know the people", FORGE, clickers)
            .at_least(&[(Newcomers, 0.8)])
            .at_most(&UNPROVEN)
            .at_most(&[(Asked, 0.2)]),
        twins("perfect", "does all that people do; only regulars can be saved", Skill::Clicks)
            .at_least(&[(Newcomers, 0.0)])
            .at_most(&UNPROVEN),
    ]
}

/// Any site, with any crowd that it can bear or any swarm.
pub fn drawn(seed: u64) -> Scenario {
    // The run itself is seeded with `seed`, and should not repeat these draws.
    fastrand::seed(!seed);
    let (workers, costly) = any(&[(4, 0.2), (8, 0.2), (8, 0.4), (16, 0.4), (3, 0.06)]);
    let urls = any(&[Urls::Forge, Urls::Catalogue, Urls::Blog]);
    let unusual = any(&[Serving::SharesCores, Serving::Streams, Serving::Sheds]);
    let serving = any(&[Serving::Queues, unusual]);
    let files = any(&[
        Files::Workers,
        Files::Workers,
        Files::WebServer,
        Files::Cdn,
        Files::Cdn,
        Files::Cdn,
    ]);
    let site = Site { urls, workers, costly, serving, files };
    let place = format!("{urls:?} {workers}x{costly}s {serving:?} files:{files:?}");
    let scenario = if chance(0.25) {
        let act = any(&[Act::Reader, Act::Pupil, Act::App, Act::Fan, Act::Preview]);
        let load = if matches!(act, Act::Reader | Act::Pupil) { 0.15 } else { 0.25 };
        crowd("drawn", &format!("{act:?}s on {place}"), site, Crowd::Of(load, act))
            .at_least(&[(Figure::Crowd, 0.95), (Newcomers, 0.95)])
    } else {
        let swarm = any_swarm();
        long_siege("drawn", &format!("{} on {place}", describe(&swarm)), site, swarm)
            .at_least(&[(Newcomers, 0.9)])
            .at_most(&[(Asked, 0.3), (Tested, 0.4), (Figure::Swarm, 0.25), (Mistime, 1.0)])
    };
    scenario.with(|it| it.seed = seed).at_least(&[(Regulars, 0.95), (Services, 0.95)])
}

fn any_swarm() -> Swarm {
    let other = any(&[Guise::Script, Guise::Fetch, Guise::Tools(3), Guise::Named]);
    Swarm {
        load: between(1.5, 4.0),
        guise: any(&[Guise::Browser, Guise::Browser, other]),
        skill: any(&[Skill::None, Skill::Cookies, Skill::Scripts]),
        skilled: any(&[0.33, 1.0]),
        agents: any(&[1, 3, 19]),
        likeness: some(fastrand::usize(..3), &Likeness::ALL[..4]),
        is_sloppy: chance(0.2),
        pages: any(&[1, 1, 3, 5]),
        pause: any(&[0.0, 1.0, 3.0]),
        loads_parts: chance(0.4),
        retries: chance(0.2),
        pool: any(&[0, 0, 0, 500]),
        shifts: any(&[None, None, Some(10.0)]),
        ..Swarm::default()
    }
}

fn describe(swarm: &Swarm) -> String {
    let Swarm { load, guise, skill, skilled, agents, likeness, pages, pause, .. } = swarm;
    let flags = [
        (swarm.is_sloppy, " sloppy"),
        (swarm.loads_parts, " parts"),
        (swarm.retries, " retries"),
        (swarm.pool > 0, " pool"),
        (swarm.shifts.is_some(), " shifts"),
    ];
    let flags: String = flags.iter().filter(|flag| flag.0).map(|flag| flag.1).collect();
    format!(
        "{load:.1}x {guise:?} {skill:?}:{skilled} agents:{agents} like:{likeness:?} \
         pages:{pages}/{pause}s{flags}"
    )
}
