//! The known visitors and the sign-ins, as they are stored.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::aliases::{Alias, Rank};
use super::record::{KNOWN_SECONDS, Record, Shown, second};
use super::table::tag;
use super::{Visitors, seeded};
use crate::engine::time::Moment;

/// Times are in seconds since the epoch.
#[derive(Serialize, Deserialize)]
pub struct StoredVisitors {
    seed: u64,
    /// The key, and when it was last seen.
    known: Vec<(u64, u32)>,
    /// The key, and until when the app's word holds.
    signed_in: Vec<(u64, u32)>,
    /// The key, its visitor, and when it was last used.
    aliases: Vec<(u64, u64, u32, Rank)>,
}

/// Version 1, whose times wrap.
#[derive(Deserialize)]
pub struct StoredVisitors1 {
    seed: u64,
    /// The key, and when it was first and last seen, in tenths of a second.
    known: Vec<(u64, u32, u32, bool, bool)>,
    /// The key, its visitor, its last minute, and whether it signs in.
    aliases: Vec<(u64, u64, u16, bool)>,
}

impl StoredVisitors1 {
    /// Nothing expired in version 1, so everything has at least half of its life ahead.
    pub fn migrate(self, now: Moment) -> StoredVisitors {
        let tenths = (now.seconds() * 10) as u32;
        let known = self.known.into_iter().map(|(key, _, last_seen, ..)| {
            let age = (tenths.wrapping_sub(last_seen) as i32).max(0) as u32 / 10;
            (key, second(now).saturating_sub(age.min(KNOWN_SECONDS as u32 / 2)))
        });
        let (hasher, mut word) = (seeded(self.seed).1, Record::default());
        word.show(Shown::SignedIn, now);
        let (mut signed_in, mut aliases) = (Vec::new(), Vec::new());
        for (key, visitor, _, signs_in) in self.aliases {
            // The app's word was an alias.
            if signs_in && tag(key) == tag(hasher.hash_one(("signed in", visitor))) {
                signed_in.push((visitor, word.shown_until));
            } else {
                let rank = if signs_in { Rank::SignedIn } else { Rank::Known };
                aliases.push((key, visitor, second(now), rank));
            }
        }
        StoredVisitors { seed: self.seed, known: known.collect(), signed_in, aliases }
    }
}

impl Visitors {
    pub fn stored(&self, now: Moment) -> StoredVisitors {
        let (mut known, mut signed_in) = (Vec::new(), Vec::new());
        for (key, record) in self.records.entries(now) {
            known.extend(record.past.is_known.then_some((key, record.past.last_seen)));
            let is_signed_in = record.shown(now) == Some(Shown::SignedIn);
            signed_in.extend(is_signed_in.then_some((key, record.shown_until)));
        }
        let aliases = self.aliases.entries(now).filter(|(_, alias)| alias.rank > Rank::Stranger);
        let aliases = aliases.map(|(key, one)| (key, one.visitor, one.used_at, one.rank)).collect();
        StoredVisitors { seed: self.hasher().0, known, signed_in, aliases }
    }

    /// Comes before the first key is made.
    pub fn restore(&self, stored: StoredVisitors, now: Moment) {
        self.hasher.get_or_init(|| seeded(stored.seed));
        for (key, last_seen) in stored.known {
            self.with(key, now, |past| (past.is_known, past.last_seen) = (true, last_seen));
        }
        for (key, until) in stored.signed_in {
            self.privileges_until.fetch_max(until, Relaxed);
            self.records.upsert(key, now, |record| {
                (record.shown, record.shown_until) = (Some(Shown::SignedIn), until);
            });
        }
        for (key, visitor, used_at, rank) in stored.aliases {
            self.has_sign_ins.fetch_or(rank == Rank::SignedIn, Relaxed);
            let stored = Alias { visitor, used_at, rank, ..Alias::default() };
            self.aliases.upsert(key, now, |alias| *alias = stored);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_table_of_version_1_arrives_whole_and_is_stored_again() {
        let (now, visitors) = (Moment::from_seconds(1_900_000_000), Visitors::default());
        let keys = |rows: u64| (0..rows).flat_map(|row| (1..=6).map(move |way| way << 33 | row));
        let mut old = StoredVisitors1 {
            seed: 7,
            known: keys(1 << 16).map(|key| (key, 1, key as u32 * 65_521, true, true)).collect(),
            aliases: keys(1 << 15).map(|key| (key, key, key as u16, key % 2 == 0)).collect(),
        };
        old.aliases.push((seeded(7).1.hash_one(("signed in", 9_u64)), 9, 0, true));
        visitors.restore(old.migrate(now), now);
        assert!(keys(1 << 16).all(|key| visitors.peek(key, now).past.is_known));
        assert!(visitors.is_signed_in(9, now));

        let stored = visitors.stored(now);
        let sign_ins = stored.aliases.iter().filter(|alias| alias.3 == Rank::SignedIn).count();
        assert_eq!((stored.known.len(), stored.signed_in.len()), (6 << 16, 1));
        assert_eq!((stored.aliases.len(), sign_ins), (6 << 15, 3 << 15));
    }
}
