//! Where a site's own server is.

use std::fmt;
use std::str::FromStr;

use url::Url;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Upstream {
    Tcp { host: String, port: u16 },
}

impl FromStr for Upstream {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong =
            |cause: &str| format!("`{text}` {cause}\nwrite it like \"http://127.0.0.1:3000\"");
        let url = Url::parse(text).ok().filter(|url| url.scheme() == "http");
        let url = url.ok_or_else(|| wrong("is not an http:// URL"))?;
        if url.path() != "/" || url.query().is_some() || !url.username().is_empty() {
            return Err(wrong(
                "has more than a host and a port, but requests are forwarded unchanged",
            ));
        }
        let host = url.host_str().unwrap_or_default().to_owned();
        Ok(Self::Tcp { host, port: url.port_or_known_default().unwrap_or(80) })
    }
}

impl Upstream {
    /// The Host to send for a request that has none.
    pub fn authority(&self) -> String {
        match self {
            Self::Tcp { host, port } => format!("{host}:{port}"),
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "http://{}", self.authority())
    }
}
