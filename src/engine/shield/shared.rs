//! One upstream's shield, as all threads share it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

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
    is_under_siege: AtomicBool,
    has_excess: AtomicBool,
    /// Microseconds of work that copies have saved, of which the shield has not heard yet.
    saved: AtomicU64,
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
        if self.saved.load(Relaxed) > 0 {
            shield.note_saved(Duration::from_micros(self.saved.swap(0, Relaxed)).as_secs_f64());
        }
        for (flag, is_set) in [
            (&self.is_troubled, shield.is_troubled()),
            (&self.is_under_siege, shield.is_under_siege()),
            (&self.has_excess, shield.has_excess()),
        ] {
            if flag.load(Relaxed) != is_set {
                flag.store(is_set, Relaxed);
            }
        }
        result
    }

    pub fn note_saved(&self, work: Duration) {
        self.saved.fetch_add(work.as_micros() as u64, Relaxed);
    }

    /// Whether there is excess to speak of, or would be without copies.
    pub fn has_excess(&self) -> bool {
        self.has_excess.load(Relaxed)
    }

    pub fn is_under_siege(&self) -> bool {
        self.is_under_siege.load(Relaxed)
    }

    pub fn is_used(&self) -> bool {
        self.shield.get().is_some()
    }

    /// Whether it has something to tell the owner. Takes no lock, since it is polled.
    pub fn is_troubled(&self) -> bool {
        self.is_troubled.load(Relaxed)
    }
}
