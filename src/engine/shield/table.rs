//! A fixed-size table in which a flood of new keys cannot evict the protected ones.

use std::sync::OnceLock;

use parking_lot::Mutex;

const WAYS: usize = 6;
/// The other ways stay open to newcomers.
const PROTECTED_WAYS: usize = 4;

pub trait Entry: Copy + Default {
    fn is_protected(&self) -> bool;

    /// Among those that may go, the lowest goes first.
    fn worth(&self) -> u64;
}

/// With its lock, a row of 16-byte entries fills two cache lines. A tag of zero is an empty slot.
#[derive(Debug, Default)]
#[repr(align(128))]
struct Row<T>(Mutex<([u32; WAYS], [T; WAYS])>);

#[derive(Debug)]
pub struct Table<T> {
    /// Allocated on first use.
    rows: OnceLock<Box<[Row<T>]>>,
    row_count: usize,
}

impl<T: Entry> Table<T> {
    /// `row_count` is a power of two.
    pub fn new(row_count: usize) -> Self {
        Self { rows: OnceLock::new(), row_count }
    }

    /// Changes a key's entry, which starts as the default.
    pub fn upsert<R>(&self, key: u64, change: impl FnOnce(&mut T) -> R) -> R {
        let rows = self.rows.get_or_init(|| (0..self.row_count).map(|_| Row::default()).collect());
        let (tags, entries) = &mut *rows[key as usize % rows.len()].0.lock();
        let way = tags.iter().position(|&held| held == tag(key)).unwrap_or_else(|| {
            let is_full = entries.iter().filter(|one| one.is_protected()).count() > PROTECTED_WAYS;
            let evictable = (0..WAYS).filter(|&way| entries[way].is_protected() == is_full);
            let way = evictable.min_by_key(|&way| entries[way].worth()).unwrap_or_default();
            (tags[way], entries[way]) = (tag(key), T::default());
            way
        });
        change(&mut entries[way])
    }

    /// The protected entries, each with a key that leads to it.
    pub fn protected(&self) -> Vec<(u64, T)> {
        let of_row = |(index, row): (u64, &Row<T>)| {
            let (tags, entries) = *row.0.lock();
            tags.map(|tag| u64::from(tag) << 32 | index).into_iter().zip(entries)
        };
        let rows = (0..).zip(self.rows.get().into_iter().flatten());
        rows.flat_map(of_row).filter(|(_, entry)| entry.is_protected()).collect()
    }

    #[cfg(test)]
    pub fn bytes(&self) -> usize {
        self.rows.get().map_or(0, |rows| size_of_val(&**rows))
    }

    /// Changes a key's entry if there is one.
    pub fn update<R>(&self, key: u64, change: impl FnOnce(&mut T) -> R) -> Option<R> {
        let (tags, entries) = &mut *self.rows.get()?[key as usize % self.row_count].0.lock();
        let way = tags.iter().position(|&held| held == tag(key))?;
        Some(change(&mut entries[way]))
    }
}

fn tag(key: u64) -> u32 {
    (key >> 32) as u32 | 1
}
