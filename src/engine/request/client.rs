//! Finding the client's address behind trusted proxies.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use http::{HeaderMap, HeaderName, header};

use crate::engine::net::{IpSet, networks};
use crate::engine::published::PublishedList;

pub static X_FORWARDED_FOR: HeaderName = HeaderName::from_static("x-forwarded-for");
pub static X_FORWARDED_PROTO: HeaderName = HeaderName::from_static("x-forwarded-proto");
pub static X_REAL_IP: HeaderName = HeaderName::from_static("x-real-ip");
static CF_CONNECTING_IP: HeaderName = HeaderName::from_static("cf-connecting-ip");
/// What the proxies that run beside a site call themselves in `Via`.
const LOCAL_PROXIES: [&str; 2] = ["crawlgate", "caddy"];

/// The other end of the connection.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Peer {
    Ip(IpAddr),
    Unix,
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
    pub unix: bool,
    /// A CDN's list that is too changeable to build in.
    pub published: Option<Arc<PublishedList>>,
    pub header: HeaderName,
}

impl Proxies {
    pub fn trusts(&self, peer: Peer) -> bool {
        let published = |address| self.published.as_ref().is_some_and(|list| list.lists(address));
        peer.address().map_or(self.unix && peer == Peer::Unix, |address| {
            self.ranges.contains(address) || published(address)
        })
    }

    pub fn client(&self, peer: Peer, headers: &HeaderMap) -> Client {
        let peer_trusted = self.trusts(peer);
        let (mut address, mut at_proxy) = (peer.address(), peer_trusted);
        if peer_trusted {
            for entry in entries(headers, &self.header) {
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
            let goes_on = |name| {
                entries(headers, name).skip_while(|&entry| entry != client.address).nth(1).is_some()
            };
            return goes_on(&self.header) || goes_on(&X_FORWARDED_FOR);
        }
        [&X_FORWARDED_FOR, &header::FORWARDED, &X_REAL_IP, &CF_CONNECTING_IP, &self.header]
            .into_iter()
            .any(|name| headers.contains_key(name))
    }

    /// Whether `Via` names a proxy beyond the trusted ones, so that the client's address may be its.
    /// A trusted proxy's own entry must not count, or nobody behind it could be an impostor.
    pub fn has_unknown_via(&self, client: Client, peer: Peer, headers: &HeaderMap) -> bool {
        let hops = super::list_items(headers, header::VIA).filter(|hop| !hop.is_empty());
        if !client.peer_trusted {
            return hops.count() > 0;
        }
        let is_local = |hop: &[u8]| {
            let name = hop.split(u8::is_ascii_whitespace).nth(1).unwrap_or_default();
            LOCAL_PROXIES.iter().any(|local| name.eq_ignore_ascii_case(local.as_bytes()))
        };
        // Each trusted edge accounts for one entry, whatever it calls itself.
        let edges = std::iter::once(peer.address())
            .chain(entries(headers, &self.header).take_while(|&entry| entry != client.address))
            .flatten()
            .filter(|&address| !networks::is_private(address));
        hops.filter(|hop| !is_local(hop)).count() > edges.count()
    }

    /// The scheme that a trusted proxy reports, if it does.
    pub fn says_https(&self, headers: &HeaderMap) -> Option<bool> {
        let forwarded = || {
            let line = headers.get_all(header::FORWARDED).into_iter().next_back()?.to_str().ok()?;
            parameter(line.rsplit(',').next()?, "proto")
        };
        let scheme = (self.header == header::FORWARDED).then(forwarded).flatten();
        let scheme =
            scheme.or_else(|| headers.get(&X_FORWARDED_PROTO)?.to_str().ok()?.split(',').next())?;
        Some(["https", "wss"].iter().any(|secure| secure.eq_ignore_ascii_case(scheme.trim())))
    }
}

/// Entries from right to left; `None` is one that is no address. Quotes are not honoured, so an
/// open quote in the client's part cannot swallow the proxy's.
fn entries<'h>(
    headers: &'h HeaderMap,
    name: &HeaderName,
) -> impl Iterator<Item = Option<IpAddr>> + use<'h> {
    let (lines, has_parameters) =
        (headers.get_all(name).into_iter().rev(), name == header::FORWARDED);
    lines
        .flat_map(|line| line.as_bytes().rsplit(|&byte| byte == b','))
        .map(<[u8]>::trim_ascii)
        .filter(|entry| !entry.is_empty())
        .map(move |entry| {
            let entry = str::from_utf8(entry).ok()?;
            parse_entry(if has_parameters { parameter(entry, "for")? } else { entry })
        })
}

fn parameter<'e>(element: &'e str, name: &str) -> Option<&'e str> {
    let mut pairs = element.split(';').filter_map(|pair| pair.split_once('='));
    pairs
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim().trim_matches('"'))
}

/// Reads `192.0.2.1`, `192.0.2.1:443`, `[2001:db8::1]` or `[2001:db8::1]:443`.
fn parse_entry(entry: &str) -> Option<IpAddr> {
    let address = entry.parse::<IpAddr>().or_else(|_| entry.trim_matches(['[', ']']).parse()).ok();
    let address = address.or_else(|| entry.parse::<SocketAddr>().ok().map(|socket| socket.ip()))?;
    Some(address.to_canonical())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(name: &str, peer: &str, lines: &[&str]) -> (String, bool) {
        let proxies = Proxies {
            ranges: networks::ranges("10.0.0.0/8 192.0.2.1").collect(),
            published: None,
            unix: false,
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
    fn reads_the_forwarded_header() {
        let lines =
            ["for=\"192.0.2.9", "proto=https;For=\"[2001:db8::1]:4711\", for=10.0.0.3;by=_lb"];
        assert_eq!(client("forwarded", "10.0.0.2", &lines), ("2001:db8::1".into(), true));
    }

    #[test]
    fn never_reads_past_an_unreadable_entry() {
        let lines = ["198.51.100.1, unknown"];
        assert_eq!(client("x-forwarded-for", "192.0.2.1", &lines), ("192.0.2.1".into(), false));
    }
}
