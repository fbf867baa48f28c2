//! `[trap]`: a disallowed path that only a crawler ignoring robots.txt finds.

use std::ops::ControlFlow::{self, Break, Continue};

use super::effects::TrapEdit;
use super::plan::Ruling;
use super::steps::Judge;
use super::verdict::{Outcome, Reason};
use crate::engine::challenge::Strength;
use crate::engine::policy::{Kind, Sanction, Subject};
use crate::engine::visit::navigation;

impl Judge<'_, '_> {
    pub(super) fn add_trap_edits(&mut self) {
        let Some(trap) = &self.visit.policy.trap else { return };
        if self.visit.asks_for_robots() {
            self.plan.effects().trap = Some(TrapEdit::Warning(trap.path.clone()));
        } else if navigation::may_want_document(&self.visit.request) {
            self.plan.effects().trap = Some(TrapEdit::Link(trap.path.clone()));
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
        let subject = Subject::of(Kind::Mark, visit).filter(|_| at_fault);
        self.trace.note("[trap]", || {
            if subject.is_some() { "marks the address" } else { "marks nobody" }
        });
        self.plan.sanction =
            subject.map(|subject| Sanction { subject, span: trap.span, rule: "trap".into() });
        Break((Outcome::Block, Reason::Fixed("[trap] path, which robots.txt disallows")))
    }

    /// Tools pass, since a marked address may be shared.
    pub(super) fn check_trap_mark(&mut self) -> ControlFlow<Ruling> {
        let outcome = match self.visit {
            visit if !visit.marked => None,
            visit if visit.is_unproved_crawler() => Some(Outcome::Block),
            visit if visit.page_load => self.challenge(Strength::Cookie),
            _ => None,
        };
        outcome.map_or(Continue(()), |outcome| {
            Break((outcome, Reason::Fixed("[trap] was fetched from this address")))
        })
    }
}
