//! Each host's robots.txt: downloading it, and caching it.

#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
mod cache;
mod download;
mod key;
mod site;

pub use self::cache::{Found, RobotsCache};
#[cfg(feature = "cli")]
pub use self::download::ask_site;
#[cfg_attr(not(feature = "cli"), allow(unused_imports))]
pub use self::download::{Origin, download};
