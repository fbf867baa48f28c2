//! Copies of robots.txt by host, kept fresh in the background.

use std::convert::Infallible;
use std::sync::{Arc, Weak};
use std::time::Duration;

use compact_str::CompactString;
use parking_lot::Mutex;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use ring::digest;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use super::robots_fetch::{self, Download, Origin};
use crate::engine::policy::RobotsSource;
use crate::engine::robots::Robots;
use crate::engine::visit::Visit;

const FRESH_FOR: Duration = Duration::from_secs(60);
const RETRY_AFTER: Duration = Duration::from_secs(5);
const MOST_HOSTS: usize = 4096;
const MOST_FILE_BYTES: u64 = 64 << 20;
const MOST_FETCHES: usize = 8;
/// Fetches that may wait for a turn.
const MOST_QUEUED: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Key {
    site: u64,
    https: bool,
    authority: CompactString,
}

#[derive(Debug, Default)]
struct Copy {
    held: Mutex<Held>,
    /// Turns true when the first fetch has ended, well or badly.
    tried: watch::Sender<bool>,
}

#[derive(Debug, Default)]
struct Held {
    /// The file table owns the bytes, so that its cap holds.
    robots: Weak<Robots>,
    had_file: bool,
    refresh_at: Option<Instant>,
    fetching: bool,
    failure: Option<String>,
}

#[derive(Clone)]
struct CompiledSize;

impl Weighter<Vec<u8>, Arc<Robots>> for CompiledSize {
    fn weight(&self, _: &Vec<u8>, robots: &Arc<Robots>) -> u64 {
        (1024 + 3 * robots.source().len() + 192 * robots.rule_count())
            .min(MOST_FILE_BYTES as usize / 2) as u64
    }
}

/// Tells the owner of a fault, with the Host that it concerns.
pub type Report = dyn Fn(&str, &str) + Send + Sync;

pub struct Copies {
    hosts: Cache<Key, Arc<Copy>>,
    /// By digest, so identical files are stored once.
    files: Cache<Vec<u8>, Arc<Robots>, CompiledSize>,
    turns: Semaphore,
    queue: Arc<Semaphore>,
    offline: bool,
    report: Box<Report>,
}

/// What is known of one host's robots.txt.
pub struct Lookup(Arc<Copy>);

impl Lookup {
    pub fn robots(&self) -> Option<Arc<Robots>> {
        self.0.held.lock().robots.upgrade()
    }

    pub fn failure(&self) -> Option<String> {
        self.0.held.lock().failure.clone()
    }

    pub async fn first_attempt(&self, deadline: Duration) {
        let mut tried = self.0.tried.subscribe();
        let _ = tokio::time::timeout(deadline, tried.wait_for(|tried| *tried)).await;
    }
}

impl Copies {
    pub fn new(offline: bool, report: Box<Report>) -> Arc<Self> {
        Arc::new(Self {
            hosts: Cache::new(MOST_HOSTS),
            // Few expected items mean one shard, which even the largest file fits.
            files: Cache::with_weighter(32, MOST_FILE_BYTES, CompiledSize),
            turns: Semaphore::new(MOST_FETCHES),
            queue: Arc::new(Semaphore::new(MOST_QUEUED)),
            offline,
            report,
        })
    }

    /// For when the configuration points at another source.
    pub fn forget(&self) {
        self.hosts.clear();
        self.files.clear();
    }

    /// Finds the visitor's copy, and starts a fetch if it is missing or old.
    pub fn lookup(self: &Arc<Self>, visit: &Visit, origin: Option<&Arc<Origin>>) -> Lookup {
        let key = key(visit);
        let Ok(copy) = self.hosts.get_or_insert_with(&key, || Ok::<_, Infallible>(Arc::default()));
        let mut held = copy.held.lock();
        let evicted = held.had_file && held.robots.strong_count() == 0;
        if !held.fetching
            && (evicted || held.refresh_at.is_none_or(|at| at <= Instant::now()))
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
            && let Ok(place) = self.queue.clone().try_acquire_owned()
        {
            if evicted {
                held.had_file = false;
                copy.tried.send_replace(false);
            }
            held.fetching = true;
            let download = robots_fetch::download(visit, origin, self.offline);
            let trap = visit.policy.trap.as_ref().map(|trap| trap.path.clone());
            let (copies, copy) = (self.clone(), copy.clone());
            runtime.spawn(async move {
                let result = copies.fetch(download, trap, &key).await;
                copies.store(&copy, &key, result);
                drop(place);
            });
        }
        drop(held);
        Lookup(copy)
    }

    async fn fetch(
        &self,
        download: Result<Download, String>,
        trap: Option<Arc<str>>,
        key: &Key,
    ) -> Result<Arc<Robots>, String> {
        let _turn = self.turns.acquire().await;
        // In a task of its own, so that a panic in the wrapped app counts as a failed fetch.
        let bytes = tokio::spawn(download?).await.map_err(|error| error.to_string())??;
        let digest = digest::digest(&digest::SHA256, &bytes).as_ref().to_vec();
        if let Some(robots) = self.files.get(&digest) {
            return Ok(robots);
        }
        let robots =
            tokio::task::spawn_blocking(move || Robots::as_served(bytes.into(), trap.as_deref()))
                .await;
        let robots = Arc::new(robots.map_err(|error| error.to_string())?);
        if robots.is_cut_short() {
            (self.report)(&key.authority, "robots.txt is over 2 MiB; the rest is ignored");
        } else if crate::engine::robots::is_html(robots.source()) {
            (self.report)(&key.authority, "/robots.txt is an HTML page, so it holds no rules");
        }
        self.files.get_or_insert_with(&digest, || Ok(robots))
    }

    fn store(&self, copy: &Copy, key: &Key, result: Result<Arc<Robots>, String>) {
        let mut held = copy.held.lock();
        held.fetching = false;
        held.refresh_at =
            Some(Instant::now() + if result.is_ok() { FRESH_FOR } else { RETRY_AFTER });
        match result {
            Ok(robots) => {
                (held.robots, held.had_file, held.failure) = (Arc::downgrade(&robots), true, None)
            }
            Err(failure) => {
                if held.failure.as_ref() != Some(&failure) {
                    let effect = if held.had_file {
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
        copy.tried.send_replace(true);
    }
}

fn key(visit: &Visit) -> Key {
    let (https, authority) = match &visit.site.robots {
        RobotsSource::Url(url) if url.contains("{host}") => (false, visit.request.host()),
        RobotsSource::Url(_) => (false, ""),
        _ => (visit.https(), visit.request.authority),
    };
    // No real Host is longer.
    let mut authority = CompactString::from(authority.get(..260).unwrap_or(authority));
    authority.make_ascii_lowercase();
    Key { site: visit.site.scope, https, authority }
}
