//! What a configuration is made from: parsed files, the watch on them, and the caller's options.

mod environment;
mod options;
mod pasted;
pub mod secret;
mod source;
mod watch;

pub use self::environment::Environment;
pub use self::options::{LoadOptions, RobotsOverride, Role, Root};
pub use self::source::{Source, site_tables, unreadable};
pub use self::watch::Watched;
