//! What is remembered of each visitor: an address with a User-Agent, at one site.
//!
//! The shield, conduct, waivers and the app's word share one expiring `record`. Passes and cookies are
//! `aliases` for it.

mod aliases;
mod asks;
mod record;
#[cfg_attr(not(feature = "redis"), allow(dead_code))]
mod shared;
mod stored;
mod table;
mod walk;

use std::hash::{BuildHasher, Hash};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{LazyLock, OnceLock};

use foldhash::SharedSeed;
use foldhash::quality::{RandomState, SeedableRandomState};
use parking_lot::Mutex;

use self::aliases::Alias;
#[cfg_attr(not(feature = "redis"), allow(unused_imports))]
pub use self::aliases::{Found, Holder, SIGN_IN_SECONDS};
use self::asks::Asks;
pub use self::record::{Conduct, Shown};
use self::record::{Record, second};
pub use self::stored::{StoredVisitors, StoredVisitors1};
pub use self::table::Table;
use self::walk::Walk;
use crate::engine::shield::Past;
use crate::engine::time::Moment;

/// At most 28 MB: 524,000 records, of which an eighth stay open to strangers, 262,000 aliases
/// and 16,000 each of walks and unanswered challenges.
#[derive(Debug)]
pub struct Visitors {
    records: Table<Record>,
    aliases: Table<Alias>,
    walks: Table<Walk>,
    asks: Table<Asks>,
    has_sign_ins: AtomicBool,
    /// The digests of sign-ins that other instances have yet to hear of. Set if there are others.
    outbox: OnceLock<Mutex<Vec<u64>>>,
    /// When the last waiver or word of the app ends. Most of the time there is none to look for.
    privileges_until: AtomicU32,
    /// Seeded, because clients choose what is hashed.
    hasher: OnceLock<(u64, SeedableRandomState)>,
}

impl Default for Visitors {
    /// A stored key keeps only the bits that name its row, so these cannot change without a migration.
    fn default() -> Self {
        Self::with_rows([1 << 16, 1 << 15, 1 << 11])
    }
}

impl Visitors {
    /// Takes the row counts for records, aliases, and walks and asks.
    pub fn with_rows([records, aliases, walks]: [usize; 3]) -> Self {
        Self {
            records: Table::new(records),
            aliases: Table::new(aliases),
            walks: Table::new(walks),
            asks: Table::new(walks.div_ceil(4)),
            has_sign_ins: false.into(),
            outbox: OnceLock::new(),
            privileges_until: 0.into(),
            hasher: OnceLock::new(),
        }
    }

    /// A small table that knows only this client, by the same key.
    pub fn copy_of(&self, client: u64, now: Moment) -> Self {
        let copy = Self {
            hasher: self.hasher().clone().into(),
            privileges_until: self.privileges_until.load(Relaxed).into(),
            ..Self::with_rows([1; 3])
        };
        copy.records.upsert(client, now, |record| *record = self.peek(client, now));
        copy
    }

    pub fn key(&self, identity: impl Hash) -> u64 {
        self.hasher().1.hash_one(identity)
    }

    /// Changes the shield's part of a visitor's record, which starts empty.
    pub fn with<R>(&self, visitor: u64, now: Moment, change: impl FnOnce(&mut Past) -> R) -> R {
        self.records.upsert(visitor, now, |record| change(&mut record.past))
    }

    pub fn peek(&self, visitor: u64, now: Moment) -> Record {
        self.records.get(visitor, now).unwrap_or_default()
    }

    pub fn note(&self, visitor: u64, shown: Shown, now: Moment) {
        let until = self.records.upsert(visitor, now, |record| {
            record.show(shown, now);
            record.shown_until
        });
        if shown == Shown::SignedIn {
            self.privileges_until.fetch_max(until, Relaxed);
        }
    }

    /// Notes a page that was served. Gives the conduct if that makes the client a crawler.
    pub fn note_page(
        &self,
        client: u64,
        page: u32,
        is_disallowed: bool,
        now: Moment,
    ) -> Option<Conduct> {
        let conduct = match self.peek(client, now).shown(now) {
            Some(Shown::Browser | Shown::SignedIn) => return None,
            Some(Shown::ReadsRobots | Shown::Crawler(Conduct::IgnoredRobots)) if is_disallowed => {
                Conduct::IgnoredRobots
            }
            _ if self.walks.upsert(client, now, |walk| walk.note_page(page, now)) => {
                Conduct::WalkedPages
            }
            _ => return None,
        };
        self.note(client, Shown::Crawler(conduct), now);
        Some(conduct)
    }

    /// Whether any record may hold a waiver or the app's word.
    pub fn has_privileges(&self, now: Moment) -> bool {
        second(now) < self.privileges_until.load(Relaxed)
    }

    /// Whether the app has lately said so.
    pub fn is_signed_in(&self, visitor: u64, now: Moment) -> bool {
        self.has_privileges(now) && self.peek(visitor, now).shown(now) == Some(Shown::SignedIn)
    }

    /// Lets a client load a page without a pass, having waited in place of passing.
    pub fn waive(&self, client: u64, page: &str, now: Moment) {
        let until = self.records.upsert(client, now, |record| record.waive(self.page(page), now));
        self.privileges_until.fetch_max(until, Relaxed);
    }

    /// The id of the client's waiver for this page, or without one for its parts.
    pub fn waiver(&self, client: u64, page: Option<&str>, now: Moment) -> Option<u64> {
        let page = page.map(|page| self.page(page));
        self.peek(client, now).is_waived(page, now).then(|| self.key((client, page)))
    }

    pub fn use_waiver(&self, client: u64, page: &str, now: Moment) {
        self.records.update(client, now, |record| record.use_waiver(self.page(page)));
    }

    fn page(&self, target: &str) -> u16 {
        (self.key(target) as u16).max(1)
    }

    fn hasher(&self) -> &(u64, SeedableRandomState) {
        static OF_PROCESS: LazyLock<(u64, SeedableRandomState)> =
            LazyLock::new(|| seeded(RandomState::default().hash_one(0)));
        self.hasher.get_or_init(|| OF_PROCESS.clone())
    }
}

fn seeded(seed: u64) -> (u64, SeedableRandomState) {
    // foldhash wants it for good; it is 48 bytes for each gate that restores.
    (seed, SeedableRandomState::with_seed(seed, Box::leak(SharedSeed::from_u64(seed).into())))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::time::DAY_SECONDS;

    fn at(seconds: u64) -> Moment {
        Moment::from_seconds(1_800_000_000 + seconds)
    }

    fn day(days: u64) -> Moment {
        at(days * DAY_SECONDS)
    }

    fn visit(visitors: &Visitors, key: u64, is_known: bool, now: Moment) {
        visitors.with(key, now, |past| (past.is_known, past.last_seen) = (is_known, second(now)));
    }

    fn sign_in(visitors: &Visitors, alias: u64, now: Moment) {
        visitors.issue(alias, Holder { visitor: 1, is_signed_in: true }, true, now);
    }

    fn signs_in(visitors: &Visitors, alias: u64, now: Moment) -> bool {
        visitors.holder(alias, 1, now).signs_in()
    }

    #[test]
    fn it_has_a_fixed_size() {
        let Visitors { records, aliases, walks, asks, .. } = Visitors::default();
        assert!(
            records.max_bytes() + aliases.max_bytes() + walks.max_bytes() + asks.max_bytes()
                <= 28_000_000
        );
    }

    #[test]
    fn a_flood_of_strangers_evicts_no_known_visitor_sign_in_or_crawler() {
        let visitors = Visitors::with_rows([1 << 8; 3]);
        let keys = |kind: &str| (0..40).map(|n| visitors.key((kind, n))).collect::<Vec<_>>();
        let (known, sessions, crawlers) = (keys("known"), keys("session"), keys("crawler"));
        let crawler = Shown::Crawler(Conduct::WalkedPages);
        known.iter().for_each(|&key| visit(&visitors, key, true, day(0)));
        sessions.iter().for_each(|&key| sign_in(&visitors, key, day(17)));
        crawlers.iter().for_each(|&key| visitors.note(key, crawler, day(30)));
        let now = at(30 * DAY_SECONDS + 3000);
        for visitor in (0..50_000).map(|n| visitors.key(n)) {
            visit(&visitors, visitor, false, now);
            visitors.issue(!visitor, Holder { visitor, is_signed_in: false }, false, now);
        }
        assert!(known.iter().all(|&key| visitors.peek(key, now).past.is_known));
        assert!(sessions.iter().all(|&key| signs_in(&visitors, key, now)));
        assert!(crawlers.iter().all(|&key| visitors.peek(key, now).shown(now) == Some(crawler)));
    }

    #[test]
    fn what_is_not_used_expires() {
        let visitors = Visitors::with_rows([1; 3]);
        visit(&visitors, 1, true, day(0));
        assert_eq!([30, 32].map(|n| visitors.peek(1, day(n)).past.is_known), [true, false]);
        sign_in(&visitors, 1, day(0));
        assert_eq!([13, 26, 41].map(|n| signs_in(&visitors, 1, day(n))), [true, true, false]);
        visitors.note(1, Shown::SignedIn, at(0));
        assert_eq!([3500, 3700].map(|n| visitors.is_signed_in(1, at(n))), [true, false]);
    }

    #[test]
    fn the_sign_in_that_was_used_longest_ago_goes_first_for_decades() {
        let visitors = Visitors::with_rows([1; 3]);
        for n in 7..20_000 {
            sign_in(&visitors, n << 33, day(n));
            let holds = |n: u64| visitors.aliases.get(n << 33, day(0)).is_some();
            assert!(n < 15 || (holds(n - 7) && !holds(n - 8)), "day {n}");
        }
    }

    #[test]
    fn a_waiver_opens_its_page_once_and_parts_for_a_minute() {
        let visitors = Visitors::with_rows([1; 3]);
        visitors.hasher.get_or_init(|| seeded(1));
        let opens = |page, seconds| visitors.waiver(1, page, at(seconds)).is_some();
        ["/a", "/b", "/a"].iter().for_each(|page| visitors.waive(1, page, at(0)));
        assert!(opens(Some("/a"), 1) && !opens(Some("/c"), 1));
        visitors.use_waiver(1, "/a", at(1));
        assert!(!opens(Some("/a"), 2) && opens(Some("/b"), 2) && opens(None, 59));
        assert!(!opens(Some("/b"), 60) && !opens(None, 60));
    }

    #[test]
    fn thirty_distinct_pages_in_ten_minutes_make_a_crawler_for_an_hour() {
        let visitors = Visitors::with_rows([1; 3]);
        let walk = |client: u64, count, distinct, pause| {
            let note = |n: u32| {
                // The hashes' low halves are alike, as two of 30 are in one walk of 150.
                let page = (n % distinct) << 16;
                visitors.note_page(client << 33, page, false, at(pause * u64::from(n)))
            };
            (0..count).find_map(note)
        };
        assert_eq!(walk(0, 30, 30, 20), Some(Conduct::WalkedPages));
        let shown = |seconds| visitors.peek(0, at(seconds)).shown(at(seconds));
        assert_eq!((shown(4100), shown(4200)), (Some(Shown::Crawler(Conduct::WalkedPages)), None));
        assert_eq!((walk(1, 500, 500, 21), walk(2, 500, 29, 1)), (None, None));
    }
}
