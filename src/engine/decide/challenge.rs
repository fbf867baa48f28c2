//! Who is challenged, what a pass is charged, and what an answer to a challenge earns.

use std::sync::Arc;
use std::time::Duration;

use http::{Method, StatusCode, header};

use super::plan::Cause;
use super::steps::Judge;
use super::{Case, Reason, Ruling};
use crate::engine::challenge::{
    Audience, BY_CLICK, BY_WAITING, BY_WAITING_WITH_COOKIES, Dropped, Grade, PASS_COOKIE, Step,
    Strength, Token, cookie_line, has_proof_of_work, is_button, keeps_cookies,
};
use crate::engine::limit::{Budget, BudgetKey, Pool, Quota};
use crate::engine::policy::{Action, Rule, ShieldMode, Site};
use crate::engine::request::{FETCH_MODE, FETCH_SITE};
use crate::engine::time::Moment;
use crate::engine::visit::{Visit, navigation};
use crate::engine::visitors::Visitors;

/// A site lets in two page loads a second of browsers that have no cookies or no scripts.
const WAIVERS: Quota = Quota { interval: 500_000_000, burst: 20 };
/// For what needs a pass but can show no page, such as a form that is sent.
const WAIT_WITHOUT_PASS: Duration = Duration::from_secs(30);
/// The last query parameter of the link that a refused form offers.
const FOR_FORM: &str = "crawlgate-form=";
/// Its value if another site sent the form, since the browser then leaves out our cookie.
const FROM_ELSEWHERE: &str = "foreign";

impl Judge<'_, '_> {
    /// A challenge; `None` if the visitor has passed one of this strength already.
    pub(super) fn challenge(&mut self, strength: Strength, reason: Reason) -> Option<Ruling> {
        let visit = self.visit;
        if let Some(pass) = visit.pass().filter(|_| visit.has_passed(strength)) {
            // A page's parts are many, and only the page counts. A waiver has cost no work.
            if visit.page_load || visit.waiver.is_some() || visit.is_unproved_crawler() {
                self.charge_pass(pass.id);
            }
            return None;
        }
        Some(match *visit.request.method {
            Method::GET => Ruling::challenge(Step::Ask(strength), visit, reason),
            _ => {
                let target = visit.request.target;
                let joint = if target.contains('?') { '&' } else { '?' };
                let own = format!("://{}", visit.request.authority);
                let origin = visit.request.header(&header::ORIGIN);
                let is_own = origin.is_none_or(|origin| origin.ends_with(own.as_bytes()));
                let mark = if is_own { "own" } else { FROM_ELSEWHERE };
                Ruling {
                    case: Case::NoPass,
                    target: format!("{target}{joint}{FOR_FORM}{mark}").into(),
                    ..Ruling::limit(WAIT_WITHOUT_PASS, reason)
                }
            }
        })
    }

    /// Answers the link that a refused form offers: a challenge, and then word to send the form again.
    /// The site never sees it, since a form's URL need not take a GET.
    pub(super) fn check_for_form(&mut self) -> Option<Ruling> {
        let visit = self.visit;
        let query = visit.request.target.split_once('?').filter(|_| visit.page_load)?.1;
        let value = query.rsplit('&').next()?.strip_prefix(FOR_FORM)?;
        // The strongest that a form may need: a weaker one's waiver would stand in for that too.
        let strength = challenging(visit.site)
            .filter(|rule| rule.asks("pass"))
            .map(|rule| rule.strength)
            .max()?;
        self.challenge(strength, Reason::Fixed("a form needs a pass")).or_else(|| {
            if value == FROM_ELSEWHERE && visit.waiver.is_none() {
                self.charge_site(BudgetKey::Waivers, WAIVERS, Cause::Waiver(Step::Busy));
                self.plan.waived_page = Some(visit.request.target.into());
            }
            let reason = Reason::Fixed("the form can be sent again");
            let ruling = Ruling::new(Action::Serve, Some(StatusCode::OK), reason);
            Some(Ruling { case: Case::Passed, ..ruling })
        })
    }

    /// Gives a pass that is half spent its whole lifetime again, on a site that may ask for it. It
    /// keeps its id, and so its budget. Only a page or a POST carries it, so that no file leaves a cache for that.
    pub(super) fn renew_pass(&mut self) {
        let (visit, challenges) = (self.visit, &self.visit.policy.challenges);
        let is_asked = visit.site.shield.mode == ShieldMode::Always
            || challenging(visit.site).next().is_some();
        if !is_asked || (visit.request.reads() && !navigation::shows_page(visit)) {
            return;
        }
        let seconds = challenges.lifetime.as_secs();
        let is_due = |pass: &Token| {
            pass.grade != Grade::Provisional
                && !pass.is_younger_than(seconds / 2, self.visit.time_of_day)
        };
        if let Some(pass) = visit.own_pass().filter(is_due) {
            let pass = Token { issued: self.visit.time_of_day.seconds(), ..pass };
            let text = challenges.signer.sign(pass, &Audience::of(&visit.request));
            self.plan.effects().renewed_pass =
                cookie_line(PASS_COOKIE, &text, seconds, visit.https);
        }
    }

    /// Charges a pass to its own budget, once in a request.
    pub(super) fn charge_pass(&mut self, id: u64) {
        if !std::mem::replace(&mut self.pass_charged, true) {
            self.trace.note("pass", || "valid; charged to its own budget instead");
            let (key, quota) = (BudgetKey::Pass(id), self.visit.policy.challenges.per_pass);
            let budget = Budget { scope: 0, key, quota, pool: Pool::ClientChosen, shared: false };
            self.plan.charge(budget, Cause::Pass);
        }
    }

    /// The next step, if the request answers a challenge.
    pub(super) fn redeem(&mut self) -> Option<Ruling> {
        let (visit, challenges) = (self.visit, &self.visit.policy.challenges);
        let is_button = is_button(&visit.request);
        if !is_button && !visit.request.reads() {
            return None;
        }
        let found = challenges.answer_in(&visit.request, visit.time_of_day);
        let Some(found) = found.filter(|one| !one.was_dropped || visit.page_load || is_button)
        else {
            let (step, reason) = (Step::Ask(Strength::Click), "the button's answer was dropped");
            return is_button.then(|| Ruling::challenge(step, visit, Reason::Fixed(reason)));
        };
        let Some(page) = found.target.as_deref() else {
            let reason = Reason::Fixed("the URL is too long to be challenged without cookies");
            return Some(Ruling::challenge(Step::Failed, visit, reason));
        };
        let (answer, ticket) = (found.text, visit.open(found.ticket().as_bytes()));
        let is_click = answer.ends_with(BY_CLICK) && (is_button || found.was_dropped);
        let earned = ticket.and_then(|ticket| match ticket.grade {
            Grade::RedirectTicket => Some(Token { grade: Grade::Redirect, ..ticket }),
            Grade::CookieTicket => Some(Token { grade: Grade::Cookie, ..ticket }),
            Grade::WorkTicket if has_proof_of_work(answer, challenges.difficulty) => {
                Some(Token { grade: Grade::Work, ..ticket })
            }
            Grade::ClickTicket if is_click => Some(Token { grade: Grade::Click, ..ticket }),
            _ => None,
        });
        // A ticket that is newer than the pass was issued in spite of it, as for one that many share.
        let is_current = |pass: &Token| ticket.is_none_or(|one| one.issued <= pass.issued);
        let held = visit.own_pass().filter(is_current).map(|pass| pass.grade);
        let keeps_cookies = keeps_cookies(&visit.request);
        if found.was_dropped {
            let _ = visit.dropped.set(Dropped::Query);
        } else if ticket.is_some() && !keeps_cookies && answer.ends_with(BY_WAITING_WITH_COOKIES) {
            let _ = visit.dropped.set(Dropped::Cookies);
        }
        // Waiting stands in for cookies and scripts, but not for the button.
        let waiting = ticket.filter(|ticket| {
            answer.ends_with(BY_WAITING) && visit.page_load && ticket.grade != Grade::ClickTicket
        });
        let has_passed = earned.is_some_and(|pass| keeps_cookies || held >= Some(pass.grade));
        let trial = ticket.filter(|ticket| ticket.is_trial() && ticket.grade.strength().is_none());
        self.plan.answer = trial.map(|ticket| (ticket.id, has_passed));
        let (step, reason) = match (earned, waiting) {
            _ if answer == "script" => (Step::Script, "the challenge's script"),
            _ if answer == "again" => (Step::Admit(None), "the visitor tries a challenge again"),
            (Some(pass), _) if held >= Some(pass.grade) => {
                (Step::Admit(None), "the challenge was passed before")
            }
            (Some(pass), _) if keeps_cookies => {
                if pass.grade == Grade::Cookie {
                    let provisional = Token { grade: Grade::Provisional, ..pass };
                    let cause = Cause::NewPass(provisional);
                    self.charge_site(BudgetKey::NewPasses, challenges.new_passes, cause);
                }
                (Step::Admit(Some(pass)), "the challenge was passed")
            }
            _ if trial.is_some() => (Step::Admit(None), "a trial refuses nobody"),
            (_, Some(ticket)) => {
                let again = if keeps_cookies { Step::Ask(Strength::Work) } else { Step::NoCookies };
                if ticket.is_too_early(visit.time_of_day) {
                    (again, "the browser cannot pass, and has not waited")
                } else {
                    self.charge_site(BudgetKey::Waivers, WAIVERS, Cause::Waiver(again));
                    self.plan.waived_page = Some(page.into());
                    (Step::Admit(None), "the browser cannot pass, and has waited")
                }
            }
            (Some(_), None) => (Step::NoCookies, "the browser keeps no cookies"),
            _ if challenges.was_just_asked(&visit.request, &found, self.visit.time_of_day) => {
                (Step::Failed, "the answer to a challenge is wrong or too old")
            }
            _ => (Step::Admit(None), "the URL holds an answer that is left over"),
        };
        Some(Ruling::challenge(step, visit, Reason::Fixed(reason)))
    }

    fn charge_site(&mut self, key: BudgetKey<'static>, quota: Quota, cause: Cause<'static>) {
        // Each kind has a scope of its own, since an address's share is kept under the scope.
        let scope = self.visit.site.scope ^ u64::from(key == BudgetKey::Waivers);
        let budget = Budget { scope, key, quota, pool: Pool::Bounded, shared: false };
        self.plan.charge_fairly(budget, self.visit, cause);
    }
}

fn challenging(site: &Site) -> impl Iterator<Item = &Arc<Rule>> {
    let rules = site.own_rules.iter().chain(&site.before_robots).chain(&site.after_robots);
    rules.filter(|rule| rule.challenges())
}

/// Browsers give up after 20 redirects. Each replica counts by itself, so this allows for six.
const MAX_REDIRECTS: u8 = 3;
const MAX_PAGES: u8 = 6;

/// Keeps a browser whose answers never arrive from going round for ever. Redirects give way to a
/// page, whose answer also travels as the Referer. If that is dropped too, the pages stop.
pub fn end_loops(ruling: Ruling, visit: &Visit, visitors: &Visitors, now: Moment) -> Ruling {
    let (Some(exchange), request) = (&ruling.challenge, &visit.request) else { return ruling };
    let key = visitors.key((visit.client_key(visitors), request.path()));
    if exchange.answers {
        visitors.forget_asks(key, now);
        return ruling;
    }
    // People who share an address and open one link together are no loop.
    let may_be_from_page = || {
        !request.headers.contains_key(header::REFERER)
            && match request.header(&FETCH_SITE) {
                Some(site) => site == b"same-origin",
                None => !request.headers.contains_key(&FETCH_MODE),
            }
    };
    let asks = || visitors.note_ask(key, request.target, now);
    match exchange.step {
        Step::Ask(Strength::Redirect) => match asks() {
            ..=MAX_REDIRECTS => return ruling,
            asks if asks <= MAX_PAGES || !may_be_from_page() => {
                let ticket_id = exchange.ticket_id;
                return ruling.asking(Strength::Cookie, ticket_id);
            }
            _ => {}
        },
        Step::Ask(Strength::Cookie | Strength::Work)
            if visit.page_load && may_be_from_page() && asks() > MAX_PAGES => {}
        _ => return ruling,
    }
    visitors.forget_asks(key, now);
    let _ = visit.dropped.set(Dropped::Query);
    Ruling::challenge(Step::Failed, visit, Reason::Fixed("no answer to the challenge arrives"))
}
