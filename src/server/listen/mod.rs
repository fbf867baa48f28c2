//! Listening sockets, and the threads that their connections are handed to.

mod listener;
mod sockets;
mod workers;

pub use self::listener::serve;
pub use self::sockets::{Sockets, address};
pub use self::workers::{Workers, runtime};
