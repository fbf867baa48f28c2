//! The gate: runs the engine's steps with the waits between them, and applies edits.

pub mod announce;
mod builder;
mod conduct;
mod copies;
mod decide;
#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
pub mod explain;
mod finish;
mod learned;
mod reload;
mod shield;
mod start;
mod verify;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;

pub use self::builder::Builder;
pub use self::decide::DecisionContext;
pub use self::finish::Finisher;
#[cfg(feature = "cli")]
pub use self::shield::Place;
use crate::clock;
use crate::config::{Config, Error, LoadOptions, Watched};
use crate::copies::Copies;
use crate::data_dir::DataDir;
use crate::engine::time::Moment;
use crate::events::{Events, Throttle};
use crate::sources::dns::Dns;
use crate::sources::lists::ListFetcher;
use crate::sources::robots::{Origin, RobotsCache};
use crate::state::State;

/// A policy and its counters. Clones share both.
///
/// Mount it with [`wrap`](Self::wrap) or [`layer`](Self::layer).
#[derive(Clone)]
pub struct Gate(pub(crate) Arc<Shared>);

pub struct Shared {
    load_options: LoadOptions,
    watched: Mutex<Watched>,
    pub config: ArcSwap<Config>,
    pub last_load: Mutex<Load>,
    /// The site that the gate was last put in front of, for the dashboard's explain form.
    pub origin: Mutex<Option<Weak<Origin>>>,
    /// Set once the gate has started, if the folder can be used.
    pub data_dir: OnceLock<DataDir>,
    /// False while the shield's file must stay: it could not be read, or is a successor's.
    saves_learned: AtomicBool,
    pub state: State,
    copies: Arc<Copies>,
    pub events: Events,
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub certificates: Mutex<BTreeMap<String, announce::CertificateStatus>>,
    pub outbox: Mutex<announce::Outbox>,
    #[cfg(feature = "history")]
    pub history: OnceLock<crate::history::History>,
    pub robots: Arc<RobotsCache>,
    lists: ListFetcher,
    dns: Arc<Dns>,
}

/// The last attempt to read the configuration.
#[derive(Clone)]
pub struct Load {
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub at: Moment,
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub error: Option<Error>,
}

impl Gate {
    /// Reads a configuration file. Later edits to it, and to the files it names, apply by themselves.
    pub fn from_file(path: impl Into<PathBuf>) -> Result<Self, Error> {
        Self::builder().file(path).build()
    }

    /// Starts from the defaults.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A gate that does not follow edits.
    pub(crate) fn load(load_options: LoadOptions) -> Result<Self, Error> {
        static FETCH_FAULTS: Throttle = Throttle::new(Duration::from_secs(1), 20);
        let report = |host: &str, fault: &str| {
            if FETCH_FAULTS.admits(clock::now()) {
                tracing::warn!(host, "{}", crate::events::printable(fault));
            }
        };
        let (config, watched) = load_options.load();
        let config = config?;
        let shared = Shared {
            load_options,
            watched: Mutex::new(watched),
            data_dir: OnceLock::new(),
            saves_learned: true.into(),
            #[cfg(feature = "history")]
            history: OnceLock::new(),
            state: State::new(),
            copies: Arc::default(),
            last_load: Mutex::new(Load { at: clock::now(), error: None }),
            origin: Mutex::default(),
            events: Events::new(config.settings.log.clone()),
            certificates: Mutex::default(),
            outbox: Mutex::default(),
            lists: ListFetcher::default(),
            dns: Dns::new(config.settings.dns.clone(), config.settings.offline),
            robots: RobotsCache::new(config.settings.offline, Box::new(report)),
            config: ArcSwap::from_pointee(config),
        };
        shared.configure_shields();
        Ok(Self(Arc::new(shared)))
    }

    pub(crate) fn config(&self) -> Arc<Config> {
        self.0.config.load_full()
    }
}

impl Default for Gate {
    /// The built-in rules and catalogue, with robots.txt from the wrapped app.
    #[expect(clippy::expect_used, reason = "it reads only embedded files, which tests load")]
    fn default() -> Self {
        Self::builder().build().expect("the built-in configuration is valid")
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").finish_non_exhaustive()
    }
}
