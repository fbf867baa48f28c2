//! The last step of a request, which runs exactly once however the request ends.

use std::borrow::Borrow;

use axum::body::Body;
use http::{HeaderMap, Method, Response, StatusCode};
use http_body::Body as _;
use tokio::time::Instant;

use super::conduct::PageRequest;
use super::shield::Place;
use super::{DecisionContext, Gate};
use crate::clock;
use crate::engine::decide::{Ruling, Verdict};
use crate::engine::reference::Reference;
use crate::engine::request::Request;
use crate::engine::visit::conduct;
use crate::events::Record;

/// Holds a request's record while it is filled in, and finishes it when dropped.
pub struct Finisher<G: Borrow<Gate> = Gate> {
    pub gate: G,
    record: Option<Record>,
    /// Set while the site has the request.
    at_site_since: Option<Instant>,
    place: Option<Place>,
    page: Option<PageRequest>,
}

impl<G: Borrow<Gate>> Finisher<G> {
    pub fn new(gate: G) -> Self {
        Self { gate, record: None, at_site_since: None, place: None, page: None }
    }

    pub async fn judge(&mut self, request: Request<'_>, context: DecisionContext<'_>) -> Verdict {
        let mut context = DecisionContext { record: Some(&mut self.record), ..context };
        let verdict = self.gate.borrow().judge(request, &mut context).await;
        (self.place, self.page) = (context.place, context.page);
        if let (Some(place), Some(record)) = (&self.place, &mut self.record) {
            (record.standing, record.siege) = (Some(place.standing), place.siege);
        }
        verdict
    }

    pub fn reference(&self) -> Reference {
        self.record.as_ref().map(|record| record.verdict.reference).unwrap_or_default()
    }

    pub fn must_wait(&self) -> bool {
        self.place.as_ref().is_some_and(Place::is_waiting)
    }

    /// Waits for the request's turn at the site. `meanwhile` runs whenever it goes on waiting.
    pub async fn turn(&mut self, meanwhile: impl Fn()) -> Result<(), Box<Ruling>> {
        let (Some(place), Some(record)) = (&mut self.place, &mut self.record) else {
            return Ok(());
        };
        let since = Instant::now();
        let turn = place.turn(meanwhile).await;
        record.wait = since.elapsed();
        turn
    }

    pub fn update(&mut self, change: impl FnOnce(&mut Record)) {
        self.record.as_mut().map(change);
    }

    pub fn site_asked(&mut self) {
        self.at_site_since = Some(Instant::now());
    }

    /// `is_signed_in` is the app's word on the client.
    pub fn site_answered(&mut self, headers: &HeaderMap, is_signed_in: bool) {
        self.stop_timing();
        self.page.take_if(|_| is_signed_in);
        if let (Some(place), Some(record)) = (self.place.take(), &mut self.record) {
            let time = record.site_time.unwrap_or_default();
            record.siege =
                place.answered(self.gate.borrow(), headers, is_signed_in, record.wait, time);
        }
    }

    pub fn site_not_reached(&mut self) {
        self.stop_timing();
        if let Some(place) = self.place.take() {
            place.withdraw();
        }
    }

    /// Learns the client's conduct from the site's answer. Gives a refusal to send in its place.
    #[inline]
    pub fn note_conduct(&mut self, status: StatusCode, headers: &HeaderMap) -> Option<Ruling> {
        let page = self.page.take().filter(|_| conduct::is_page(status, headers))?;
        let is_enforced = page.is_enforced;
        let ruling = page.note_page(&self.gate.borrow().0.state, clock::now())?;
        self.update(|record| record.verdict.overrule(ruling.clone()));
        is_enforced.then_some(ruling)
    }

    fn stop_timing(&mut self) {
        if let Some(since) = self.at_site_since.take() {
            self.update(|record| record.site_time = Some(since.elapsed()));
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
        self.stop_timing();
        if let Some(record) = &self.record {
            let shared = &self.gate.borrow().0;
            shared.events.finish(record, clock::now);
            #[cfg(feature = "history")]
            shared.history.get().inspect(|history| history.note(record));
        }
    }
}
