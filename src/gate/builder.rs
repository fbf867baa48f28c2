//! Building a gate in code.

use std::path::PathBuf;
use std::sync::Arc;

use super::Gate;
use crate::config::{Error, LoadOptions, RobotsOverride, Role, Root};
use crate::engine::policy::Mode;
use crate::events::{Hook, Record};

/// Builds a [`Gate`]. What is set here wins over the configuration.
///
/// ```
/// let gate = crawlgate::Gate::builder()
///     .toml("block.classes = ['ai']")
///     .robots_txt("User-agent: *\nDisallow: /search\n")
///     .build()?;
/// # Ok::<(), crawlgate::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    options: LoadOptions,
    hook: Option<Hook>,
}

impl Builder {
    /// Takes the configuration from a file, and follows edits to it.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.options.root = Root::File(path.into());
        self
    }

    /// Takes the configuration from TOML text. Relative paths start at the working directory.
    pub fn toml(mut self, text: impl Into<String>) -> Self {
        self.options.root = Root::Text(text.into());
        self
    }

    /// Enforces and serves this robots.txt.
    pub fn robots_txt(self, text: impl Into<String>) -> Self {
        self.robots(RobotsOverride::Text(text.into()))
    }

    /// Enforces and serves the robots.txt in a file, and follows edits to it.
    pub fn robots_file(self, path: impl Into<PathBuf>) -> Self {
        self.robots(RobotsOverride::File(path.into()))
    }

    /// Enforces the robots.txt at a URL, which may hold `{host}`.
    pub fn robots_url(self, url: impl Into<String>) -> Self {
        self.robots(RobotsOverride::Url(url.into()))
    }

    /// Chooses between enforcing and observing.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.options.mode = Some(mode);
        self
    }

    /// Contacts only servers that the configuration names.
    pub fn offline(mut self) -> Self {
        self.options.offline = true;
        self
    }

    /// Calls `hook` once for each request when it ends, also if it is cancelled. It runs on the
    /// request's own task, so it should neither block nor panic.
    ///
    /// ```
    /// let gate = crawlgate::Gate::builder()
    ///     .on_finish(|record| println!("{} took {:?}", record.path(), record.site_time()))
    ///     .build()?;
    /// # Ok::<(), crawlgate::Error>(())
    /// ```
    pub fn on_finish(self, hook: impl Fn(&Record) + Send + Sync + 'static) -> Self {
        Self { hook: Some(Hook(Arc::new(hook))), ..self }
    }

    /// Reads and checks everything. It needs no running runtime.
    pub fn build(self) -> Result<Gate, Error> {
        let gate = Gate::start(LoadOptions { role: Role::Layer, ..self.options })?;
        if let Some(hook) = self.hook {
            let _ = gate.0.events.hook.set(hook);
        }
        Ok(gate)
    }

    fn robots(mut self, robots: RobotsOverride) -> Self {
        self.options.robots = Some(robots);
        self
    }
}
