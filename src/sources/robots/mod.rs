//! Each host's robots.txt: downloading it, and caching it.

mod cache;
mod download;
mod key;
mod site;

pub use self::cache::RobotsCache;
pub use self::download::{Origin, download};
