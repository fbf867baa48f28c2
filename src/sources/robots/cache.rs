//! A cache of robots.txt by host, kept fresh in the background.
//!
//! The file that was found last is kept where threads read it without a lock. Without that, two
//! threads make 1.4 times the decisions of one, rather than 1.9.

use std::convert::Infallible;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::DerefMut;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwapOption, Guard};
use dashmap::DashMap;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ring::digest;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use super::download::{Download, Origin, download};
use super::key::Key;
use super::site::{Demand, SiteState};
use crate::engine::robots::{Amendments, Robots, TRUNCATED, is_html};
use crate::engine::visit::Visit;

const FRESH_FOR: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// How long the last lookup is reused. It is brief, since only a real one starts a refresh.
const REUSED_FOR: Duration = Duration::from_millis(10);
/// The caps are on hosts that the configuration does not name.
const MAX_HOSTS: usize = 4096;
/// Of all their compiled files together.
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_FETCHES: usize = 8;
/// Fetches that may wait for a permit.
const MAX_QUEUED: usize = 256;

/// Of a file, and of what is added to it.
type Digest = ([u8; 32], u64);

/// What is known of one host's robots.txt.
#[derive(Debug, Default)]
struct Entry {
    file: Option<File>,
    /// `None` until the first fetch has ended.
    refresh_at: Option<Instant>,
    /// Closes when the fetch's task ends, or is dropped with its runtime.
    fetch: Option<watch::Receiver<()>>,
    failure: Option<String>,
}

#[derive(Clone, Debug)]
enum File {
    Pinned(Arc<Robots>),
    /// Kept in `RobotsCache::files`, which has a cap.
    Evictable(Digest),
}

#[derive(Clone)]
struct CompiledSize;

impl Weighter<Digest, Arc<Robots>> for CompiledSize {
    fn weight(&self, _: &Digest, robots: &Arc<Robots>) -> u64 {
        (1024 + robots.written().len() + 2 * robots.source().len() + 192 * robots.rule_count())
            .min(MAX_FILE_BYTES as usize / 2) as u64
    }
}

/// Logs a problem. Takes the Host and the message.
pub type Report = dyn Fn(&str, &str) + Send + Sync;

pub struct RobotsCache {
    named: DashMap<Key, Arc<Mutex<Entry>>, foldhash::fast::RandomState>,
    unnamed: Cache<Key, Arc<Mutex<Entry>>>,
    /// By the site's scope.
    sites: DashMap<u64, SiteState, foldhash::fast::RandomState>,
    /// By digest, so identical files are stored once.
    files: Cache<Digest, Arc<Robots>, CompiledSize>,
    last: ArcSwapOption<Lookup>,
    running: Semaphore,
    queued: Arc<Semaphore>,
    offline: bool,
    report: Box<Report>,
}

struct Lookup {
    key: Key,
    robots: Arc<Robots>,
    at: Instant,
}

/// A host's robots.txt.
pub struct Found(Guard<Option<Arc<Lookup>>>);

impl Found {
    pub fn robots(&self) -> Option<&Robots> {
        self.0.as_deref().map(|lookup| &*lookup.robots)
    }
}

/// A host's robots.txt that is not cached.
pub struct Missing {
    /// What to judge by meanwhile.
    pub site_copy: Found,
    pub failure: Option<String>,
    /// A fetch that is worth waiting for.
    fetch: Option<watch::Receiver<()>>,
}

/// An entry as the dashboard lists it.
pub struct Status {
    pub site: u64,
    pub host: String,
    pub robots: Option<Arc<Robots>>,
    pub failure: Option<String>,
}

impl Missing {
    /// Waits for the first fetch, if it is under way.
    pub async fn first_attempt(&self, timeout: Duration) {
        if let Some(mut fetch) = self.fetch.clone() {
            let _ = tokio::time::timeout(timeout, fetch.changed()).await;
        }
    }
}

impl RobotsCache {
    pub fn new(offline: bool, report: Box<Report>) -> Arc<Self> {
        Arc::new(Self {
            named: DashMap::default(),
            sites: DashMap::default(),
            unnamed: Cache::new(MAX_HOSTS),
            // Few expected items mean one shard, which even the largest file fits.
            files: Cache::with_weighter(32, MAX_FILE_BYTES, CompiledSize),
            last: None.into(),
            running: Semaphore::new(MAX_FETCHES),
            queued: Arc::new(Semaphore::new(MAX_QUEUED)),
            offline,
            report,
        })
    }

    /// Empties the cache, for when the configuration points at another source.
    pub fn forget(&self) {
        self.named.clear();
        self.unnamed.clear();
        self.sites.clear();
        self.files.clear();
        self.last.store(None);
    }

    /// Finds the robots.txt for a request, and starts a fetch if it is missing or old.
    pub fn lookup(
        self: &Arc<Self>,
        visit: &Visit,
        origin: Option<&Arc<Origin>>,
    ) -> Result<Found, Missing> {
        let (key, now, last) = (Key::of(visit), Instant::now(), self.last.load());
        let recent = last.as_deref().filter(|last| now < last.at + REUSED_FOR);
        if recent.is_some_and(|recent| recent.key == key) {
            return Ok(Found(last));
        }
        let known = match key.named {
            true => self.named.get(&key).map(|slot| slot.clone()),
            false => self.unnamed.get(&key),
        };
        let is_new = known.is_none();
        let Ok(slot) = match known {
            Some(slot) => Ok(slot),
            None if key.named => Ok(self.named.entry(key.clone()).or_default().clone()),
            // A host gets an entry only with a fetch, so that invented ones evict no others.
            None if !self.may_fetch(&key, visit, Demand::NewHost) => {
                return Err(self.missing(key, visit, None));
            }
            None => self.unnamed.get_or_insert_with(&key, || Ok::<_, Infallible>(Arc::default())),
        };
        let mut entry = slot.lock();
        let found = self.open(&entry);
        if found.is_none() && entry.file.take().is_some() {
            // Evicted: start over.
            entry.refresh_at = None;
        }
        let is_fetching = entry.fetch.as_ref().is_some_and(|fetch| fetch.has_changed().is_ok());
        if !is_fetching
            && entry.refresh_at.is_none_or(|at| at <= now)
            && (is_new || self.may_fetch(&key, visit, Demand::Refresh))
        {
            entry.fetch = self.start_fetch(key.clone(), &slot, visit, origin);
        }
        let Some(robots) = found else { return Err(self.missing(key, visit, Some(&entry))) };
        let found = Some(Arc::new(Lookup { key, robots, at: now }));
        if recent.is_none() {
            self.last.store(found.clone());
        }
        Ok(Found(Guard::from_inner(found)))
    }

    fn site(&self, key: &Key) -> impl DerefMut<Target = SiteState> {
        self.sites.entry(key.site).or_insert_with(SiteState::new)
    }

    fn may_fetch(&self, key: &Key, visit: &Visit, demand: Demand) -> bool {
        let demand = if visit.is_verified_search_engine() { Demand::SearchEngine } else { demand };
        self.site(key).may_fetch(key, demand)
    }

    #[cold]
    fn missing(&self, key: Key, visit: &Visit, entry: Option<&Entry>) -> Missing {
        let (copy, latest_fetch) = {
            let site = self.site(&key);
            (site.copy(), site.latest_fetch.clone())
        };
        let fetch = match entry {
            Some(entry) => entry.fetch.clone().filter(|_| entry.refresh_at.is_none()),
            None => latest_fetch.filter(|_| copy.is_none()),
        };
        // Another host's rules must not cost this one its ranking.
        let copy = copy.filter(|_| !visit.is_verified_search_engine());
        let copy = copy.map(|robots| Arc::new(Lookup { key, robots, at: Instant::now() }));
        let failure = entry.and_then(|entry| entry.failure.clone());
        Missing { site_copy: Found(Guard::from_inner(copy)), failure, fetch }
    }

    pub fn all(&self) -> Vec<Status> {
        let named: Vec<_> =
            self.named.iter().map(|pair| (pair.key().clone(), pair.value().clone())).collect();
        let status = |(key, slot): (Key, Arc<Mutex<Entry>>)| {
            let entry = slot.lock();
            Status {
                site: key.site,
                host: key.authority.into(),
                robots: self.open(&entry),
                failure: entry.failure.clone(),
            }
        };
        named.into_iter().chain(self.unnamed.iter()).map(status).collect()
    }

    fn open(&self, entry: &Entry) -> Option<Arc<Robots>> {
        match entry.file.as_ref()? {
            File::Pinned(robots) => Some(robots.clone()),
            File::Evictable(digest) => self.files.get(digest),
        }
    }

    #[cold]
    fn start_fetch(
        self: &Arc<Self>,
        key: Key,
        slot: &Arc<Mutex<Entry>>,
        visit: &Visit,
        origin: Option<&Arc<Origin>>,
    ) -> Option<watch::Receiver<()>> {
        let runtime = tokio::runtime::Handle::try_current().ok()?;
        let queued =
            if key.named { None } else { Some(self.queued.clone().try_acquire_owned().ok()?) };
        let download = download(visit, origin, self.offline);
        let amendments = visit.site.amendments.clone();
        let (cache, slot, (done, fetch)) = (self.clone(), slot.clone(), watch::channel(()));
        self.site(&key).latest_fetch = Some(fetch.clone());
        runtime.spawn(async move {
            let _permit = if queued.is_some() { Some(cache.running.acquire().await) } else { None };
            let result = cache.fetch(download, amendments, &key).await;
            cache.store(&mut slot.lock(), &key, result);
            drop(done);
        });
        Some(fetch)
    }

    async fn fetch(
        &self,
        download: Result<Download, String>,
        amendments: Arc<Amendments>,
        key: &Key,
    ) -> Result<File, String> {
        // In a task of its own, so that a panic in the wrapped app counts as a failed fetch.
        let bytes = tokio::spawn(download?).await.map_err(|error| error.to_string())??;
        let digest = (
            digest::digest(&digest::SHA256, &bytes).as_ref().try_into().unwrap_or_default(),
            BuildHasherDefault::<DefaultHasher>::new().hash_one(&amendments),
        );
        let (is_page, is_empty) = (is_html(&bytes), bytes.is_empty());
        let robots = match self.files.get(&digest) {
            Some(robots) => robots,
            None => {
                let robots = tokio::task::spawn_blocking(move || {
                    Robots::as_served(bytes.into(), &amendments)
                })
                .await;
                let robots = Arc::new(robots.map_err(|error| error.to_string())?);
                if is_page {
                    (self.report)(
                        &key.authority,
                        "/robots.txt is an HTML page, so it holds no rules",
                    );
                } else if robots.is_truncated() {
                    (self.report)(&key.authority, &format!("robots.txt {TRUNCATED}"));
                }
                self.files.insert(digest, robots.clone());
                robots
            }
        };
        self.site(key).fetched(key, (!is_page && !is_empty).then(|| robots.clone()));
        Ok(if key.named { File::Pinned(robots) } else { File::Evictable(digest) })
    }

    fn store(&self, entry: &mut Entry, key: &Key, result: Result<File, String>) {
        entry.fetch = None;
        self.last.store(None);
        entry.refresh_at =
            Some(Instant::now() + if result.is_ok() { FRESH_FOR } else { RETRY_AFTER });
        match result {
            Ok(file) => (entry.file, entry.failure) = (Some(file), None),
            Err(failure) => {
                if entry.failure.as_ref() != Some(&failure) {
                    let effect = if entry.file.is_some() {
                        "the last good copy stays"
                    } else if self.site(key).copy().is_some() {
                        "the site's copy stands in"
                    } else {
                        "nothing in it is enforced"
                    };
                    (self.report)(
                        &key.authority,
                        &format!("cannot get robots.txt ({failure}); {effect}"),
                    );
                }
                entry.failure = Some(failure);
            }
        }
    }
}
