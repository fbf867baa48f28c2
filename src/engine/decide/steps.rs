//! The order of a decision.
//!
//! [`admit`] and [`screen`] need only the request, so they come before any lookup. [`judge`] runs
//! once the caller has added what it could find out.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use super::{Effects, Plan, Reason, RobotsEdit, Ruling, lists};
use crate::engine::policy::{RobotsSource, Term};
use crate::engine::robots::BoundCrawler;
use crate::engine::trace::Trace;
use crate::engine::visit::Visit;

/// Builds one plan.
pub struct Judge<'a, 't> {
    pub visit: &'a Visit<'a>,
    pub trace: &'t mut Trace,
    pub plan: Plan<'a>,
    pub pass_charged: bool,
}

/// The Host's form, `[allow]`, then `flood`.
pub fn admit<'a>(visit: &'a Visit, trace: &mut Trace) -> Plan<'a> {
    if visit.request.has_malformed_host() {
        let mut plan = Plan::default();
        plan.ruling = Some(Ruling::malformed_host());
        return plan;
    }
    let entry = lists::allowed(visit);
    trace.note("[allow]", || entry.unwrap_or("no entry matches"));
    let mut judge = Judge { visit, trace, plan: Plan::default(), pass_charged: false };
    judge.plan.ruling = match entry {
        Some(entry) => Some(allow(visit, entry)),
        None => judge.rules(visit.site.flood.as_slice()).break_value(),
    };
    let amendments = &visit.site.amendments;
    if !visit.asks_for_robots() {
        judge.add_trap_link();
    } else if !amendments.is_empty() {
        judge.plan.effects().robots =
            Some(RobotsEdit { amendments: amendments.clone(), copy: None });
    }
    judge.plan
}

/// What is always open, then `[block]` and bans. `ban` is the client's own.
pub fn screen(visit: &Visit, ban: Option<Term>, trace: &mut Trace) -> Option<Ruling> {
    if visit.asks_for_robots() {
        return Some(allow(visit, "/robots.txt is open to all"));
    }
    if visit.request.reads() && is_acme_challenge(visit.request.target) {
        return Some(Ruling::allow("ACME challenges are open to all"));
    }
    let ruling = lists::blocked(visit).map(Ruling::block).or_else(|| {
        let Term { until, rule } = ban?;
        let rest = Duration::from_nanos(until.0.saturating_sub(visit.at.0));
        Some(Ruling::block(Reason::Ban(rule)).banned(rest))
    });
    trace.note("[block]", || {
        ruling.as_ref().map_or("no entry matches".to_owned(), |ruling| ruling.reason.to_string())
    });
    ruling
}

/// The user's rules, then the built-in ones around robots.txt.
pub fn judge<'a>(visit: &'a Visit, effects: Option<Box<Effects>>, trace: &mut Trace) -> Plan<'a> {
    let mut judge = Judge { visit, trace, plan: Plan::default(), pass_charged: false };
    judge.plan.effects = effects;
    match judge.all_steps() {
        Break(ruling) => judge.plan.ruling = Some(ruling),
        Continue(()) => judge.page_rules(),
    }
    judge.plan
}

/// Only a bare base64url token (RFC 8555), since many apps answer anything else there with a page.
pub(super) fn is_acme_challenge(target: &str) -> bool {
    let in_token = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    let token = target.strip_prefix("/.well-known/acme-challenge/");
    token.is_some_and(|token| !token.is_empty() && token.bytes().all(in_token))
}

/// The gate answers for robots.txt itself where it has the file.
fn allow(visit: &Visit, reason: &'static str) -> Ruling {
    match &visit.site.robots {
        RobotsSource::Fixed { robots, .. } if visit.asks_for_robots() => {
            Ruling::robots(robots.source().clone(), reason)
        }
        _ => Ruling::allow(reason),
    }
}

impl Judge<'_, '_> {
    fn all_steps(&mut self) -> ControlFlow<Ruling> {
        let site = self.visit.site;
        if let Some(reason) = lists::blocked_without_proof(self.visit) {
            self.trace.note("[block]", || reason.to_string());
            return Break(Ruling::block(reason));
        }
        self.redeem().map_or(Continue(()), Break)?;
        self.check_for_form().map_or(Continue(()), Break)?;
        self.renew_pass();
        self.check_trap_path()?;
        self.rules(&site.own_rules)?;
        self.rules(&site.before_robots)?;
        self.check_trap_mark()?;
        self.require_pass()?;
        self.robots()?;
        self.rules(&site.after_robots)
    }

    fn page_rules(&mut self) {
        let visit = self.visit;
        if visit.site.page_rules
            && visit.request.reads()
            && let Some(crawler) = BoundCrawler::new(&visit.agent)
        {
            self.trace.note("page rules", || "the page's own robots rules will bind this client");
            let effects = self.plan.effects();
            (effects.bound_crawler, effects.selective_pages) = (Some(crawler), true);
        }
    }
}
