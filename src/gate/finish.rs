//! The last step of a request, which runs exactly once however the request ends.

use std::borrow::Borrow;
use std::sync::Arc;

use axum::body::Body;
use http::{Method, Response};
use http_body::Body as _;
use tokio::time::Instant;

use super::{DecisionContext, Gate};
use crate::clock;
use crate::engine::decide::Verdict;
use crate::engine::request::Request;
use crate::events::Record;
use crate::sources::robots::Origin;

/// Holds a request's record while it is filled in, and finishes it when dropped.
pub struct Finisher<G: Borrow<Gate> = Gate> {
    pub gate: G,
    record: Option<Record>,
    /// Set while the site has the request.
    at_site_since: Option<Instant>,
}

impl<G: Borrow<Gate>> Finisher<G> {
    pub fn new(gate: G) -> Self {
        Self { gate, record: None, at_site_since: None }
    }

    pub async fn judge(&mut self, request: Request<'_>, origin: Option<&Arc<Origin>>) -> Verdict {
        let mut context =
            DecisionContext { origin, record: Some(&mut self.record), ..Default::default() };
        self.gate.borrow().judge(request, &mut context).await
    }

    pub fn update(&mut self, change: impl FnOnce(&mut Record)) {
        self.record.as_mut().map(change);
    }

    pub fn site_asked(&mut self) {
        self.at_site_since = Some(Instant::now());
    }

    pub fn site_answered(&mut self) {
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
        self.site_answered();
        if let Some(record) = &self.record {
            self.gate.borrow().0.events.finish(record, clock::now);
        }
    }
}
