//! Each host's robots.txt: downloading it, and caching it.

mod cache;
mod download;
mod key;
mod site;

pub use self::cache::{Found, RobotsCache};
#[cfg(feature = "cli")]
pub use self::download::ask_site;
pub use self::download::{Origin, download};
