//! Serving a crowd from copies: finding one, fetching it, and learning which pages can have one.

use std::net::SocketAddr;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{self, Body};
use axum::extract::ConnectInfo;
use futures_util::FutureExt;
use http::{HeaderMap, Method, Request, StatusCode, header};
use tokio::time::{Instant, timeout};

use super::Gate;
use super::shield::{Place, answer_of};
use crate::clock;
use crate::copies::{self, ADDRESS, Copy, Fetch, NoCopy, Page, Variant};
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
    /// A `HEAD` uses up no one-time link, so its answer does not show that a page may be fetched.
    is_get: bool,
}

/// What there is for a request that may get a copy.
pub enum Found {
    Copy(Arc<Copy>),
    Wish(Box<Wish>),
}

fn page<'a>(visit: &Visit<'a>) -> Page<'a> {
    let request = visit.request;
    Page {
        site: visit.site.scope,
        authority: request.authority,
        target: request.target,
        headers: request.headers,
        https: visit.https,
    }
}

impl Gate {
    /// The page's key, if there is excess and the request may get a copy.
    #[inline]
    fn copy_key(&self, visit: &Visit) -> Option<u64> {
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

    /// `None` if the request may get no copy. Begins a fetch where one is due.
    #[inline]
    pub(super) fn find_copy(&self, visit: &Visit, origin: &Arc<Origin>) -> Option<Found> {
        let key = self.copy_key(visit)?;
        let (copies, headers, now) = (&self.0.copies, visit.request.headers, visit.at);
        let variant = copies.variant(key, headers);
        let copy = variant.as_ref().and_then(|variant| copies.fresh(variant, now));
        if copy.as_ref().is_none_or(|copy| copy.is_due(now))
            && let Some(fetch) = variant.and_then(|variant| copies.begin_fetch(&variant, now))
        {
            self.wish(visit, key, origin).start(fetch);
        }
        let Some(copy) = copy else { return Some(Found::Wish(self.wish(visit, key, origin))) };
        copy.suits(headers).then(|| {
            visit.site.shield.shared.note_saved(copy.work);
            Found::Copy(copy)
        })
    }

    fn wish(&self, visit: &Visit, key: u64, origin: &Arc<Origin>) -> Box<Wish> {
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
            is_get: visit.request.method == Method::GET,
        })
    }
}

impl Wish {
    /// The copy, if there is one by now.
    pub fn copy(&self) -> Option<Arc<Copy>> {
        let copy = self.gate.0.copies.fresh(&self.variant()?, clock::now());
        copy.filter(|copy| copy.suits(&self.headers))
            .inspect(|copy| self.shield.note_saved(copy.work))
    }

    /// Waits for the fetch that is under way, if there is one. Gives the copy, or itself back.
    pub async fn wait(self: Box<Self>) -> Found {
        let fetching = self.variant().and_then(|variant| self.gate.0.copies.fetching(&variant));
        if let Some(mut fetching) = fetching {
            let _ = fetching.changed().await;
        }
        self.copy().map_or(Found::Wish(self), Found::Copy)
    }

    /// Learns from the site's answer to this visitor, and fetches a copy once several have had it.
    pub fn answered(&self, visitor: u64, status: StatusCode, response: &HeaderMap) -> Option<()> {
        let (copies, now) = (&self.gate.0.copies, clock::now());
        let (_, vary) = copies::lifetime(status, response, now).filter(|_| self.is_get)?;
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
        };
        let address_header = &self.gate.config().policy.proxies.header.clone();
        let Some(mut request) = page.own_request(&fetch.variant.vary, address_header) else {
            return;
        };
        let (extensions, address) = (request.extensions_mut(), SocketAddr::new(ADDRESS, 0));
        extensions.insert(self.verdict.clone());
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
                // A wrapped app's handler runs in this task.
                let copy = match timeout(FETCH_TIME, AssertUnwindSafe(asked).catch_unwind()).await {
                    Ok(Ok(copy)) => copy,
                    _ => Err(NoCopy::Unfit),
                };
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
) -> Result<Copy, NoCopy> {
    let began = Instant::now();
    let (head, body) = origin(request).await.or(Err(NoCopy::Error))?.into_parts();
    let answer = answer_of(head.status, &head.headers);
    let lifetime = copies::lifetime(head.status, &head.headers, clock::time_of_day());
    let codings = head.headers.get_all(header::CONTENT_ENCODING);
    let lifetime = lifetime.filter(|(_, vary)| {
        vary.iter().all(|name| variant.vary.contains(name))
            && codings.iter().all(|coding| takes_gzip && coding == "gzip")
    });
    let Some((lifetime, _)) = lifetime else {
        place.finish(answer, None, clock::now());
        return Err(if head.status.is_server_error() { NoCopy::Error } else { NoCopy::Unfit });
    };
    let body = body::to_bytes(body, copies::MAX_BYTES).await.or(Err(NoCopy::Unfit))?;
    place.finish(answer, Some(began.elapsed()), clock::now());
    Ok(Copy::new(&head.headers, &body, lifetime, began.elapsed(), clock::now()))
}
