//! The robots.txt that this thread used last. Finding a copy takes locks that all threads share,
//! and most requests want the same one as the request before.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use tokio::time::Instant;

use super::robots_key::Key;
use crate::engine::robots::Robots;

/// Brief, since only a real lookup starts a refresh and saves a copy from eviction.
const KEPT_FOR: Duration = Duration::from_millis(10);

/// A file behind a count of this thread's own, so that holding it writes to nothing shared.
pub struct Found(pub Arc<Robots>);

struct Last {
    edition: u64,
    key: Key,
    until: Instant,
    found: Arc<Found>,
}

thread_local! {
    static LAST: RefCell<Option<Last>> = const { RefCell::new(None) };
}

/// Holds an edition number, which no other gate or state of the copies has had.
pub struct Recall(AtomicU64);

fn new_edition() -> u64 {
    static EDITIONS: AtomicU64 = AtomicU64::new(0);
    EDITIONS.fetch_add(1, Relaxed)
}

impl Recall {
    pub fn new() -> Self {
        Self(new_edition().into())
    }

    /// Makes all threads forget. Call it after any change to the copies.
    pub fn clear(&self) {
        self.0.store(new_edition(), Release);
    }

    pub fn get_or<E>(
        &self,
        key: Key,
        find: impl FnOnce(&Key, Instant) -> Result<Arc<Robots>, E>,
    ) -> Result<Arc<Found>, E> {
        let (edition, now) = (self.0.load(Acquire), Instant::now());
        let holds = |last: &&Last| last.edition == edition && now < last.until && last.key == key;
        let recalled = LAST.with_borrow(|last| Some(last.as_ref().filter(holds)?.found.clone()));
        if let Some(found) = recalled {
            return Ok(found);
        }
        let found = Arc::new(Found(find(&key, now)?));
        LAST.set(Some(Last { edition, key, until: now + KEPT_FOR, found: found.clone() }));
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the file had to be looked up.
    fn looks_up(recall: &Recall, host: &str) -> bool {
        let key = Key { site: 0, https: false, authority: host.into(), named: false };
        let mut looked = false;
        let found = recall.get_or(key, |_, _| {
            looked = true;
            Ok::<_, ()>(Arc::new(Robots::parse(host.to_owned())))
        });
        assert_eq!(found.unwrap().0.source(), host);
        looked
    }

    #[tokio::test(start_paused = true)]
    async fn a_file_is_recalled_only_for_its_host_and_gate_while_unchanged_and_recent() {
        let (recall, other_gate) = (Recall::new(), Recall::new());
        assert!(looks_up(&recall, "a") && !looks_up(&recall, "a"));
        assert!(looks_up(&recall, "b") && looks_up(&other_gate, "b"));
        other_gate.clear();
        assert!(looks_up(&other_gate, "b") && !looks_up(&other_gate, "b"));
        tokio::time::advance(KEPT_FOR).await;
        assert!(looks_up(&other_gate, "b"));
    }
}
