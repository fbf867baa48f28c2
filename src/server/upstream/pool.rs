//! Connections to upstreams. Each thread keeps its own idle ones, so taking one needs no lock.

use std::cell::RefCell;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use hyper::client::conn::http1::SendRequest;
use tokio::net::UnixStream;
use tokio::sync::SemaphorePermit;
use tokio::time::Instant;

use super::stream::{UpstreamStream, Writes};
use crate::engine::net::Upstream;
use crate::server::io::BatchedWriter;
use crate::server::limit::PUBLIC;
use crate::sources::connect::{self, Reach};

/// For each thread. It is lowered so that all threads keep at most an eighth of the descriptors.
static MAX_IDLE: AtomicUsize = AtomicUsize::new(256);
/// How long a connection is reused, so that a name's new address is found under steady load.
const LIFETIME: Duration = Duration::from_secs(30);

thread_local! {
    static IDLE: RefCell<Vec<Connection>> = const { RefCell::new(Vec::new()) };
}

pub struct Connection {
    pub sender: SendRequest<Body>,
    upstream: Arc<Upstream>,
    expires: Instant,
    pub writes: Arc<Writes>,
}

pub async fn open(
    upstream: Arc<Upstream>,
    _descriptor: Option<SemaphorePermit<'static>>,
) -> io::Result<Connection> {
    let stream = match &*upstream {
        Upstream::Tcp { host, port, tls } => {
            connect::open(host, *port, *tls, Reach::Anywhere).await?
        }
        Upstream::Unix(path) => Box::new(UnixStream::connect(path).await?),
    };
    let (writer, writes) = (BatchedWriter::new(Box::new(stream)), Arc::<Writes>::default());
    let stream = UpstreamStream { writer, writes: writes.clone(), closed: None, _descriptor };
    let (sender, work) = connect::handshake(stream).await?;
    tokio::spawn(work);
    Ok(Connection { sender, upstream, expires: Instant::now() + LIFETIME, writes })
}

/// Lowers the number of connections that each thread keeps.
pub fn limit_idle(max: usize) {
    MAX_IDLE.fetch_min(max.max(1), Relaxed);
}

/// Takes the most recently used connection, which the origin is least likely to have closed.
pub fn take(upstream: &Arc<Upstream>, now: Instant) -> Option<Connection> {
    // hyper is ready even while it holds the end of an upload that the site is not reading.
    let usable = |one: &Connection| {
        one.sender.is_ready() && !one.writes.has_backlog.load(Relaxed) && one.upstream == *upstream
    };
    IDLE.with_borrow_mut(|idle| {
        std::iter::from_fn(|| idle.iter().rposition(usable).map(|index| idle.remove(index)))
            .find(|one| now < one.expires)
    })
}

/// Returns a connection whose response has just been read to its end.
pub fn release(connection: Connection) {
    // A request on another thread may be waiting for its descriptor.
    if connection.sender.is_closed()
        || PUBLIC.get().is_some_and(|limit| limit.is_out_of_descriptors())
    {
        return;
    }
    let _ = IDLE.try_with(|idle| {
        let mut idle = idle.borrow_mut();
        if idle.len() >= MAX_IDLE.load(Relaxed) {
            idle.remove(0);
        }
        idle.push(connection);
    });
}

/// Closes this thread's idle connections that are past their time, for as long as it runs.
pub async fn close_expired() {
    loop {
        tokio::time::sleep(LIFETIME / 6).await;
        let now = Instant::now();
        IDLE.with_borrow_mut(|idle| {
            idle.retain(|one| now < one.expires && !one.sender.is_closed())
        });
    }
}
