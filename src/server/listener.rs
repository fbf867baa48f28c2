//! Accepting connections, and dealing them to the workers in turn.

use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};
use tokio::io::Interest;
use tokio::net::{TcpStream, UnixListener};

use super::connection::Door;
use super::handler::Handler;
use super::transport::Arrival;
use super::workers::Workers;
use crate::clock;
use crate::config::settings::Listen;
use crate::engine::request::Peer;
use crate::events::Throttle;

const BACKLOG: i32 = 4096;
const PAUSE_WHEN_FULL: Duration = Duration::from_millis(20);

pub enum Listener {
    /// tokio's listener would register each connection with this thread's runtime. So mio accepts,
    /// and tokio only watches a second handle on the socket, which it takes for a stream.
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

    pub async fn serve<H: Handler>(self, door: Door<H>, workers: Arc<Workers>) {
        let door = Arc::new(door);
        tokio::select! {
            () = self.accept_all(&door, &workers) => {}
            () = door.occupancy.stopping() => {}
        }
        if let Self::Unix(_, path) = &self {
            let _ = fs::remove_file(path);
        }
    }

    async fn accept(&self) -> io::Result<(Arrival, Peer)> {
        Ok(match self {
            Self::Unix(listener, _) => {
                (Arrival::Unix(listener.accept().await?.0.into_std()?), Peer::Unix)
            }
            Self::Tcp(listener, watched) => {
                let (stream, peer) =
                    watched.async_io(Interest::READABLE, || listener.accept()).await?;
                (Arrival::Tcp(stream.into()), Peer::Ip(peer.ip()))
            }
        })
    }

    async fn accept_all<H: Handler>(&self, door: &Arc<Door<H>>, workers: &Workers) {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(10), 1);
        for worker in workers.0.iter().cycle() {
            let accepted = match door.occupancy.seat() {
                Some(seat) => self.accept().await.map(|(arrival, peer)| (arrival, peer, seat)),
                None => Err(io::Error::other("[limits] connections is reached")),
            };
            match accepted {
                Ok((arrival, peer, seat)) => {
                    drop(worker.spawn(door.clone().attend(arrival, peer, seat)))
                }
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                // Out of seats or descriptors: newcomers wait in the backlog while room is made.
                Err(error) => {
                    if FAULTS.admits(clock::now()) {
                        tracing::warn!(
                            "cannot accept a connection ({error}); closing idle and slow ones"
                        );
                    }
                    door.occupancy.make_room();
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
