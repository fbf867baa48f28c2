//! Carrying out the effects of a verdict on the site's response.

use axum::body::Body;
use http::{Method, Response, StatusCode, request};

use super::Gate;
use crate::engine::verdict::Verdict;
use crate::events::entry::{Entry, WITHHOLD};
use crate::rewrite::{Job, Refusal};
use crate::{clock, respond};

pub struct Alteration {
    job: Job,
    visit_key: Option<u64>,
    entry: Entry,
}

impl Alteration {
    /// `entry` is for the log, should the response be withheld.
    pub fn prepare(
        entry: Entry,
        verdict: &mut Verdict,
        request: &mut request::Parts,
    ) -> Option<Box<Self>> {
        let effects = verdict.effects.take()?;
        let visit_key = effects
            .reader
            .as_ref()
            .map(|reader| reader.visit_key)
            .filter(|_| request.method == Method::GET);
        Some(Box::new(Self { visit_key, job: Job::prepare(effects, request), entry }))
    }

    pub async fn apply(self: Box<Self>, gate: &Gate, response: Response<Body>) -> Response<Body> {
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
        let entry = Entry { action: WITHHOLD, status: Some(status.as_u16()), reason, ..self.entry };
        gate.0.events.record_withheld(entry, clock::now());
        response
    }
}
