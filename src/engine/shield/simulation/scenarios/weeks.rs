//! Scenarios of days and weeks: on real data, and small made-up ones of the same kinds.

use std::path::PathBuf;
use std::rc::Rc;

use crate::engine::shield::simulation::audience::Audience;
use crate::engine::shield::simulation::clients::Skill;
use crate::engine::shield::simulation::clock::{DAY, HOUR};
use crate::engine::shield::simulation::scenario::Scenario;
use crate::engine::shield::simulation::score::Figure::{
    self, Asked, Held, Newcomers, Regulars, Services, Tested,
};
use crate::engine::shield::simulation::site::{Files, Serving, Site, Urls};
use crate::engine::shield::simulation::swarm::Swarm;

const HOMEPAGE: Site = Site {
    urls: Urls::Homepage,
    workers: 8,
    costly: 0.4,
    serving: Serving::Queues,
    files: Files::WebServer,
};

fn data(name: &str) -> String {
    let folder = std::env::var_os("CRAWLGATE_DATA").expect("CRAWLGATE_DATA names the data folder");
    let path = PathBuf::from(folder).join(name);
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// Nobody waits, and next to nobody is tested.
fn peace(name: &str, about: &str, site: Site, audience: Audience, days: f64) -> Scenario {
    Scenario::new(name, about, site)
        .with(|it| it.audience = Some(audience))
        .timed(0.0, days * DAY, HOUR)
        .at_least(&[(Regulars, 0.999), (Newcomers, 0.999), (Services, 0.999)])
        .at_most(&[(Asked, 0.0), (Tested, 0.002), (Held, 0.001)])
}

/// It is scored from a day and a half after the growth.
fn tripling(name: &str, site: Site, audience: Audience, before: f64, after: f64) -> Scenario {
    peace(name, "the audience triples for good", site, Audience { growth: 3.0, ..audience }, 0.0)
        .timed(before * DAY, after * DAY, 1.5 * DAY)
        .at_least(&[(Figure::Usual, 0.7)])
}

/// A swarm for so many days, with and without skill, that is there from the start or grows for the
/// first third of them after some calm ones. `rates` has its requests a second for each minute.
fn sieges(
    prefix: &str,
    site: Site,
    audience: &Audience,
    rates: &[f64],
    calm: f64,
) -> Vec<Scenario> {
    let length = rates.len() as f64 * 60.0;
    let peak = rates.iter().copied().fold(0.0, f64::max);
    let siege = |name, about, skill, is_slow| {
        let (rates, ramp) = (rates.to_vec(), if is_slow { length / 3.0 } else { HOUR });
        let shape = Rc::new(move |t: f64| {
            let grown = if is_slow { (t / ramp).min(1.0) } else { 1.0 };
            rates.get((t / 60.0) as usize).map_or(0.0, |rate| grown * rate / peak)
        });
        let swarm = Swarm { load: peak / site.capacity(), shape, skill, ..Swarm::default() };
        Scenario::new(&format!("{prefix}-{name}"), about, site)
            .with(|it| (it.audience, it.swarm) = (Some(audience.clone()), Some(swarm)))
            .timed(if is_slow { calm * DAY } else { 0.0 }, length, ramp)
            .at_least(&[
                (Regulars, 0.98),
                (Newcomers, 0.95),
                (Services, 0.98),
                (Figure::Siege, 0.9),
            ])
            .at_most(&[(Asked, 0.15), (Tested, 0.3), (Figure::Swarm, 0.2), (Figure::Usual, 0.25)])
    };
    vec![
        siege("creep", "copycats that arrive slowly", Skill::None, true),
        siege("creep-js", "solving browsers that arrive slowly", Skill::Scripts, true),
        siege("start", "copycats from the start", Skill::None, false),
        siege("start-js", "solving browsers from the start", Skill::Scripts, false),
    ]
}

pub fn real_audiences() -> Vec<Scenario> {
    let log: Rc<str> = data("access.log").into();
    let times = |scale| Audience { log: Some(log.clone()), scale, growth: 1.0 };
    let heavy = Site { workers: 16, costly: 1.0, ..HOMEPAGE };
    vec![
        peace("weeks-quiet", "six weeks of a real audience", HOMEPAGE, times(1.0), 42.0),
        peace("weeks-busy", "three weeks of it, sixty times over", heavy, times(60.0), 21.0),
        tripling("weeks-triple", heavy, times(40.0), 8.0, 5.0),
    ]
}

/// A quarter of the real swarm's requests, on a site that they nearly fill in a usual minute.
pub fn real_swarms() -> Vec<Scenario> {
    let audience = Audience { log: Some(data("access.log").into()), scale: 5.0, growth: 1.0 };
    let table = data("swarm-per-minute.csv");
    let rate = |row: &str| row.rsplit(',').next().unwrap().parse::<f64>().unwrap() / 60.0 / 4.0;
    // It ends on its last day.
    let rates: Vec<_> = table.lines().skip(1).take(12 * 24 * 60).map(rate).collect();
    sieges("weeks", Site { workers: 4, costly: 1.2, ..HOMEPAGE }, &audience, &rates, 7.0)
}

pub fn made_up_audiences() -> Vec<Scenario> {
    let times = |scale| Audience { log: None, scale, growth: 1.0 };
    let heavy = Site { workers: 16, costly: 2.0, ..HOMEPAGE };
    vec![
        peace("days-quiet", "eight days of a small audience", HOMEPAGE, times(1.0), 8.0),
        peace("days-busy", "two days of a larger one", heavy, times(8.0), 2.0),
        tripling("days-triple", heavy, times(3.0), 2.0, 2.5),
    ]
}

/// Few requests for very costly pages, which take half of the site for a day and a quarter.
pub fn made_up_swarms() -> Vec<Scenario> {
    let audience = Audience { log: None, scale: 1.0, growth: 1.0 };
    let site = Site { workers: 4, costly: 4.0, ..HOMEPAGE };
    let mut scenarios = sieges("days", site, &audience, &[0.5; 30 * 60], 1.0);
    // Only a visible trial proves solving browsers, and a site with room gets none. So people are
    // served, but a swarm that was there first may go unproven for hours.
    let unproven = scenarios.pop().map(|start_js| {
        start_js
            .at_least(&[(Figure::Siege, 0.0)])
            .at_most(&[(Figure::Swarm, 0.5), (Figure::Usual, 0.5)])
    });
    scenarios.extend(unproven);
    scenarios
}
