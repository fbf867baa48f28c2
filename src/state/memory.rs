//! Budgets, bans and visits in this process's memory.

use std::hash::BuildHasher;
use std::time::Duration;

use foldhash::quality::RandomState;

use super::sanctions::Sanctions;
use crate::engine::limit::{Budget, Pool};
use crate::engine::policy::Subject;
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
    /// When a crawler may come back to a page. Never shared.
    pub visits: Table<Moment>,
    hasher: RandomState,
    pub sanctions: Sanctions,
}

/// Rows of a small table and of a large one, for 16,384 and 262,144 slots. All come to about 8 MB.
const FEW: usize = 1 << 11;
const MANY: usize = 1 << 15;

impl Default for Memory {
    fn default() -> Self {
        Self {
            bounded: Table::new(FEW),
            short_lived: Table::new(FEW),
            client_chosen: Table::new(MANY),
            pardons: Table::new(FEW),
            visits: Table::new(MANY),
            hasher: RandomState::default(),
            sanctions: Sanctions::default(),
        }
    }
}

impl Memory {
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

    pub fn lift(&self, subject: Subject, at: Moment) {
        self.sanctions.lift(subject);
        self.pardons.upsert(self.hasher.hash_one(subject), at, |until| *until = at.plus(PARDON));
    }

    pub fn lifted_at(&self, subject: Subject, now: Moment) -> Option<Moment> {
        let until = self.pardons.get(self.hasher.hash_one(subject), now)?;
        Some(Moment(until.0 - PARDON.as_nanos() as u64))
    }
}
