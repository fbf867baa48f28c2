//! One logged request, whatever the log's format.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http::header::{AUTHORIZATION, REFERER, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use crate::engine::decide::Verdict;
use crate::engine::request::{Known, Peer, Request, Target, X_FORWARDED_FOR};
use crate::engine::time::Moment;
use crate::engine::visit::conduct;
use crate::gate::Place;
use crate::history::Observation;

/// Why a line is no request.
pub type Cause = &'static str;
pub const NO_USER_AGENT: Cause = "it has no User-Agent field";

#[derive(Default)]
pub struct Record {
    pub time: Moment,
    pub client: Option<IpAddr>,
    pub method: Method,
    pub target: String,
    pub host: String,
    pub https: bool,
    pub headers: HeaderMap,
    pub known: Known,
    /// As our own log says.
    pub posing: bool,
    pub is_copy: bool,
    /// Of the response.
    pub bytes: u64,
    pub site_time: Duration,
    pub status: Option<u16>,
    pub content_type: Option<String>,
}

pub fn is_blank(value: &str) -> bool {
    matches!(value, "" | "-")
}

/// With or without a port.
pub fn address(text: &str) -> Option<IpAddr> {
    let with_port = || Some(text.parse::<SocketAddr>().ok()?.ip());
    // AWS puts no brackets around an IPv6 address with a port.
    let unbracketed = || text.rsplit_once(':')?.0.parse().ok().filter(IpAddr::is_ipv6);
    text.parse().ok().or_else(with_port).or_else(unbracketed)
}

impl Record {
    /// `client` may be a list as in X-Forwarded-For, whose last entry is then the peer.
    pub fn new(
        time: jiff::Timestamp,
        client: &str,
        method: &str,
        target: &str,
    ) -> Result<Self, Cause> {
        let target = if target == "*" { Target::parse("/") } else { Target::parse(target) };
        let (method, target) =
            method.parse().ok().zip(target.ok()).ok_or("its request is no HTTP request")?;
        let (forwarded, peer) = client.rsplit_once(',').unwrap_or(("", client));
        let mut record = Self {
            time: Moment(time.as_nanosecond().try_into().map_err(|_| "its time is out of range")?),
            // A host name in the address's place leaves the address unknown.
            client: address(peer.trim()),
            method,
            target: target.path_and_query,
            host: target.authority,
            https: target.https,
            known: Known::OnlyThese,
            ..Self::default()
        };
        record.add_forwarded(forwarded);
        Ok(record)
    }

    pub fn add_forwarded(&mut self, addresses: &str) {
        if !addresses.is_empty() {
            self.add_header(&X_FORWARDED_FOR, addresses.as_bytes());
        }
    }

    /// The three that most formats have, each of which may be blank.
    pub fn add_common_headers(&mut self, agent: &str, referer: &str, user: &str) {
        let signed_in = if is_blank(user) { "" } else { "Basic" };
        for (name, value) in [(USER_AGENT, agent), (REFERER, referer), (AUTHORIZATION, signed_in)] {
            if !is_blank(value) {
                self.add_header(name, value.as_bytes());
            }
        }
    }

    /// Whether its X-Forwarded-For ends with an address other than the peer's.
    pub fn forwards_another(&self) -> bool {
        let last = |list: &HeaderValue| address(list.to_str().ok()?.rsplit(',').next()?.trim());
        let last = self.headers.get(&X_FORWARDED_FOR).and_then(last);
        last.is_some() && last != self.client
    }

    /// Leaves out what no request could carry.
    pub fn add_header(&mut self, name: impl TryInto<HeaderName>, value: &[u8]) {
        let value: Vec<u8> =
            value.iter().map(|&byte| if byte.is_ascii_control() { b' ' } else { byte }).collect();
        if let (Ok(name), Ok(value)) = (name.try_into(), HeaderValue::try_from(value)) {
            let _ = self.headers.try_append(name, value);
        }
    }

    /// Whether the answer was a page. Few logs have its type, so mostly the URL has to tell.
    pub fn was_page(&self) -> bool {
        let is_html = self.content_type.as_ref().map(|kind| kind.contains("html"));
        self.status == Some(200) && is_html.unwrap_or_else(|| conduct::names_page(&self.target))
    }

    pub fn observation<'a>(
        &'a self,
        verdict: &'a Verdict,
        place: Option<&Place>,
    ) -> Observation<'a> {
        Observation {
            verdict,
            target: self.target.as_bytes(),
            agent: self.request().user_agent(),
            bytes: self.bytes,
            site_time: self.site_time,
            // This policy may refuse what the log's did not.
            is_copy: self.is_copy && verdict.status().is_none(),
            fate: None,
            page_time: None,
            siege: place.map(|place| place.siege).unwrap_or_default(),
            is_page_load: place.is_some_and(|place| place.is_page_load),
            is_shown_whole: true,
        }
    }

    pub fn request(&self) -> Request<'_> {
        Request {
            method: &self.method,
            target: &self.target,
            authority: &self.host,
            headers: &self.headers,
            peer: self.client.map_or(Peer::Unknown, Peer::Ip),
            tls: self.https,
            known: self.known,
        }
    }
}
