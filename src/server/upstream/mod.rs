//! The site's side of the proxy: a service that forwards requests over pooled connections.

mod fault;
mod forward;
mod headers;
mod interim;
mod pool;
mod relay;
mod stream;
mod websocket;

pub use self::forward::{EventStream, Forwarder};
pub use self::headers::{CRAWLER, POSING, X_FORWARDED_HOST, add_verdict};
pub use self::pool::{close_expired, limit_idle};
