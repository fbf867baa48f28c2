//! From TOML files to a compiled policy.

pub mod access;
mod actions;
mod catalogue;
#[cfg(feature = "cli")]
mod certificates;
mod challenge;
mod compile;
mod error;
mod files;
mod geo;
mod listen;
mod lists;
mod proxies;
mod published;
mod rules;
mod schema;
mod secret;
mod servable;
pub mod settings;
mod sites;
mod trap;
mod value;
mod warnings;
mod watch;

use std::path::PathBuf;

pub use self::error::Error;
use self::settings::Settings;
pub use self::watch::Watched;
use crate::engine::net::Upstream;
use crate::engine::policy::{Mode, Policy};

/// Where a configuration comes from.
#[derive(Clone, Debug)]
pub enum Root {
    File(PathBuf),
    Text(String),
}

#[derive(Clone, Debug)]
pub enum RobotsOverride {
    File(PathBuf),
    Text(String),
    Url(String),
}

/// What the configuration is loaded for, which decides what it must and may hold.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// A command that only looks at the policy.
    #[default]
    Inspection,
    Layer,
    Proxy,
}

/// A configuration, and what the command line or the builder lays over it. Kept for reloads.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub role: Role,
    pub root: Root,
    pub robots: Option<RobotsOverride>,
    pub mode: Option<Mode>,
    pub upstream: Option<Upstream>,
    pub listen: Option<settings::Listen>,
    pub offline: bool,
    /// No network at all, not even to servers that the configuration names.
    pub isolated: bool,
    pub lists: published::Registry,
}

impl Default for Root {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

#[derive(Debug)]
pub struct Config {
    pub policy: Policy,
    pub settings: Settings,
    pub access: access::Access,
    #[cfg(feature = "cli")]
    pub certificates: certificates::Certificates,
    pub warnings: Vec<Error>,
    /// The rules in force, as TOML.
    pub rules: String,
}

impl LoadOptions {
    /// Only the settings, without compiling any list.
    pub fn settings(&self) -> Result<Settings, Error> {
        let watched = &mut Watched::default();
        Settings::new(self, &files::read_all(&self.root, watched)?[0], watched)
    }

    /// Also returns what was read, even on failure, so that the edit that mends it is noticed.
    pub fn load(&self) -> (Result<Config, Error>, Watched) {
        let mut watched = Watched::default();
        let files = files::read_all(&self.root, &mut watched);
        (files.and_then(|files| compile::compile(self, &files, &mut watched)), watched)
    }
}
