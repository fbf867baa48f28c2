//! What the gate remembers about clients. All of it has a cap.

pub mod sanctions;
mod table;

use std::hash::Hash;
use std::time::Duration;

use self::sanctions::{Sanctions, Term};
use self::table::Table;
use crate::engine::budget::{Budget, Pool};
use crate::engine::sanction::Sanction;
use crate::engine::time::Moment;

#[derive(Debug)]
pub struct State {
    named: Table,
    brief: Table,
    chosen: Table,
    /// When a crawler may come back to a page.
    visits: Table,
    pub sanctions: Sanctions,
}

impl State {
    /// About 9 MB when full.
    pub fn new() -> Self {
        Self::with_rows(1 << 11, 1 << 15)
    }

    /// Enough for one decision.
    pub fn scratch() -> Self {
        Self::with_rows(2, 2)
    }

    fn with_rows(few: usize, many: usize) -> Self {
        Self {
            named: Table::new(few),
            brief: Table::new(few),
            chosen: Table::new(many),
            visits: Table::new(many),
            sanctions: Sanctions::default(),
        }
    }

    pub fn impose(&self, sanction: Sanction, now: Moment) {
        self.sanctions.impose(
            sanction.subject,
            Term { until: now.plus(sanction.span), rule: sanction.rule },
            now,
        );
    }

    pub fn visit_key(&self, visit: impl Hash) -> u64 {
        self.visits.fingerprint(visit)
    }

    pub fn note_visit(&self, key: u64, next_at: Moment) {
        self.visits.update(key, |deadline| *deadline = next_at);
    }

    /// How long the page's `Revisit-After` has yet to run.
    pub fn revisit_wait(&self, key: u64, now: Moment) -> Option<Duration> {
        self.visits.update(key, |deadline| deadline.0.checked_sub(now.0)).map(Duration::from_nanos)
    }

    /// Takes one request from a budget, or says how long to wait.
    pub fn take(&self, budget: &Budget, now: Moment) -> Result<(), Duration> {
        let table = match budget.pool {
            Pool::Named => &self.named,
            Pool::Brief => &self.brief,
            Pool::Chosen => &self.chosen,
        };
        let key = (budget.scope, budget.quota.interval, &budget.holder);
        table.update(table.fingerprint(key), |paid_until| budget.quota.take(paid_until, now))
    }
}
