//! What each tool and posing client has done lately.

use std::sync::Arc;

use parking_lot::Mutex;
use quick_cache::sync::Cache;

use crate::engine::time::Moment;
use crate::engine::visit::conduct::{Behaviour, Conduct};

/// Up to 400 bytes for a client. Clients that are seen once give way to those that come again.
pub struct Behaviours(Cache<u64, Arc<Mutex<Behaviour>>>);

impl Behaviours {
    pub(super) fn new(clients: usize) -> Self {
        Self(Cache::new(clients))
    }

    pub fn conduct(&self, client: u64, now: Moment) -> Option<Conduct> {
        self.0.get(&client)?.lock().conduct(now)
    }

    pub fn with<R>(&self, client: u64, change: impl FnOnce(&mut Behaviour) -> R) -> R {
        let behaviour = self.0.get(&client).unwrap_or_else(|| {
            let new = Arc::<Mutex<Behaviour>>::default();
            self.0.insert(client, new.clone());
            new
        });
        change(&mut behaviour.lock())
    }
}
