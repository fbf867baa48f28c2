//! Finding the client's address behind trusted proxies.

use std::net::{IpAddr, SocketAddr};

use http::{HeaderMap, HeaderName, header};

use super::networks;
use super::ranges::IpSet;

pub static X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub static X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
pub static X_REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");
pub static CF_CONNECTING_IP: HeaderName = HeaderName::from_static("cf-connecting-ip");

/// The other end of the connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peer {
    Ip(IpAddr),
    /// The app does not pass connection details on.
    Unknown,
}

impl Peer {
    pub fn address(self) -> Option<IpAddr> {
        match self {
            Self::Ip(address) => Some(address.to_canonical()),
            _ => None,
        }
    }
}

/// Who is at the far end of any trusted proxies.
#[derive(Clone, Copy, Debug)]
pub struct Client {
    pub address: Option<IpAddr>,
    pub public: bool,
    pub peer_trusted: bool,
}

/// Whose forwarding header is believed, and which header that is.
#[derive(Debug)]
pub struct Proxies {
    pub ranges: IpSet,
    pub header: HeaderName,
}

impl Proxies {
    pub fn trusts(&self, peer: Peer) -> bool {
        peer.address().is_some_and(|address| self.ranges.contains(address))
    }

    pub fn client(&self, peer: Peer, headers: &HeaderMap) -> Client {
        let peer_trusted = self.trusts(peer);
        let (mut address, mut at_proxy) = (peer.address(), peer_trusted);
        if peer_trusted {
            for entry in self.entries(headers) {
                let Some(next) = entry else { break };
                (address, at_proxy) = (Some(next), self.trusts(Peer::Ip(next)));
                if !at_proxy {
                    break;
                }
            }
        }
        // A trusted proxy that names no client still has the whole world behind it.
        let public = !at_proxy && address.is_some_and(networks::is_public);
        Client { address, public, peer_trusted }
    }

    /// Whether forwarding headers name hops beyond the client, so that it may be a proxy itself.
    pub fn leaves_entries_unread(&self, client: Client, headers: &HeaderMap) -> bool {
        if client.peer_trusted {
            return self
                .entries(headers)
                .skip_while(|&entry| entry != client.address)
                .nth(1)
                .is_some();
        }
        [&X_FORWARDED_FOR, &header::FORWARDED, &X_REAL_IP, &CF_CONNECTING_IP, &self.header]
            .into_iter()
            .any(|name| headers.contains_key(name))
    }

    /// Entries from right to left; `None` is one that is no address.
    fn entries(&self, headers: &HeaderMap) -> impl Iterator<Item = Option<IpAddr>> {
        let lines = headers.get_all(&self.header).into_iter().rev();
        lines
            .flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','))
            .map(<[u8]>::trim_ascii)
            .filter(|entry| !entry.is_empty())
            .map(|entry| parse_entry(str::from_utf8(entry).ok()?))
    }
}

/// Reads `192.0.2.1`, `192.0.2.1:443`, `[2001:db8::1]` or `[2001:db8::1]:443`.
fn parse_entry(entry: &str) -> Option<IpAddr> {
    let address = entry.trim_matches(['[', ']']).parse::<IpAddr>().ok();
    let address = address.or_else(|| entry.parse::<SocketAddr>().ok().map(|socket| socket.ip()))?;
    Some(address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(name: &str, peer: &str, lines: &[&str]) -> (String, bool) {
        let proxies = Proxies {
            ranges: networks::ranges("10.0.0.0/8 192.0.2.1").collect(),
            header: name.parse().unwrap(),
        };
        let headers = lines.iter().map(|line| (proxies.header.clone(), line.parse().unwrap()));
        let client = proxies.client(Peer::Ip(peer.parse().unwrap()), &headers.collect());
        (client.address.unwrap().to_string(), client.public)
    }

    #[test]
    fn reads_all_lines_from_the_right_up_to_the_first_untrusted_entry() {
        let lines = ["198.51.100.1, [2001:db8::1]:99", "10.0.0.3"];
        assert_eq!(client("x-forwarded-for", "10.0.0.2", &lines), ("2001:db8::1".into(), true));
        assert_eq!(client("x-forwarded-for", "203.0.113.9", &lines), ("203.0.113.9".into(), true));
    }

    #[test]
    fn never_reads_past_an_unreadable_entry() {
        let lines = ["198.51.100.1, unknown"];
        assert_eq!(client("x-forwarded-for", "192.0.2.1", &lines), ("192.0.2.1".into(), false));
    }
}
