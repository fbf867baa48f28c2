//! One request's way through the engine.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;

use super::Gate;
use crate::clock;
use crate::engine::agent::Class;
use crate::engine::decide::{self, Effects, Outcome, Plan, Reason, Ruling, Verdict};
use crate::engine::policy::{Kind, Subject};
use crate::engine::request::Request;
use crate::engine::time::Moment;
use crate::engine::trace::Trace;
use crate::engine::verify::SIGNATURE_INPUT;
use crate::engine::visit::Visit;
use crate::sources::robots::Missing;
use crate::sources::robots::Origin;
use crate::state::State;

/// How long a request waits for the first copy of robots.txt. A health check cannot wait long.
const CRAWLER_WAITS: Duration = Duration::from_secs(3);
const TOOL_WAITS: Duration = Duration::from_millis(500);

/// The circumstances of a decision.
#[derive(Default)]
pub struct DecisionContext<'a> {
    /// Who can be asked for robots.txt.
    pub origin: Option<&'a Arc<Origin>>,
    /// Makes it a dry_run: on this state rather than the gate's, and not recorded.
    pub dry_run: Option<&'a State>,
    /// In place of the clock.
    pub at: Option<Moment>,
    pub trace: Trace,
    /// Made up by the demo: counted, but not logged.
    pub is_sample: bool,
    /// Set where `judge_now` has charged `flood` for this request and then given up.
    pub admitted: bool,
}

impl DecisionContext<'_> {
    pub(super) fn now(&self) -> Moment {
        self.at.unwrap_or_else(clock::now)
    }
}

impl Gate {
    pub(crate) async fn judge(
        &self,
        request: Request<'_>,
        run: &mut DecisionContext<'_>,
    ) -> Verdict {
        let Ok(verdict) = self.steps(request, run, Ok::<(), Infallible>(())).await;
        verdict
    }

    /// Decides on the stack, with nothing allocated for waiting. `None` means that there is
    /// something to wait for: call `resume`.
    pub(crate) fn judge_now(
        &self,
        request: Request<'_>,
        origin: Option<&Arc<Origin>>,
    ) -> Option<Verdict> {
        let run = &mut DecisionContext { origin, ..DecisionContext::default() };
        self.steps(request, run, Err(())).now_or_never()?.ok()
    }

    /// Goes on where `judge_now` gave up, which has charged `flood` already.
    pub(crate) async fn resume(
        &self,
        request: Request<'_>,
        origin: Option<&Arc<Origin>>,
    ) -> Verdict {
        self.judge(
            request,
            &mut DecisionContext { origin, admitted: true, ..DecisionContext::default() },
        )
        .await
    }

    /// If `may_wait` is an error, that is returned in place of any wait, with only `flood` charged.
    async fn steps<E: Copy>(
        &self,
        request: Request<'_>,
        run: &mut DecisionContext<'_>,
        may_wait: Result<(), E>,
    ) -> Result<Verdict, E> {
        let config = self.0.config.load();
        let state = run.dry_run.unwrap_or(&self.0.state);
        let mut now = run.now();
        let fetched;
        let mut visit = Visit::identify(&config.policy, request);
        run.trace.note("client", || visit.describe_client());
        run.trace.note("agent", || visit.describe_agent());
        self.refresh(&config.policy.address_lists);

        let (mut ruling, mut effects) = {
            let mut plan = Plan::default();
            decide::admit(&visit, &mut plan, now, &mut run.trace);
            if !run.admitted {
                settle(&mut plan, state, now).await;
            }
            (plan.ruling, plan.effects)
        };
        if ruling.is_none() {
            if request.headers.contains_key(&SIGNATURE_INPUT) {
                may_wait?;
                Box::pin(self.check_signature(&mut visit, run)).await;
                now = run.now();
            }
            let sanction = |kind| state.find(Subject::of(kind, &visit)?, now);
            ruling = decide::screen(&visit, sanction(Kind::Ban), &mut run.trace);
            visit.marked = config.policy.trap.is_some() && sanction(Kind::Mark).is_some();
        }
        if let Some(methods) = visit.unproved_methods() {
            // A request that is already decided is worth no lookup; what is at hand still labels it.
            if ruling.is_none() && self.lacks_evidence(&visit, methods) {
                may_wait?;
                Box::pin(self.gather_evidence(&visit, methods, run)).await;
                now = run.now();
            }
            visit.identity = self.assess(&visit, methods, now, &mut run.trace);
        }
        run.trace.note("identity", || visit.identity);
        if ruling.is_none() {
            if visit.robots.is_none() && visit.needs_robots() && !config.settings.isolated {
                fetched = match (self.0.robots.lookup(&visit, run.origin), patience(&visit, run)) {
                    (Err(missing), Some(patience)) => {
                        may_wait?;
                        Box::pin(await_robots(&missing, patience, run)).await;
                        now = run.now();
                        self.0.robots.arrived(&missing)
                    }
                    (found, _) => found.ok(),
                };
                visit.robots = fetched.as_deref();
            }
            let mut plan = Plan::default();
            plan.effects = effects;
            decide::judge(&visit, &mut plan, now, &mut run.trace);
            if config.settings.redis.is_some() && plan.has_shared_budget() {
                may_wait?;
            }
            settle(&mut plan, state, now).await;
            (ruling, effects) = (plan.ruling, plan.effects);
            if ruling.as_ref().is_none_or(|(outcome, _)| outcome.status().is_none()) {
                ruling = revisit(&visit, effects.as_deref_mut(), state, now).or(ruling);
            }
        }

        let (outcome, reason) =
            ruling.unwrap_or((Outcome::Pass, Reason::Fixed("no rule refuses it")));
        let mut verdict = Verdict::new(&visit, outcome, reason);
        verdict.effects = effects;
        if run.is_sample {
            self.0.events.count(&visit, &verdict, now);
        } else if run.dry_run.is_none() {
            self.0.events.record(&visit, &verdict, now);
        }
        Ok(verdict)
    }
}

async fn await_robots(missing: &Missing, patience: Duration, run: &mut DecisionContext<'_>) {
    missing.first_attempt(patience).await;
    if let Some(failure) = missing.failure() {
        run.trace.note("fetch", || format!("cannot get robots.txt: {failure}"));
    }
}

/// A browser never waits for robots.txt.
fn patience(visit: &Visit, run: &DecisionContext) -> Option<Duration> {
    match visit.agent.class {
        class if class.crawls() || run.dry_run.is_some() || run.is_sample => Some(CRAWLER_WAITS),
        Class::Browser => None,
        _ => Some(TOOL_WAITS),
    }
}

async fn settle(plan: &mut Plan<'_>, state: &State, now: Moment) {
    while let Some(budget) = plan.due() {
        let answer = state.take(budget, now).await;
        plan.settle(answer);
    }
    if let Some(sanction) = plan.sanction.take() {
        state.impose(sanction, now);
    }
}

/// Refuses a crawler that is back sooner than the page's `Revisit-After` allows.
fn revisit(
    visit: &Visit,
    effects: Option<&mut Effects>,
    state: &State,
    now: Moment,
) -> Option<Ruling> {
    let reader = effects?.reader.as_mut()?;
    reader.visit_key = state.visit_key(visit.page_and_crawler());
    let wait = state.revisit_wait(reader.visit_key, now)?;
    Some((Outcome::Limit(wait), Reason::Fixed("the page's Revisit-After tag")))
}
