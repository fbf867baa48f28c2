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
/// How long a page stays wanted without a sign of that, and is left alone after a fetch has failed.
const MEMORY: Duration = Duration::from_secs(30);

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
        self.set_interest(&variant, interest, now);
    }

    /// The right to fetch it, if several want it and nobody is doing so.
    pub fn begin_fetch(self: &Arc<Self>, variant: &Variant, now: Moment) -> Option<Fetch> {
        let fetches = &self.tables.fetches;
        if self.interest(variant, now) != Some(Interest::Several) || fetches.len() >= MAX_FETCHES {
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

    fn set_interest(&self, variant: &Variant, interest: Interest, now: Moment) {
        self.tables.interest.insert(variant.key, (interest, now.plus(MEMORY)));
    }
}

impl Fetch {
    /// Keeps the copy. Without one, the last is gone too, since the page may have been withdrawn.
    pub fn end(self, copy: Option<Copy>, now: Moment) {
        let (copies, key) = (&self.copies, self.variant.key);
        let Some(copy) = copy else {
            copies.tables.copies.remove(&key);
            return copies.set_interest(&self.variant, Interest::Barred, now);
        };
        if copies.tables.copies.get(&key).is_some_and(|last| last.served.load(Relaxed) > 1) {
            copies.set_interest(&self.variant, Interest::Several, now);
        }
        copies.tables.copies.insert(key, copy.into());
    }
}

impl Drop for Fetch {
    fn drop(&mut self) {
        self.copies.tables.fetches.remove(&self.variant.key);
    }
}
