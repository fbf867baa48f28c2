//! One upstream's shield, as all threads share it.

use std::sync::OnceLock;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::admission::Shield;

#[derive(Debug, Default)]
pub struct SharedShield {
    /// The upstream, for the log and the metrics.
    pub name: String,
    concurrency: Mutex<Option<usize>>,
    /// Made on first use, since a configuration may name a thousand upstreams.
    shield: OnceLock<Box<Mutex<Shield>>>,
    is_troubled: AtomicBool,
    /// Whether the log is following its trouble.
    pub is_announced: AtomicBool,
}

impl SharedShield {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn set_concurrency(&self, concurrency: Option<usize>) {
        *self.concurrency.lock() = concurrency;
        if self.is_used() {
            self.with(|shield| shield.set_concurrency(concurrency));
        }
    }

    pub fn with<R>(&self, change: impl FnOnce(&mut Shield) -> R) -> R {
        let new = || {
            let mut shield = Shield::new(fastrand::u64(..));
            shield.set_concurrency(*self.concurrency.lock());
            Box::new(Mutex::new(shield))
        };
        let mut shield = self.shield.get_or_init(new).lock();
        let result = change(&mut shield);
        if shield.is_troubled() != self.is_troubled() {
            self.is_troubled.store(shield.is_troubled(), Relaxed);
        }
        result
    }

    pub fn is_used(&self) -> bool {
        self.shield.get().is_some()
    }

    /// Whether it has something to tell the owner. Takes no lock, since every request asks.
    pub fn is_troubled(&self) -> bool {
        self.is_troubled.load(Relaxed)
    }
}
