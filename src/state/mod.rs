//! What the gate remembers about clients. All of it has a cap.

mod table;

use std::time::Duration;

use self::table::Table;
use crate::engine::budget::{Budget, Pool};
use crate::engine::time::Moment;

#[derive(Debug)]
pub struct State {
    named: Table,
    brief: Table,
    chosen: Table,
}

impl State {
    /// About 5 MB when full.
    pub fn new() -> Self {
        Self { named: Table::new(1 << 11), brief: Table::new(1 << 11), chosen: Table::new(1 << 15) }
    }

    /// Enough for one decision.
    pub fn scratch() -> Self {
        Self { named: Table::new(2), brief: Table::new(2), chosen: Table::new(2) }
    }

    /// Takes one request from a budget, or says how long to wait.
    pub fn take(&self, budget: &Budget, now: Moment) -> Result<(), Duration> {
        let table = match budget.pool {
            Pool::Named => &self.named,
            Pool::Brief => &self.brief,
            Pool::Chosen => &self.chosen,
        };
        let key = (budget.scope, budget.quota.interval, &budget.holder);
        table.update(key, |paid_until| budget.quota.take(paid_until, now))
    }
}
