//! One request's way through the engine: identify > admit > screen > verify > judge > charge > a copy, or the shield.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::Gate;
use super::conduct::{self, PageRequest};
use super::copies::{Found, Wish};
use super::shield::Place;
use crate::clock;
use crate::copies::Copy;
use crate::engine::agent::Class;
use crate::engine::decide::shield::{self, Sight};
use crate::engine::decide::{self, Effects, Help, PageCharge, Plan, Reason, Ruling, Verdict};
use crate::engine::policy::{Kind, RobotsSource};
use crate::engine::reference::Reference;
use crate::engine::request::Request;
use crate::engine::shield::InSiege;
use crate::engine::time::Moment;
use crate::engine::trace::Trace;
use crate::engine::verify::SIGNATURE_INPUT;
use crate::engine::visit::Visit;
use crate::events::Record;
use crate::sources::robots::Origin;
use crate::state::State;

/// How long a request waits for the first copy of robots.txt. A health check cannot wait long.
const CRAWLER_TIMEOUT: Duration = Duration::from_secs(3);
const TOOL_TIMEOUT: Duration = Duration::from_millis(500);

/// The circumstances of a decision.
#[derive(Default)]
pub struct DecisionContext<'a> {
    /// Who can be asked for robots.txt.
    pub origin: Option<&'a Arc<Origin>>,
    /// Makes it a dry run, on this state rather than the gate's.
    pub dry_run: Option<&'a State>,
    /// In place of the clock.
    pub at: Option<Moment>,
    pub trace: Trace,
    /// Gets the request's record before the first wait, so that a cancelled request has one too.
    pub record: Option<&'a mut Option<Record>>,
    /// How much the shield will see of the request; `None` keeps it out of the shield.
    pub sight: Option<Sight>,
    /// The app's word.
    pub is_signed_in: bool,
    /// The word of a log, which lacks the headers that showed it.
    pub was_posing: bool,
    /// Gets the request's place in the shield.
    pub place: Option<Place>,
    /// Who can be asked for a copy of the page.
    pub copies_from: Option<&'a Arc<Origin>>,
    /// Gets the copy that answers it, or else what it takes to make one.
    pub copy: Option<Arc<Copy>>,
    pub wish: Option<Box<Wish>>,
    /// Gets the request if its answer may tell of its client's conduct.
    pub page: Option<PageRequest>,
}

impl DecisionContext<'_> {
    pub(super) fn now(&self) -> Moment {
        self.at.unwrap_or_else(clock::now)
    }
}

impl Gate {
    /// Decides on a request. Each wait is boxed, which keeps the future small for the many
    /// requests that have none.
    pub(crate) async fn judge(
        &self,
        request: Request<'_>,
        context: &mut DecisionContext<'_>,
    ) -> Verdict {
        let config = self.0.config.load();
        let state = context.dry_run.unwrap_or(&self.0.state);
        let mut now = context.now();
        let fetched;
        self.refresh(&config.policy.address_lists);

        // Identify.
        let mut visit = Visit::identify(&config.policy, request, now);
        visit.time_of_day = clock::shown_at(now);
        if context.was_posing {
            visit.take_as_posing();
        }
        let watched = conduct::recall(&mut visit, state, context.is_signed_in);
        context.trace.note("client", || visit.describe_client());
        context.trace.note("agent", || visit.describe_agent());
        if let Some(posing) = visit.posing {
            context.trace.note("posing", || posing);
        }
        let mut record = context.record.take().map(|slot| slot.insert(self.0.events.begin(&visit)));

        // Admit.
        let (mut ruling, mut effects) = {
            let mut plan = decide::admit(&visit, &mut context.trace);
            charge(&mut plan, &visit, state, now).await;
            (plan.ruling, plan.effects)
        };

        // Screen.
        if ruling.is_none() {
            if request.headers.contains_key(&SIGNATURE_INPUT) {
                Box::pin(self.check_signature(&mut visit, context)).await;
                now = context.now();
            }
            let sanction = |kind| state.find(visit.subject(kind)?, now);
            ruling = decide::screen(&visit, sanction(Kind::Ban), &mut context.trace);
            visit.marked = config.policy.trap.is_some() && sanction(Kind::Mark).is_some();
        }

        // Verify. A request that is decided already is worth no wait; what is cached still labels it.
        if let Some(methods) = visit.unproved_methods() {
            visit.identity =
                self.verify(&visit, methods, ruling.is_none(), &mut now, context).await;
        }
        context.trace.note("identity", || visit.identity);

        // Judge, then charge.
        if ruling.is_none() {
            if visit.robots.is_none() && visit.needs_robots() && !config.settings.isolated {
                let found = self.0.robots.lookup(&visit, context.origin);
                fetched = match (found, robots_timeout(&visit, context)) {
                    (Err(missing), Some(timeout)) => {
                        Box::pin(missing.first_attempt(timeout)).await;
                        now = context.now();
                        self.0.robots.lookup(&visit, context.origin)
                    }
                    (found, _) => found,
                }
                .unwrap_or_else(|missing| {
                    if let Some(failure) = &missing.failure {
                        context.trace.note("fetch", || format!("cannot get robots.txt: {failure}"));
                    }
                    missing.site_copy
                });
                visit.robots = fetched.robots();
            }
            if visit.robots.is_none() && !visit.is_verified_search_engine() {
                visit.robots = visit.site.routes_alone.as_deref();
            }
            if state.visitors.has_privileges(now) {
                let page = visit.page_load.then_some(request.target);
                visit.waiver = state.visitors.waiver(visit.client_key(&state.visitors), page, now);
            }
            let mut plan = decide::judge(&visit, effects, &mut context.trace);
            charge(&mut plan, &visit, state, now).await;
            (ruling, effects) = (plan.ruling, plan.effects);
            if ruling.as_ref().is_none_or(|ruling| ruling.status.is_none()) {
                ruling = revisit(&visit, effects.as_deref_mut(), state, now).or(ruling);
            }
        }

        if let Some(edit) = effects.as_mut().and_then(|effects| effects.robots.as_mut())
            && ruling.as_ref().is_some_and(|ruling| ruling.status.is_none())
        {
            edit.copy = Box::pin(self.served_robots(&visit, context)).await;
            // Forward-auth cannot edit the site's answer, so it answers itself.
            if let Some(copy) = edit.copy.clone().filter(|_| context.sight == Some(Sight::Requests))
            {
                ruling = Some(Ruling::robots(copy, "/robots.txt is open to all"));
            }
        }

        if let Some(client) = watched {
            conduct::observe(&visit, client, &mut ruling, state, context);
        }

        // A copy, or the shield.
        if let Some(sight) = context.sight.filter(|_| shield::applies(&visit, ruling.as_ref())) {
            let origin = context.copies_from.filter(|_| !context.is_signed_in);
            let mut found = origin.and_then(|origin| self.find_copy(&visit, origin));
            if let Some(Found::Wish(wish)) = found {
                found = Some(Box::pin(wish.wait()).await);
                let wait = Duration::from_nanos(context.now().0.saturating_sub(now.0));
                record.iter_mut().for_each(|record| record.wait = wait);
                now = now.plus(wait);
            }
            if let Some(Found::Copy(copy)) = found {
                context.copy = Some(copy);
            } else {
                let mut holder = visit.recognise(&state.visitors);
                holder.is_signed_in |= context.is_signed_in;
                context.place = Some(self.shield(&visit, &mut ruling, holder, sight, now));
                if let Some(Found::Wish(wish)) = found {
                    context.wish = Some(wish);
                }
            }
        }
        ruling = ruling.map(|ruling| decide::end_loops(ruling, &visit, &state.visitors, now));
        if visit.waiver.is_some()
            && visit.page_load
            && ruling.as_ref().is_none_or(|ruling| ruling.status.is_none())
        {
            state.visitors.use_waiver(visit.client_key(&state.visitors), request.target, now);
        }

        let mut verdict =
            Verdict::new(&visit, ruling.unwrap_or_else(|| Ruling::allow("no rule refuses it")));
        verdict.reference = Reference::new(clock::shown_at(now), fastrand::u64(..));
        if let Some(record) = record {
            self.0.events.hints.notice(&visit);
            record.decided(&visit, &verdict);
            if context.copy.is_some() && visit.site.shield.shared.is_under_siege() {
                record.siege = InSiege::Bystander;
            } else if context.sight.is_some() && context.place.is_none() {
                self.attribute_stopped(&visit, record, now);
            }
        }
        if verdict.status().is_some() || context.place.as_ref().is_some_and(Place::is_waiting) {
            verdict.help = Help::of(&visit);
        }
        verdict.effects = effects;
        verdict
    }

    /// The host's own robots.txt, as amended.
    async fn served_robots(
        &self,
        visit: &Visit<'_>,
        context: &DecisionContext<'_>,
    ) -> Option<Bytes> {
        let asks_site = matches!(visit.site.robots, RobotsSource::Site);
        let origin = Some(context.origin.filter(|_| asks_site)?);
        if let Err(missing) = self.0.robots.lookup(visit, origin) {
            missing.first_attempt(CRAWLER_TIMEOUT).await;
        }
        Some(self.0.robots.lookup(visit, origin).ok()?.robots()?.source().clone())
    }

    /// Charges for an asset that turned out to be a page. Gives the refusal if it came too soon.
    pub(crate) async fn charge_page(&self, charge: &PageCharge) -> Option<Ruling> {
        for budget in &charge.budgets {
            if let Err(wait) = self.0.state.take(budget, clock::now()).await {
                return Some(Ruling::limit(wait, Reason::Robots(charge.line.clone())));
            }
        }
        None
    }
}

async fn charge(plan: &mut Plan<'_>, visit: &Visit<'_>, state: &State, now: Moment) {
    while let Some(budget) = plan.due() {
        let mut answer = state.take(budget, now).await;
        if answer.is_err()
            && plan.due_bans()
            && let Some(lifted_at) =
                visit.subject(Kind::Ban).and_then(|ban| state.lifted_at(ban, now))
            && let Some(fresh) = budget.after_unban(lifted_at, now).map(Box::new)
        {
            answer = state.take(&fresh, now).await;
        }
        plan.settle(answer, visit);
    }
    if let Some((ticket, has_passed)) = plan.answer {
        visit.site.shield.shared.with(|shield| shield.note_answer(ticket, has_passed, now));
    }
    if let Some(sanction) = plan.sanction.take() {
        state.impose(sanction, now);
    }
    if let Some(page) = &plan.waived_page {
        state.visitors.waive(visit.client_key(&state.visitors), page, now);
    }
}

/// How long the request may wait for robots.txt. A browser never does.
fn robots_timeout(visit: &Visit, context: &DecisionContext) -> Option<Duration> {
    match visit.agent.class {
        class if class.crawls() || context.dry_run.is_some() => Some(CRAWLER_TIMEOUT),
        Class::Browser => None,
        _ => Some(TOOL_TIMEOUT),
    }
}

/// Refuses a crawler that is back sooner than the page's `Revisit-After` allows.
fn revisit(
    visit: &Visit,
    effects: Option<&mut Effects>,
    state: &State,
    now: Moment,
) -> Option<Ruling> {
    let crawler = effects?.bound_crawler.as_mut()?;
    crawler.visit_key = state.visit_key(visit.page_and_crawler());
    let wait = state.revisit_wait(crawler.visit_key, now)?;
    Some(Ruling::limit(wait, Reason::Fixed("the page's Revisit-After tag")))
}
