//! Applying a list of rules.

use std::ops::ControlFlow::{self, Break, Continue};

use super::plan::{Cause, Ruling};
use super::steps::Judge;
use super::verdict::{Outcome, Reason};
use crate::engine::challenge::{self, Grade, Step, Strength};
use crate::engine::limit::{Budget, BudgetKey, Pool};
use crate::engine::policy::{Limit, Rule};
use crate::engine::visit::mismatch;

impl<'a> Judge<'a, '_> {
    /// Up to the first with an action.
    pub(super) fn rules(&mut self, rules: &'a [Rule]) -> ControlFlow<Ruling> {
        for rule in rules {
            if let Some(key) = mismatch(rule, self.visit) {
                self.trace.note(&rule.name, || format!("does not match ({key})"));
                continue;
            }
            self.trace.note(&rule.name, || rule.describe_match());
            self.add_effects(rule);
            if let Some(limit) = &rule.limit {
                self.charge(rule, limit);
            }
            let reason = || Reason::Rule(rule.name.clone());
            let outcome = match &rule.action {
                None => match rule.challenge.and_then(|strength| self.challenge(strength)) {
                    Some(challenge) => challenge,
                    None => continue,
                },
                Some(Outcome::Decoy { .. }) => {
                    Outcome::Decoy { with_links: rule.covers_other_queries(self.visit) }
                }
                // These give the site's content, so the built-in steps still apply.
                Some(action @ (Outcome::Route(_) | Outcome::Markdown)) => {
                    let effects = self.plan.effects();
                    effects.markdown |= matches!(action, Outcome::Markdown);
                    effects.selective_pages |= rule.selective;
                    effects.selective_headers |=
                        rule.selective && matches!(action, Outcome::Route(_));
                    self.plan.ruling.get_or_insert((action.clone(), reason()));
                    return Continue(());
                }
                Some(other) => other.clone(),
            };
            if rule.limit.is_none() {
                self.plan.sanction = rule.ban_for(self.visit);
            }
            return Break((outcome, reason()));
        }
        Continue(())
    }

    fn add_effects(&mut self, rule: &Rule) {
        if rule.emails.is_some() {
            let effects = self.plan.effects();
            effects.emails = effects.emails.max(rule.emails);
            effects.selective_pages |= rule.selective;
        }
        if let Some(tag) = &rule.robots_tag {
            let effects = self.plan.effects();
            effects.robots_tags.push(tag.clone());
            effects.selective_headers |= rule.selective;
        }
    }

    fn charge(&mut self, rule: &'a Rule, limit: &'a Limit) {
        let (visit, budget) = (self.visit, Budget::of_limit(limit, self.visit));
        let Some(mut strength) = limit.over else {
            return self.plan.charge(budget, Cause::Rule(visit, rule, limit, None));
        };
        match self.pass_worth(if strength == Strength::Work { Grade::Work } else { Grade::Cookie })
        {
            Ok(()) => return,
            Err(Some(Grade::Provisional)) => strength = Strength::Work,
            Err(_) => {}
        }
        self.plan.charge_fairly(
            budget,
            visit,
            Cause::Rule(visit, rule, limit, visit.page_load.then_some(strength)),
        );
    }

    /// `None` if the visitor has passed it already.
    pub(super) fn challenge(&mut self, strength: Strength) -> Option<Outcome> {
        let passed = self.pass_worth(if strength == Strength::Work {
            Grade::Work
        } else {
            Grade::Provisional
        });
        passed.is_err().then(|| challenge::outcome(self.visit, Step::Ask(strength)))
    }

    /// Uses the visitor's pass, at the cost of its own budget, or gives the lesser grade it has.
    fn pass_worth(&mut self, needed: Grade) -> Result<(), Option<Grade>> {
        let held = challenge::held_pass(self.visit, self.now);
        let pass = held.filter(|pass| pass.grade >= needed).ok_or(held.map(|pass| pass.grade))?;
        if !std::mem::replace(&mut self.pass_charged, true) {
            self.trace.note("pass", || "valid; charged to its own budget instead");
            let quota = self.visit.policy.challenges.per_pass;
            self.plan.charge(
                Budget {
                    scope: 0,
                    key: BudgetKey::Pass(pass.id),
                    quota,
                    pool: Pool::ClientChosen,
                    shared: false,
                },
                Cause::Pass,
            );
        }
        Ok(())
    }
}
