//! Loading a configuration: reading its files, compiling the parts, and checking the whole.

mod consistency;
mod includes;
mod warnings;

use super::input::{LoadOptions, Watched};
use super::policy;
use super::process::settings::Settings;
use super::process::{self, Access};
use super::schema::Error;
use crate::engine::policy::Policy;

#[derive(Debug)]
pub struct Config {
    pub policy: Policy,
    pub settings: Settings,
    pub access: Access,
    #[cfg(feature = "cli")]
    pub certificates: process::Certificates,
    pub warnings: Vec<Error>,
    /// The rules in force, as TOML.
    pub rules: String,
}

impl LoadOptions {
    /// Only the settings, without compiling any list.
    pub fn settings(&self) -> Result<Settings, Error> {
        let watched = &mut Watched::default();
        Settings::new(self, &includes::read_all(&self.root, watched)?[0], watched)
    }

    /// The configuration, and the files read. Those come on failure too, so that a fix is noticed.
    pub fn load(&self) -> (Result<Config, Error>, Watched) {
        let mut watched = Watched::default();
        (self.compile(&mut watched), watched)
    }

    fn compile(&self, watched: &mut Watched) -> Result<Config, Error> {
        let sources = &includes::read_all(&self.root, watched)?;
        let settings = Settings::new(self, &sources[0], watched)?;
        let (policy, rules) = policy::compile(self, &settings, sources, watched)?;
        let config = Config {
            access: Access::new(&sources[0], &settings, watched)?,
            #[cfg(feature = "cli")]
            certificates: process::Certificates::load(sources, watched)?,
            warnings: warnings::collect(sources, &policy.catalogue),
            policy,
            settings,
            rules,
        };
        consistency::check(sources, &config.policy.sites, self.role)?;
        consistency::check_no_loop(&config.settings.listen, &config.policy.sites)?;
        Ok(config)
    }
}
