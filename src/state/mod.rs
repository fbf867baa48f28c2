//! What the gate remembers about clients. All of it has a cap.

mod memory;
mod preview;
#[cfg(feature = "redis")]
mod redis;
mod sanctions;
mod store;

use std::collections::HashMap;
use std::hash::Hash;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arc_swap::ArcSwap;

use self::memory::Memory;
use self::preview::Preview;
use self::store::Store;
use crate::engine::shield::SharedShield;
use crate::engine::time::Moment;
use crate::engine::visitors::{Table, Visitors};

/// The shields in force, each by an id that is the same in every instance before its sites.
type Shields = ArcSwap<HashMap<String, Arc<SharedShield>>>;

/// One gate's state. It dereferences to the [`Store`] in use.
pub struct State {
    memory: Arc<Memory>,
    /// Takes the place of `memory` once it is set.
    shared: OnceLock<Arc<dyn Store>>,
    /// When a crawler may come back to a page. Never shared.
    visits: Arc<Table<Moment>>,
    pub visitors: Arc<Visitors>,
    pub shields: Arc<Shields>,
}

impl State {
    /// About 8 MB when full, without the visitors, bans and marks. A small table has 16,384 slots and a
    /// large one 262,144.
    pub fn new() -> Self {
        Self {
            memory: Arc::new(Memory::new(1 << 11, 1 << 15)),
            shared: OnceLock::new(),
            visits: Arc::new(Table::new(1 << 15)),
            visitors: Arc::default(),
            shields: Arc::default(),
        }
    }

    /// For one decision on this client, which sees what is known of it and changes nothing.
    pub fn preview(&self, client: u64, now: Moment) -> Self {
        let store = self.shared.get().cloned().unwrap_or_else(|| self.memory.clone());
        Self {
            memory: self.memory.clone(),
            shared: OnceLock::from(Arc::new(Preview(store)) as Arc<dyn Store>),
            visits: self.visits.clone(),
            visitors: self.visitors.copy_of(client, now).into(),
            shields: Arc::default(),
        }
    }

    /// Shares budgets, bans and the shield's knowledge through Redis from now on.
    #[cfg(feature = "redis")]
    pub fn use_redis(
        &self,
        url: &str,
        password: Option<&str>,
        prefix: &str,
        timeout: Duration,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let redis = redis::Redis::start(url, password, prefix, timeout, self)?;
        self.shared.get_or_init(|| redis);
        Ok(())
    }

    pub fn visit_key(&self, visit: impl Hash) -> u64 {
        self.visitors.key(visit)
    }

    pub fn note_visit(&self, key: u64, next_at: Moment) {
        self.visits.upsert(key, Moment::default(), |deadline| *deadline = next_at);
    }

    /// How long the page's `Revisit-After` has yet to run.
    pub fn revisit_wait(&self, key: u64, now: Moment) -> Option<Duration> {
        self.visits.get(key, now).map(|deadline| Duration::from_nanos(deadline.0 - now.0))
    }
}

impl Deref for State {
    type Target = dyn Store;

    fn deref(&self) -> &Self::Target {
        self.shared.get().map_or(&*self.memory, |shared| &**shared)
    }
}
