//! Settling a judgement: the budgets to charge, in order, and what holds if they all pay.

use std::time::Duration;

use smallvec::SmallVec;

use super::budget::Budget;
use super::effects::Effects;
use super::robots::Line;
use super::rule::{Limit, Rule};
use super::verdict::{Outcome, Reason};

/// What imposed a charge.
#[derive(Clone, Copy, Debug)]
pub enum Cause<'a> {
    Rule(&'a Rule, &'a Limit),
    Robots(&'a Line),
}

#[derive(Debug)]
pub struct Charge<'a> {
    pub budget: Budget<'a>,
    pub cause: Cause<'a>,
}

#[derive(Debug, Default)]
pub struct Plan<'a> {
    charges: SmallVec<[Charge<'a>; 2]>,
    settled: usize,
    /// `None` while nothing has decided.
    pub ruling: Option<(Outcome, Reason)>,
    pub effects: Option<Box<Effects>>,
}

impl<'a> Plan<'a> {
    pub fn effects(&mut self) -> &mut Effects {
        self.effects.get_or_insert_default()
    }

    pub fn charge(&mut self, budget: Budget<'a>, cause: Cause<'a>) {
        self.charges.push(Charge { budget, cause });
    }

    /// The budget to charge next.
    pub fn due(&self) -> Option<&Budget<'a>> {
        self.charges.get(self.settled).map(|charge| &charge.budget)
    }

    /// Takes the answer to the charge that was due. A refusal charges nothing further.
    pub fn settle(&mut self, answer: Result<(), Duration>) {
        let (Err(wait), Some(charge)) = (answer, self.charges.get(self.settled)) else {
            self.settled += 1;
            return;
        };
        let reason = match charge.cause {
            Cause::Rule(rule, limit) => Reason::Limit(rule.name.clone(), limit.text.clone()),
            Cause::Robots(line) => Reason::Robots(line.clone()),
        };
        self.ruling = Some((Outcome::Limit(wait), reason));
        self.settled = self.charges.len();
    }
}
