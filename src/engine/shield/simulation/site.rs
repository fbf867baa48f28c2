//! A simulated site. It finishes work whose client has left.

use std::collections::VecDeque;

use fastrand::Rng;

#[derive(Clone, Copy)]
pub struct Site {
    pub workers: usize,
    /// Whether all requests share the workers as they would a processor, rather than queue for them.
    pub shares_cpu: bool,
    /// The seconds that a cheap and a costly page take.
    pub cheap: f64,
    pub costly: f64,
    /// The standard deviation of the logarithm of a request's time.
    pub noise: f64,
    pub has_digits: bool,
    /// False where a CDN serves them.
    pub has_parts: bool,
    /// Whether a web server in front of the workers answers for static files.
    pub serves_assets_apart: bool,
    /// Whether people ask for costly pages too, so that the shield has seen some.
    pub people_dig: bool,
}

pub const SITE: Site = Site {
    workers: 8,
    shares_cpu: false,
    cheap: 0.02,
    costly: 0.2,
    noise: 0.25,
    has_digits: true,
    has_parts: true,
    serves_assets_apart: false,
    people_dig: true,
};

impl Site {
    pub fn page(&self, is_costly: bool, random: &mut Rng) -> String {
        let mut name = |count: u64| match (random.u64(..count), self.has_digits) {
            (number, true) => format!("n{number}"),
            (number, false) => {
                number.to_string().bytes().map(|digit| char::from(digit + 49)).collect()
            }
        };
        let (project, topic, version) = (name(40), name(500), name(u64::MAX));
        match (is_costly, random.u8(..3)) {
            (true, 0) => format!("/code/{project}/annotate/{version}/lib/util.rs"),
            (true, 1) => format!("/code/{project}/change/{version}"),
            (true, _) => format!("/view?page={topic}&compare={version}"),
            (false, 0) => ["/".to_owned(), format!("/code/{project}")][random.usize(..2)].clone(),
            (false, 1) => format!("/code/{project}/tickets/{topic}"),
            (false, _) => format!("/view?page={topic}"),
        }
    }

    pub fn cost(&self, target: &str) -> f64 {
        match ["/annotate/", "/change/", "compare="].iter().any(|word| target.contains(word)) {
            true => self.costly,
            false if target.starts_with("/assets/") => 0.002,
            false => self.cheap,
        }
    }
}

/// The requests inside a site, each with the work that is left of it.
#[derive(Default)]
pub struct Workers(pub VecDeque<(usize, f64)>);

impl Workers {
    /// Works for so many seconds, and gives the requests that are done.
    pub fn work(&mut self, site: &Site, seconds: f64) -> Vec<usize> {
        let active = if site.shares_cpu { self.0.len() } else { site.workers };
        let speed = (site.workers as f64 / active as f64).min(1.0);
        self.0.iter_mut().take(active).for_each(|(_, left)| *left -= seconds * speed);
        let done = self.0.iter().take(active).filter(|(_, left)| *left <= 0.0);
        let done: Vec<_> = done.map(|(id, _)| *id).collect();
        if !done.is_empty() {
            self.0.retain(|(_, left)| *left > 0.0);
        }
        done
    }
}
