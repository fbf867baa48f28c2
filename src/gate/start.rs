//! Starting a gate: its log, its Redis and its watch on the files.

use std::sync::Arc;
use std::thread;

use super::Gate;
use super::reload::{log_warnings, watch};
use crate::config::{Error, LoadOptions, Role};
use crate::events::log::Sink;

impl Gate {
    /// A gate that follows edits for as long as it lives.
    pub(crate) fn start(load_options: LoadOptions) -> Result<Self, Error> {
        let gate = Self::load(load_options)?;
        log_warnings(&gate.config());
        if let Some(path) = &gate.config().settings.data_dir {
            match crate::data_dir::DataDir::open(path) {
                Ok(folder) => _ = gate.0.data_dir.set(folder),
                Err(error) => tracing::warn!("cannot use data_dir {}: {error}", path.display()),
            }
        }
        // Without a file, an app's own `tracing` subscriber is the log.
        let log = &gate.config().settings.log;
        if gate.0.load_options.role == Role::Proxy || log.file.is_some() {
            let sink = Sink::start(log).map_err(|error| {
                Error::new(format!(
                    "cannot write [log] file: {error}\ncheck that its folder exists and is writable"
                ))
            })?;
            let _ = gate.0.events.sink.set(sink);
        }
        #[cfg(feature = "redis")]
        if let Some(server) = &gate.config().settings.redis {
            (gate.0.state)
                .use_redis(&server.url, server.password.as_deref(), &server.prefix, server.timeout)
                .map_err(|error| Error::new(format!("cannot use [state] redis: {error}")))?;
        }
        gate.refresh(&gate.config().policy.address_lists);
        if !gate.0.watched.lock().is_empty() {
            let shared = Arc::downgrade(&gate.0);
            let watcher = thread::Builder::new()
                .name("crawlgate-reload".into())
                .spawn(move || watch(&shared));
            watcher.map_err(|error| Error::new(format!("cannot start a thread: {error}")))?;
        }
        Ok(gate)
    }
}
