//! From TOML files to a compiled policy. Each room uses only those to its right:
//!
//! `load > policy > process > input > schema`
//!
//! A new key is declared in `schema`, with its default, and read in its table's file in `policy` or `process`.

mod input;
mod load;
mod policy;
mod process;
mod schema;

#[cfg(feature = "cli")]
pub use self::input::Environment;
pub use self::input::{LoadOptions, RobotsOverride, Role, Root, Watched};
pub use self::load::Config;
#[cfg(feature = "cli")]
pub use self::policy::apps::recognise as recognise_app;
#[cfg_attr(not(feature = "history"), allow(unused_imports))]
pub use self::process::{Access, settings};
#[cfg_attr(not(feature = "cli"), allow(unused_imports))]
pub use self::schema::{Error, Span};
