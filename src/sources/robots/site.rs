//! What the hosts of one site share, so that inventing a Host neither lifts the rules nor loads the site.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::key::Key;
use crate::engine::limit::Quota;
use crate::engine::robots::Robots;
use crate::engine::time::{Moment, SECOND};

/// For each [`Demand`], on hosts that the configuration does not name.
const FETCHES: Quota = Quota { interval: SECOND / 2, burst: 20 };
/// How long the site's copy may go unrefreshed before another host's replaces it.
const ABANDONED_AFTER: Duration = Duration::from_secs(600);

/// Why a fetch is wanted. Each has its own budget, so that new hosts cannot starve the others.
#[derive(Clone, Copy)]
pub enum Demand {
    NewHost,
    Refresh,
    SearchEngine,
}

pub struct SiteState {
    copy: Option<SiteCopy>,
    /// Closes when the fetch that was started last ends.
    pub latest_fetch: Option<watch::Receiver<()>>,
    refilled_at: [Moment; 3],
    since: Instant,
}

/// The file that stands in for hosts without one.
struct SiteCopy {
    key: Key,
    robots: Arc<Robots>,
    at: Instant,
}

impl SiteState {
    pub fn new() -> Self {
        Self {
            copy: None,
            latest_fetch: None,
            refilled_at: Default::default(),
            since: Instant::now(),
        }
    }

    pub fn copy(&self) -> Option<Arc<Robots>> {
        self.copy.as_ref().map(|copy| copy.robots.clone())
    }

    /// Takes one fetch from the budget. Named hosts and the host of the site's copy need none.
    pub fn may_fetch(&mut self, key: &Key, demand: Demand) -> bool {
        let now = Moment(self.since.elapsed().as_nanos() as u64);
        key.named
            || self.copy.as_ref().is_some_and(|copy| copy.key == *key)
            || FETCHES.take(&mut self.refilled_at[demand as usize], now).is_ok()
    }

    /// Takes note of a host's file, or that it has none. The first host with a file provides the
    /// site's copy, and a named host comes before others, so a client cannot swap it at will.
    pub fn fetched(&mut self, key: &Key, robots: Option<Arc<Robots>>) {
        let replaces = self.copy.as_ref().is_none_or(|copy| {
            let outranks = (key.named && !copy.key.named) || copy.at.elapsed() > ABANDONED_AFTER;
            copy.key == *key || (robots.is_some() && outranks)
        });
        if replaces {
            self.copy =
                robots.map(|robots| SiteCopy { key: key.clone(), robots, at: Instant::now() });
        }
    }
}
