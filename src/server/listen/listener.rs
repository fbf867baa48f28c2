//! Accepting connections, and handing them to the workers in turn.
//!
//! mio accepts TCP connections, since tokio would register each with this thread's runtime, only for
//! it to move to another. A request on a connection of its own would take 3% more CPU.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use socket2::Socket;
use tokio::io::Interest;
use tokio::net::{TcpStream, UnixListener, UnixStream};

use super::workers::Workers;
use crate::clock;
use crate::engine::request::Peer;
use crate::events::Throttle;
use crate::layer::App;
use crate::server::downstream::Acceptor;
use crate::server::io::{Transport, UnixClient};

const PAUSE_WHEN_FULL: Duration = Duration::from_millis(20);

/// A socket that no runtime has registered, so that any worker can take it.
enum Accepted {
    Tcp(std::net::TcpStream),
    Unix(std::os::unix::net::UnixStream),
}

impl Accepted {
    fn register(self) -> io::Result<Transport> {
        Ok(match self {
            Self::Tcp(stream) => Transport::Tcp(TcpStream::from_std(stream)?),
            Self::Unix(stream) => {
                Transport::Other(Box::new(UnixClient::new(UnixStream::from_std(stream)?)))
            }
        })
    }
}

/// One listener's sockets. systemd may pass several, such as one for each IP version.
pub struct Listener(Vec<Port>);

enum Port {
    /// The listener, and a second handle on its socket, through which tokio waits for connections.
    Tcp(mio::net::TcpListener, TcpStream),
    Unix(UnixListener),
}

impl Listener {
    pub fn new(sockets: Vec<Socket>) -> io::Result<Self> {
        sockets.into_iter().map(Port::new).collect::<Result<_, _>>().map(Self)
    }

    pub async fn serve<S: App>(self, acceptor: Acceptor<S>, workers: Arc<Workers>) {
        let acceptor = Arc::new(acceptor);
        tokio::select! {
            _ = join_all(self.0.iter().map(|port| port.accept_all(&acceptor, &workers))) => {}
            () = acceptor.connections.closed() => {}
        }
    }
}

impl Port {
    fn new(socket: Socket) -> io::Result<Self> {
        if socket.local_addr()?.is_unix() {
            return Ok(Self::Unix(UnixListener::from_std(socket.into())?));
        }
        let watched = TcpStream::from_std(socket.try_clone()?.into())?;
        Ok(Self::Tcp(mio::net::TcpListener::from_std(socket.into()), watched))
    }

    async fn accept(&self) -> io::Result<(Accepted, Peer)> {
        Ok(match self {
            Self::Unix(listener) => {
                (Accepted::Unix(listener.accept().await?.0.into_std()?), Peer::Unix)
            }
            Self::Tcp(listener, watched) => {
                let (stream, peer) =
                    watched.async_io(Interest::READABLE, || listener.accept()).await?;
                (Accepted::Tcp(stream.into()), Peer::Ip(peer.ip()))
            }
        })
    }

    async fn accept_all<S: App>(&self, acceptor: &Arc<Acceptor<S>>, workers: &Workers) {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 1);
        for worker in workers.handles.iter().cycle() {
            let accepted = match acceptor.connections.try_acquire() {
                Ok(permit) => self.accept().await.map(|(socket, peer)| (socket, peer, permit)),
                Err(reason) => Err(io::Error::other(reason)),
            };
            match accepted {
                Ok((socket, peer, permit)) => {
                    let acceptor = acceptor.clone();
                    worker.spawn(async move {
                        if let Ok(transport) = socket.register() {
                            acceptor.serve(transport, peer, permit).await;
                        }
                    });
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Out of permits or descriptors: new connections wait in the backlog while others are closed.
                Err(error) => {
                    if FAULTS.admits(clock::now()) {
                        tracing::warn!(
                            "cannot accept a connection ({error}); closing idle and slow ones"
                        );
                    }
                    acceptor.connections.evict_idle_and_slow();
                    tokio::time::sleep(PAUSE_WHEN_FULL).await;
                }
            }
        }
    }
}
