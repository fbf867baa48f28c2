//! Applying a list of rules.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use super::plan::Cause;
use super::steps::Judge;
use super::{Reason, Ruling};
use crate::engine::challenge::{Grade, Strength};
use crate::engine::limit::{Budget, Quota};
use crate::engine::policy::{Action, Limit, Rule};
use crate::engine::visit::mismatch;

impl<'a> Judge<'a, '_> {
    /// Applies the rules that match, up to the first with an action.
    pub(super) fn rules(&mut self, rules: &'a [Arc<Rule>]) -> ControlFlow<Ruling> {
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
            let ruling = match rule.action {
                None => continue,
                // A visitor who has passed it goes on to the next rule.
                Some(Action::Challenge) => {
                    match self.challenge(rule.strength, Reason::Rule(rule.name.clone())) {
                        Some(challenge) => challenge,
                        None => continue,
                    }
                }
                // These give the site's content, so the built-in steps still apply.
                Some(action @ (Action::Route | Action::Markdown)) => {
                    let effects = self.plan.effects();
                    effects.markdown |= action == Action::Markdown;
                    effects.selective_pages |= rule.selective;
                    effects.selective_headers |= rule.selective && action == Action::Route;
                    self.plan.ruling.get_or_insert(Ruling::of_rule(action, rule, self.visit));
                    return Continue(());
                }
                Some(action) => Ruling::of_rule(action, rule, self.visit),
            };
            if rule.limit.is_none() {
                self.plan.sanction = self.visit.ban_by(rule);
            }
            return Break(match &self.plan.sanction {
                Some(ban) => ruling.banned(ban.span),
                None => ruling,
            });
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
        let visit = self.visit;
        let Some(budget) = visit.budget(limit) else {
            return self.trace.note(&rule.name, || "not counted, since the address is unknown");
        };
        if !limit.challenges {
            return self.plan.charge_with_network(budget, visit, Cause::Rule(rule, limit, None));
        }
        if let Some(visitor) = visit.waiver {
            return self.charge_pass(visitor);
        }
        let over = |strength: Option<Strength>| {
            Cause::Rule(rule, limit, strength.filter(|_| visit.page_load))
        };
        let cause = match visit.pass() {
            Some(pass) if pass.grade == Grade::Provisional => {
                over(Some(rule.strength.max(Strength::Work)))
            }
            Some(pass) if visit.has_passed(rule.strength) => {
                self.charge_pass(pass.id);
                // All passes of a grade also share one budget, so that many do not add up.
                let (own, scope) =
                    (visit.policy.challenges.per_pass, budget.scope ^ (1 + pass.grade as u64));
                let quota = Quota {
                    interval: budget.quota.interval.min(own.interval),
                    burst: budget.quota.burst.max(own.burst),
                };
                let stronger = (pass.grade < Grade::Work).then_some(Strength::Work);
                return self.plan.charge(Budget { scope, quota, ..budget }, over(stronger));
            }
            _ => over(Some(rule.strength)),
        };
        self.plan.charge_fairly(budget, visit, cause);
    }
}
