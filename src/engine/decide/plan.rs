//! A plan: the budgets to charge, in order, and the ruling if none is exhausted.

use std::time::Duration;

use smallvec::SmallVec;

use super::{Case, Effects, Reason, Ruling};
use crate::engine::challenge::{Step, Strength, Token};
use crate::engine::limit::Budget;
use crate::engine::policy::{Kind, Limit, Per, Rule, Sanction};
use crate::engine::robots::Line;
use crate::engine::visit::Visit;

/// What imposed a charge, and so what follows if it is refused.
#[derive(Clone, Copy, Debug)]
pub enum Cause<'a> {
    /// 429, or a challenge of this strength.
    Rule(&'a Rule, &'a Limit, Option<Strength>),
    Robots(&'a Line),
    /// A profile's line, which only slows a client that is not known to crawl.
    Route(&'a Line),
    Pass,
    /// This lesser pass is issued instead.
    NewPass(Token),
    /// The browser goes on waiting at this step.
    Waiver(Step),
}

#[derive(Debug, Default)]
pub struct Plan<'a> {
    charges: SmallVec<[(Budget<'a>, Cause<'a>); 2]>,
    settled: usize,
    /// `None` while nothing has decided.
    pub ruling: Option<Ruling>,
    pub effects: Option<Box<Effects>>,
    pub sanction: Option<Sanction>,
    /// The page for which the client's next request needs no pass.
    pub waived_page: Option<Box<str>>,
    /// The id of the trial's ticket that the request answers, and whether that earned a pass.
    pub answer: Option<(u64, bool)>,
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
        let address = visit.client.address.filter(|_| visit.client.public);
        let share = address.and_then(|address| budget.share_of(address));
        self.charges.extend(share.map(|share| (share, cause)));
        self.charge_with_network(budget, visit, cause);
    }

    /// Charges the network first, so that invented names do not even fill the table.
    pub fn charge_with_network(&mut self, budget: Budget<'a>, visit: &Visit, cause: Cause<'a>) {
        self.charges.extend(visit.network_budget(&budget).map(|network| (network, cause)));
        self.charge(budget, cause);
    }

    /// The budget to charge next.
    pub fn due(&self) -> Option<&Budget<'a>> {
        self.charges.get(self.settled).map(|(budget, _)| budget)
    }

    /// Whether a refusal of the charge that is due brings a ban.
    pub fn due_bans(&self) -> bool {
        matches!(self.charges.get(self.settled), Some((_, Cause::Rule(rule, ..))) if rule.ban.is_some())
    }

    /// Takes the answer to the charge that was due. A refusal charges nothing further.
    pub fn settle(&mut self, answer: Result<(), Duration>, visit: &Visit) {
        let (Err(wait), Some(&(_, cause))) = (answer, self.charges.get(self.settled)) else {
            self.settled += 1;
            return;
        };
        self.settled = self.charges.len();
        self.ruling = Some(match cause {
            Cause::Rule(rule, limit, strength) => {
                self.sanction = visit.ban_by(rule).or(self.sanction.take());
                let reason = Reason::Limit(rule.name.clone(), limit.text.clone());
                match (strength, &self.sanction) {
                    (Some(strength), _) => Ruling::challenge(Step::Ask(strength), visit, reason),
                    (None, Some(ban)) if ban.subject.kind == Kind::Ban => {
                        Ruling::limit(wait, reason).banned(ban.span)
                    }
                    _ if matches!(limit.per, Per::Site | Per::Crawler) => {
                        Ruling { case: Case::Busy, ..Ruling::limit(wait, reason) }
                    }
                    _ => Ruling::limit(wait, reason),
                }
            }
            Cause::Robots(line) => Ruling::limit(wait, Reason::Robots(line.clone())),
            Cause::Route(line) => {
                let reason = format!("too fast on the app's costly routes (robots.txt {line})");
                Ruling::limit(wait, Reason::Text(reason))
            }
            Cause::Pass => Ruling::limit(wait, Reason::Fixed("[challenge] pass_limit")),
            Cause::Waiver(step) => {
                self.waived_page = None;
                let reason = "the browser cannot pass, and the share of such browsers is used up";
                Ruling::challenge(step, visit, Reason::Fixed(reason))
            }
            Cause::NewPass(pass) => {
                let reason = "the challenge was passed, over [challenge] new_pass_limit";
                Ruling::challenge(Step::Admit(Some(pass)), visit, Reason::Fixed(reason))
            }
        });
    }
}
