//! `[trap]`: a disallowed path that only a crawler ignoring robots.txt finds.

use std::ops::ControlFlow::{self, Break, Continue};

use super::steps::Judge;
use super::{Reason, Ruling};
use crate::engine::challenge::Strength;
use crate::engine::policy::{Kind, Sanction};
use crate::engine::visit::navigation;

impl Judge<'_, '_> {
    pub(super) fn add_trap_link(&mut self) {
        let Some(trap) = &self.visit.policy.trap else { return };
        if navigation::may_want_document(&self.visit.request) {
            self.plan.effects().trap_link = Some(trap.path.clone());
        }
    }

    pub(super) fn check_trap_path(&mut self) -> ControlFlow<Ruling> {
        let visit = self.visit;
        let Some(trap) = &visit.policy.trap else { return Continue(()) };
        // A trap at `/archive` must not swallow the site's `/archives`.
        let is_inside = |path: &[u8]| {
            let rest = path.strip_prefix(trap.path.as_bytes());
            rest.is_some_and(|rest| {
                trap.path.ends_with('/') || matches!(rest, [b'/' | b'?' | b'\n', ..])
            })
        };
        if !visit.path.spellings().any(is_inside) {
            return Continue(());
        }
        let at_fault = visit.agent.entry.is_none() && navigation::is_deliberate(visit);
        let subject = visit.subject(Kind::Mark).filter(|_| at_fault);
        self.trace.note("[trap]", || {
            if subject.is_some() { "marks the address" } else { "marks nobody" }
        });
        self.plan.sanction =
            subject.map(|subject| Sanction { subject, span: trap.span, rule: "trap".into() });
        Break(Ruling::block(Reason::Fixed("[trap] path, which robots.txt disallows")))
    }

    /// What a marked address gets. Tools pass, since a marked address may be shared.
    pub(super) fn check_trap_mark(&mut self) -> ControlFlow<Ruling> {
        let reason = Reason::Fixed("[trap] was fetched from this address");
        let ruling = match self.visit {
            visit if !visit.marked => None,
            visit if visit.is_unproved_crawler() => Some(Ruling::block(reason)),
            visit if visit.page_load => self.challenge(Strength::Cookie, reason),
            _ => None,
        };
        ruling.map_or(Continue(()), Break)
    }
}
