//! Where a navigation came from, kept across a challenge.
//!
//! A challenge page leads back to the site as the site's own page, so the browser then sends
//! `Sec-Fetch-Site: same-origin`, our Referer and its `SameSite=Strict` cookies. That would undo a
//! site's defence against forged requests. So the first request's provenance travels in the answer's
//! URL, then in a short-lived cookie, and is put back before the site sees the request.
//!
//! It needs no signature, since it can only take trust away. The Referer is the exception, and so
//! travels in cookies alone, which another site cannot set.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD as BASE64;
use http::{HeaderMap, HeaderName, HeaderValue, Method, header};

use super::answer::{Answer, BY_REDIRECT, referer_here, ticket_of};
use super::cookies::{
    self, CARRIER, PROBE_COOKIE, REFERER, TAG_BYTES, cookie, is_ours, keeps_cookies, tag,
};
use crate::engine::limit::scope;
use crate::engine::request::{FETCH_MODE, FETCH_SITE, Request, Target};

pub const CARRIER_SECONDS: u64 = 60;
const MAX_COOKIES: usize = 128;
/// A longer one is cut to its origin, as browsers cut theirs, so that several tabs' fit a Cookie header.
const MAX_REFERER: usize = 600;
/// The values of `Sec-Fetch-Site`, by their codes. The first stands for none at all.
const SITES: [&str; 5] = ["", "same-origin", "none", "same-site", "cross-site"];
const BY_USER: u8 = 0x80;

static FETCH_USER: HeaderName = HeaderName::from_static("sec-fetch-user");

#[derive(Debug, Default)]
pub struct Provenance {
    site: &'static str,
    by_user: bool,
    /// Hashes of the names of the cookies that were sent, where others may have been withheld.
    cookies: Vec<[u8; 4]>,
    referer: Vec<u8>,
}

impl Provenance {
    /// That of the request as it was sent.
    pub fn of(request: &Request) -> Self {
        let known = |site| SITES.into_iter().find(|known| known.as_bytes() == site);
        let site =
            request.header(&FETCH_SITE).map_or("", |site| known(site).unwrap_or("cross-site"));
        let referer = request.header(&header::REFERER).unwrap_or_default();
        let mut provenance = Self {
            site,
            by_user: request.headers.contains_key(&FETCH_USER),
            cookies: Vec::new(),
            referer: if referer.len() > MAX_REFERER { origin(referer) } else { referer.to_vec() },
        };
        if provenance.withholds_cookies() {
            let names = request.cookies().map(|(name, _)| name).filter(|name| !is_ours(name));
            provenance.cookies = names.take(MAX_COOKIES).map(name_hash).collect();
        }
        provenance
    }

    /// That of a request which is being challenged. One that comes from the challenge's own page has
    /// lost its answer on the way, and keeps the first Referer.
    pub fn of_asked(request: &Request) -> Self {
        let own = Self::of(request);
        let first = referer_here(request).and_then(|_| noted_referer(request, request.target));
        Self { referer: first.unwrap_or(own.referer), ..own }
    }

    /// That of the request which was challenged, if this one may come from the challenge's page.
    pub fn of_challenged(request: &Request, answer: &Answer) -> Option<Self> {
        // A bookmark over plain HTTP has none of the marks that our page leaves.
        let has_site = request.headers.contains_key(&FETCH_SITE);
        let is_own = |referer| is_same_host(referer, request);
        let is_marked = has_site
            || keeps_cookies(request)
            || request.header(&header::REFERER).is_some_and(is_own);
        if !is_marked || !may_be_from_own_page(request) || answer.text.ends_with(BY_REDIRECT) {
            return None;
        }
        let mut stated = Self::decode(answer.provenance.as_bytes()).unwrap_or_default();
        // Another site may have written the URL, so it cannot vouch for an absent header or cookie.
        let sent: Vec<_> = request.cookies().map(|(name, _)| name_hash(name)).collect();
        stated.cookies.retain(|name| sent.contains(name));
        let target = answer.target.as_deref().filter(|_| !answer.was_dropped);
        let referer = noted_referer(request, target.unwrap_or(request.target)).unwrap_or_default();
        Some(Self { site: if has_site { stated.site } else { "" }, referer, ..stated })
    }

    /// Whether another site may have started the navigation that `answer` continues.
    pub fn is_foreign(&self, answer: &Request) -> bool {
        match self.site {
            "same-origin" | "none" => false,
            // A browser that sends one of these headers sends all, so this is none.
            "" if answer.headers.contains_key(&FETCH_MODE) => false,
            "" => !is_same_host(&self.referer, answer),
            _ => true,
        }
    }

    /// The part that goes in the answer's URL; `None` if there is nothing to say.
    pub fn for_url(&self) -> Option<String> {
        (self.code() != 0 || !self.cookies.is_empty()).then(|| self.encode(b""))
    }

    /// The name and value of a cookie that keeps the Referer while this target is challenged.
    pub fn referer_note(&self, target: &str) -> Option<(String, String)> {
        (!self.referer.is_empty())
            .then(|| (format!("{REFERER}{}", tag(target)), BASE64.encode(&self.referer)))
    }

    /// Makes its carrier smaller.
    pub fn shorten(&mut self) {
        self.referer = origin(&self.referer);
    }

    /// The name and value of a cookie that applies it to the next request for this target. Each
    /// navigation gets its own, so that one window cannot use up another's.
    pub fn carrier(&self, target: &str, id: u32) -> (String, String) {
        (format!("{CARRIER}{}{id:x}", tag(target)), self.encode(&self.referer))
    }

    /// Whether the headers hold any carrier.
    pub fn is_carried(headers: &HeaderMap) -> bool {
        cookies::mention(headers, CARRIER)
    }

    /// The name of a carrier for this request, and its provenance. Of several navigations to one
    /// URL, the most foreign stands for all, and its carrier is the last to be used up.
    pub fn carried(request: &Request) -> Option<(String, Self)> {
        let start = format!("{CARRIER}{}", tag(request.target));
        let carriers = request.cookies().filter(|(name, _)| name.starts_with(start.as_bytes()));
        let mut carriers: Vec<_> = carriers
            .filter_map(|(name, value)| Some((str::from_utf8(name).ok()?, Self::decode(value)?)))
            .collect();
        carriers.sort_by_key(|(_, one)| (one.withholds_cookies(), one.code() & !BY_USER));
        let name = carriers.first()?.0.to_owned();
        let applies = request.method == Method::GET && may_be_from_own_page(request);
        carriers.pop().filter(|_| applies).map(|(_, provenance)| (name, provenance))
    }

    /// Makes a request's headers say what those of the challenged one did.
    pub fn restore(&self, headers: &mut HeaderMap) {
        if headers.contains_key(&FETCH_SITE) {
            let site = if self.site.is_empty() { "cross-site" } else { self.site };
            headers.insert(&FETCH_SITE, HeaderValue::from_static(site));
            replace(headers, &FETCH_USER, self.by_user.then(|| HeaderValue::from_static("?1")));
        }
        if self.withholds_cookies() {
            cookies::retain(headers, |name| {
                is_ours(name) || self.cookies.contains(&name_hash(name))
            });
        }
        let referer = HeaderValue::from_bytes(&self.referer).ok().filter(|value| !value.is_empty());
        replace(headers, &header::REFERER, referer);
    }

    /// Lets through what a redirect has just set, as a browser would, unless it is `SameSite=Strict`.
    pub fn allow_cookies_set_by(&mut self, response: &HeaderMap) {
        for line in response.get_all(header::SET_COOKIE) {
            let line = String::from_utf8_lossy(line.as_bytes());
            let is_strict = line.to_ascii_lowercase().replace(' ', "").contains(";samesite=strict");
            if !is_strict && self.cookies.len() < MAX_COOKIES {
                self.cookies
                    .extend(line.split('=').next().map(|name| name_hash(name.trim().as_bytes())));
            }
        }
    }

    fn withholds_cookies(&self) -> bool {
        matches!(self.site, "" | "cross-site")
    }

    fn code(&self) -> u8 {
        let site = SITES.iter().position(|site| *site == self.site).unwrap_or_default();
        site as u8 | if self.by_user { BY_USER } else { 0 }
    }

    fn encode(&self, referer: &[u8]) -> String {
        let head = [self.code(), self.cookies.len() as u8];
        BASE64.encode([&head, self.cookies.as_flattened(), referer].concat())
    }

    fn decode(text: &[u8]) -> Option<Self> {
        let bytes = BASE64.decode(text).ok()?;
        let (&[code, count], rest) = bytes.split_first_chunk()?;
        let (cookies, referer) = rest.split_at_checked(4 * usize::from(count))?;
        Some(Self {
            site: SITES.get(usize::from(code & !BY_USER))?,
            by_user: code & BY_USER != 0,
            cookies: cookies.as_chunks().0.to_vec(),
            referer: referer.to_vec(),
        })
    }
}

/// The value of the probe cookie, which says what answer is awaited: the end of its ticket's signature.
pub fn probe_for(answer: &str) -> &str {
    let ticket = ticket_of(answer);
    ticket.get(ticket.len().saturating_sub(TAG_BYTES)..).unwrap_or(ticket)
}

/// Whether the last challenge that this browser was set is the one that it answers.
pub fn is_probed_for(request: &Request, answer: &str) -> bool {
    cookie(request, PROBE_COOKIE).is_some_and(|probe| probe == probe_for(answer).as_bytes())
}

fn noted_referer(request: &Request, target: &str) -> Option<Vec<u8>> {
    let referer = BASE64.decode(cookie(request, &format!("{REFERER}{}", tag(target)))?).ok();
    referer.filter(|referer| referer.len() <= MAX_REFERER)
}

fn origin(url: &[u8]) -> Vec<u8> {
    let parts = url.split_inclusive(|&byte| byte == b'/').take(3);
    parts.flatten().copied().take(MAX_REFERER).collect()
}

fn is_same_host(referer: &[u8], request: &Request) -> bool {
    let url = str::from_utf8(referer).ok().and_then(|url| Target::parse(url).ok());
    url.is_some_and(|url| url.authority.eq_ignore_ascii_case(request.authority))
}

fn may_be_from_own_page(request: &Request) -> bool {
    request.header(&FETCH_SITE).is_none_or(|site| site == b"same-origin")
}

/// Keeps the other headers in their order, which is one of a visitor's traits.
fn replace(headers: &mut HeaderMap, name: &HeaderName, value: Option<HeaderValue>) {
    if let Some(value) = value {
        headers.insert(name, value);
    } else if headers.contains_key(name) {
        let others = headers.iter().filter(|(other, _)| other != name);
        *headers = others.map(|(name, value)| (name.clone(), value.clone())).collect();
    }
}

fn name_hash(name: &[u8]) -> [u8; 4] {
    (scope(&[&String::from_utf8_lossy(name)]) as u32).to_be_bytes()
}
