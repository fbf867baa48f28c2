//! Addresses to listen on.

use std::fmt;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::engine::net::socket_path;

#[derive(Clone, Debug, PartialEq)]
pub enum Listen {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address = text.replacen("localhost:", "127.0.0.1:", 1).parse().ok().map(Self::Tcp);
        address.or(socket_path(text).map(Self::Unix)).ok_or_else(|| {
            format!("`{text}` is not an address to listen on\nwrite \"127.0.0.1:8080\", \"0.0.0.0:8080\" for all interfaces, or \"unix:/run/gate.sock\"")
        })
    }
}

impl Listen {
    /// Resolves a relative socket path against `folder`.
    pub fn within(self, folder: &Path) -> Self {
        match self {
            Self::Unix(path) => Self::Unix(folder.join(path)),
            tcp => tcp,
        }
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}
