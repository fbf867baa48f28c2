//! The store in this process's memory.

use std::future::ready;
use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::RandomState;

use super::sanctions::Sanctions;
use super::store::{Store, Take};
use crate::engine::limit::{Budget, Pool};
use crate::engine::policy::{Sanction, Subject, Term};
use crate::engine::time::Moment;
use crate::engine::visitors::Table;

/// How long an unban is remembered, and so the slowest budget whose debt it forgives.
const PARDON: Duration = Duration::from_secs(31 * 86_400);

pub struct Memory {
    bounded: Table<Moment>,
    short_lived: Table<Moment>,
    client_chosen: Table<Moment>,
    /// When each unban is forgotten.
    pardons: Table<Moment>,
    hasher: RandomState,
    pub sanctions: Sanctions,
}

impl Memory {
    /// Takes the row counts of the small tables and of the large one.
    pub fn new(few: usize, many: usize) -> Self {
        let [bounded, short_lived, client_chosen, pardons] = [few, few, many, few].map(Table::new);
        Self {
            bounded,
            short_lived,
            client_chosen,
            pardons,
            hasher: RandomState::default(),
            sanctions: Sanctions::default(),
        }
    }

    /// Lets `change` move the time at which a budget is full again.
    pub fn update<R>(
        &self,
        budget: &Budget,
        now: Moment,
        change: impl FnOnce(&mut Moment) -> R,
    ) -> R {
        let table = match budget.pool {
            Pool::Bounded => &self.bounded,
            Pool::ShortLived => &self.short_lived,
            Pool::ClientChosen => &self.client_chosen,
        };
        let key = self.hasher.hash_one((budget.scope, budget.quota.interval, &budget.key));
        table.upsert(key, now, change)
    }
}

impl Store for Memory {
    fn take<'a>(&'a self, budget: &'a Budget, now: Moment) -> Take<'a> {
        Take::Left(ready(
            self.update(budget, now, |refilled_at| budget.quota.take(refilled_at, now)),
        ))
    }

    fn peek<'a>(&'a self, budget: &'a Budget, now: Moment) -> Take<'a> {
        let mut refilled_at = self.update(budget, now, |refilled_at| *refilled_at);
        Take::Left(ready(budget.quota.take(&mut refilled_at, now)))
    }

    fn impose(&self, Sanction { subject, span, rule }: Sanction, now: Moment) {
        self.sanctions.impose(subject, Term { until: now.plus(span), rule }, now);
    }

    fn find(&self, subject: Subject, now: Moment) -> Option<Term> {
        self.sanctions.find(subject, now)
    }

    fn lift(&self, subject: Subject, at: Moment) {
        self.sanctions.lift(subject);
        self.pardons.upsert(self.hasher.hash_one(subject), at, |until| *until = at.plus(PARDON));
    }

    fn lifted_at(&self, subject: Subject, now: Moment) -> Option<Moment> {
        let until = self.pardons.get(self.hasher.hash_one(subject), now)?;
        Some(Moment(until.0 - PARDON.as_nanos() as u64))
    }

    fn in_force(&self, now: Moment) -> Vec<(Subject, Term)> {
        self.sanctions.in_force(now)
    }

    fn health(&self) -> Option<Result<(), String>> {
        None
    }
}
