//! Loading a configuration: reading its files, compiling the parts, and checking the whole.

mod consistency;
mod dead_rules;
mod features;
mod includes;
mod warnings;

use super::input::{LoadOptions, Watched};
use super::policy;
use super::process::settings::Settings;
#[cfg_attr(not(feature = "cli"), allow(unused_imports))]
use super::process::{self, Access};
use super::schema::Error;
use crate::engine::policy::Policy;

pub struct Config {
    pub policy: Policy,
    pub settings: Settings,
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub access: Access,
    #[cfg(feature = "cli")]
    pub certificates: process::Certificates,
    pub warnings: Vec<Error>,
    /// The keys whose edits take effect only at a restart.
    pub waiting: Vec<&'static str>,
    /// The rules in force, as TOML.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub rules: String,
}

impl LoadOptions {
    /// Only the settings, without compiling any list.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub fn settings(&self) -> Result<Settings, Error> {
        let watched = &mut Watched::default();
        Settings::new(self, &includes::read_all(self, watched)?[0], watched)
    }

    /// The configuration, and the files read. Those come on failure too, so that a fix is noticed.
    pub fn load(&self) -> (Result<Config, Error>, Watched) {
        self.reload(None)
    }

    /// As `load`, but keeps the settings that a gate is `running` with, and warns of changes to them.
    pub fn reload(&self, running: Option<&Config>) -> (Result<Config, Error>, Watched) {
        let mut watched = Watched::default();
        (self.compile(running, &mut watched), watched)
    }

    fn compile(&self, running: Option<&Config>, watched: &mut Watched) -> Result<Config, Error> {
        let sources = &includes::read_all(self, watched)?;
        let written = Settings::new(self, &sources[0], watched)?;
        let settings = running.map_or(&written, |running| &running.settings).clone();
        let (policy, rules) = policy::compile(self, &settings, sources, watched)?;
        let mut config = Config {
            waiting: settings.changed_keys(&written),
            access: Access::new(&sources[0], &settings, watched)?,
            #[cfg(feature = "cli")]
            certificates: process::Certificates::load(sources, watched)?,
            warnings: [
                features::check(sources, &policy.catalogue)?,
                warnings::collect(sources, &policy),
            ]
            .concat(),
            policy,
            settings,
            rules,
        };
        if let Some(running) = running {
            // The proxy's listener is there only if it had an upstream at the start.
            let listens = running.policy.has_upstream() != running.waiting.contains(&"upstream");
            if config.settings.forward_auth.is_some() && listens != config.policy.has_upstream() {
                config.waiting.push("upstream");
            }
            #[cfg(feature = "cli")]
            if written.tls_listen.is_none()
                || (written.acme.is_some() && config.settings.acme.is_none())
            {
                config.certificates = running.certificates.clone();
            }
        }
        consistency::check(sources, &config.policy.sites, self.role)?;
        consistency::check_no_loop(&config.settings.listen, &config.policy.sites)?;
        Ok(config)
    }
}
