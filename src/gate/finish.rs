//! The last step of a request, which runs exactly once however the request ends.

use std::borrow::Borrow;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use axum::body::Body;
use http::{HeaderMap, HeaderValue, Method, Response, StatusCode, header};
use http_body::Body as _;
use tokio::time::Instant;

use super::decide::Pending;
use super::shield::Place;
use super::{DecisionContext, Gate};
use crate::clock;
use crate::engine::decide::{Ruling, Verdict};
use crate::engine::reference::Reference;
use crate::engine::request::Request;
use crate::engine::shield::Answer;
use crate::engine::visit::conduct;
use crate::events::Record;

/// Holds a request's record while it is filled in, and finishes it when dropped.
pub struct Finisher<G: Borrow<Gate> = Gate> {
    pub gate: G,
    pending: Pending,
    /// When the site was asked.
    at_site_since: Option<Instant>,
    /// How long the response has waited for the client to read it.
    client_time: Option<Duration>,
}

impl<G: Borrow<Gate>> Finisher<G> {
    pub fn new(gate: G) -> Self {
        Self { gate, pending: Pending::default(), at_site_since: None, client_time: None }
    }

    pub async fn judge(
        &mut self,
        request: Request<'_>,
        mut context: DecisionContext<'_>,
    ) -> Verdict {
        context.is_recorded = true;
        let verdict;
        (verdict, self.pending) = self.gate.borrow().judge(request, &mut context).await;
        verdict
    }

    pub fn reference(&self) -> Reference {
        self.pending.record.as_ref().map(|record| record.verdict.reference).unwrap_or_default()
    }

    pub fn must_wait(&self) -> bool {
        self.pending.place.as_ref().is_some_and(Place::is_waiting)
    }

    /// Waits for the request's turn at the site, or for a copy. `meanwhile` runs whenever it goes on waiting.
    pub async fn turn(&mut self, meanwhile: impl Fn()) -> Result<(), Box<Ruling>> {
        let (Some(place), Some(record)) = (&mut self.pending.place, &mut self.pending.record)
        else {
            return Ok(());
        };
        let since = Instant::now();
        let has_copy = || {
            meanwhile();
            self.pending.copy = self.pending.wish.as_ref().and_then(|wish| wish.copy());
            self.pending.copy.is_some()
        };
        let turn = place.turn(self.gate.borrow(), has_copy).await;
        record.wait += since.elapsed();
        self.pending.place.take_if(|_| self.pending.copy.is_some());
        turn.or_else(|refusal| refusal.map_or(Ok(()), Err))
    }

    /// The answer from a copy, if the request has one.
    pub fn copy(&mut self, method: &Method, request: &HeaderMap) -> Option<Response<Body>> {
        let copy = self.pending.copy.take()?;
        let is_first = copy.served.fetch_add(1, Relaxed) == 0;
        self.update(|record| {
            (record.is_copy, record.site_time) = (true, is_first.then_some(copy.work))
        });
        Some(copy.answer(method, request, clock::now()))
    }

    pub fn update(&mut self, change: impl FnOnce(&mut Record)) {
        self.pending.record.as_deref_mut().map(change);
    }

    pub fn site_asked(&mut self) {
        self.at_site_since = Some(Instant::now());
    }

    /// `signed_in` has the request's `Cookie` lines, if the app says that the client is signed in.
    pub fn site_answered(
        &mut self,
        status: StatusCode,
        headers: &HeaderMap,
        signed_in: Option<&[HeaderValue]>,
    ) {
        let is_signed_in = signed_in.is_some();
        self.time_head();
        self.pending.page.take_if(|_| is_signed_in);
        if let Some(place) = &mut self.pending.place {
            place.answered(self.gate.borrow(), (status, headers), signed_in);
            let wish = self.pending.wish.take().filter(|_| !is_signed_in);
            wish.and_then(|wish| wish.answered(place.visitor, status, headers));
        }
        // Events come when there are some, which is no work of the site's.
        let kind = headers.get(header::CONTENT_TYPE);
        if kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
            self.site_finished();
        }
    }

    /// The request got no answer from the site: through the site's fault, or since it never got there.
    pub fn site_not_reached(&mut self, has_failed: bool) {
        self.time_head();
        match self.pending.place.take() {
            Some(mut place) if has_failed => place.finish(Answer::Failed, None, clock::now()),
            place => place.into_iter().for_each(Place::withdraw),
        }
    }

    /// Notes time that the client has added to the response.
    pub fn waited_for_client(&mut self, time: Duration) {
        self.pending
            .place
            .iter()
            .filter(|_| self.client_time.is_none())
            .for_each(Place::note_flowing);
        *self.client_time.get_or_insert_default() += time;
    }

    fn site_finished(&mut self) {
        if let (Some(mut place), Some(since)) = (self.pending.place.take(), self.at_site_since) {
            let time = since.elapsed().saturating_sub(self.client_time.unwrap_or_default());
            let work = place.produced(time);
            self.update(|record| record.work = Some(work));
        }
    }

    /// Learns the client's conduct from the site's answer. Gives a refusal to send in its place.
    #[inline]
    pub fn note_conduct(&mut self, status: StatusCode, headers: &HeaderMap) -> Option<Ruling> {
        let page = self.pending.page.take().filter(|_| conduct::is_page(status, headers))?;
        let is_enforced = page.is_enforced;
        let ruling = page.note_page(&self.gate.borrow().0.state, clock::now())?;
        self.update(|record| record.verdict.overrule(ruling.clone()));
        is_enforced.then_some(ruling)
    }

    fn time_head(&mut self) {
        if let (Some(since), Some(record)) = (self.at_site_since, &mut self.pending.record) {
            let time = *record.site_time.get_or_insert_with(|| since.elapsed());
            record.work =
                self.pending.place.as_ref().map(|place| place.work_within(time)).or(record.work);
        }
    }

    /// Finishes with the gate's own answer, or with none where someone else asks the site.
    pub fn finish(mut self, method: &Method, answer: Option<&Response<Body>>) {
        let body = answer.filter(|_| method != Method::HEAD).map(Response::body);
        self.update(|record| {
            (record.status, record.cancelled) = (answer.map(Response::status), false);
            record.bytes = body.map_or(0, |body| body.size_hint().lower());
        });
    }
}

impl<G: Borrow<Gate>> Drop for Finisher<G> {
    fn drop(&mut self) {
        self.time_head();
        if self.pending.record.as_ref().is_some_and(|record| !record.cancelled) {
            self.site_finished();
        }
        self.pending.record.iter().for_each(|record| self.gate.borrow().finish(record));
    }
}

impl Gate {
    pub(super) fn finish(&self, record: &Record) {
        #[cfg_attr(not(feature = "history"), expect(unused_variables))]
        let is_logged = self.0.events.finish(record, clock::now);
        #[cfg(feature = "history")]
        self.0.history.get().inspect(|history| history.note(record, is_logged));
    }
}
