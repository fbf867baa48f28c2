//! Applying edits to a running gate.

use std::sync::{Arc, Weak};
use std::thread;
use std::time::Duration;

use super::{Gate, Load, Shared};
use crate::config::{Config, Error};
use crate::engine::policy::RobotsSource;
use crate::engine::robots::TRUNCATED;

/// How often files are polled. An edit applies once two polls in a row see the same thing.
const POLL_INTERVAL: Duration = Duration::from_millis(400);

impl Gate {
    /// Reads the configuration again now. On an error, which is also logged, the policy stays.
    pub fn reload(&self) -> Result<(), Error> {
        let mut watched = self.0.watched.lock();
        let config;
        (config, *watched) = self.0.load_options.load();
        let result = config.and_then(|config| self.install(config));
        *self.0.last_load.lock() = Load { at: crate::clock::now(), error: result.clone().err() };
        match &result {
            Ok(()) => tracing::info!("configuration reloaded"),
            Err(error) => {
                tracing::error!("the edit was not applied; the last good policy stays\n{error}")
            }
        }
        result
    }

    fn install(&self, config: Config) -> Result<(), Error> {
        let old = self.config();
        if let Some(key) = old.settings.changed_key(&config.settings) {
            return Err(Error::new(format!(
                "`{key}` changed, which needs a restart\nrestart, or change it back"
            )));
        }
        if config.settings.forward_auth.is_some()
            && old.policy.has_upstream() != config.policy.has_upstream()
        {
            return Err(Error::new(
                "the proxy would have to start or stop listening, which needs a restart",
            ));
        }
        log_warnings(&config);
        if old.settings.redis != config.settings.redis {
            tracing::warn!("the new Redis password takes effect at the next restart");
        }
        let moved = fetched_from(&old) != fetched_from(&config);
        if old.policy.catalogue.dns_suffixes() != config.policy.catalogue.dns_suffixes() {
            self.0.dns.forget();
        }
        self.0.config.store(Arc::new(config));
        if moved {
            self.0.robots.forget();
        }
        Ok(())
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

fn fetched_from(config: &Config) -> Vec<String> {
    config
        .policy
        .sites
        .all()
        .map(|site| {
            format!("{} {} {:?} {:?}", site.name, site.robots, site.upstream, config.policy.trap)
        })
        .collect()
}

pub(super) fn log_warnings(config: &Config) {
    config.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    for site in config.policy.sites.all() {
        if matches!(&site.robots, RobotsSource::Fixed { robots, .. } if robots.is_truncated()) {
            tracing::warn!("{} {TRUNCATED}", site.robots);
        }
    }
}
