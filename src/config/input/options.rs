//! What the command line or the builder adds to the files.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;

use super::Environment;
use crate::config::schema::Listen;
use crate::engine::net::Upstream;
use crate::engine::policy::Mode;
use crate::engine::published::{Format, PublishedList};
use crate::engine::shield::SharedShield;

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

/// A configuration, and what the command line or the builder overrides in it. Kept for reloads.
#[derive(Clone, Debug, Default)]
pub struct LoadOptions {
    pub role: Role,
    pub root: Root,
    /// Overrides the main file, and gives way to the fields below.
    pub environment: Environment,
    pub robots: Option<RobotsOverride>,
    pub mode: Option<Mode>,
    pub upstream: Option<Upstream>,
    pub app: Option<String>,
    pub listen: Option<Listen>,
    pub offline: bool,
    /// No network at all, not even to servers that the configuration names.
    pub isolated: bool,
    pub lists: ListRegistry,
    pub shields: ShieldRegistry,
    /// The default secret. It outlives reloads, so that passes stay valid.
    pub secret: OnceLock<Option<[u8; 32]>>,
    /// The folder that looks after that secret.
    pub data_dir: OnceLock<crate::data_dir::DataDir>,
}

impl Default for Root {
    fn default() -> Self {
        Self::Text(String::new())
    }
}

/// Published lists by URL. It outlives reloads, so that what was fetched stays.
#[derive(Clone, Debug, Default)]
pub struct ListRegistry(pub Arc<Mutex<ByUrl>>);

type ByUrl = HashMap<(String, Format), Weak<PublishedList>>;

/// Shields by upstream. It outlives reloads, so that what was learned stays.
#[derive(Clone, Debug, Default)]
pub struct ShieldRegistry(Arc<Mutex<HashMap<String, Weak<SharedShield>>>>);

impl ShieldRegistry {
    pub fn of(&self, upstream: Option<&Upstream>) -> Arc<SharedShield> {
        let name = upstream.map_or("the app".to_owned(), Upstream::to_string);
        let mut shields = self.0.lock();
        let slot = shields.entry(name.clone()).or_default();
        let shield = slot.upgrade().unwrap_or_else(|| SharedShield::new(name).into());
        *slot = Arc::downgrade(&shield);
        shield
    }
}
