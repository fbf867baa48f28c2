//! Carrying out the effects of a verdict on the site's response.

use axum::body::Body;
use http::{Method, Response, StatusCode, request};

use super::Gate;
use crate::engine::decide::Effects;
use crate::events::entry::Draft;
use crate::rewrite::{Job, Refusal};
use crate::{clock, respond};

pub struct Alteration {
    job: Job,
    visit_key: Option<u64>,
    draft: Draft,
}

impl Alteration {
    /// `draft` is for the log, should the response be withheld.
    pub fn prepare(effects: Box<Effects>, draft: Draft, request: &mut request::Parts) -> Self {
        let visit_key = effects
            .reader
            .as_ref()
            .map(|reader| reader.visit_key)
            .filter(|_| request.method == Method::GET);
        Self { visit_key, job: Job::prepare(effects, request), draft }
    }

    pub async fn apply(&self, gate: &Gate, response: Response<Body>) -> Response<Body> {
        let rewritten = self.job.apply(response).await;
        let (status, reason) = match rewritten.response {
            Ok(response) => {
                if let Some((key, span)) = self
                    .visit_key
                    .zip(rewritten.revisit_after)
                    .filter(|_| response.status().is_success())
                {
                    gate.0.state.note_visit(key, clock::now().plus(span));
                }
                return response;
            }
            Err(Refusal::Withheld(rule)) => {
                (StatusCode::FORBIDDEN, format!("the page's robots rule says {rule}"))
            }
            Err(Refusal::Failed(status, reason)) => (status, reason),
        };
        let response = respond::plain(status, &format!("Reason: {reason}"));
        let now = clock::now();
        gate.0.events.record_withheld(self.draft.withheld(status, reason, now), now);
        response
    }
}
