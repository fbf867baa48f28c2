//! What the gate remembers about clients. All of it has a cap.

mod memory;
#[cfg(feature = "redis")]
mod redis;
mod sanctions;
mod store;
mod table;
mod waivers;

use std::hash::Hash;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use self::memory::Memory;
pub use self::sanctions::Term;
use self::store::Store;
use self::table::Table;
use self::waivers::Waivers;
use crate::engine::shield::Visitors;
use crate::engine::time::Moment;
use crate::engine::visit::conduct::Behaviours;

/// One gate's state. It dereferences to the [`Store`] in use.
pub struct State {
    memory: Arc<Memory>,
    /// Takes the place of `memory` once it is set.
    shared: OnceLock<Arc<dyn Store>>,
    /// When a crawler may come back to a page. Never shared.
    visits: Table,
    pub visitors: Visitors,
    pub waivers: Waivers,
    pub behaviours: Behaviours,
}

impl State {
    /// About 24 MB when full, without the shield's visitors. A small table has 14,336 slots and a
    /// large one 229,376. Conduct is followed for 12,000 clients.
    pub fn new() -> Self {
        Self::with_rows(1 << 11, 1 << 15)
    }

    /// Enough for one decision.
    pub fn scratch() -> Self {
        Self::with_rows(2, 2)
    }

    fn with_rows(few: usize, many: usize) -> Self {
        let memory = Arc::new(Memory::new(few, many));
        Self {
            memory,
            shared: OnceLock::new(),
            visits: Table::new(many),
            visitors: Visitors::default(),
            waivers: Waivers::new(few),
            behaviours: Behaviours::new(few),
        }
    }

    /// Shares budgets and bans through Redis from now on.
    #[cfg(feature = "redis")]
    pub fn use_redis(
        &self,
        url: &str,
        password: Option<&str>,
        prefix: &str,
        timeout: Duration,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let redis = redis::Redis::start(url, password, prefix, timeout, self.memory.clone())?;
        self.shared.get_or_init(|| redis);
        Ok(())
    }

    pub fn visit_key(&self, visit: impl Hash) -> u64 {
        self.visits.fingerprint(visit)
    }

    pub fn note_visit(&self, key: u64, next_at: Moment) {
        self.visits.update(key, |deadline| *deadline = next_at);
    }

    /// How long the page's `Revisit-After` has yet to run.
    pub fn revisit_wait(&self, key: u64, now: Moment) -> Option<Duration> {
        self.visits.update(key, |deadline| deadline.0.checked_sub(now.0)).map(Duration::from_nanos)
    }
}

impl Deref for State {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        self.shared.get().map_or(&*self.memory, |shared| &**shared)
    }
}
