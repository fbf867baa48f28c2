//! Challenges: who holds a pass, and what an answer to a challenge earns.

use std::sync::Arc;
use std::time::Duration;

use super::pass::{self, Grade, Invalid, PASS_COOKIE, Signer, Token};
use crate::engine::decide::{Cause, Outcome, Plan, Reason};
use crate::engine::limit::{Budget, BudgetKey, Pool, Quota};
use crate::engine::request::Request;
use crate::engine::text::named_enum;
use crate::engine::time::Moment;
use crate::engine::visit::Visit;

/// Answers come back to the URL that was asked for, with this as its last parameter. That reaches
/// the gate wherever the page did, and leaves no separate target to redirect to.
pub const PARAMETER: &str = "crawlgate-pass=";
/// Set by the challenge page. An answer without it comes from a browser that keeps no cookies.
pub const PROBE_COOKIE: &str = "crawlgate_probe";
pub const TICKET_SECONDS: u64 = 600;
/// Short, so that a browser without JavaScript soon gets another try at a full pass.
const PROVISIONAL_SECONDS: u64 = TICKET_SECONDS + 300;

named_enum! {
    Strength, "strength" {
        Cookie = "cookie",
        Work = "work",
    }
}

/// `[challenge]`
#[derive(Debug)]
pub struct Challenges {
    pub signer: Signer,
    pub lifetime: Duration,
    /// Leading zero bits that `work` asks for.
    pub difficulty: u32,
    pub per_pass: Quota,
    pub new_passes: Quota,
    /// The user's own page.
    pub page: Option<String>,
}

/// The gate's next word in a challenge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Ask(Strength),
    /// The page's script, for sites whose policy forbids inline ones.
    Script,
    /// Back to the page, with this pass unless the visitor has one as good.
    Admit(Option<Token>),
    NoCookies,
    Failed,
}

impl Challenges {
    pub fn seconds_valid(&self, grade: Grade) -> u64 {
        match grade {
            Grade::CookieTicket | Grade::WorkTicket => TICKET_SECONDS,
            Grade::Provisional => PROVISIONAL_SECONDS.min(self.lifetime.as_secs()),
            Grade::Cookie | Grade::Work => self.lifetime.as_secs(),
        }
    }

    fn open(&self, text: &[u8], visit: &Visit, now: Moment) -> Option<Token> {
        let opened = self.signer.open(text, &visit.request);
        if opened == Err(Invalid::UnknownKey) {
            let _ = visit.saw_unknown_key.set(());
        }
        opened.ok().filter(|token| token.is_younger_than(self.seconds_valid(token.grade), now))
    }
}

/// The best valid pass among the request's cookies.
pub fn held_pass(visit: &Visit, now: Moment) -> Option<Token> {
    let cookies =
        visit.request.cookies().filter(|(name, _)| *name == PASS_COOKIE.as_bytes()).take(3);
    let tokens = cookies.filter_map(|(_, value)| visit.policy.challenges.open(value, visit, now));
    tokens.filter(|token| token.grade >= Grade::Provisional).max_by_key(|token| token.grade)
}

/// The target without the gate's parameter, and that parameter's value.
pub fn split_answer<'a>(request: &Request<'a>) -> (&'a str, Option<&'a str>) {
    let target = request.target;
    let start = memchr::memchr(b'?', target.as_bytes())
        .map(|query| target[query..].rfind('&').map_or(query, |at| query + at));
    match start.and_then(|start| Some((start, target[start + 1..].strip_prefix(PARAMETER)?))) {
        Some((start, answer)) => (&target[..start], Some(answer)),
        None => (target, None),
    }
}

pub fn outcome(visit: &Visit, step: Step) -> Outcome {
    Outcome::Challenge(step, Arc::clone(&visit.policy.challenges))
}

/// `None` unless the request answers a challenge.
pub fn redeem<'a>(visit: &'a Visit, now: Moment) -> Option<Plan<'a>> {
    let answer = split_answer(&visit.request).1.filter(|_| visit.request.reads())?;
    let (challenges, mut plan) = (&visit.policy.challenges, Plan::default());
    let ticket = challenges.open(answer.split('.').next()?.as_bytes(), visit, now);
    let earned = ticket.and_then(|ticket| match ticket.grade {
        Grade::CookieTicket => Some(Token { grade: Grade::Cookie, ..ticket }),
        Grade::WorkTicket if pass::has_proof_of_work(answer, challenges.difficulty) => {
            Some(Token { grade: Grade::Work, ..ticket })
        }
        _ => None,
    });
    let held = held_pass(visit, now).map(|pass| pass.grade);
    let keeps_cookies = visit.request.cookies().any(|(name, _)| name == PROBE_COOKIE.as_bytes());
    let (step, reason) = match earned {
        _ if answer == "script" => (Step::Script, "the challenge's script"),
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
                plan.charge_fairly(budget, visit, Cause::NewPass(visit, provisional));
            }
            (Step::Admit(Some(pass)), "the challenge was passed")
        }
    };
    plan.ruling = Some((outcome(visit, step), Reason::Fixed(reason)));
    Some(plan)
}
