//! What the command line or the builder adds to the files.

use std::collections::HashMap;
use std::hash::Hash;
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
    /// By URL.
    pub lists: Registry<(String, Format), PublishedList>,
    /// By upstream.
    pub shields: Registry<String, SharedShield>,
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

/// Hands what one configuration uses on to the next, so that what was fetched or learned stays.
type Registry<K, T> = Arc<Mutex<HashMap<K, Weak<T>>>>;

impl LoadOptions {
    pub fn list(&self, url: &str, format: Format) -> Arc<PublishedList> {
        self.lists.lock().retain(|_, list| list.strong_count() > 0);
        reuse(&self.lists, (url.to_owned(), format), || PublishedList::remote(url, format))
    }

    pub fn shield(&self, upstream: Option<&Upstream>) -> Arc<SharedShield> {
        let name = upstream.map_or("the app".to_owned(), Upstream::to_string);
        reuse(&self.shields, name.clone(), || SharedShield::new(name))
    }
}

fn reuse<K: Eq + Hash, T>(registry: &Registry<K, T>, key: K, make: impl FnOnce() -> T) -> Arc<T> {
    let mut all = registry.lock();
    let slot = all.entry(key).or_default();
    let found = slot.upgrade().unwrap_or_else(|| Arc::new(make()));
    *slot = Arc::downgrade(&found);
    found
}
