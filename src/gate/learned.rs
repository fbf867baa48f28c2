//! The shields from one configuration to the next, and what they have learned in `data_dir`.

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::Shared;
use crate::clock;
use crate::config::Config;
use crate::data_dir::{DataDir, Stored};
use crate::engine::limit::scope;
use crate::engine::policy::Site;
use crate::engine::shield::{SharedShield, StoredCosts, StoredShield};
use crate::engine::time::Moment;
use crate::engine::visitors::{StoredVisitors, StoredVisitors1};
use crate::events::Throttle;

/// The visitors, and each shield by its upstream's name, in postcard's encoding.
const FILE: Stored = Stored { name: "shield", version: 2 };
type Learned = (StoredVisitors, BTreeMap<String, StoredShield>);
/// Of its shields, only the costs still have a meaning.
type Learned1 = (StoredVisitors1, BTreeMap<String, (StoredCosts, [f64; 4], (f32, f32))>);

const SAVE_SECONDS: u32 = 60;

impl Shared {
    /// Sets the shields by the configuration in force. Until then, loading one changes none.
    pub(super) fn configure_shields(&self) {
        let (config, mut by_id) = (self.config.load(), HashMap::new());
        // Unrelated sites may have one upstream address and one Redis prefix, but hardly one secret.
        let challenges = &config.policy.challenges;
        let secret = challenges.has_secret_file.then_some(challenges.signer.key_id);
        let secret = u32::from_be_bytes(secret.unwrap_or_default()).to_string();
        for (name, (shared, sites)) in shields(&config) {
            shared.set_concurrency(sites.iter().filter_map(|site| site.shield.concurrency).min());
            let mut parts: Vec<_> = sites.iter().map(|site| &*site.name).collect();
            parts.sort_unstable();
            parts.extend([name, &secret]);
            by_id.insert(format!("{:016x}", scope(&parts)), shared.clone());
        }
        self.state.shields.store(by_id.into());
    }

    pub(super) fn restore_learned(&self, folder: &DataDir) {
        let now = clock::now();
        let learned = folder.read_any(FILE, |version, bytes| parse(version, bytes, now));
        self.saves_learned.store(learned.is_ok(), Relaxed);
        let learned = learned.inspect_err(|error| {
            tracing::warn!(
                "cannot read {}, so the shield learns anew: {error}",
                folder.path(FILE.name).display()
            );
        });
        let Ok(Some((visitors, mut shields))) = learned else { return };
        self.state.visitors.restore(visitors, now);
        for shared in self.state.shields.load().values() {
            if let Some(stored) = shields.remove(&shared.name) {
                shared.with(|shield| shield.restore(stored));
            }
        }
    }

    /// The files are another process's from now on.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub fn stop_saving_learned(&self) {
        self.saves_learned.store(false, Relaxed);
        self.data_dir.get().inspect(|folder| folder.stop_mending());
    }

    /// It blocks.
    pub fn save_learned(&self) {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(3600), 1);
        let folder = self.data_dir.get().inspect(|folder| folder.mend());
        let Some(folder) = folder.filter(|_| self.saves_learned.load(Relaxed)) else { return };
        let (shields, now) = (self.state.shields.load_full(), clock::now());
        let shields = (shields.values().filter(|shared| shared.is_used()))
            .map(|shared| (shared.name.clone(), shared.with(|shield| shield.stored())));
        let learned: Learned = (self.state.visitors.stored(now), shields.collect());
        let bytes = postcard::to_stdvec(&learned).map_err(std::io::Error::other);
        if let Err(error) = bytes.and_then(|bytes| folder.write_once(FILE, &bytes))
            && FAULTS.admits(now)
        {
            tracing::warn!("cannot keep what the shield has learned in data_dir: {error}");
        }
    }
}

fn parse(version: u32, bytes: &[u8], now: Moment) -> Option<Learned> {
    if version != 1 {
        return postcard::from_bytes(bytes).ok();
    }
    let (visitors, shields): Learned1 = postcard::from_bytes(bytes).ok()?;
    let shields = shields.into_iter().map(|(name, old)| (name, StoredShield::of_costs(old.0)));
    Some((visitors.migrate(now), shields.collect()))
}

/// Each shield by its name, with the sites behind it.
fn shields(config: &Config) -> BTreeMap<&str, (&Arc<SharedShield>, Vec<&Site>)> {
    let mut shields = BTreeMap::new();
    for site in config.policy.sites.all() {
        let shared = &site.shield.shared;
        shields.entry(&*shared.name).or_insert((shared, Vec::new())).1.push(site);
    }
    shields
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.save_learned();
        #[cfg(feature = "history")]
        self.history.get().inspect(|history| history.close());
    }
}

pub(super) fn save_regularly(shared: &Weak<Shared>) {
    while let Some(folder) = shared.upgrade().and_then(|shared| shared.data_dir.get().cloned()) {
        for _ in (0..SAVE_SECONDS).take_while(|_| shared.strong_count() > 0) {
            folder.mend();
            thread::sleep(Duration::from_secs(1));
        }
        shared.upgrade().inspect(|shared| shared.save_learned());
    }
}
