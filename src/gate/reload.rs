//! Applying edits to a running gate.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::{Gate, Load, Shared};
use crate::config::{Config, Error};
use crate::engine::policy::{RobotsSource, Site};
use crate::engine::robots::{Amendments, TRUNCATED};

/// How often files are polled. An edit applies once two polls in a row see the same thing.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

impl Gate {
    /// Reads the configuration again now. On an error, which is also logged, the policy stays.
    pub fn reload(&self) -> Result<(), Error> {
        let mut watched = self.0.watched.lock();
        let config;
        (config, *watched) = self.0.load_options.reload(Some(&self.config()));
        let result = config.map(|config| self.install(config));
        *self.0.last_load.lock() = Load { at: crate::clock::now(), error: result.clone().err() };
        match &result {
            Ok(()) => tracing::info!("configuration reloaded"),
            Err(error) => {
                tracing::error!("the edit was not applied; the last good policy stays\n{error}")
            }
        }
        result
    }

    fn install(&self, config: Config) {
        let old = self.config();
        log_warnings(&config);
        if !config.waiting.is_empty() {
            let keys = config.waiting.join("`, `");
            tracing::warn!(
                "`{keys}` changed, which waits for a restart; the rest of the edit applies"
            );
        }
        let moved = fetched_from(&old) != fetched_from(&config);
        if old.policy.catalogue.dns_suffixes() != config.policy.catalogue.dns_suffixes() {
            self.0.dns.forget();
        }
        self.0.config.store(Arc::new(config));
        self.0.configure_shields();
        if moved {
            self.0.robots.forget();
        }
    }
}

pub(super) fn watch(shared: &Weak<Shared>) {
    let mut last_poll = None;
    loop {
        thread::sleep(POLL_INTERVAL);
        let Some(gate) = shared.upgrade().map(Gate) else { return };
        let loaded = gate.0.watched.lock().clone();
        let current = loaded.now();
        if current != loaded && last_poll.as_ref() == Some(&current) {
            let _ = gate.reload();
        }
        last_poll = Some(current);
    }
}

/// For each site, all that its fetched copies of robots.txt depend on.
fn fetched_from(config: &Config) -> Vec<(String, &Amendments)> {
    let source = |site: &Site| format!("{} {} {:?}", site.name, site.robots, site.upstream);
    config.policy.sites.all().map(|site| (source(site), &*site.amendments)).collect()
}

pub(super) fn log_warnings(config: &Config) {
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    for site in config.policy.sites.all() {
        if matches!(&site.robots, RobotsSource::Fixed { robots, .. } if robots.is_truncated()) {
            tracing::warn!("{} {TRUNCATED}", site.robots);
        }
    }
}
