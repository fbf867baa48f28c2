//! A fixed-size table of deadlines.
//!
//! A new key takes the slot with the earliest deadline in its row. Mostly that has passed, and
//! nothing is lost. A flood of one-time keys thus evicts other one-time keys, never the latest deadlines,
//! which a general cache cannot promise.

use std::hash::{BuildHasher, Hash};
use std::sync::OnceLock;

use foldhash::quality::RandomState;
use parking_lot::Mutex;

use crate::engine::time::Moment;

/// With its lock, a row fills two cache lines, which no other row shares.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Row(Mutex<[Slot; 7]>);

#[derive(Clone, Copy, Debug, Default)]
struct Slot {
    fingerprint: u64,
    deadline: Moment,
}

#[derive(Debug)]
pub struct Table {
    /// Allocated on first use.
    rows: OnceLock<Box<[Row]>>,
    row_count: usize,
    /// Keyed, because clients choose what is hashed.
    hasher: RandomState,
}

impl Table {
    pub fn new(row_count: usize) -> Self {
        Self { rows: OnceLock::new(), row_count, hasher: RandomState::default() }
    }

    pub fn fingerprint(&self, key: impl Hash) -> u64 {
        self.hasher.hash_one(key)
    }

    /// Lets `change` move a key's deadline, which is the epoch for an unknown key.
    pub fn update<R>(&self, fingerprint: u64, change: impl FnOnce(&mut Moment) -> R) -> R {
        let rows = self.rows.get_or_init(|| (0..self.row_count).map(|_| Row::default()).collect());
        let mut row = rows[fingerprint as usize % rows.len()].0.lock();
        if let Some(slot) = row.iter_mut().find(|slot| slot.fingerprint == fingerprint) {
            return change(&mut slot.deadline);
        }
        let mut deadline = Moment::default();
        let result = change(&mut deadline);
        if let Some(slot) =
            row.iter_mut().min_by_key(|slot| slot.deadline).filter(|_| deadline.0 > 0)
        {
            *slot = Slot { fingerprint, deadline };
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_keys_does_not_evict_a_late_deadline() {
        let table = Table::new(4);
        let late = table.fingerprint("late");
        table.update(late, |deadline| *deadline = Moment(1_000_000));
        for key in 1..100_000 {
            table.update(table.fingerprint(key), |deadline| *deadline = Moment(key));
        }
        assert_eq!(table.update(late, |deadline| *deadline), Moment(1_000_000));
    }
}
