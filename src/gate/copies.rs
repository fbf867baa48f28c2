//! Serving a crowd from copies: finding one, fetching it, and learning which pages can have one.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{self, Body};
use axum::extract::ConnectInfo;
use http::{HeaderMap, Request, StatusCode, header};
use tokio::time::{Instant, timeout};

use super::Gate;
use super::shield::{Place, answer_of};
use crate::clock;
use crate::copies::{self, ADDRESS, Copy, Fetch, Page, Variant};
use crate::engine::decide::Verdict;
use crate::engine::policy::Mode;
use crate::engine::shield::SharedShield;
use crate::engine::visit::Visit;
use crate::sources::robots::Origin;

/// How long a fetch may take. Those who wait for it then ask the site themselves.
const FETCH_TIME: Duration = Duration::from_secs(5);

/// An anonymous request that has found no copy, with all that it takes to fetch one.
pub struct Wish {
    gate: Gate,
    origin: Arc<Origin>,
    shield: Arc<SharedShield>,
    /// For the gate's own request.
    verdict: Verdict,
    key: u64,
    site: u64,
    authority: String,
    target: String,
    headers: HeaderMap,
}

fn page<'a>(visit: &Visit<'a>) -> Page<'a> {
    let request = visit.request;
    Page {
        site: visit.site.scope,
        authority: request.authority,
        target: request.target,
        headers: request.headers,
        https: visit.https,
        is_peer_trusted: visit.client.peer_trusted,
    }
}

impl Gate {
    /// The page's key, if there is excess and the request may get a copy.
    #[inline]
    pub(super) fn copy_key(&self, visit: &Visit) -> Option<u64> {
        let (settings, visitors) = (&visit.site.shield, &self.0.state.visitors);
        let may_get_one = settings.shared.has_excess()
            && !settings.has_no_copies
            && visit.site.mode == Mode::Enforce
            && copies::is_anonymous(&visit.request)
            && !(visitors.has_privileges(visit.at) && visit.recognise(visitors).is_signed_in)
            // The site may show its own networks more.
            && !visit.allows().any(|allow| visit.comes_from(&allow.ips));
        may_get_one.then(|| self.0.copies.key(page(visit)))
    }

    /// A fresh copy, or else a wait for the one that is being fetched.
    pub(super) fn find_copy(
        &self,
        visit: &Visit,
        key: u64,
        origin: &Arc<Origin>,
    ) -> Result<Arc<Copy>, Option<impl Future<Output = Option<Arc<Copy>>> + use<>>> {
        let (copies, headers, now) = (&self.0.copies, visit.request.headers, visit.at);
        let variant = copies.variant(key, headers).ok_or(None)?;
        let copy = copies.fresh(&variant, now);
        if copy.as_ref().is_none_or(|copy| copy.is_due(now))
            && let Some(fetch) = copies.begin_fetch(&variant, now)
        {
            self.wish(visit, key, origin).start(fetch);
        }
        match copy {
            Some(copy) => Some(copy).filter(|copy| copy.suits(headers)).ok_or(None),
            None => Err(copies.fetching(&variant).map(|mut fetching| {
                let wish = self.wish(visit, key, origin);
                async move {
                    let _ = fetching.changed().await;
                    wish.copy()
                }
            })),
        }
    }

    pub(super) fn wish(&self, visit: &Visit, key: u64, origin: &Arc<Origin>) -> Box<Wish> {
        Box::new(Wish {
            gate: self.clone(),
            origin: origin.clone(),
            shield: visit.site.shield.shared.clone(),
            verdict: Verdict::of_copy(visit, ADDRESS),
            key,
            site: visit.site.scope,
            authority: visit.request.authority.to_owned(),
            target: visit.request.target.to_owned(),
            headers: visit.request.headers.clone(),
        })
    }
}

impl Wish {
    /// The copy, if there is one by now.
    pub fn copy(&self) -> Option<Arc<Copy>> {
        let copy = self.gate.0.copies.fresh(&self.variant()?, clock::now());
        copy.filter(|copy| copy.suits(&self.headers))
    }

    /// Learns from the site's answer to this visitor, and fetches a copy once several have had it.
    pub fn answered(&self, visitor: u64, status: StatusCode, response: &HeaderMap) -> Option<()> {
        let (copies, now) = (&self.gate.0.copies, clock::now());
        let (_, vary) = copies::lifetime(status, response, now)?;
        copies.note_answer(self.key, &self.headers, vary, visitor, now);
        let variant = self.variant().filter(|variant| copies.fresh(variant, now).is_none())?;
        copies.begin_fetch(&variant, now).map(|fetch| self.start(fetch))
    }

    fn variant(&self) -> Option<Variant> {
        self.gate.0.copies.variant(self.key, &self.headers)
    }

    /// The fetch is a task of its own, so that no client's leaving ends it.
    fn start(&self, fetch: Fetch) {
        let page = Page {
            site: self.site,
            authority: &self.authority,
            target: &self.target,
            headers: &self.headers,
            https: self.verdict.forwarding.https,
            is_peer_trusted: self.verdict.forwarding.peer_trusted,
        };
        let Some(mut request) = page.own_request(&fetch.variant.vary) else { return };
        let (extensions, address) = (request.extensions_mut(), SocketAddr::new(ADDRESS, 0));
        extensions.insert(self.verdict.clone().through_proxy());
        extensions.insert(ConnectInfo(address));
        extensions.insert(address);
        let place = Place::of_own_request(&self.shield, self.site, &request.uri().to_string());
        let (gate, origin, takes_gzip) =
            (self.gate.clone(), self.origin.clone(), page.takes_gzip());
        tokio::spawn(async move {
            let mut place = place;
            // A fetch that gets no turn says nothing of the page.
            if let Ok(Ok(_)) = timeout(FETCH_TIME, place.turn(&gate, || false)).await {
                let asked = ask(&origin, request, &mut place, &fetch.variant, takes_gzip);
                let copy = timeout(FETCH_TIME, asked).await.ok().flatten();
                fetch.end(copy, clock::now());
            }
        });
    }
}

/// The site's answer, if it may be shared among all who ask for this variant.
async fn ask(
    origin: &Arc<Origin>,
    request: Request<Body>,
    place: &mut Place,
    variant: &Variant,
    takes_gzip: bool,
) -> Option<Copy> {
    let began = Instant::now();
    let (head, body) = origin(request).await.ok()?.into_parts();
    let answer = answer_of(head.status, &head.headers);
    let lifetime = copies::lifetime(head.status, &head.headers, clock::now());
    let codings = head.headers.get_all(header::CONTENT_ENCODING);
    let lifetime = lifetime.filter(|(_, vary)| {
        vary.iter().all(|name| variant.vary.contains(name))
            && codings.iter().all(|coding| takes_gzip && coding == "gzip")
    });
    let Some((lifetime, _)) = lifetime else {
        place.finish(answer, None, clock::now());
        return None;
    };
    let body = body::to_bytes(body, copies::MAX_BYTES).await.ok()?;
    place.finish(answer, Some(began.elapsed()), clock::now());
    Some(Copy::new(&head.headers, &body, lifetime, began.elapsed(), clock::now()))
}
