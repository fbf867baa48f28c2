//! Those whom a front should protect. They are the same for every front.

use std::ops::Range;
use std::sync::Arc;

use fastrand::Rng;

use crate::site::App;
use crate::support::audience::{Visit, arrivals, person, referer};

const REGULARS: usize = 20;
// Shares of all page loads.
const BY_REGULARS: f64 = 0.25;
const FIRST_PAGES: f64 = 0.5;
/// After so many seconds, every other newcomer follows a link.
const READING: f64 = 4.0;

/// One in ten is a page such as the swarm wants.
pub fn page(app: &impl App, random: &mut Rng) -> String {
    if random.u8(..10) == 0 { app.costly_page(random) } else { app.popular_page(random) }
}

/// Newcomers' first pages, and all other page loads. Together they come at this rate.
pub fn visits(app: &impl App, rate: f64, span: Range<f64>) -> (Vec<Visit>, Vec<Visit>) {
    let random = &mut Rng::with_seed(1);
    let (mut first, mut later) = (Vec::new(), Vec::new());
    for at in arrivals(random, rate * FIRST_PAGES, span.clone()) {
        let (visitor, target) = (Arc::new(person(random)), page(app, random));
        if random.bool() && at + READING < span.end {
            let (visitor, referer) = (visitor.clone(), Some(target.clone()));
            later.push(Visit { at: at + READING, visitor, target: page(app, random), referer });
        }
        first.push(Visit { at, visitor, target, referer: referer(random) });
    }
    let regulars: Vec<_> = (0..REGULARS).map(|_| Arc::new(person(random))).collect();
    for at in arrivals(random, rate * BY_REGULARS, span) {
        let visitor = random.choice(&regulars).unwrap().clone();
        let referer = random.bool().then(|| app.popular_page(random));
        later.push(Visit { at, visitor, target: page(app, random), referer });
    }
    (first, later)
}
