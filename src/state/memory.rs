//! The store in this process's memory.

use std::future::ready;
use std::sync::Arc;

use super::sanctions::{Sanctions, Term};
use super::store::{Store, Take};
use super::table::Table;
use crate::engine::limit::{Budget, Pool};
use crate::engine::policy::{Sanction, Subject};
use crate::engine::time::Moment;

pub struct Memory {
    bounded: Table,
    short_lived: Table,
    client_chosen: Table,
    pub sanctions: Sanctions,
}

impl Memory {
    /// Takes the row counts of the small tables and of the large one.
    pub fn new(few: usize, many: usize) -> Self {
        let [bounded, short_lived, client_chosen] = [few, few, many].map(Table::new);
        Self { bounded, short_lived, client_chosen, sanctions: Sanctions::default() }
    }

    /// Lets `change` move the time at which a budget is full again.
    pub fn update<R>(&self, budget: &Budget, change: impl FnOnce(&mut Moment) -> R) -> R {
        let table = match budget.pool {
            Pool::Bounded => &self.bounded,
            Pool::ShortLived => &self.short_lived,
            Pool::ClientChosen => &self.client_chosen,
        };
        table.update(table.fingerprint((budget.scope, budget.quota.interval, &budget.key)), change)
    }
}

impl Store for Memory {
    fn take<'a>(&'a self, budget: &'a Budget, now: Moment) -> Take<'a> {
        Take::Left(ready(self.update(budget, |refilled_at| budget.quota.take(refilled_at, now))))
    }

    fn impose(&self, Sanction { subject, span, rule }: Sanction, now: Moment) {
        self.sanctions.impose(subject, Term { until: now.plus(span), rule }, now);
    }

    fn find(&self, subject: Subject, now: Moment) -> Option<Arc<str>> {
        self.sanctions.find(subject, now)
    }

    fn lift(&self, subject: Subject) {
        self.sanctions.lift(subject);
    }

    fn in_force(&self, now: Moment) -> Vec<(Subject, Term)> {
        self.sanctions.in_force(now)
    }

    fn health(&self) -> Option<Result<(), String>> {
        None
    }
}
