//! The types of values that only the configuration has.

use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use ipnet::IpNet;

use crate::engine::net::{networks, parse_range};
use crate::engine::text::{named_enum, suggest};
use crate::engine::time;

named_enum! {
    /// The server that asks the forward-auth listener.
    FrontProxy, "proxy" {
        Nginx = "nginx",
        Caddy = "caddy",
        Traefik = "traefik",
    }
}

#[derive(Clone)]
pub struct Range(pub IpNet);

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_range(text).map(Self)
    }
}

#[derive(Clone)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = time::parse_span(text).filter(|span| !span.is_zero()).map(Self);
        span.ok_or_else(|| {
            format!(
                "`{text}` is not a span of time\nwrite it like \"30s\", \"15m\", \"1h\" or \"7d\""
            )
        })
    }
}

/// A URL that this build can fetch. It may hold `{host}`.
#[derive(Clone)]
pub struct WebUrl(pub String);

impl FromStr for WebUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match url::Url::parse(&text.replace("{host}", "host")).as_ref().map(url::Url::scheme) {
            Ok("https") if !cfg!(feature = "https") => Err(format!(
                "this build cannot fetch `{text}`\nturn on crawlgate's `https` feature"
            )),
            Ok("http" | "https") => Ok(Self(text.to_owned())),
            _ => Err(format!("`{text}` is not a URL\nstart it with https:// or http://")),
        }
    }
}

/// Scheme, host and port of a URL.
#[derive(Clone)]
pub struct WebOrigin(pub String);

impl FromStr for WebOrigin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let origin =
            url::Url::parse(text).map(|url| url.origin()).ok().filter(url::Origin::is_tuple);
        let origin = origin.ok_or_else(|| {
            format!("`{text}` is not an origin\nwrite it like \"https://agent.example\"")
        });
        origin.map(|origin| Self(origin.ascii_serialization()))
    }
}

#[derive(Clone)]
pub struct NameServer(pub SocketAddr);

impl FromStr for NameServer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address =
            text.parse().or_else(|_| text.parse().map(|address| SocketAddr::new(address, 53)));
        address.map(Self).map_err(|_| {
            format!("`{text}` is not a DNS server's address\nwrite it like \"127.0.0.1:53\"")
        })
    }
}

/// An entry of `trusted_proxies`.
#[derive(Clone)]
pub enum Trusted {
    Ranges(Vec<IpNet>),
    Cloudfront,
    Unix,
    /// Private ranges and Unix sockets.
    Private,
}

impl FromStr for Trusted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let built_in = |list| Ok(Self::Ranges(networks::ranges(list).collect()));
        match text.to_ascii_lowercase().as_str() {
            "private" => Ok(Self::Private),
            "unix" => Ok(Self::Unix),
            "cloudflare" => built_in(networks::CLOUDFLARE),
            "fastly" => built_in(networks::FASTLY),
            "cloudfront" => Ok(Self::Cloudfront),
            _ if text.contains(|c: char| c.is_ascii_digit() || c == ':') => {
                parse_range(text).map(|range| Self::Ranges(vec![range]))
            }
            _ => {
                let help = suggest::choices(
                    text,
                    &["private", "unix", "cloudflare", "fastly", "cloudfront"],
                );
                Err(format!("`{text}` is neither an address nor a known set of proxies\n{help}"))
            }
        }
    }
}

/// A path plain enough to stand unescaped in both robots.txt and HTML.
#[derive(Clone)]
pub struct TrapPath;

impl FromStr for TrapPath {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let plain =
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/-_.".contains(&byte));
        if plain
            && text.starts_with('/')
            && text.len() >= 4
            && !text.contains("//")
            && !text.contains("./")
        {
            return Ok(Self);
        }
        Err(format!(
            "`{text}` cannot be a trap\ngive a path that the site does not use, such as \"/old-index/\""
        ))
    }
}

/// A name that a CA can certify over HTTP, in lower-case ASCII.
#[derive(Clone)]
pub struct DomainName(pub String);

impl FromStr for DomainName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_label = |label: &str| {
            (1..64).contains(&label.len())
                && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        match url::Host::parse(text.trim_end_matches('.')) {
            Ok(url::Host::Domain(name)) if name.len() < 254 && name.split('.').all(is_label) => {
                Ok(Self(name))
            }
            _ => Err(format!(
                "`{text}` is not a name to get a certificate for\nwrite \"example.org\": no wildcard, address, scheme or port"
            )),
        }
    }
}

#[derive(Clone)]
pub struct Email(pub String);

impl FromStr for Email {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address = text.trim_start_matches("mailto:");
        let has_parts = address
            .split_once('@')
            .is_some_and(|(user, host)| !user.is_empty() && !host.is_empty());
        match has_parts && !address.contains([' ', ',']) {
            true => Ok(Self(address.to_owned())),
            false => Err(format!("`{text}` is not one email address\nwrite \"you@example.org\"")),
        }
    }
}
