//! Building a gate in code.

use std::path::PathBuf;

use super::Gate;
use crate::config::{Error, LoadOptions, RobotsOverride, Role, Root};
use crate::engine::policy::Mode;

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
pub struct Builder(LoadOptions);

impl Builder {
    /// Takes the configuration from a file, and follows edits to it.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        Self(LoadOptions { root: Root::File(path.into()), ..self.0 })
    }

    /// Takes the configuration from TOML text. Relative paths start at the working directory.
    pub fn toml(self, text: impl Into<String>) -> Self {
        Self(LoadOptions { root: Root::Text(text.into()), ..self.0 })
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
    pub fn mode(self, mode: Mode) -> Self {
        Self(LoadOptions { mode: Some(mode), ..self.0 })
    }

    /// Contacts only servers that the configuration names.
    pub fn offline(self) -> Self {
        Self(LoadOptions { offline: true, ..self.0 })
    }

    /// Reads and checks everything. It needs no running runtime.
    pub fn build(self) -> Result<Gate, Error> {
        Gate::start(LoadOptions { role: Role::Layer, ..self.0 })
    }

    fn robots(self, robots: RobotsOverride) -> Self {
        Self(LoadOptions { robots: Some(robots), ..self.0 })
    }
}
