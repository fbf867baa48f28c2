//! One logged request, whatever the log's format.

use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use http::{HeaderMap, HeaderName, HeaderValue, Method};

use crate::engine::decide::Verdict;
use crate::engine::request::{Known, Peer, Request, Target};
use crate::engine::shield::InSiege;
use crate::engine::time::Moment;
use crate::engine::visit::conduct;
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
    /// Of the response.
    pub bytes: u64,
    pub site_time: Duration,
    pub status: Option<u16>,
    pub content_type: Option<String>,
}

impl Record {
    pub fn new(
        time: jiff::Timestamp,
        client: &str,
        method: &str,
        target: &str,
    ) -> Result<Self, Cause> {
        let target = if target == "*" { Target::parse("/") } else { Target::parse(target) };
        let (method, target) =
            method.parse().ok().zip(target.ok()).ok_or("its request is no HTTP request")?;
        Ok(Self {
            time: Moment(time.as_nanosecond().try_into().map_err(|_| "its time is out of range")?),
            // A host name in the address's place leaves the address unknown.
            client: client
                .parse()
                .ok()
                .or(client.parse::<SocketAddr>().ok().map(|socket| socket.ip())),
            method,
            target: target.path_and_query,
            host: target.authority,
            https: target.https,
            known: Known::OnlyThese,
            ..Self::default()
        })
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

    pub fn observation<'a>(&'a self, verdict: &'a Verdict, siege: InSiege) -> Observation<'a> {
        Observation {
            verdict,
            target: self.target.as_bytes(),
            agent: self.request().user_agent(),
            bytes: self.bytes,
            site_time: self.site_time,
            page_time: None,
            siege,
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
