//! One upstream's shield, as all threads share it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Shield;

#[derive(Debug, Default)]
pub struct SharedShield {
    /// The upstream, for the log and the metrics.
    pub name: String,
    concurrency: Option<usize>,
    /// Made on first use, since a configuration may name a thousand upstreams.
    shield: OnceLock<Box<Mutex<Shield>>>,
    is_under_siege: AtomicBool,
    /// Whether the log has announced a siege, and not yet its end.
    pub is_announced: AtomicBool,
}

impl SharedShield {
    pub fn new(name: String, concurrency: Option<usize>) -> Self {
        Self { name, concurrency, ..Self::default() }
    }

    pub fn with<R>(&self, change: impl FnOnce(&mut Shield) -> R) -> R {
        let new = || Box::new(Mutex::new(Shield::new(self.concurrency)));
        let mut shield = self.shield.get_or_init(new).lock();
        let result = change(&mut shield);
        if shield.is_under_siege() != self.is_under_siege() {
            self.is_under_siege.store(shield.is_under_siege(), Relaxed);
        }
        result
    }

    pub fn is_used(&self) -> bool {
        self.shield.get().is_some()
    }

    /// Takes no lock, since every request asks.
    pub fn is_under_siege(&self) -> bool {
        self.is_under_siege.load(Relaxed)
    }
}
