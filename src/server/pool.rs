//! Idle connections to upstreams. Each thread keeps its own, so taking one needs no lock.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use hyper::client::conn::http1::SendRequest;

use crate::engine::upstream::Upstream;
use crate::sources::connect::{self, Reach};

const MOST_IDLE: usize = 256;
/// After this a connection is not reused, so that a name's new address is found under steady load.
const LIFETIME: Duration = Duration::from_secs(30);

thread_local! {
    static IDLE: RefCell<Vec<Connection>> = const { RefCell::new(Vec::new()) };
}

pub struct Connection {
    upstream: Arc<Upstream>,
    pub sender: SendRequest<Body>,
    retire_at: Instant,
}

impl Connection {
    pub async fn open(upstream: &Arc<Upstream>) -> io::Result<Self> {
        let sender = match &**upstream {
            Upstream::Tcp { host, port, tls } => {
                connect::tcp(host, *port, *tls, Reach::Anywhere).await?
            }
            Upstream::Unix(path) => {
                connect::handshake(tokio::net::UnixStream::connect(path).await?).await?
            }
        };
        Ok(Self { upstream: upstream.clone(), sender, retire_at: Instant::now() + LIFETIME })
    }

    /// The most recently used one, which the origin is least likely to have closed.
    pub fn reuse(upstream: &Arc<Upstream>) -> Option<Self> {
        IDLE.with_borrow_mut(|idle| {
            let usable = |one: &Self| one.sender.is_ready() && one.upstream == *upstream;
            let now = Instant::now();
            std::iter::from_fn(|| idle.iter().rposition(usable).map(|index| idle.remove(index)))
                .find(|one| one.retire_at > now)
        })
    }

    /// Closes this thread's idle connections that are past their time, for as long as it runs.
    pub async fn retire_idle() {
        loop {
            tokio::time::sleep(LIFETIME / 6).await;
            let now = Instant::now();
            IDLE.with_borrow_mut(|idle| {
                idle.retain(|one| one.retire_at > now && !one.sender.is_closed())
            });
        }
    }

    pub fn release(self) {
        let _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();

            if idle.len() >= MOST_IDLE {
                idle.remove(0);
            }
            idle.push(self);
        });
    }
}
