//! The settings that are about the process rather than about decisions.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::str::FromStr;

use super::Recipe;
use super::schema::File;
use super::value::{value, values};

#[derive(Clone, Debug, PartialEq)]
pub enum Listen {
    Tcp(SocketAddr),
}

impl FromStr for Listen {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address = text.replacen("localhost:", "127.0.0.1:", 1).parse().map(Self::Tcp);
        address.map_err(|_| {
            format!("`{text}` is not an address to listen on\nwrite \"127.0.0.1:8080\", or \"0.0.0.0:8080\" for all interfaces")
        })
    }
}

impl fmt::Display for Listen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
        }
    }
}

/// A change to any of these needs a restart.
#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub listen: Listen,
    pub threads: Option<NonZeroUsize>,
    pub offline: bool,
    pub dns: Vec<SocketAddr>,
}

impl Settings {
    pub(super) fn new(recipe: &Recipe, file: &File) -> Self {
        let default_listen = Listen::Tcp((Ipv4Addr::LOCALHOST, 8080).into());
        Self {
            listen: recipe.listen.clone().or_else(|| value(&file.listen)).unwrap_or(default_listen),
            threads: file.threads,
            dns: values(&file.verify.dns).map(|server| server.0).collect(),
            offline: recipe.offline || file.offline,
        }
    }

    /// The first key that differs.
    pub fn changed_key(&self, other: &Self) -> Option<&'static str> {
        let keys = [
            ("listen", self.listen != other.listen),
            ("threads", self.threads != other.threads),
            ("offline", self.offline != other.offline),
            ("[verify] dns", self.dns != other.dns),
        ];
        keys.into_iter().find_map(|(key, changed)| changed.then_some(key))
    }
}
