//! Accepting connections, and handing them to the workers in turn.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use socket2::Socket;
use tokio::net::{TcpListener, TcpStream, UnixListener, UnixStream};
use tokio::runtime::Handle;

use crate::clock;
use crate::engine::request::Peer;
use crate::events::Throttle;
use crate::layer::App;
use crate::server::downstream::Acceptor;
use crate::server::io::{Transport, UnixClient};

const PAUSE_WHEN_FULL: Duration = Duration::from_millis(20);

enum Port {
    Tcp(TcpListener),
    Unix(UnixListener),
}

/// Starts to serve one listener's sockets. systemd may pass several, such as one for each IP version.
pub fn serve<S: App>(
    sockets: Vec<Socket>,
    acceptor: Acceptor<S>,
    workers: &[Handle],
) -> io::Result<()> {
    let ports = sockets.into_iter().map(Port::new).collect::<io::Result<Vec<_>>>()?;
    let (acceptor, workers) = (Arc::new(acceptor), workers.to_vec());
    tokio::spawn(async move {
        tokio::select! {
            _ = join_all(ports.iter().map(|port| port.accept_all(&acceptor, &workers))) => {}
            () = acceptor.connections.closed() => {}
        }
    });
    Ok(())
}

/// Registers an accepted socket with this thread's runtime.
fn register(socket: Socket, peer: Peer) -> io::Result<Box<dyn Transport>> {
    Ok(match peer {
        Peer::Unix => Box::new(UnixClient::new(UnixStream::from_std(socket.into())?)),
        _ => Box::new(TcpStream::from_std(socket.into())?),
    })
}

impl Port {
    fn new(socket: Socket) -> io::Result<Self> {
        match socket.local_addr()?.is_unix() {
            true => UnixListener::from_std(socket.into()).map(Self::Unix),
            false => TcpListener::from_std(socket.into()).map(Self::Tcp),
        }
    }

    /// Gives a socket that no runtime has registered, so that any worker can take it.
    async fn accept(&self) -> io::Result<(Socket, Peer)> {
        Ok(match self {
            Self::Unix(listener) => (listener.accept().await?.0.into_std()?.into(), Peer::Unix),
            Self::Tcp(listener) => {
                let (stream, peer) = listener.accept().await?;
                (stream.into_std()?.into(), Peer::Ip(peer.ip()))
            }
        })
    }

    async fn accept_all<S: App>(&self, acceptor: &Arc<Acceptor<S>>, workers: &[Handle]) {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 1);
        for worker in workers.iter().cycle() {
            let accepted = match acceptor.connections.try_acquire() {
                Ok(permit) => self.accept().await.map(|(socket, peer)| (socket, peer, permit)),
                Err(reason) => Err(io::Error::other(reason)),
            };
            match accepted {
                Ok((socket, peer, permit)) => {
                    let acceptor = acceptor.clone();
                    worker.spawn(async move {
                        if let Ok(transport) = register(socket, peer) {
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
