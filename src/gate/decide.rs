//! One request's way through the engine: identify > admit > screen > verify > judge > a copy, or the shield.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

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
use crate::sources::robots::{self, Origin};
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
    /// Whether the request gets a record, also if it is cancelled.
    pub is_recorded: bool,
    /// How much the shield will see of the request; `None` keeps it out of the shield.
    pub sight: Option<Sight>,
    /// The app's word.
    pub is_signed_in: bool,
    /// The word of a log, which lacks the headers that showed it.
    pub was_posing: bool,
    /// Whether `origin` can also be asked for a copy of the page.
    pub has_copies: bool,
}

/// What a decision leaves to the rest of the request's life.
#[derive(Default)]
pub struct Pending {
    pub record: Option<Box<Record>>,
    /// Its place in the shield.
    pub place: Option<Place>,
    /// The copy that answers it, or else what it takes to make one.
    pub copy: Option<Arc<Copy>>,
    pub wish: Option<Box<Wish>>,
    /// Set if its answer may tell of its client's conduct.
    pub page: Option<PageRequest>,
}

/// A decision under way. Each wait is boxed, which keeps the future small for the many requests
/// that have none.
struct Decision<'a, 'c> {
    gate: &'a Gate,
    state: &'a State,
    context: &'a mut DecisionContext<'c>,
    visit: Visit<'a>,
    now: Moment,
    /// `None` while nothing has decided.
    ruling: Option<Ruling>,
    effects: Option<Box<Effects>>,
    /// How long it has waited for a copy.
    wait: Duration,
    owes_record: bool,
}

impl DecisionContext<'_> {
    pub(super) fn now(&self) -> Moment {
        self.at.unwrap_or_else(clock::now)
    }
}

impl Gate {
    /// Decides on a request.
    pub(crate) async fn judge(
        &self,
        request: Request<'_>,
        context: &mut DecisionContext<'_>,
    ) -> (Verdict, Pending) {
        let (config, now, robots) = (self.0.config.load(), context.now(), OnceLock::new());
        self.refresh(&config.policy.address_lists);
        let mut decision = Decision {
            gate: self,
            state: context.dry_run.unwrap_or(&self.0.state),
            visit: Visit::identify(&config.policy, request, now),
            now,
            ruling: None,
            effects: None,
            wait: Duration::ZERO,
            owes_record: context.is_recorded,
            context,
        };
        let watched = decision.identify();
        decision.admit().await;
        if decision.ruling.is_none() {
            decision.screen().await;
        }
        decision.verify().await;
        if decision.ruling.is_none() {
            if !config.settings.isolated {
                decision.fetch_robots(&robots).await;
            }
            decision.judge().await;
        }
        decision.amend_robots().await;
        let page = watched.and_then(|client| decision.observe(client));
        let mut pending = Pending { page, ..Pending::default() };
        decision.copy_or_shield(&mut pending).await;
        (decision.conclude(&mut pending), pending)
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

impl<'a> Decision<'a, '_> {
    /// Adds what is remembered of the client. Gives its key if its conduct is still in question.
    fn identify(&mut self) -> Option<u64> {
        let Self { visit, context, .. } = self;
        visit.time_of_day = clock::shown_at(self.now);
        if context.was_posing {
            visit.take_as_posing();
        }
        let watched = conduct::recall(visit, self.state, context.is_signed_in);
        context.trace.note("client", || visit.describe_client());
        context.trace.note("agent", || visit.describe_agent());
        visit.posing.inspect(|&posing| context.trace.note("posing", || posing));
        watched
    }

    async fn admit(&mut self) {
        let mut plan = decide::admit(&self.visit, &mut self.context.trace);
        charge(&mut plan, &self.visit, self.state, self.now).await;
        (self.ruling, self.effects) = (plan.ruling, plan.effects);
    }

    async fn screen(&mut self) {
        let Self { visit, context, .. } = self;
        if visit.request.headers.contains_key(&SIGNATURE_INPUT) {
            Box::pin(self.gate.check_signature(visit, context)).await;
            self.now = context.now();
        }
        let sanction = |kind| self.state.find(visit.subject(kind)?, self.now);
        self.ruling = decide::screen(visit, sanction(Kind::Ban), &mut context.trace);
        visit.marked = visit.policy.trap.is_some() && sanction(Kind::Mark).is_some();
    }

    /// A request that is decided already is worth no wait; what is cached still labels it.
    async fn verify(&mut self) {
        let Self { visit, context, now, .. } = self;
        if let Some(methods) = visit.unproved_methods() {
            visit.identity =
                self.gate.verify(visit, methods, self.ruling.is_none(), now, context).await;
        }
        context.trace.note("identity", || visit.identity);
    }

    /// Finds the site's robots.txt, which `holder` keeps for the visit.
    async fn fetch_robots(&mut self, holder: &'a OnceLock<robots::Found>) {
        let Self { visit, context, gate, .. } = self;
        let cache = &gate.0.robots;
        if visit.robots.is_some() || !visit.needs_robots() {
            return;
        }
        let found = match (cache.lookup(visit, context.origin), robots_timeout(visit, context)) {
            (Err(missing), Some(timeout)) => {
                Box::pin(missing.first_attempt(timeout)).await;
                self.now = context.now();
                cache.lookup(visit, context.origin)
            }
            (found, _) => found,
        };
        let found = found.unwrap_or_else(|missing| {
            if let Some(failure) = &missing.failure {
                context.trace.note("fetch", || format!("cannot get robots.txt: {failure}"));
            }
            missing.site_copy
        });
        visit.robots = holder.get_or_init(|| found).robots();
    }

    /// Applies the rules and robots.txt, and charges their budgets.
    async fn judge(&mut self) {
        let Self { visit, state, now, .. } = self;
        if visit.robots.is_none() && !visit.is_verified_search_engine() {
            visit.robots = visit.site.routes_alone.as_deref();
        }
        if state.visitors.has_privileges(*now) {
            let page = visit.page_load.then_some(visit.request.target);
            visit.waiver = state.visitors.waiver(visit.client_key(&state.visitors), page, *now);
        }
        let mut plan = decide::judge(visit, self.effects.take(), &mut self.context.trace);
        charge(&mut plan, visit, state, *now).await;
        (self.ruling, self.effects) = (plan.ruling, plan.effects);
        if is_left_to_site(&self.ruling)
            && let Some(refusal) = revisit(visit, self.effects.as_deref_mut(), state, *now)
        {
            self.ruling = Some(refusal);
        }
    }

    /// For a request for robots.txt: the host's own as amended, in case the site redirects.
    async fn amend_robots(&mut self) {
        let is_allowed = self.ruling.is_some() && is_left_to_site(&self.ruling);
        let edit = self.effects.as_mut().and_then(|effects| effects.robots.as_mut());
        let (Some(edit), origin @ Some(_), RobotsSource::Site, true) =
            (edit, self.context.origin, &self.visit.site.robots, is_allowed)
        else {
            return;
        };
        let lookup = || self.gate.0.robots.lookup(&self.visit, origin);
        if let Err(missing) = lookup() {
            Box::pin(missing.first_attempt(CRAWLER_TIMEOUT)).await;
        }
        edit.copy = lookup().ok().and_then(|found| Some(found.robots()?.source().clone()));
        // Forward-auth cannot edit the site's answer, so it answers itself.
        if let (Some(copy), Some(Sight::Requests)) = (&edit.copy, self.context.sight) {
            self.ruling = Some(Ruling::robots(copy.clone(), "/robots.txt is open to all"));
        }
    }

    fn observe(&mut self, client: u64) -> Option<PageRequest> {
        conduct::observe(&self.visit, client, &mut self.ruling, self.state, self.context.sight)
    }

    async fn copy_or_shield(&mut self, pending: &mut Pending) {
        let Self { gate, visit, context, ruling, .. } = self;
        let Some(sight) = context.sight.filter(|_| shield::applies(visit, ruling.as_ref())) else {
            return;
        };
        let origin = context.origin.filter(|_| context.has_copies && !context.is_signed_in);
        let mut found = origin.and_then(|origin| gate.find_copy(visit, origin));
        if let Some(Found::Wish(wish)) = found {
            found = Some(Box::pin(wish.wait()).await);
            self.wait = Duration::from_nanos(context.now().0.saturating_sub(self.now.0));
            self.now = self.now.plus(self.wait);
        }
        match found {
            Some(Found::Copy(copy)) => return pending.copy = Some(copy),
            Some(Found::Wish(wish)) => pending.wish = Some(wish),
            None => {}
        }
        let mut holder = visit.recognise(&self.state.visitors);
        holder.is_signed_in |= context.is_signed_in;
        pending.place = Some(gate.shield(visit, ruling, holder, sight, self.now));
    }

    /// Gives the verdict, and makes the record.
    fn conclude(&mut self, pending: &mut Pending) -> Verdict {
        let (visit, visitors, now) = (&self.visit, &self.state.visitors, self.now);
        let ruling = self.ruling.take().unwrap_or_else(|| Ruling::allow("no rule refuses it"));
        let mut verdict = Verdict::new(visit, decide::end_loops(ruling, visit, visitors, now));
        verdict.reference = Reference::new(clock::shown_at(now), fastrand::u64(..));
        if visit.waiver.is_some() && visit.page_load && verdict.status().is_none() {
            visitors.use_waiver(visit.client_key(visitors), visit.request.target, now);
        }
        if std::mem::take(&mut self.owes_record) {
            let record = pending.record.insert(self.gate.0.events.begin(visit, verdict.clone()));
            record.wait = self.wait;
            if let Some(place) = &pending.place {
                (record.standing, record.siege) = (Some(place.standing), place.siege);
            } else if pending.copy.is_some() && visit.site.shield.shared.is_under_siege() {
                record.siege = InSiege::Bystander;
            } else if self.context.sight.is_some() {
                self.gate.attribute_stopped(visit, record, now);
            }
        }
        if verdict.status().is_some() || pending.place.as_ref().is_some_and(Place::is_waiting) {
            verdict.help = Help::of(visit);
        }
        verdict.effects = self.effects.take();
        verdict
    }
}

impl Drop for Decision<'_, '_> {
    fn drop(&mut self) {
        if self.owes_record {
            let ruling = Ruling::allow("the client left before the decision");
            let verdict = Verdict::new(&self.visit, ruling);
            self.gate.finish(&self.gate.0.events.begin(&self.visit, verdict));
        }
    }
}

fn is_left_to_site(ruling: &Option<Ruling>) -> bool {
    ruling.as_ref().is_none_or(|ruling| ruling.status.is_none())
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
