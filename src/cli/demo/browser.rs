//! A made-up browser, as the demo's readers and its swarm use it.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::body::{Body, to_bytes};
use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, header};
use ring::digest::{SHA256, digest};
use tower::ServiceExt;

pub const HOST: &str = "sample.example";
/// Enough for a challenge of each strength.
const MAX_STEPS: usize = 10;
const CLICK_TIME: Duration = Duration::from_secs(1);

/// Each does what those before it do.
#[derive(Clone, Copy, PartialEq)]
pub enum Skill {
    Fetches,
    /// Keeps cookies, follows redirects and solves proofs of work.
    Solves,
    Clicks,
}

pub struct Browser {
    pub address: [u8; 4],
    pub agent: &'static str,
    pub language: &'static str,
    pub skill: Skill,
}

impl Browser {
    pub fn headers(&self) -> HeaderMap {
        let headers = [
            (header::USER_AGENT, self.agent),
            (header::ACCEPT, "text/html,*/*;q=0.8"),
            (header::ACCEPT_LANGUAGE, self.language),
            (header::ACCEPT_ENCODING, "gzip, deflate"),
        ];
        headers.into_iter().map(|(name, value)| (name, HeaderValue::from_static(value))).collect()
    }

    /// Asks for a page, and goes through challenges as far as it can. `gated` is the site behind the gate.
    pub async fn open(self, gated: Router, mut target: String) -> Option<()> {
        let (mut method, mut cookies) = (Method::GET, BTreeMap::new());
        for _ in 0..MAX_STEPS {
            let mut request = Request::builder().method(method).uri(&target).header("host", HOST);
            request.headers_mut()?.extend(self.headers());
            if !cookies.is_empty() {
                request =
                    request.header("cookie", Vec::from_iter(cookies.values().cloned()).join("; "));
            }
            let request =
                request.extension(SocketAddr::from((self.address, 0))).body(Body::empty());
            let Ok(response) = gated.clone().oneshot(request.ok()?).await;
            let (head, body) = response.into_parts();
            let page = String::from_utf8(to_bytes(body, usize::MAX).await.ok()?.into()).ok()?;
            if head.status == StatusCode::OK || self.skill == Skill::Fetches {
                break;
            }
            for line in head.headers.get_all(header::SET_COOKIE) {
                let pair = line.to_str().ok()?.split(';').next()?;
                cookies.insert(pair.split('=').next()?.to_owned(), pair.to_owned());
            }
            (method, target) = self.next(&head.headers, &page).await?;
        }
        Some(())
    }

    /// Where a redirect or a page of the gate's leads.
    async fn next(&self, headers: &HeaderMap, page: &str) -> Option<(Method, String)> {
        let header = |name| headers.get(name)?.to_str().ok();
        let attribute = |name| {
            let value = page.split_once(&format!(" {name}=\""))?.1.split('"').next()?;
            Some(html_escape::decode_html_entities(value).into_owned())
        };
        if let Some(next) = header(header::LOCATION) {
            return Some((Method::GET, next.to_owned()));
        }
        if let Some((bits, next)) = attribute("data-bits").zip(attribute("data-next")) {
            let (bits, ticket) = (bits.parse::<u32>().ok()?, next.rsplit('=').next()?);
            let solves = |counter: &u32| {
                let hash = digest(&SHA256, format!("{ticket}.{counter}").as_bytes());
                let start = hash.as_ref().first_chunk();
                start.is_some_and(|start| u32::from_be_bytes(*start).leading_zeros() >= bits)
            };
            return Some((Method::GET, format!("{next}.{}", (0..u32::MAX).find(solves)?)));
        }
        if let Some((seconds, next)) =
            header(header::REFRESH).and_then(|it| it.split_once("; url="))
        {
            tokio::time::sleep(Duration::from_secs(seconds.parse().ok()?)).await;
            return Some((Method::GET, next.to_owned()));
        }
        let action = attribute("action").filter(|_| self.skill == Skill::Clicks)?;
        tokio::time::sleep(CLICK_TIME).await;
        Some((Method::POST, action))
    }
}
