//! The log of the commands that serve.

use std::io::{self};

use tracing_appender::non_blocking::{NonBlockingBuilder, WorkerGuard};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

/// Logs to standard error from a thread of its own, and drops lines rather than wait for it.
pub fn start() -> WorkerGuard {
    let (writer, guard) =
        NonBlockingBuilder::default().buffered_lines_limit(4096).finish(io::stderr());
    // Decisions have a log of their own.
    let filter =
        Targets::new().with_default(LevelFilter::WARN).with_target("crawlgate", LevelFilter::INFO);
    let subscriber = tracing_subscriber::fmt().with_writer(writer).with_target(false).finish();
    subscriber.with(filter.with_target(crate::events::TARGET, LevelFilter::OFF)).init();
    guard
}
