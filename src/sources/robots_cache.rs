//! Copies of robots.txt by host, kept fresh in the background.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use dashmap::DashMap;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ring::digest;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use super::robots_fetch::{self, Download, Origin};
use super::robots_key::Key;
use super::robots_recall::{Found, Recall};
use crate::engine::robots::{Robots, TRUNCATED, is_html};
use crate::engine::visit::Visit;

const FRESH_FOR: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(5);
/// The caps are on hosts that the configuration does not name.
const MAX_HOSTS: usize = 4096;
const MAX_FILE_BYTES: u64 = 32 << 20;
const MAX_FETCHES: usize = 8;
/// Fetches that may wait for a turn.
const MAX_QUEUED: usize = 256;

type Digest = [u8; 32];

#[derive(Debug, Default)]
struct HostCopy {
    held: Mutex<Held>,
    /// Turns true when the first fetch has ended, well or badly.
    tried: watch::Sender<bool>,
}

#[derive(Debug, Default)]
struct Held {
    file: Option<File>,
    refresh_at: Option<Instant>,
    fetching: bool,
    failure: Option<String>,
}

#[derive(Clone, Debug)]
enum File {
    Own(Arc<Robots>),
    /// In the table of files, so that its cap holds.
    Listed(Digest),
}

#[derive(Clone)]
struct CompiledSize;

impl Weighter<Digest, Arc<Robots>> for CompiledSize {
    fn weight(&self, _: &Digest, robots: &Arc<Robots>) -> u64 {
        (1024 + 3 * robots.source().len() + 192 * robots.rule_count())
            .min(MAX_FILE_BYTES as usize / 2) as u64
    }
}

/// Tells the owner of a fault, with the Host that it concerns.
pub type Report = dyn Fn(&str, &str) + Send + Sync;

pub struct RobotsCache {
    named: DashMap<Key, Arc<HostCopy>, foldhash::fast::RandomState>,
    unnamed: Cache<Key, Arc<HostCopy>>,
    /// By digest, so identical files are stored once.
    files: Cache<Digest, Arc<Robots>, CompiledSize>,
    recall: Recall,
    turns: Semaphore,
    queue: Arc<Semaphore>,
    offline: bool,
    report: Box<Report>,
}

/// A host's robots.txt that is not at hand.
pub struct Missing(Arc<HostCopy>);

/// A copy as the dashboard lists it.
pub struct Status {
    pub site: u64,
    pub host: String,
    pub robots: Option<Arc<Robots>>,
    pub failure: Option<String>,
}

impl Missing {
    pub fn failure(&self) -> Option<String> {
        self.0.held.lock().failure.clone()
    }

    pub async fn first_attempt(&self, deadline: Duration) {
        let mut tried = self.0.tried.subscribe();
        if self.0.held.lock().fetching {
            let _ = tokio::time::timeout(deadline, tried.wait_for(|tried| *tried)).await;
        }
    }
}

impl RobotsCache {
    pub fn new(offline: bool, report: Box<Report>) -> Arc<Self> {
        Arc::new(Self {
            named: DashMap::default(),
            unnamed: Cache::new(MAX_HOSTS),
            // Few expected items mean one shard, which even the largest file fits.
            files: Cache::with_weighter(32, MAX_FILE_BYTES, CompiledSize),
            recall: Recall::new(),
            turns: Semaphore::new(MAX_FETCHES),
            queue: Arc::new(Semaphore::new(MAX_QUEUED)),
            offline,
            report,
        })
    }

    /// For when the configuration points at another source.
    pub fn forget(&self) {
        self.named.clear();
        self.unnamed.clear();
        self.files.clear();
        self.recall.clear();
    }

    /// Finds the visitor's copy, and starts a fetch if it is missing or old.
    pub fn lookup(
        self: &Arc<Self>,
        visit: &Visit,
        origin: Option<&Arc<Origin>>,
    ) -> Result<Arc<Found>, Missing> {
        self.recall.get_or(Key::of(visit), |key, now| self.find(key, now, visit, origin))
    }

    #[inline(never)]
    fn find(
        self: &Arc<Self>,
        key: &Key,
        now: Instant,
        visit: &Visit,
        origin: Option<&Arc<Origin>>,
    ) -> Result<Arc<Robots>, Missing> {
        let Ok(copy) = match key.named {
            true => Ok(self.named.entry(key.clone()).or_default().clone()),
            false => self.unnamed.get_or_insert_with(key, || Ok::<_, Infallible>(Arc::default())),
        };
        let mut held = copy.held.lock();
        let found = self.open(&held);
        if found.is_none() && held.file.take().is_some() {
            // Evicted: start over.
            held.refresh_at = None;
            copy.tried.send_replace(false);
        }
        if !held.fetching && held.refresh_at.is_none_or(|at| at <= now) {
            held.fetching = self.start_fetch(key.clone(), &copy, visit, origin).is_some();
        }
        drop(held);
        found.ok_or(Missing(copy))
    }

    pub fn all(&self) -> Vec<Status> {
        let named: Vec<_> =
            self.named.iter().map(|pair| (pair.key().clone(), pair.value().clone())).collect();
        let status = |(key, copy): (Key, Arc<HostCopy>)| {
            let held = copy.held.lock();
            Status {
                site: key.site,
                host: key.authority.into(),
                robots: self.open(&held),
                failure: held.failure.clone(),
            }
        };
        named.into_iter().chain(self.unnamed.iter()).map(status).collect()
    }

    /// Looks again, after waiting.
    pub fn arrived(&self, missing: &Missing) -> Option<Arc<Found>> {
        self.open(&missing.0.held.lock()).map(|robots| Arc::new(Found(robots)))
    }

    fn open(&self, held: &Held) -> Option<Arc<Robots>> {
        match held.file.as_ref()? {
            File::Own(robots) => Some(robots.clone()),
            File::Listed(digest) => self.files.get(digest),
        }
    }

    #[cold]
    fn start_fetch(
        self: &Arc<Self>,
        key: Key,
        copy: &Arc<HostCopy>,
        visit: &Visit,
        origin: Option<&Arc<Origin>>,
    ) -> Option<()> {
        let runtime = tokio::runtime::Handle::try_current().ok()?;
        let place =
            if key.named { None } else { Some(self.queue.clone().try_acquire_owned().ok()?) };
        let download = robots_fetch::download(visit, origin, self.offline);
        let trap = visit.policy.trap.as_ref().map(|trap| trap.path.clone());
        let (copies, copy) = (self.clone(), copy.clone());
        runtime.spawn(async move {
            let _turn = if place.is_some() { Some(copies.turns.acquire().await) } else { None };
            copies.store(&copy, &key, copies.fetch(download, trap, &key).await);
        });
        Some(())
    }

    async fn fetch(
        &self,
        download: Result<Download, String>,
        trap: Option<Arc<str>>,
        key: &Key,
    ) -> Result<File, String> {
        // In a task of its own, so that a panic in the wrapped app counts as a failed fetch.
        let bytes = tokio::spawn(download?).await.map_err(|error| error.to_string())??;
        let digest =
            digest::digest(&digest::SHA256, &bytes).as_ref().try_into().unwrap_or_default();
        let robots = match self.files.get(&digest) {
            Some(robots) => robots,
            None => {
                let is_page = is_html(&bytes);
                let robots = tokio::task::spawn_blocking(move || {
                    Robots::as_served(bytes.into(), trap.as_deref())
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
        Ok(if key.named { File::Own(robots) } else { File::Listed(digest) })
    }

    fn store(&self, copy: &HostCopy, key: &Key, result: Result<File, String>) {
        let mut held = copy.held.lock();
        held.fetching = false;
        held.refresh_at =
            Some(Instant::now() + if result.is_ok() { FRESH_FOR } else { RETRY_AFTER });
        match result {
            Ok(file) => (held.file, held.failure) = (Some(file), None),
            Err(failure) => {
                if held.failure.as_ref() != Some(&failure) {
                    let effect = if held.file.is_some() {
                        "the last good copy stays"
                    } else {
                        "nothing in it is enforced"
                    };
                    (self.report)(
                        &key.authority,
                        &format!("cannot get robots.txt ({failure}); {effect}"),
                    );
                }
                held.failure = Some(failure);
            }
        }
        self.recall.clear();
        copy.tried.send_replace(true);
    }
}
