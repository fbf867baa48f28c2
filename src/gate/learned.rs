//! Keeping what the shield has learned in `data_dir`.

use std::collections::BTreeMap;
use std::sync::Weak;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use super::Shared;
use crate::clock;
use crate::data_dir::{DataDir, Stored};
use crate::engine::shield::{StoredShield, StoredVisitors};
use crate::events::Throttle;

/// The visitors, and each shield by its upstream's name, in postcard's encoding.
const FILE: Stored = Stored { name: "shield", version: 1 };
type Learned = (StoredVisitors, BTreeMap<String, StoredShield>);

const SAVE_INTERVAL: Duration = Duration::from_secs(60);

impl Shared {
    pub(super) fn restore_learned(&self, folder: &DataDir) {
        let learned = folder.read(FILE, |bytes| postcard::from_bytes::<Learned>(bytes).ok());
        self.saves_learned.store(learned.is_ok(), Relaxed);
        let learned = learned.inspect_err(|error| {
            tracing::warn!(
                "cannot read {}, so the shield learns anew: {error}",
                folder.path(FILE.name).display()
            );
        });
        let Ok(Some((visitors, mut shields))) = learned else { return };
        self.state.visitors.restore(visitors);
        for shared in self.config.load().policy.sites.all().map(|site| &site.shield.shared) {
            if let Some(stored) = shields.remove(&shared.name) {
                shared.with(|shield| shield.restore(stored));
            }
        }
    }

    /// The file is another process's from now on.
    pub fn stop_saving_learned(&self) {
        self.saves_learned.store(false, Relaxed);
    }

    /// It blocks.
    pub fn save_learned(&self) {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(3600), 1);
        let Some(folder) = self.data_dir.get().filter(|_| self.saves_learned.load(Relaxed)) else {
            return;
        };
        let (config, mut shields) = (self.config.load_full(), BTreeMap::new());
        for shared in
            config.policy.sites.all().map(|site| &site.shield.shared).filter(|one| one.is_used())
        {
            shields
                .entry(shared.name.clone())
                .or_insert_with(|| shared.with(|shield| shield.stored()));
        }
        let learned: Learned = (self.state.visitors.stored(), shields);
        let bytes = postcard::to_stdvec(&learned).map_err(std::io::Error::other);
        if let Err(error) = bytes.and_then(|bytes| folder.write(FILE, &bytes))
            && FAULTS.admits(clock::now())
        {
            tracing::warn!("cannot keep what the shield has learned in data_dir: {error}");
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.save_learned();
        #[cfg(feature = "history")]
        self.history.get().inspect(|history| history.close());
    }
}

pub(super) fn save_regularly(shared: &Weak<Shared>) {
    loop {
        thread::sleep(SAVE_INTERVAL);
        let Some(shared) = shared.upgrade() else { return };
        shared.save_learned();
    }
}
