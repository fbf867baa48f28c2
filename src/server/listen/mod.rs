//! Listening sockets, and the threads that their connections are handed to.

mod listener;
mod workers;

pub use self::listener::Listener;
pub use self::workers::{Workers, runtime};
