//! Where listening sockets come from: systemd, the process that this one replaces, or a new bind.

use std::net::SocketAddr;
use std::os::fd::OwnedFd;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::path::Path;
use std::process::Command;
use std::time::Duration;
use std::{env, fs, io};

use command_fds::{CommandFdExt, FdMapping};
use listenfd::ListenFd;
use socket2::{Domain, SockAddr, Socket, TcpKeepalive, Type};

use crate::config::settings::Listen;

/// Where newcomers wait while the gate is full.
const BACKLOG: i32 = 4096;
/// The labels of the sockets that are handed over, as JSON.
const LABELS: &str = "CRAWLGATE_HANDOVER_SOCKETS";

#[derive(Clone, Default, serde::Serialize, serde::Deserialize)]
struct Label {
    /// The listener that had it and its address as configured, whose port may be 0.
    listener: String,
    /// Whether a gate bound it, rather than systemd.
    is_ours: bool,
}

#[derive(Default)]
pub struct Sockets {
    inherited: Vec<(Label, Socket)>,
    in_use: Vec<(Label, Socket)>,
}

impl Sockets {
    /// It changes the environment, so it is called before any thread starts.
    pub fn inherit() -> io::Result<Self> {
        let (mut passed, mut inherited) = (ListenFd::from_env(), Vec::new());
        let labels: Vec<Label> =
            serde_json::from_str(&env::var(LABELS).unwrap_or_default()).unwrap_or_default();
        for index in 0..passed.len() {
            let socket = (passed.take_tcp_listener(index).map(|tcp| tcp.map(Socket::from)))
                .or_else(|_| passed.take_unix_listener(index).map(|unix| unix.map(Socket::from)))
                .map_err(|error| io::Error::other(format!("LISTEN_FDS: {error}")))?;
            let label = labels.get(index).cloned().unwrap_or_default();
            inherited.extend(socket.map(|socket| (label, socket)));
        }
        Ok(Self { inherited, in_use: Vec::new() })
    }

    /// The sockets for one listener. `takes_rest` also gives it those of systemd that none has taken.
    pub fn open(
        &mut self,
        name: &str,
        address: &Listen,
        takes_rest: bool,
    ) -> io::Result<Vec<Socket>> {
        let listener = format!("{name} {address}");
        let fits = |(label, socket): &mut (Label, Socket)| {
            label.listener == listener
                || (takes_rest && !label.is_ours)
                || match (self::address(socket), address) {
                    (Ok(Listen::Tcp(bound)), Listen::Tcp(wanted)) if !label.is_ours => {
                        bound.port() == wanted.port()
                    }
                    (bound, _) => bound.is_ok_and(|bound| bound == *address),
                }
        };
        let mut found: Vec<_> = self.inherited.extract_if(.., fits).collect();
        if found.is_empty() {
            let socket = match address {
                Listen::Tcp(wanted) => {
                    bind_tcp(*wanted).map_err(|error| self.explain(error, wanted))?
                }
                Listen::Unix(path) => bind_unix(path)?,
            };
            socket.listen(BACKLOG)?;
            found.push((Label { is_ours: true, ..Label::default() }, socket));
        }
        let prepare = |(label, socket): (Label, Socket)| {
            socket.set_nonblocking(true)?;
            if !socket.local_addr()?.is_unix() {
                // Accepted sockets inherit both. The probes end tunnels to peers that vanished.
                socket.set_tcp_nodelay(true)?;
                socket
                    .set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(120)))?;
            }
            self.in_use.push((Label { listener: listener.clone(), ..label }, socket.try_clone()?));
            Ok(socket)
        };
        found.into_iter().map(prepare).collect()
    }

    fn explain(&self, error: io::Error, wanted: &SocketAddr) -> io::Error {
        let mut held = self.inherited.iter().flat_map(|(_, socket)| address(socket));
        match held.any(|held| matches!(held, Listen::Tcp(held) if held.port() == wanted.port())) {
            true => {
                io::Error::other("another address on the same port needs a full stop and start")
            }
            false => error,
        }
    }

    /// Closes the inherited sockets that no listener has taken.
    pub fn close_unused(&mut self) {
        self.inherited.clear();
    }

    /// Passes the sockets to a new process, as systemd would.
    pub fn hand_to(&self, command: &mut Command) -> io::Result<()> {
        let labels: Vec<_> = self.in_use.iter().map(|(label, _)| label).collect();
        let mapping = |(child_fd, (_, socket)): (_, &(_, Socket))| {
            Ok(FdMapping { parent_fd: OwnedFd::from(socket.try_clone()?), child_fd })
        };
        let mappings = (3..).zip(&self.in_use).map(mapping).collect::<io::Result<_>>()?;
        command.fd_mappings(mappings).map_err(io::Error::other)?;
        command
            .env("LISTEN_FDS", labels.len().to_string())
            .env(LABELS, serde_json::to_string(&labels)?);
        Ok(())
    }

    /// Closes them, and removes the files of those that a gate has made.
    pub fn remove(self) {
        for (label, socket) in self.in_use {
            if let (true, Ok(Listen::Unix(path))) = (label.is_ours, address(&socket)) {
                let _ = fs::remove_file(path);
            }
        }
    }
}

pub fn address(socket: &Socket) -> io::Result<Listen> {
    let address = socket.local_addr()?;
    let path = || Listen::Unix(address.as_pathname().map(Path::to_owned).unwrap_or_default());
    Ok(address.as_socket().map_or_else(path, Listen::Tcp))
}

fn bind_tcp(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(true)?;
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
