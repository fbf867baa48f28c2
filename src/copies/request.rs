//! Which requests may get a copy, what tells their pages apart, and the gate's own request for one.

use std::hash::{Hash, Hasher};
use std::net::{IpAddr, Ipv4Addr};

use axum::body::Body;
use http::{HeaderMap, HeaderName, HeaderValue, header};

use crate::engine::challenge::is_ours;
use crate::engine::request::{Request, X_FORWARDED_PROTO, list_items};

/// Where the gate's own requests seem to come from: the retired 6to4 relay address. No visitor has it,
/// and it is no documentation address, which some libraries count as private.
pub const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 88, 99, 1));
const USER_AGENT: &str = "Mozilla/5.0 (compatible; crawlgate; one request for many visitors)";

/// Where apps look for a client's address. One that finds none there may take the gate for a local caller.
pub const ADDRESS_HEADERS: [&str; 7] = [
    "forwarded",
    "x-forwarded-for",
    "x-real-ip",
    "x-client-ip",
    "cf-connecting-ip",
    "true-client-ip",
    "fastly-client-ip",
];
/// In the names of headers that say who is asking, as clients and sign-in proxies send them.
const CREDENTIAL_WORDS: &str = "access account auth cert cookie credential eppn group ident jwt key login mail oidc \
    passw principal remote role saml secret session shib signature ssl-client ssl_client subject tenant ticket token -uid user";

/// Whether a request reads a whole page, and shows nothing that the site could know its sender by.
pub fn is_anonymous(request: &Request) -> bool {
    let is_harmless = |name: &HeaderName| match name.as_str() {
        // Those of browsers and proxies come first, since most requests have no others.
        "host" | "accept" | "accept-encoding" | "accept-language" | "user-agent" | "referer" => {
            true
        }
        "connection" | "priority" | "upgrade-insecure-requests" | "cache-control" | "dnt" => true,
        name if is_of_browser(name) || is_keyed(name) || ADDRESS_HEADERS.contains(&name) => true,
        "cookie" => request.cookies().all(|(name, _)| is_ours(name)) && has_only_pairs(request),
        "range" | "if-match" | "if-unmodified-since" | "upgrade" | "transfer-encoding" => false,
        "content-length" => request.header(name) == Some(b"0"),
        name => !CREDENTIAL_WORDS.split(' ').any(|word| name.contains(word)),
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
    matches!(name, "accept" | "accept-language" | "user-agent") || is_of_browser(name)
}

fn is_of_browser(name: &str) -> bool {
    name.starts_with("sec-ch-") || name.starts_with("sec-fetch-")
}

/// Whether a header makes another page even without `Vary`: the site's public URL, as a proxy tells it,
/// and those that many sites name in `Vary` only when they got them.
fn is_keyed(name: &str) -> bool {
    matches!(name, "origin" | "x-requested-with")
        || matches!(name.strip_prefix("x-forwarded-"), Some("host" | "port" | "prefix" | "proto"))
}

/// Whether a page's key holds this header already, or no request that gets a copy has it.
pub fn is_settled(name: &str) -> bool {
    matches!(name, "host" | "accept-encoding" | "cookie" | "authorization") || is_keyed(name)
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

    fn keyed(&self) -> impl Iterator<Item = (&HeaderName, &HeaderValue)> {
        self.headers.iter().filter(|(name, _)| is_keyed(name.as_str()))
    }

    /// `address_header` is the one that the configuration names.
    pub fn own_request(
        &self,
        vary: &[HeaderName],
        address_header: &HeaderName,
    ) -> Option<http::Request<Body>> {
        let mut request = http::Request::get(self.pieces().collect::<String>())
            .header(header::USER_AGENT, USER_AGENT)
            .header(header::ACCEPT, "text/html,*/*;q=0.8")
            .header(header::ACCEPT_ENCODING, if self.takes_gzip() { "gzip" } else { "identity" })
            .body(Body::empty())
            .ok()?;
        let headers = request.headers_mut();
        if !self.authority.is_empty() {
            headers.insert(header::HOST, self.authority.parse().ok()?);
        }
        vary.iter().for_each(|name| drop(headers.remove(name)));
        let varied =
            self.headers.iter().filter(|(name, _)| vary.contains(name) && may_pass_on(name));
        for (name, value) in self.keyed().chain(varied) {
            headers.append(name, value.clone());
        }
        let scheme = if self.https { "https" } else { "http" };
        headers.entry(&X_FORWARDED_PROTO).or_insert(HeaderValue::from_static(scheme));
        for name in ADDRESS_HEADERS.map(HeaderName::from_static).iter().chain([address_header]) {
            let value = match name == header::FORWARDED {
                true => format!("for={ADDRESS};proto={scheme}"),
                false => ADDRESS.to_string(),
            };
            headers.insert(name, value.parse().ok()?);
        }
        Some(request)
    }
}

impl Hash for Page<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.site, self.authority, self.https, self.takes_gzip()).hash(state);
        self.keyed().for_each(|header| header.hash(state));
        self.pieces().for_each(|piece| piece.hash(state));
    }
}
