//! What is remembered of each visitor, and the standing that follows.
//!
//! A visitor is an address with a User-Agent. A pass, or a cookie that the site was seen to issue, is
//! an alias for one, so it carries the same record to another network and never brings a fresh one.

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{LazyLock, OnceLock};

use foldhash::SharedSeed;
use foldhash::quality::{RandomState, SeedableRandomState};
use serde::{Deserialize, Serialize};

use super::past::Past as Visitor;
use super::table::{Entry, Table};
use crate::engine::time::Moment;

/// An alias that moves between addresses more often than this within a minute is being shared.
const MAX_MOVES: u8 = 6;

#[derive(Clone, Copy, Debug, Default)]
struct Alias {
    /// Zero once it is void, since more than one visitor holds it.
    visitor: u64,
    /// A hash of the address that it was last seen at.
    address: u16,
    minute: u16,
    moves: u8,
    is_set: bool,
    signs_in: bool,
    /// Whether it outlasts a flood of new aliases.
    is_protected: bool,
}

/// Who holds an alias.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holder {
    pub visitor: u64,
    pub is_signed_in: bool,
}

/// 12 MB when both tables are in use: 260,000 known visitors, and half as many others.
#[derive(Debug)]
pub struct Visitors {
    records: Table<Visitor>,
    aliases: Table<Alias>,
    has_sign_ins: AtomicBool,
    /// Seeded, because clients choose what is hashed.
    hasher: OnceLock<(u64, SeedableRandomState)>,
}

/// The known visitors and their aliases, as they are stored.
#[derive(Default, Serialize, Deserialize)]
pub struct StoredVisitors {
    seed: u64,
    /// The key, when it was first and last seen, and whether it has had a page and loaded parts.
    known: Vec<(u64, u32, u32, bool, bool)>,
    /// The key, its visitor, its last minute, and whether it signs in.
    aliases: Vec<(u64, u64, u16, bool)>,
}

impl Entry for Visitor {
    fn is_protected(&self) -> bool {
        self.is_known
    }

    fn worth(&self) -> u64 {
        u64::from(self.last_seen)
    }
}

impl Entry for Alias {
    fn is_protected(&self) -> bool {
        self.is_protected
    }

    fn worth(&self) -> u64 {
        u64::from(self.is_set) << 16 | u64::from(self.minute)
    }
}

impl Default for Visitors {
    fn default() -> Self {
        Self {
            records: Table::new(1 << 16),
            aliases: Table::new(1 << 15),
            has_sign_ins: false.into(),
            hasher: OnceLock::new(),
        }
    }
}

fn seeded(seed: u64) -> (u64, SeedableRandomState) {
    // foldhash wants it for good; it is 48 bytes for each gate that restores.
    (seed, SeedableRandomState::with_seed(seed, Box::leak(SharedSeed::from_u64(seed).into())))
}

impl Visitors {
    fn hasher(&self) -> &(u64, SeedableRandomState) {
        static OF_PROCESS: LazyLock<(u64, SeedableRandomState)> =
            LazyLock::new(|| seeded(RandomState::default().hash_one(0)));
        self.hasher.get_or_init(|| OF_PROCESS.clone())
    }

    pub fn key(&self, identity: impl Hash) -> u64 {
        self.hasher().1.hash_one(identity)
    }

    pub fn stored(&self) -> StoredVisitors {
        let known = |(key, one): (u64, Visitor)| (key, 0, one.last_seen, true, true);
        let alias = |(key, one): (u64, Alias)| (key, one.visitor, one.minute, one.signs_in);
        StoredVisitors {
            seed: self.hasher().0,
            known: self.records.protected().into_iter().map(known).collect(),
            aliases: self.aliases.protected().into_iter().map(alias).collect(),
        }
    }

    /// Comes before the first key is made.
    pub fn restore(&self, stored: StoredVisitors) {
        self.hasher.get_or_init(|| seeded(stored.seed));
        for (key, _, last_seen, ..) in stored.known {
            let known = Visitor { last_seen, is_known: true, ..Visitor::default() };
            self.with(key, |visitor| *visitor = known);
        }
        for (key, visitor, minute, signs_in) in stored.aliases {
            self.has_sign_ins.fetch_or(signs_in, Relaxed);
            let known = Alias {
                visitor,
                minute,
                signs_in,
                is_set: true,
                is_protected: true,
                ..Alias::default()
            };
            self.aliases.upsert(key, |alias| *alias = known);
        }
    }

    /// Changes a visitor's record, which starts empty.
    pub fn with<R>(&self, visitor: u64, change: impl FnOnce(&mut Visitor) -> R) -> R {
        self.records.upsert(visitor, change)
    }

    pub fn peek(&self, visitor: u64) -> Option<Visitor> {
        self.records.update(visitor, |record| *record)
    }

    /// Whether anyone has signed in. Until then a known visitor's cookies need no look.
    pub fn has_sign_ins(&self) -> bool {
        self.has_sign_ins.load(Relaxed)
    }

    /// Notes that a visitor was given a pass or a cookie. A value that two are given is nobody's.
    pub fn issue(&self, alias: u64, holder: Holder, now: Moment) {
        let is_known = self.peek(holder.visitor).is_some_and(|record| record.is_known);
        if holder.is_signed_in {
            self.has_sign_ins.store(true, Relaxed);
        }
        self.aliases.upsert(alias, |alias| {
            if !alias.is_set {
                *alias = Alias { visitor: holder.visitor, is_set: true, ..Alias::default() };
            } else if alias.visitor != holder.visitor {
                alias.visitor = 0;
            }
            alias.signs_in |= holder.is_signed_in;
            (alias.minute, alias.is_protected) = (minute(now), is_known || alias.signs_in);
        });
    }

    /// Whom an alias was issued to, given the key of the address that shows it. The inner `None`
    /// is for one that is void.
    pub fn holder(&self, alias: u64, shown_by: u64, now: Moment) -> Option<Option<Holder>> {
        let is_known = |visitor| self.peek(visitor).is_some_and(|record| record.is_known);
        self.aliases.update(alias, |alias| {
            if alias.minute != minute(now) {
                (alias.minute, alias.moves) = (minute(now), 0);
            }
            if std::mem::replace(&mut alias.address, shown_by as u16) != shown_by as u16 {
                alias.moves = alias.moves.saturating_add(1);
            }
            let is_valid = alias.visitor != 0 && alias.moves <= MAX_MOVES;
            alias.is_protected = alias.is_protected || (is_valid && is_known(alias.visitor));
            is_valid.then_some(Holder { visitor: alias.visitor, is_signed_in: alias.signs_in })
        })
    }
}

fn minute(now: Moment) -> u16 {
    (now.seconds() / 60) as u16
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_million_strangers_fit_in_a_fixed_space_and_evict_nobody_known() {
        let visitors = Visitors::default();
        let known: Vec<_> = (0..10_000).map(|n| visitors.key(("known", n))).collect();
        for &key in &known {
            visitors.with(key, |visitor| visitor.is_known = true);
        }
        for n in 0..1_000_000_u64 {
            let (key, now) = (visitors.key(n), Moment(1 + n * 100_000));
            visitors.with(key, |visitor| visitor.note_page(now));
            visitors.issue(visitors.key((n, n)), Holder { visitor: key, is_signed_in: false }, now);
        }
        assert!(known.iter().all(|&key| visitors.peek(key).is_some_and(|one| one.is_known)));
        assert!(visitors.records.bytes() + visitors.aliases.bytes() <= 16 << 20);
    }
}
