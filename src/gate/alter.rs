//! Carrying out the effects of a verdict on the site's response.

use axum::body::Body;
use http::{Response, StatusCode, request};

use super::Gate;

use crate::clock;
use crate::engine::verdict::Verdict;
use crate::respond;
use crate::rewrite::{Job, Refusal};

pub struct Alteration {
    job: Job,
    visit_key: Option<u64>,
    /// For the log.
    path: String,
    crawler: Option<String>,
}

impl Alteration {
    /// `None` where the response is to pass untouched.
    pub fn prepare(verdict: &mut Verdict, request: &mut request::Parts) -> Option<Box<Self>> {
        let effects = verdict.effects.take().filter(|_| verdict.enforced())?;
        Some(Box::new(Self {
            visit_key: effects
                .reader
                .as_ref()
                .map(|reader| reader.visit_key)
                .filter(|_| request.method == http::Method::GET),
            job: Job::prepare(effects, request),
            path: request.uri.path().to_owned(),
            crawler: verdict.crawler().map(str::to_owned),
        }))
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
        gate.0.events.withheld(status, self.crawler.as_deref(), &self.path, &reason, clock::now());
        respond::plain(status, &format!("Reason: {reason}"))
    }
}
