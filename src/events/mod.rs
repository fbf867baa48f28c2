//! Telling the owner what the gate does. Nothing here blocks a request.

pub mod entry;
pub mod hints;
#[cfg_attr(not(feature = "cli"), allow(dead_code))]
pub mod log;
#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
pub mod people;
#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
mod record;
#[cfg(feature = "dashboard")]
pub mod stats;
mod text;
mod throttle;

use std::cell::LazyCell;
use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use tracing::Level;

use self::entry::Entry;
use self::hints::Hints;
use self::log::Sink;
pub use self::record::Record;
pub use self::text::printable;
pub use self::throttle::Throttle;
use crate::engine::decide::Verdict;
use crate::engine::policy::{Action, Decisions, Options};
use crate::engine::time::Moment;
use crate::engine::visit::Visit;

pub const TARGET: &str = "crawlgate::decision";

/// The app's own receiver of records.
#[derive(Clone)]
pub struct Hook(pub Arc<dyn Fn(&Record) + Send + Sync>);

impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Hook")
    }
}

pub struct Events {
    options: Options,
    throttle: Option<Throttle>,
    pub sink: OnceLock<Sink>,
    /// Kept only once something can show them.
    #[cfg(feature = "dashboard")]
    pub stats: OnceLock<stats::Stats>,
    pub hook: OnceLock<Hook>,
    pub hints: Hints,
    /// Log lines lost to the rate cap or to a full queue.
    pub dropped: AtomicU64,
}

impl Events {
    pub fn new(options: Options) -> Self {
        let throttle = options.limit.map(Throttle::of);
        Self {
            options,
            throttle,
            sink: OnceLock::new(),
            #[cfg(feature = "dashboard")]
            stats: OnceLock::new(),
            hints: Hints::default(),
            dropped: 0.into(),
            hook: OnceLock::new(),
        }
    }

    pub fn begin(&self, visit: &Visit, verdict: Verdict) -> Box<Record> {
        self.hints.notice(visit);
        Box::new(Record::begin(visit, verdict, self.options.queries))
    }

    /// Gives a request's one record to all who learn from it, and says whether the log got a line.
    pub fn finish(&self, record: &Record, now: impl FnOnce() -> Moment) -> bool {
        if let Some(Hook(hook)) = self.hook.get() {
            hook(record);
        }
        let is_logged = match self.options.decisions {
            Decisions::Refusals => record.verdict.action() != Action::Allow,
            other => other == Decisions::All,
        };
        if record.is_follow_up() {
            return false;
        }
        let now = LazyCell::new(now);
        #[cfg(feature = "dashboard")]
        self.stats.get().inspect(|stats| stats.count(record, *now));
        is_logged && self.log(record, *now)
    }

    fn log(&self, record: &Record, now: Moment) -> bool {
        let (sink, traced) = (self.sink.get(), tracing::enabled!(target: TARGET, Level::INFO));
        if sink.is_none() && !traced {
            return false;
        }
        if self.throttle.as_ref().is_some_and(|throttle| !throttle.admits(now)) {
            self.dropped.fetch_add(1, Relaxed);
            return false;
        }
        let entry = Entry {
            dropped: Some(self.dropped.load(Relaxed)).filter(|&lines| lines > 0),
            ..Entry::new(record, now)
        };
        if traced {
            entry.trace();
        }
        if sink.is_some_and(|sink| !sink.try_send(entry)) {
            self.dropped.fetch_add(1, Relaxed);
        }
        true
    }
}
