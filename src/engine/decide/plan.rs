//! Settling a judgement: the budgets to charge, in order, and what holds if they all pay.

use std::time::Duration;

use smallvec::SmallVec;

use super::effects::Effects;
use super::verdict::{Outcome, Reason};
use crate::engine::challenge::{self, Step, Strength, Token};
use crate::engine::limit::Budget;
use crate::engine::policy::{Limit, Rule, Sanction};
use crate::engine::robots::Line;
use crate::engine::visit::Visit;

pub type Ruling = (Outcome, Reason);

/// What imposed a charge, and so what follows if it is refused.
#[derive(Clone, Copy, Debug)]
pub enum Cause<'a> {
    /// 429, or a challenge of this strength.
    Rule(&'a Visit<'a>, &'a Rule, &'a Limit, Option<Strength>),
    Robots(&'a Line),
    Pass,
    /// This lesser pass is issued instead.
    NewPass(&'a Visit<'a>, Token),
}

#[derive(Debug, Default)]
pub struct Plan<'a> {
    charges: SmallVec<[(Budget<'a>, Cause<'a>); 2]>,
    settled: usize,
    /// `None` while nothing has decided.
    pub ruling: Option<Ruling>,
    pub effects: Option<Box<Effects>>,
    pub sanction: Option<Sanction>,
}

impl<'a> Plan<'a> {
    pub fn effects(&mut self) -> &mut Effects {
        self.effects.get_or_insert_default()
    }

    pub fn charge(&mut self, budget: Budget<'a>, cause: Cause<'a>) {
        self.charges.push((budget, cause));
    }

    /// Charges the client's own share first, so that one address cannot spend everyone's budget.
    pub fn charge_fairly(&mut self, budget: Budget<'a>, visit: &Visit, cause: Cause<'a>) {
        self.charges.extend(budget.share_of(visit).map(|share| (share, cause)));
        self.charge(budget, cause);
    }

    pub fn has_shared_budget(&self) -> bool {
        self.charges.iter().any(|(budget, _)| budget.shared)
    }

    /// The budget to charge next.
    pub fn due(&self) -> Option<&Budget<'a>> {
        self.charges.get(self.settled).map(|(budget, _)| budget)
    }

    /// Takes the answer to the charge that was due. A refusal charges nothing further.
    pub fn settle(&mut self, answer: Result<(), Duration>) {
        let (Err(wait), Some(&(_, cause))) = (answer, self.charges.get(self.settled)) else {
            self.settled += 1;
            return;
        };
        self.settled = self.charges.len();
        self.ruling = Some(match cause {
            Cause::Rule(visit, rule, limit, strength) => {
                self.sanction = rule.ban_for(visit).or(self.sanction.take());
                let outcome = strength.map_or(Outcome::Limit(wait), |strength| {
                    challenge::outcome(visit, Step::Ask(strength))
                });
                (outcome, Reason::Limit(rule.name.clone(), limit.text.clone()))
            }
            Cause::Robots(line) => (Outcome::Limit(wait), Reason::Robots(line.clone())),
            Cause::Pass => (Outcome::Limit(wait), Reason::Fixed("[challenge] pass_limit")),
            Cause::NewPass(visit, pass) => (
                challenge::outcome(visit, Step::Admit(Some(pass))),
                Reason::Fixed("the challenge was passed, over [challenge] new_pass_limit"),
            ),
        });
    }
}
