//! A request as the engine sees it.

use std::net::Ipv6Addr;

use http::{HeaderMap, HeaderName, Method, header};

use super::client::Peer;

/// Whether a missing header was absent, or merely not logged.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Known {
    #[default]
    All,
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    AllButCookies,
    OnlyThese,
}

#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    pub method: &'a Method,
    /// Path and query, as sent.
    pub target: &'a str,
    /// The Host as sent, with any port.
    pub authority: &'a str,
    pub headers: &'a HeaderMap,
    pub peer: Peer,
    /// Whether this connection itself is encrypted.
    pub tls: bool,
    pub known: Known,
}

impl<'a> Request<'a> {
    pub fn path(&self) -> &'a str {
        &self.target[..memchr::memchr(b'?', self.target.as_bytes()).unwrap_or(self.target.len())]
    }

    /// The Host without port or final dot.
    pub fn host(&self) -> &'a str {
        let host = match self.authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => host,
            _ => self.authority,
        };
        host.trim_end_matches('.')
    }

    /// Whether servers could disagree on which host is meant. No Host at all is no fault.
    pub fn has_malformed_host(&self) -> bool {
        let mut lines = self.headers.get_all(header::HOST).into_iter();
        // A Host line that is no text leaves the authority empty. One that differs was overridden.
        let bad_lines = lines.next().is_some_and(|first| match first == self.authority {
            true => lines.next().is_some(),
            false => self.authority.is_empty(),
        });
        bad_lines || !(self.authority.is_empty() || is_authority(self.authority))
    }

    pub fn header(&self, name: &HeaderName) -> Option<&'a [u8]> {
        self.headers.get(name).map(|value| value.as_bytes())
    }

    /// Whether the header's value, or its absence, is certain.
    pub fn knows(&self, name: &HeaderName) -> bool {
        match self.known {
            Known::All => true,
            _ if name == header::COOKIE => false,
            Known::AllButCookies => true,
            Known::OnlyThese => name == header::USER_AGENT || self.headers.contains_key(name),
        }
    }

    pub fn user_agent(&self) -> &'a [u8] {
        self.header(&header::USER_AGENT).unwrap_or_default()
    }

    /// Names and values of all cookies.
    pub fn cookies(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> + use<'a> {
        let lines = self.headers.get_all(header::COOKIE).into_iter();
        lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';')).filter_map(|pair| {
            let equals = memchr::memchr(b'=', pair)?;
            Some((pair[..equals].trim_ascii(), pair[equals + 1..].trim_ascii()))
        })
    }

    /// GET and HEAD: the methods that robots.txt binds.
    pub fn reads(&self) -> bool {
        matches!(*self.method, Method::GET | Method::HEAD)
    }
}

/// A name or an address, and perhaps a port.
fn is_authority(text: &str) -> bool {
    let after_host = match text.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((address, rest)) if address.parse::<Ipv6Addr>().is_ok() => rest.as_bytes(),
        _ => {
            let in_name =
                |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_');
            match text.bytes().take_while(in_name).count() {
                0 => return false,
                length => &text.as_bytes()[length..],
            }
        }
    };
    after_host
        .split_first()
        .is_none_or(|(&colon, port)| colon == b':' && port.iter().all(u8::is_ascii_digit))
}
