//! The scenarios, and the tests that play them.

mod minutes;
mod weeks;

use std::env::var;
use std::ops::RangeInclusive;

use super::scenario::{Scenario, report};
use super::score::Figure;

type Group = fn() -> Vec<Scenario>;

const MADE_UP: [(&str, Group); 5] = [
    ("crowds", minutes::crowds),
    ("swarms", minutes::simple_swarms),
    ("browsers", minutes::browser_swarms),
    ("days", weeks::made_up_audiences),
    ("days", weeks::made_up_swarms),
];

fn assert_all_pass(scenarios: &[Scenario]) {
    assert_eq!(report(scenarios, None), 0, "the table marks each miss with a `!`");
}

#[test]
fn crowds_are_served_and_never_called_a_siege() {
    assert_all_pass(&minutes::crowds());
}

#[test]
fn people_are_served_under_simple_swarms() {
    assert_all_pass(&minutes::simple_swarms());
}

#[test]
fn people_are_served_under_swarms_of_browsers() {
    assert_all_pass(&minutes::browser_swarms());
}

#[test]
fn an_audience_is_left_alone_for_days_even_if_it_grows() {
    assert_all_pass(&weeks::made_up_audiences());
}

#[test]
fn a_lasting_swarm_never_becomes_usual() {
    assert_all_pass(&weeks::made_up_swarms());
}

#[test]
#[ignore = "needs CRAWLGATE_DATA and an optimised build"]
fn a_real_audience_is_left_alone_for_weeks_even_if_it_grows() {
    assert_all_pass(&weeks::real_audiences());
}

#[test]
#[ignore = "needs CRAWLGATE_DATA and an optimised build"]
fn a_real_swarm_never_becomes_usual() {
    assert_all_pass(&weeks::real_swarms());
}

#[test]
fn a_seed_decides_a_run() {
    let play = |seed| select("hung")[0].clone().with(|it| it.seed = seed).play(None);
    assert!(play(1) == play(1) && play(1) != play(2));
}

#[test]
fn without_a_gate_only_a_swarm_keeps_people_from_their_pages() {
    let served = |name| {
        let scenario = select(name)[0].clone().with(|it| it.setting.gates = 0);
        scenario.play(None).share(Figure::Newcomers)
    };
    assert!(served("calm") > 0.99 && served("copycat") < 0.05);
}

/// Prints a table of the scenarios in `SIM`: names, groups, or seeds of drawn ones such as `1-60`.
///
/// `SIM_SEEDS=1-3` plays each named one with those seeds, `SIM_GATES=0` leaves the gate out, and
/// `SIM_TRACE=1` prints the status that many seconds apart.
#[test]
#[ignore = "a tool for changing the shield"]
fn table() {
    let seeds = var("SIM_SEEDS").map_or(1..=1, |text| range(&text).expect("SIM_SEEDS is a range"));
    let mut scenarios = Vec::new();
    for word in var("SIM").unwrap_or("crowds swarms browsers".into()).split_whitespace() {
        if let Some(drawn) = range(word) {
            scenarios.extend(drawn.map(minutes::drawn));
            continue;
        }
        for scenario in select(word) {
            scenarios.extend(seeds.clone().map(|seed| scenario.clone().with(|it| it.seed = seed)));
        }
    }
    if let Ok(gates) = var("SIM_GATES") {
        scenarios.iter_mut().for_each(|it| it.setting.gates = gates.parse().unwrap());
    }
    report(&scenarios, var("SIM_TRACE").ok().map(|seconds| seconds.parse().unwrap()));
}

fn range(text: &str) -> Option<RangeInclusive<u64>> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    Some(first.parse().ok()?..=last.parse().ok()?)
}

fn select(word: &str) -> Vec<Scenario> {
    let real: [(_, Group); _] = [("weeks", weeks::real_audiences), ("weeks", weeks::real_swarms)];
    let groups = if word.starts_with("weeks") { &real[..] } else { &MADE_UP };
    let mut found = Vec::new();
    for (group, scenarios) in groups {
        found.extend(scenarios().into_iter().filter(|it| *group == word || it.name == word));
    }
    assert!(!found.is_empty(), "no scenario or group is named `{word}`");
    found
}
