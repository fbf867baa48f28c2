//! Where a site's own server is.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use url::Url;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Upstream {
    Tcp { host: String, port: u16, tls: bool },
    Unix(PathBuf),
}

/// The path in `unix:/run/app.sock` or `unix:///run/app.sock`.
pub fn socket_path(text: &str) -> Option<PathBuf> {
    let path = text.strip_prefix("unix:")?;
    Some(path.strip_prefix("//").unwrap_or(path)).filter(|path| !path.is_empty()).map(PathBuf::from)
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(path) = socket_path(text) {
            return Ok(Self::Unix(path));
        }
        let wrong = |cause: &str| {
            format!(
                "`{text}` {cause}\nwrite it like \"http://127.0.0.1:3000\" or \"unix:/run/app.sock\""
            )
        };
        let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| wrong("is not an http:// or https:// URL"))?;
        if url.path() != "/" || url.query().is_some() || !url.username().is_empty() {
            return Err(wrong(
                "has more than a host and a port, but requests are forwarded unchanged",
            ));
        }
        let host = url.host_str().unwrap_or_default().to_owned();
        Ok(Self::Tcp {
            host,
            port: url.port_or_known_default().unwrap_or(80),
            tls: url.scheme() == "https",
        })
    }
}

impl Upstream {
    /// With a socket's relative path starting at `folder`.
    pub fn within(self, folder: &Path) -> Self {
        match self {
            Self::Unix(path) => Self::Unix(folder.join(path)),
            tcp => tcp,
        }
    }

    /// The Host to send for a request that has none.
    pub fn authority(&self) -> String {
        match self {
            Self::Tcp { host, port, .. } => format!("{host}:{port}"),
            Self::Unix(_) => "localhost".to_owned(),
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp { tls, .. } => {
                write!(f, "{}://{}", if *tls { "https" } else { "http" }, self.authority())
            }
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}
