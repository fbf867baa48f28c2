//! One request's way through the engine.

use std::sync::Arc;
use std::time::Duration;

use super::Gate;
use super::verify::NOT_ASKED;
use crate::engine::class::Class;
use crate::engine::effects::Effects;
use crate::engine::judge;
use crate::engine::plan::Plan;

use crate::clock;
use crate::engine::proof;
use crate::engine::request::Request;
use crate::engine::robots::Robots;
use crate::engine::sanction::{Kind, Subject};
use crate::engine::signature::SIGNATURE_INPUT;
use crate::engine::time::Moment;
use crate::engine::trace::Trace;
use crate::engine::verdict::{Outcome, Reason, Verdict};
use crate::engine::visit::Visit;
use crate::sources::robots_fetch::Origin;
use crate::state::State;

/// How long a request waits for the first copy of robots.txt. A health check cannot wait long.
const CRAWLER_WAITS: Duration = Duration::from_secs(3);
const TOOL_WAITS: Duration = Duration::from_millis(500);

/// The circumstances of a decision.
#[derive(Default)]
pub struct Run<'a> {
    /// Who can be asked for robots.txt.
    pub origin: Option<&'a Arc<Origin>>,
    /// Makes it a rehearsal: on this state rather than the gate's, and not recorded.
    pub rehearsal: Option<&'a State>,
    /// In place of the clock.
    pub at: Option<Moment>,
    pub trace: Trace,
    /// Made up by the demo: counted, but not logged.
    pub is_sample: bool,
}

impl Run<'_> {
    pub(super) fn now(&self) -> Moment {
        self.at.unwrap_or_else(clock::now)
    }
}

/// A settled plan.
type Settled = (Option<(Outcome, Reason)>, Option<Box<Effects>>);

impl Gate {
    pub(crate) async fn judge(&self, request: Request<'_>, run: &mut Run<'_>) -> Verdict {
        let config = self.0.config.load();
        let state = run.rehearsal.unwrap_or(&self.0.state);
        let mut now = run.now();
        let fetched;
        let mut visit = Visit::identify(&config.policy, request);
        run.trace.note("client", || visit.describe_client());
        run.trace.note("agent", || visit.describe_agent());
        self.refresh(&config.policy.standing_feeds);

        let (mut ruling, mut effects) =
            settle(judge::admit(&visit, now, &mut run.trace), state, now).await;
        if ruling.is_none() {
            if request.headers.contains_key(&SIGNATURE_INPUT) {
                Box::pin(self.check_signature(&mut visit, run)).await;
                now = run.now();
            }
            let sanction = |kind| state.sanctions.find(Subject::of(kind, &visit)?, now);
            ruling = judge::screen(&visit, sanction(Kind::Ban), &mut run.trace);
            visit.marked = config.policy.trap.is_some() && sanction(Kind::Mark).is_some();
        }
        if let Some(methods) = visit.unproved_methods() {
            visit.identity = match ruling {
                // Already decided, so worth no lookup; the lists at hand still label it.
                Some(_) => proof::assess(&visit, &NOT_ASKED, now, &mut run.trace),
                None => Box::pin(self.check_address(&visit, methods, run)).await,
            };
            now = run.now();
        }
        run.trace.note("identity", || visit.identity);
        if ruling.is_none() {
            if visit.robots.is_none() && visit.needs_robots() && !config.settings.isolated {
                fetched = self.fetched_robots(&visit, run, &mut now).await;
                visit.robots = fetched.as_deref();
            }
            (ruling, effects) =
                settle(judge::judge(&visit, effects, now, &mut run.trace), state, now).await;
            if ruling.as_ref().is_none_or(|(outcome, _)| outcome.status().is_none()) {
                ruling = revisit(&visit, effects.as_deref_mut(), state, now).or(ruling);
            }
        }

        let (outcome, reason) =
            ruling.unwrap_or((Outcome::Pass, Reason::Fixed("no rule refuses it")));
        let verdict = Verdict { effects, ..Verdict::new(&visit, outcome, reason) };
        if run.is_sample {
            self.0.events.count(&visit, &verdict, now);
        } else if run.rehearsal.is_none() {
            self.0.events.record(&visit, &verdict, now);
        }
        verdict
    }

    async fn fetched_robots(
        &self,
        visit: &Visit<'_>,
        run: &mut Run<'_>,
        now: &mut Moment,
    ) -> Option<Arc<Robots>> {
        let lookup = self.0.copies.lookup(visit, run.origin);
        if let Some(robots) = lookup.found {
            return Some(robots);
        }
        let patience = match visit.agent.class {
            class if class.crawls() || run.rehearsal.is_some() || run.is_sample => CRAWLER_WAITS,
            Class::Browser => return None,
            _ => TOOL_WAITS,
        };
        Box::pin(lookup.first_attempt(patience)).await;
        *now = run.now();
        if let Some(failure) = lookup.failure() {
            run.trace.note("fetch", || format!("cannot get robots.txt: {failure}"));
        }
        self.0.copies.robots(&lookup)
    }
}

async fn settle(mut plan: Plan<'_>, state: &State, now: Moment) -> Settled {
    while let Some(budget) = plan.due() {
        let answer = state.take(budget, now).await;
        plan.settle(answer);
    }
    if let Some(sanction) = plan.sanction {
        state.impose(sanction, now);
    }
    (plan.ruling, plan.effects)
}

/// Refuses a crawler that is back sooner than the page's `Revisit-After` allows.
fn revisit(
    visit: &Visit,
    effects: Option<&mut Effects>,
    state: &State,
    now: Moment,
) -> Option<(Outcome, Reason)> {
    let reader = effects?.reader.as_mut()?;
    reader.visit_key = state.visit_key(visit.page_and_crawler());
    let wait = state.revisit_wait(reader.visit_key, now)?;
    Some((Outcome::Limit(wait), Reason::Fixed("the page's Revisit-After tag")))
}
