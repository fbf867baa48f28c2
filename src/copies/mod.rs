//! Copies of the pages that a crowd wants, each kept for a few seconds.
//!
//! `request` says who may get one and what tells pages apart, and `response` what may be kept.

mod request;
mod response;

use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use dashmap::DashMap;
use http::{HeaderMap, HeaderName};
use quick_cache::sync::Cache;
use tokio::sync::watch;

pub use self::request::{ADDRESS, Page, is_anonymous};
pub use self::response::{Copy, MAX_BYTES, Vary, lifetime};
use crate::engine::time::Moment;

/// For all copies together.
const MAX_TOTAL_BYTES: u64 = 32 << 20;
/// The pages whose readers are counted.
const MAX_PAGES: usize = 8192;
/// Fetches at once. A swarm that asks for many much-read pages gets no more of the site this way.
const MAX_FETCHES: usize = 8;
/// How long a page stays wanted without a sign of that, and is left alone if it can have no copy.
const MEMORY: Duration = Duration::from_secs(30);
/// How long it is left alone after an error. That is brief, since a crowd's first moments cause errors.
const AFTER_ERROR: Duration = Duration::from_secs(1);

/// What is known of a page, or of one variant of it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Interest {
    /// The site has given this visitor an answer that may be shared.
    One(u64),
    /// It has given that to another too, so this is no one-time link.
    Several,
    /// It does not give that to the gate.
    Barred,
}

/// Why a fetch gave no copy.
#[derive(Clone, Copy, Debug)]
pub enum NoCopy {
    /// The answer may not be shared, or is too large or slow.
    Unfit,
    Error,
}

#[derive(Clone)]
struct Bytes;

impl quick_cache::Weighter<u64, Arc<Copy>> for Bytes {
    fn weight(&self, _: &u64, copy: &Arc<Copy>) -> u64 {
        copy.size() as u64
    }
}

struct Tables {
    /// By page. The others go by variant.
    varies: Cache<u64, Vary>,
    interest: Cache<u64, (Interest, Moment)>,
    copies: Cache<u64, Arc<Copy>, Bytes>,
    /// Each closes when its fetch has ended.
    fetches: DashMap<u64, watch::Receiver<()>>,
}

pub struct Copies {
    /// Made in the first crowd.
    tables: LazyLock<Tables>,
    /// Keyed and strong, since a collision would serve one page for another.
    hasher: RandomState,
}

/// A page with the values of the request headers that its answers vary on.
#[derive(Clone, Debug)]
pub struct Variant {
    key: u64,
    pub vary: Vary,
}

/// The right to fetch a variant. Those who wait for it go on when this is dropped.
pub struct Fetch {
    copies: Arc<Copies>,
    pub variant: Variant,
    _done: watch::Sender<()>,
}

impl Default for Copies {
    fn default() -> Self {
        let tables = || {
            let options = quick_cache::OptionsBuilder::new()
                .estimated_items_capacity(MAX_PAGES)
                .weight_capacity(MAX_TOTAL_BYTES)
                // Each shard must have room for the largest copy.
                .shards(4)
                .build();
            Tables {
                varies: Cache::new(MAX_PAGES),
                interest: Cache::new(MAX_PAGES),
                copies: match options {
                    Ok(options) => {
                        Cache::with_options(options, Bytes, <_>::default(), <_>::default())
                    }
                    Err(_) => Cache::with_weighter(MAX_PAGES, MAX_TOTAL_BYTES, Bytes),
                },
                fetches: DashMap::new(),
            }
        };
        Self { tables: LazyLock::new(tables), hasher: RandomState::new() }
    }
}

impl Copies {
    pub fn key(&self, page: impl Hash) -> u64 {
        self.hasher.hash_one(page)
    }

    /// The variant that a request asks for. `None` until the site has given a shareable answer.
    pub fn variant(&self, page: u64, request: &HeaderMap) -> Option<Variant> {
        let vary = self.tables.varies.get(&page)?;
        if vary.is_empty() {
            return Some(Variant { key: page, vary });
        }
        let value = |name: &HeaderName| match request::may_pass_on(name) {
            true => Some(request.get_all(name).into_iter().collect::<Vec<_>>()),
            false => (!request.contains_key(name)).then(Vec::new),
        };
        let values = vary.iter().map(value).collect::<Option<Vec<_>>>()?;
        Some(Variant { key: self.key((page, &vary, values)), vary })
    }

    pub fn fresh(&self, variant: &Variant, now: Moment) -> Option<Arc<Copy>> {
        self.tables.copies.get(&variant.key).filter(|copy| copy.is_fresh(now))
    }

    /// Notes a shareable answer that the site has given a visitor.
    pub fn note_answer(
        &self,
        page: u64,
        request: &HeaderMap,
        vary: Vary,
        visitor: u64,
        now: Moment,
    ) {
        self.tables.varies.insert(page, vary);
        let Some(variant) = self.variant(page, request) else { return };
        let interest = match self.interest(&variant, now) {
            Some(Interest::Barred) => return,
            Some(interest) if interest != Interest::One(visitor) => Interest::Several,
            _ => Interest::One(visitor),
        };
        self.set_interest(&variant, interest, now.plus(MEMORY));
    }

    /// The right to fetch it, if several want it and nobody is doing so.
    pub fn begin_fetch(self: &Arc<Self>, variant: &Variant, now: Moment) -> Option<Fetch> {
        let fetches = &self.tables.fetches;
        if self.interest(variant, now) != Some(Interest::Several)
            || fetches.contains_key(&variant.key)
            || fetches.len() >= MAX_FETCHES
        {
            return None;
        }
        let dashmap::Entry::Vacant(place) = fetches.entry(variant.key) else { return None };
        let (done, waiting) = watch::channel(());
        place.insert(waiting);
        Some(Fetch { copies: self.clone(), variant: variant.clone(), _done: done })
    }

    /// Closes when the fetch that is under way has ended.
    pub fn fetching(&self, variant: &Variant) -> Option<watch::Receiver<()>> {
        self.tables.fetches.get(&variant.key).as_deref().cloned()
    }

    fn interest(&self, variant: &Variant, now: Moment) -> Option<Interest> {
        let (interest, until) = self.tables.interest.get(&variant.key)?;
        (now < until).then_some(interest)
    }

    fn set_interest(&self, variant: &Variant, interest: Interest, until: Moment) {
        self.tables.interest.insert(variant.key, (interest, until));
    }
}

impl Fetch {
    /// Keeps the copy. Without one, the last is gone too, since the page may have been withdrawn.
    pub fn end(self, copy: Result<Copy, NoCopy>, now: Moment) {
        let (copies, key) = (&self.copies, self.variant.key);
        let copy = match copy {
            Ok(copy) => copy,
            Err(why) => {
                let pause = if matches!(why, NoCopy::Error) { AFTER_ERROR } else { MEMORY };
                copies.tables.copies.remove(&key);
                return copies.set_interest(&self.variant, Interest::Barred, now.plus(pause));
            }
        };
        if copies.tables.copies.get(&key).is_some_and(|last| last.served.load(Relaxed) > 1) {
            copies.set_interest(&self.variant, Interest::Several, now.plus(MEMORY));
        }
        copies.tables.copies.insert(key, copy.into());
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.copies.tables.fetches.remove(&self.variant.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOW: Moment = Moment(1 << 60);

    fn read_by(copies: &Arc<Copies>, page: u64, visitors: &[u64], now: Moment) -> Option<Fetch> {
        for &visitor in visitors {
            copies.note_answer(page, &HeaderMap::new(), Vary::default(), visitor, now);
        }
        copies.begin_fetch(&copies.variant(page, &HeaderMap::new())?, now)
    }

    #[test]
    fn memory_and_fetches_have_a_cap() {
        let (copies, body) = (Arc::new(Copies::default()), vec![0; MAX_BYTES]);
        for page in 0..40 {
            let copy = Copy::new(&HeaderMap::new(), &body, MEMORY, Duration::ZERO, NOW);
            read_by(&copies, page, &[1, 2], NOW).unwrap().end(Ok(copy), NOW);
        }
        let held = (copies.tables.copies.len() * MAX_BYTES) as u64;
        assert!((1..=MAX_TOTAL_BYTES).contains(&held), "{held}");
        let fetches: Vec<_> =
            (40..80).filter_map(|page| read_by(&copies, page, &[1, 2], NOW)).collect();
        assert_eq!(fetches.len(), MAX_FETCHES);
    }

    #[test]
    fn an_error_is_soon_forgotten_and_a_refusal_is_not() {
        let (copies, soon) = (Arc::new(Copies::default()), NOW.plus(AFTER_ERROR));
        for (page, why, is_tried_again) in [(1, NoCopy::Error, true), (2, NoCopy::Unfit, false)] {
            assert!(read_by(&copies, page, &[1, 1], NOW).is_none());
            read_by(&copies, page, &[2], NOW).unwrap().end(Err(why), NOW);
            assert!(read_by(&copies, page, &[3, 4], NOW).is_none());
            assert_eq!(read_by(&copies, page, &[5, 6], soon).is_some(), is_tried_again);
        }
    }
}
