//! Sockets and batched writing, below HTTP, for both sides of the proxy.

mod batch;
mod transport;
mod unix;

pub use self::batch::BatchedWriter;
pub use self::transport::Transport;
pub use self::unix::UnixClient;
