//! A table of bounded size whose entries expire.
//!
//! A key has one row. There a new key takes the place of the entry that expires first, which mostly
//! has expired already. A flood of one-time keys thus evicts other one-time keys, never what lasts
//! longer or is protected, which a general cache cannot promise.

use std::sync::OnceLock;

use parking_lot::Mutex;

use crate::engine::time::Moment;

const WAYS: usize = 8;

/// The default is what a key has when the table holds nothing for it, and has expired.
pub trait Entry: Copy + Default {
    fn expiry(&self) -> Moment;

    /// Whether it goes only once its row holds nothing else.
    fn is_protected(&self) -> bool {
        false
    }
}

/// A deadline.
impl Entry for Moment {
    fn expiry(&self) -> Moment {
        *self
    }
}

#[derive(Debug, Default)]
struct Row<T> {
    tags: [u32; WAYS],
    /// Allocated on first use, so that a small site pays for few rows.
    entries: Option<Box<[T; WAYS]>>,
}

/// Its keys are hashes with a secret seed, because clients choose what is hashed.
#[derive(Debug)]
pub struct Table<T> {
    /// Allocated on first use.
    rows: OnceLock<Box<[Mutex<Row<T>>]>>,
    row_count: usize,
}

impl<T: Entry> Table<T> {
    /// `row_count` is a power of two.
    pub fn new(row_count: usize) -> Self {
        Self { rows: OnceLock::new(), row_count }
    }

    pub fn get(&self, key: u64, now: Moment) -> Option<T> {
        self.update(key, now, |entry| *entry)
    }

    /// Changes a key's entry if there is one.
    pub fn update<R>(&self, key: u64, now: Moment, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.rows.get()?[self.index(key)].lock().find(key, now).map(change)
    }

    /// Changes a key's entry, which starts as the default.
    pub fn upsert<R>(&self, key: u64, now: Moment, change: impl FnOnce(&mut T) -> R) -> R {
        let rows = self.rows.get_or_init(|| (0..self.row_count).map(|_| <_>::default()).collect());
        let mut row = rows[self.index(key)].lock();
        if let Some(entry) = row.find(key, now) {
            return change(entry);
        }
        let mut entry = T::default();
        let result = change(&mut entry);
        if entry.expiry() > now {
            row.insert(key, entry, now);
        }
        result
    }

    /// Every entry, with a key that leads to it.
    pub fn entries(&self, now: Moment) -> impl Iterator<Item = (u64, T)> {
        let of_row = |(index, row): (u64, &Mutex<Row<T>>)| {
            let row = row.lock();
            let keys = row.tags.map(|tag| u64::from(tag) << 32 | index);
            Some(keys.into_iter().zip(**row.entries.as_ref()?))
        };
        let entries = (0..).zip(self.rows.get().into_iter().flatten()).filter_map(of_row).flatten();
        entries.filter(move |(_, entry)| entry.expiry() > now)
    }

    /// Its size when every row is in use.
    #[cfg(test)]
    pub fn max_bytes(&self) -> usize {
        self.row_count * (size_of::<Mutex<Row<T>>>() + size_of::<[T; WAYS]>())
    }

    fn index(&self, key: u64) -> usize {
        key as usize & (self.row_count - 1)
    }
}

impl<T: Entry> Row<T> {
    fn way(&self, key: u64) -> Option<usize> {
        self.tags.iter().position(|&held| held == tag(key))
    }

    fn find(&mut self, key: u64, now: Moment) -> Option<&mut T> {
        let way = self.way(key)?;
        Some(&mut self.entries.as_mut()?[way]).filter(|entry| entry.expiry() > now)
    }

    fn insert(&mut self, key: u64, entry: T, now: Moment) {
        let own = self.way(key);
        let entries = self.entries.get_or_insert_default();
        let worth = |held: &T| (held.is_protected() && held.expiry() > now, held.expiry());
        let way = own.or_else(|| (0..WAYS).min_by_key(|&way| worth(&entries[way]))).unwrap_or(0);
        (self.tags[way], entries[way]) = (tag(key), entry);
    }
}

/// Never zero, which is an empty way's.
pub(super) fn tag(key: u64) -> u32 {
    (key >> 32) as u32 | 1
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_of_keys_does_not_evict_a_late_deadline_which_still_passes() {
        let (table, late) = (Table::new(1), Moment(1_000_000));
        table.upsert(0, Moment(0), |deadline| *deadline = late);
        for key in 1..1_000 {
            table.upsert(key << 33, Moment(0), |deadline| *deadline = Moment(key));
        }
        assert_eq!((table.get(0, Moment(1)), table.get(0, late)), (Some(late), None));
    }
}
