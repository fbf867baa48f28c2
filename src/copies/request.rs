//! Which requests may get a copy, what tells their pages apart, and the gate's own request for one.

use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr};

use axum::body::Body;
use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::engine::challenge::is_ours;
use crate::engine::request::{Request, X_FORWARDED_FOR, X_FORWARDED_PROTO, list_items};

/// Where the gate's own requests seem to come from: the retired 6to4 relay address. No visitor has it,
/// and it is no documentation address, which some libraries count as private.
pub const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 88, 99, 1));
const USER_AGENT: &str = "Mozilla/5.0 (compatible; crawlgate; one request for many visitors)";

/// A trusted proxy's word on the site's public URL.
const OF_PROXY: [&str; 3] = ["x-forwarded-host", "x-forwarded-port", "x-forwarded-prefix"];
/// Words in the names of headers that say who is asking, as clients and sign-in proxies send them.
const CREDENTIAL_WORDS: [&str; 15] = [
    "access",
    "apikey",
    "auth",
    "cert",
    "email",
    "identity",
    "jwt",
    "key",
    "login",
    "oidc",
    "principal",
    "session",
    "signature",
    "token",
    "user",
];

/// Whether a request reads a whole page, and shows nothing that the site could know its sender by.
pub fn is_anonymous(request: &Request) -> bool {
    let is_harmless = |name: &HeaderName| match name.as_str() {
        // Those of every browser come first, since most requests have no others.
        "host" | "accept" | "accept-encoding" | "accept-language" | "user-agent" | "referer" => {
            true
        }
        name if name.starts_with("sec-") || name.starts_with("x-forwarded-for") => true,
        "cookie" => request.cookies().all(|(name, _)| is_ours(name)) && has_only_pairs(request),
        "range" | "if-match" | "if-unmodified-since" | "upgrade" | "transfer-encoding" => false,
        "content-length" => request.header(name) == Some(b"0"),
        name => !name
            .split(['-', '_'])
            .any(|word| word.contains("auth") || CREDENTIAL_WORDS.binary_search(&word).is_ok()),
    };
    request.reads() && request.headers.keys().all(is_harmless)
}

/// A cookie may be a value without a name.
fn has_only_pairs(request: &Request) -> bool {
    let lines = request.headers.get_all(header::COOKIE).into_iter();
    let mut pairs = lines.flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    pairs.all(|pair| pair.contains(&b'=') || pair.trim_ascii().is_empty())
}

/// Whether the gate's request may repeat a visitor's value of this header, for those who send the same.
pub fn may_pass_on(name: &HeaderName) -> bool {
    let name = name.as_str();
    matches!(name, "accept" | "accept-language" | "user-agent" | "origin" | "x-requested-with")
        || name.starts_with("sec-ch-")
        || name.starts_with("sec-fetch-")
}

/// Whether a page's key holds this header already, or no request that gets a copy has it.
pub fn is_settled(name: &str) -> bool {
    matches!(name, "host" | "accept-encoding" | "x-forwarded-proto" | "cookie" | "authorization")
        || OF_PROXY.contains(&name)
}

/// All that the gate's request for a page is made of. So no client can put into a copy what the others
/// who get it did not send too.
#[derive(Clone, Copy)]
pub struct Page<'a> {
    pub site: u64,
    pub authority: &'a str,
    pub target: &'a str,
    pub headers: &'a HeaderMap,
    pub https: bool,
    pub is_peer_trusted: bool,
}

impl Page<'_> {
    /// The target in pieces, without tracking parameters.
    fn pieces(&self) -> impl Iterator<Item = &str> {
        let is_tracking = |pair: &&str| {
            let name = pair.split('=').next().unwrap_or_default();
            name.starts_with("utm_") || matches!(name, "fbclid" | "gclid" | "msclkid")
        };
        let mut halves = self.target.splitn(2, '?');
        let path = halves.next();
        let pairs =
            halves.flat_map(|query| query.split('&')).filter(move |pair| !is_tracking(pair));
        let marks = std::iter::once("?").chain(std::iter::repeat("&"));
        path.into_iter().chain(marks.zip(pairs).flat_map(<[&str; 2]>::from))
    }

    pub fn takes_gzip(&self) -> bool {
        let mut codings = list_items(self.headers, header::ACCEPT_ENCODING);
        codings.any(|coding| coding.eq_ignore_ascii_case(b"gzip"))
    }

    fn of_proxy(&self) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
        let is_wanted =
            |name: &HeaderName| self.is_peer_trusted && OF_PROXY.contains(&name.as_str());
        self.headers.iter().filter(move |(name, _)| is_wanted(name))
    }

    pub fn own_request(&self, vary: &[HeaderName]) -> Option<http::Request<Body>> {
        let mut request = http::Request::get(self.pieces().collect::<String>())
            .header(header::HOST, self.authority)
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT, "text/html,*/*;q=0.8")
            .header(header::ACCEPT_ENCODING, if self.takes_gzip() { "gzip" } else { "identity" })
            .header(&X_FORWARDED_FOR, ADDRESS.to_string())
            .header(&X_FORWARDED_PROTO, if self.https { "https" } else { "http" })
            .body(Body::empty())
            .ok()?;
        let headers = request.headers_mut();
        vary.iter().for_each(|name| drop(headers.remove(name)));
        let varied =
            self.headers.iter().filter(|(name, _)| vary.contains(name) && may_pass_on(name));
        for (name, value) in self.of_proxy().chain(varied) {
            headers.append(name, value.clone());
        }
        Some(request)
    }
}

impl Hash for Page<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.site, self.authority, self.https, self.takes_gzip()).hash(state);
        self.of_proxy().for_each(|header| header.hash(state));
        self.pieces().for_each(|piece| piece.hash(state));
    }
}
