//! A site, its traffic and the targets for them, and how that is played and reported.

use std::fmt::Write;

use super::audience::Audience;
use super::clock::{self, DAY};
use super::people::{Crowd, Visitors, start_steady};
use super::score::{Figure, Score};
use super::site::Site;
use super::swarm::Swarm;
use super::world::{Front, GRACE, Setting, World};

#[derive(Clone)]
pub struct Scenario {
    pub name: String,
    pub about: String,
    pub seed: u64,
    pub setting: Setting,
    /// Of the steady traffic.
    pub pace: f64,
    /// Comes in place of the steady traffic.
    pub audience: Option<Audience>,
    pub crowd: Option<Crowd>,
    /// Without one, the shield must never call it a siege.
    pub swarm: Option<Swarm>,
    /// The least and the most for each figure.
    bounds: [(f64, f64); Figure::ALL.len()],
}

impl Scenario {
    pub fn new(name: &str, about: &str, site: Site) -> Self {
        let setting = Setting {
            site,
            front: Front::Nothing,
            gates: 1,
            people_hesitate: false,
            crowd_grace: GRACE,
            calm: 20.0,
            length: 25.0,
            settling: 3.0,
        };
        Self {
            name: name.into(),
            about: about.into(),
            seed: 1,
            setting,
            pace: (site.capacity() / 40.0).min(1.5),
            audience: None,
            crowd: None,
            swarm: None,
            bounds: [(0.0, f64::INFINITY); _],
        }
    }

    pub fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    pub fn timed(mut self, calm: f64, length: f64, settling: f64) -> Self {
        self.setting = Setting { calm, length, settling, ..self.setting };
        self
    }

    pub fn at_least(mut self, bounds: &[(Figure, f64)]) -> Self {
        bounds.iter().for_each(|&(figure, share)| self.bounds[figure as usize].0 = share);
        self
    }

    pub fn at_most(mut self, bounds: &[(Figure, f64)]) -> Self {
        bounds.iter().for_each(|&(figure, share)| self.bounds[figure as usize].1 = share);
        self
    }

    /// With a `trace_interval`, prints each gate's status that often.
    pub fn play(&self, trace_interval: Option<f64>) -> Score {
        fastrand::seed(self.seed);
        let world = World::new(self.setting);
        // A siege lasts longer than either interval, so none is missed.
        world.watch(if world.scored.end > DAY { 10.0 } else { 1.0 }, trace_interval);
        let visitors = Visitors::default();
        match &self.audience {
            Some(audience) => audience.start(&world),
            None => start_steady(&world, self.pace, visitors.clone()),
        }
        if let Some(crowd) = self.crowd {
            crowd.start(&world, visitors);
        }
        if let Some(swarm) = &self.swarm {
            swarm.start(&world);
        }
        clock::run();
        world.score.take()
    }

    /// Whether it met its targets, and its row of the table, with a `!` at each miss.
    fn judge(&self, mut score: Score) -> (bool, String) {
        let mut row = format!("{:17}{:5}", self.name, self.seed);
        let is_false_alarm = score.was_siege && self.swarm.is_none();
        let mut has_passed = !is_false_alarm;
        for (figure, (least, most)) in Figure::ALL.into_iter().zip(self.bounds) {
            let share = score.share(figure);
            let is_met = (least..=most).contains(&share);
            has_passed &= is_met;
            write!(row, "{:8.1}{}", 100.0 * share, if is_met { ' ' } else { '!' }).unwrap();
        }
        let alarm = if is_false_alarm { "!called a siege: " } else { "" };
        (has_passed, format!("{row}{:6.2}s  {alarm}{}", score.p95(), self.about))
    }
}

/// Plays them all, prints a table in per cent, and returns how many fell short.
pub fn report(scenarios: &[Scenario], trace_interval: Option<f64>) -> usize {
    let heads = Figure::ALL.map(|figure| format!("{:>8.8} ", format!("{figure:?}").to_lowercase()));
    println!("{:17} seed{}    p95", "", heads.concat());
    let mut failed = 0;
    for scenario in scenarios {
        let (has_passed, row) = scenario.judge(scenario.play(trace_interval));
        println!("{row}");
        failed += usize::from(!has_passed);
    }
    println!("{} passed, {failed} failed", scenarios.len() - failed);
    failed
}
