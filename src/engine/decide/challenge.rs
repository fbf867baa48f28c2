//! Who holds a pass, and what an answer to a challenge earns.

use super::plan::Cause;
use super::steps::Judge;
use super::{Reason, Ruling};
use crate::engine::challenge::{
    Grade, Invalid, PASS_COOKIE, PROBE_COOKIE, Step, Strength, Token, has_proof_of_work,
    split_answer,
};
use crate::engine::limit::{Budget, BudgetKey, Pool};

impl Judge<'_, '_> {
    /// A challenge; `None` if the visitor has passed one of this strength already.
    pub(super) fn challenge(&mut self, strength: Strength, reason: Reason) -> Option<Ruling> {
        let needed = if strength == Strength::Work { Grade::Work } else { Grade::Provisional };
        self.use_pass(needed).err()?;
        Some(Ruling::challenge(Step::Ask(strength), self.visit, self.now, reason))
    }

    /// Charges the visitor's pass to its own budget, or gives the lesser grade that it has.
    pub(super) fn use_pass(&mut self, needed: Grade) -> Result<(), Option<Grade>> {
        let held = self.held_pass();
        let pass = held.filter(|pass| pass.grade >= needed).ok_or(held.map(|pass| pass.grade))?;
        if !std::mem::replace(&mut self.pass_charged, true) {
            self.trace.note("pass", || "valid; charged to its own budget instead");
            let (key, quota) = (BudgetKey::Pass(pass.id), self.visit.policy.challenges.per_pass);
            let budget = Budget { scope: 0, key, quota, pool: Pool::ClientChosen, shared: false };
            self.plan.charge(budget, Cause::Pass);
        }
        Ok(())
    }

    /// The next step, if the request answers a challenge.
    pub(super) fn redeem(&mut self) -> Option<Ruling> {
        let (visit, challenges) = (self.visit, &self.visit.policy.challenges);
        let answer = split_answer(&visit.request).1.filter(|_| visit.request.reads())?;
        let ticket = self.open(answer.split('.').next()?.as_bytes());
        let earned = ticket.and_then(|ticket| match ticket.grade {
            Grade::CookieTicket => Some(Token { grade: Grade::Cookie, ..ticket }),
            Grade::WorkTicket if has_proof_of_work(answer, challenges.difficulty) => {
                Some(Token { grade: Grade::Work, ..ticket })
            }
            _ => None,
        });
        let held = self.held_pass().map(|pass| pass.grade);
        let keeps_cookies =
            visit.request.cookies().any(|(name, _)| name == PROBE_COOKIE.as_bytes());
        let (step, reason) = match earned {
            _ if answer == "script" => (Step::Script, "the challenge's script"),
            _ if answer == "again" => (Step::Admit(None), "the visitor tries a challenge again"),
            None => (Step::Failed, "the answer to a challenge is wrong or too old"),
            Some(pass) if held >= Some(pass.grade) => {
                (Step::Admit(None), "the challenge was passed before")
            }
            Some(_) if !keeps_cookies => (Step::NoCookies, "the browser keeps no cookies"),
            Some(pass) => {
                if pass.grade == Grade::Cookie {
                    let budget = Budget {
                        scope: visit.site.scope,
                        key: BudgetKey::NewPasses,
                        quota: challenges.new_passes,
                        pool: Pool::Bounded,
                        shared: false,
                    };
                    let provisional = Token { grade: Grade::Provisional, ..pass };
                    self.plan.charge_fairly(budget, visit, Cause::NewPass(provisional));
                }
                (Step::Admit(Some(pass)), "the challenge was passed")
            }
        };
        Some(Ruling::challenge(step, visit, self.now, Reason::Fixed(reason)))
    }

    /// The best valid pass among the request's cookies.
    fn held_pass(&self) -> Option<Token> {
        let cookies =
            self.visit.request.cookies().filter(|(name, _)| *name == PASS_COOKIE.as_bytes());
        let tokens = cookies.take(3).filter_map(|(_, value)| self.open(value));
        tokens.filter(|token| token.grade >= Grade::Provisional).max_by_key(|token| token.grade)
    }

    fn open(&self, text: &[u8]) -> Option<Token> {
        let opened = self.visit.policy.challenges.open(text, &self.visit.request, self.now);
        if opened == Err(Invalid::UnknownKey) {
            let _ = self.visit.saw_unknown_key.set(());
        }
        opened.ok()
    }
}
