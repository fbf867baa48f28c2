//! The order of a decision.
//!
//! [`admit`] and [`screen`] need only the request, so they come before any lookup. [`judge`] runs
//! once the caller has added what it could find out.

use std::ops::ControlFlow::{self, Break};
use std::sync::Arc;

use super::lists;
use super::plan::{Plan, Ruling};
use super::verdict::{Outcome, Reason};
use crate::engine::challenge;
use crate::engine::policy::RobotsSource;
use crate::engine::robots::BoundCrawler;
use crate::engine::time::Moment;
use crate::engine::trace::Trace;
use crate::engine::visit::Visit;

/// Builds one plan.
pub struct Judge<'a, 't> {
    pub visit: &'a Visit<'a>,
    pub now: Moment,
    pub trace: &'t mut Trace,
    pub plan: &'t mut Plan<'a>,
    pub pass_charged: bool,
}

/// `[allow]`, then `flood`.
pub fn admit<'a>(visit: &'a Visit, plan: &mut Plan<'a>, now: Moment, trace: &mut Trace) {
    let entry = lists::allowed(visit);
    trace.note("[allow]", || entry.unwrap_or("no entry matches"));
    let mut judge = Judge { visit, now, trace, plan, pass_charged: false };
    judge.plan.ruling = match entry {
        Some(entry) => Some((pass_or_robots(visit), Reason::Fixed(entry))),
        None => judge.rules(visit.site.flood.as_slice()).break_value(),
    };
    judge.add_trap_edits();
}

/// What is always open, then `[block]` and bans. `ban` names the rule that banned the client.
pub fn screen(visit: &Visit, ban: Option<Arc<str>>, trace: &mut Trace) -> Option<Ruling> {
    if visit.asks_for_robots() {
        return Some((pass_or_robots(visit), Reason::Fixed("/robots.txt is open to all")));
    }
    let acme = |spelling: &[u8]| spelling.starts_with(b"/.well-known/acme-challenge/");
    if visit.request.reads() && visit.path.spellings().all(acme) && !visit.path.has_dot_segments() {
        return Some((Outcome::Pass, Reason::Fixed("ACME challenges are open to all")));
    }
    let listed = lists::blocked(visit).or_else(|| ban.map(Reason::Ban));
    trace.note("[block]", || {
        listed.as_ref().map_or("no entry matches".to_owned(), Reason::to_string)
    });
    listed.map(|reason| (Outcome::Block, reason))
}

/// The user's rules, then the built-in ones around robots.txt. `plan` may hold effects already.
pub fn judge<'a>(visit: &'a Visit, plan: &mut Plan<'a>, now: Moment, trace: &mut Trace) {
    if let Some(redemption) = challenge::redeem(visit, now) {
        *plan = redemption;
        return;
    }
    let mut judge = Judge { visit, now, trace, plan, pass_charged: false };
    match judge.all_steps() {
        Break(ruling) => judge.plan.ruling = Some(ruling),
        _ => judge.page_rules(),
    }
}

fn pass_or_robots(visit: &Visit) -> Outcome {
    match &visit.site.robots {
        RobotsSource::Fixed { robots, .. } if visit.asks_for_robots() => {
            Outcome::Robots(robots.clone())
        }
        _ => Outcome::Pass,
    }
}

impl Judge<'_, '_> {
    fn all_steps(&mut self) -> ControlFlow<Ruling> {
        let site = self.visit.site;
        self.check_trap_path()?;
        self.rules(&site.own_rules)?;
        self.rules(&site.before_robots)?;
        self.check_trap_mark()?;
        self.robots()?;
        self.rules(&site.after_robots)
    }

    fn page_rules(&mut self) {
        let visit = self.visit;
        if visit.site.page_rules
            && visit.request.reads()
            && let Some(reader) = BoundCrawler::new(&visit.agent)
        {
            self.trace.note("page rules", || "the page's own robots rules will bind this client");
            let effects = self.plan.effects();
            (effects.reader, effects.selective_pages) = (Some(reader), true);
        }
    }
}
