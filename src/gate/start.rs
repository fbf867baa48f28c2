//! Starting a gate: its data, its log, its Redis and its watch on the files.

use std::io::ErrorKind::{QuotaExceeded, StorageFull};
use std::sync::{Arc, Weak};
use std::thread;

use super::learned::save_regularly;
use super::reload::{log_warnings, watch};
use super::{Gate, Shared, announce};
use crate::config::{Error, LoadOptions, Role};
use crate::data_dir::DataDir;
use crate::events::log::Sink;

impl Gate {
    /// A gate that follows edits for as long as it lives.
    pub(crate) fn start(load_options: LoadOptions) -> Result<Self, Error> {
        let gate = Self::load(load_options)?;
        log_warnings(&gate.config());
        if let Some(folder) = gate.0.load_options.data_dir.get() {
            gate.open_data_dir(folder)?;
        }
        #[cfg(feature = "history")]
        gate.start_history(gate.0.load_options.role != Role::Layer)?;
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
        gate.spawn("crawlgate-announce", announce::follow_shields)?;
        if gate.config().settings.notify.is_some() {
            gate.spawn("crawlgate-notify", announce::deliver)?;
        }
        if !gate.0.watched.lock().is_empty() {
            gate.spawn("crawlgate-reload", watch)?;
        }
        Ok(gate)
    }

    fn open_data_dir(&self, folder: &DataDir) -> Result<(), Error> {
        let made = folder.make().inspect(|()| self.0.restore_learned(folder));
        match made.and_then(|()| tempfile::tempfile_in(folder.path(""))) {
            // A full disk may have room later.
            Err(error) if !matches!(error.kind(), StorageFull | QuotaExceeded) => {
                tracing::warn!(
                    "cannot write to data_dir {folder:?} ({error}); the gate runs from memory, and forgets at a restart"
                );
                Ok(())
            }
            _ => {
                self.0.data_dir.get_or_init(|| folder.clone());
                self.spawn("crawlgate-save", save_regularly)
            }
        }
    }

    /// Without a `data_dir` it is kept in memory, and only if a dashboard may show it.
    #[cfg(feature = "history")]
    pub(crate) fn start_history(&self, is_shown: bool) -> Result<(), Error> {
        const WRITE_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);
        let (folder, keep) = (self.0.data_dir.get().cloned(), self.config().settings.history);
        let is_off = keep.totals.is_zero() && keep.clients.is_zero();
        if is_off
            && folder.as_ref().is_some_and(|folder| folder.path(crate::history::FILE).exists())
        {
            // What is stored is past its retention now.
            crate::history::History::new(folder.clone(), keep).close();
        }
        if is_off || self.0.history.get().is_some() || (folder.is_none() && !is_shown) {
            return Ok(());
        }
        self.0.history.get_or_init(|| crate::history::History::new(folder, keep));
        self.spawn("crawlgate-history", |shared| {
            while shared
                .upgrade()
                .and_then(|shared| shared.history.get().map(|history| history.flush()))
                .is_some()
            {
                thread::sleep(WRITE_INTERVAL);
            }
        })
    }

    /// Starts a thread that does not keep the gate alive.
    fn spawn(&self, name: &str, work: fn(&Weak<Shared>)) -> Result<(), Error> {
        let shared = Arc::downgrade(&self.0);
        let thread = thread::Builder::new().name(name.to_owned()).spawn(move || work(&shared));
        thread.map(drop).map_err(|error| Error::new(format!("cannot start a thread: {error}")))
    }
}
