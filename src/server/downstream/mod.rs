//! The client's side of the proxy: serving HTTP on a connection, within the limits on time and size.

mod acceptor;
mod activity;
mod framing;
mod heads;
mod http2;
mod metered;
mod proxy_protocol;
mod stream;
mod tls;
mod watchdog;

pub use self::acceptor::Acceptor;
