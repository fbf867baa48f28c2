//! Accepting connections, and handing them to the workers in turn.
//!
//! mio accepts TCP connections, since tokio would register each with this thread's runtime, only for
//! it to move to another. A request on a connection of its own would take 3% more CPU.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};
use tokio::io::Interest;
use tokio::net::{TcpStream, UnixListener, UnixStream};

use super::workers::Workers;
use crate::clock;
use crate::config::settings::Listen;
use crate::engine::request::Peer;
use crate::events::Throttle;
use crate::layer::App;
use crate::server::downstream::Acceptor;
use crate::server::io::{Transport, UnixClient};

const BACKLOG: i32 = 4096;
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

pub enum Listener {
    /// The listener, and a second handle on its socket, through which tokio waits for connections.
    Tcp(mio::net::TcpListener, TcpStream),
    Unix(UnixListener, PathBuf),
}

impl Listener {
    pub fn bind(address: &Listen) -> io::Result<Self> {
        let listening = |socket: Socket| {
            socket.listen(BACKLOG).and_then(|()| socket.set_nonblocking(true)).map(|()| socket)
        };
        Ok(match address {
            Listen::Tcp(address) => {
                let socket = listening(bind_tcp(*address)?)?;
                let watched = TcpStream::from_std(socket.try_clone()?.into())?;
                Self::Tcp(mio::net::TcpListener::from_std(socket.into()), watched)
            }
            Listen::Unix(path) => Self::Unix(
                UnixListener::from_std(listening(bind_unix(path)?)?.into())?,
                path.clone(),
            ),
        })
    }

    pub fn address(&self) -> io::Result<Listen> {
        match self {
            Self::Tcp(listener, _) => listener.local_addr().map(Listen::Tcp),
            Self::Unix(_, path) => Ok(Listen::Unix(path.clone())),
        }
    }

    pub async fn serve<S: App>(self, acceptor: Acceptor<S>, workers: Arc<Workers>) {
        let acceptor = Arc::new(acceptor);
        tokio::select! {
            () = self.accept_all(&acceptor, &workers) => {}
            () = acceptor.connections.stopping() => {}
        }
        if let Self::Unix(_, path) = &self {
            let _ = fs::remove_file(path);
        }
    }

    async fn accept(&self) -> io::Result<(Accepted, Peer)> {
        Ok(match self {
            Self::Unix(listener, _) => {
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

fn bind_tcp(address: std::net::SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
    // Accepted sockets inherit both. The probes end tunnels to peers that vanished.
    socket.set_tcp_nodelay(true)?;
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
    socket.bind(&address.into())?;
    Ok(socket)
}

fn bind_unix(path: &Path) -> io::Result<Socket> {
    let is_socket = fs::symlink_metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let refused = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    if is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(refused) {
        fs::remove_file(path)?;
    }
    let socket = Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.bind(&SockAddr::unix(path)?)?;
    // Open like a loopback port; the folder's permissions narrow it.
    fs::set_permissions(path, fs::Permissions::from_mode(0o666))?;
    Ok(socket)
}
