//! Telling the owner what the gate does. Nothing here blocks a request.

pub mod entry;
pub mod hints;
pub mod log;
pub mod stats;
mod text;
mod throttle;

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use tracing::Level;

use self::entry::{Draft, Entry};
use self::hints::Hints;
use self::log::Sink;
use self::stats::Stats;
pub use self::text::printable;
pub use self::throttle::Throttle;
use crate::engine::decide::Verdict;
use crate::engine::policy::{Action, Decisions, Options};
use crate::engine::request::Request;
use crate::engine::time::Moment;
use crate::engine::visit::Visit;

pub const TARGET: &str = "crawlgate::decision";

pub struct Events {
    options: Options,
    throttle: Option<Throttle>,
    pub sink: OnceLock<Sink>,
    /// Kept only once something can show them.
    pub stats: OnceLock<Stats>,
    pub hints: Hints,
    /// Log lines lost to the rate cap or to a full queue.
    pub dropped: AtomicU64,
    /// Responses kept from the client after the site had answered.
    pub withheld: AtomicU64,
}

impl Events {
    pub fn new(options: Options) -> Self {
        let throttle = options.limit.map(Throttle::of);
        let (sink, stats) = (OnceLock::new(), OnceLock::new());
        Self {
            options,
            throttle,
            sink,
            stats,
            hints: Hints::default(),
            dropped: 0.into(),
            withheld: 0.into(),
        }
    }

    pub fn record(&self, visit: &Visit, verdict: &Verdict, now: Moment) {
        self.hints.notice(visit);
        self.count(visit, verdict, now);
        let entry = || Entry::new(visit, verdict, now, self.options.queries);
        match self.options.decisions {
            Decisions::Off => {}
            Decisions::Refusals if verdict.action() == Action::Allow => {}
            _ => self.log(now, entry),
        }
    }

    pub fn count(&self, visit: &Visit, verdict: &Verdict, now: Moment) {
        if let Some(stats) = self.stats.get() {
            stats.count(visit, verdict, now, || {
                Entry::new(visit, verdict, now, self.options.queries)
            });
        }
    }

    /// What `record_withheld` will need, taken while the request is still at hand.
    pub fn draft(&self, request: &Request, verdict: &Verdict) -> Draft {
        Draft::new(request, verdict, self.options.queries)
    }

    /// A second line for a request that was let in, but whose response is kept from it.
    pub fn record_withheld(&self, entry: Entry, now: Moment) {
        self.withheld.fetch_add(1, Relaxed);
        if let Some(stats) = self.stats.get() {
            stats.remember(true, now, || entry.clone());
        }
        if self.options.decisions != Decisions::Off {
            self.log(now, || entry);
        }
    }

    fn log(&self, now: Moment, entry: impl FnOnce() -> Entry) {
        let (sink, traced) = (self.sink.get(), tracing::enabled!(target: TARGET, Level::INFO));
        if sink.is_none() && !traced {
            return;
        }
        if self.throttle.as_ref().is_some_and(|throttle| !throttle.admits(now)) {
            self.dropped.fetch_add(1, Relaxed);
            return;
        }
        let entry = Entry {
            dropped: Some(self.dropped.load(Relaxed)).filter(|&lines| lines > 0),
            ..entry()
        };
        if traced {
            entry.trace();
        }
        if sink.is_some_and(|sink| !sink.offer(entry)) {
            self.dropped.fetch_add(1, Relaxed);
        }
    }
}
