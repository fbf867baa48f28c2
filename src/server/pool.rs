//! Idle connections to upstreams. Each thread keeps its own, so taking one needs no lock.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use hyper::client::conn::http1::SendRequest;

use crate::engine::upstream::Upstream;
use crate::sources::connect::{self, Reach};

const MOST_IDLE: usize = 256;

thread_local! {
    static IDLE: RefCell<Vec<Connection>> = const { RefCell::new(Vec::new()) };
}

pub struct Connection {
    upstream: Arc<Upstream>,
    pub sender: SendRequest<Body>,
}

impl Connection {
    pub async fn open(upstream: &Arc<Upstream>) -> io::Result<Self> {
        let sender = match &**upstream {
            Upstream::Tcp { host, port } => {
                connect::tcp(host, *port, false, Reach::Anywhere).await?
            }
        };
        Ok(Self { upstream: upstream.clone(), sender })
    }

    /// The most recently used one, which the origin is least likely to have closed.
    pub fn reuse(upstream: &Arc<Upstream>) -> Option<Self> {
        IDLE.with_borrow_mut(|idle| {
            let usable = |one: &Self| one.sender.is_ready() && one.upstream == *upstream;
            idle.iter().rposition(usable).map(|index| idle.remove(index))
        })
    }

    pub fn release(self) {
        let _ = IDLE.try_with(|idle| {
            let mut idle = idle.borrow_mut();
            if idle.len() >= MOST_IDLE {
                idle.retain(|one| !one.sender.is_closed());
            }
            if idle.len() >= MOST_IDLE {
                idle.remove(0);
            }
            idle.push(self);
        });
    }
}
