//! The settings of challenges, and the steps of one.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, header};

use super::answer::{Answer, BY_REDIRECT, BY_WAITING, without_answer};
use super::cookies::{keeps_cookies, spent_notes};
use super::pass::{Audience, Grade, Invalid, Signer, Token, stated_issue};
use super::provenance::{Provenance, is_probed_for};
use crate::engine::limit::Quota;
use crate::engine::request::{FETCH_SITE, Request};
use crate::engine::text::named_enum;
use crate::engine::time::Moment;

/// How long a page waits before it tries again.
pub const RETRY_SECONDS: u64 = 3;
/// The age of a ticket whose browser has waited that long, by a clock that counts whole seconds.
const WAITED_SECONDS: u64 = RETRY_SECONDS - 1;
pub const TICKET_SECONDS: u64 = 600;
/// How long after a challenge a browser has usually answered it.
const ANSWER_SECONDS: u64 = 60;
/// How long a provisional pass lasts. It is short, so that a browser without JavaScript soon gets another try at a full pass.
const PROVISIONAL_SECONDS: u64 = TICKET_SECONDS + 300;

named_enum! {
    /// From weakest to strongest.
    Strength, "strength" {
        Redirect = "redirect",
        Cookie = "cookie",
        Work = "work",
        Click = "click",
    }
}

/// `[challenge]`
#[derive(Debug)]
pub struct Challenges {
    pub signer: Signer,
    /// Otherwise the secret is this instance's own.
    pub has_secret_file: bool,
    pub lifetime: Duration,
    /// Leading zero bits that `work` asks for.
    pub difficulty: u32,
    pub per_pass: Quota,
    pub new_passes: Quota,
    /// The user's own page.
    pub page: Option<String>,
}

/// One response in a challenge, with all that is needed to write it.
#[derive(Debug)]
pub struct Exchange {
    pub step: Step,
    pub challenges: Arc<Challenges>,
    /// The id of the ticket that it hands out, and so of the pass; `None` for a random one.
    pub ticket_id: Option<u64>,
    /// When that ticket counts as issued. A browser that is back early goes on with its wait.
    pub issued: u64,
    /// The URL that the visitor asked for.
    pub target: String,
    /// Whether that is only its start.
    pub is_cut: bool,
    /// Whether the request carries an answer.
    pub answers: bool,
    /// Whether the browser is at a URL with an answer, which must not become a Referer.
    pub is_at_answer: bool,
    /// Cookies to remove, unless they are set anew.
    pub spent: Vec<String>,
    pub audience: Audience,
    /// Of the request that was challenged.
    pub provenance: Provenance,
    /// Whether this request may come from a challenge's page, and so hide that provenance.
    pub from_page: bool,
    /// For `Admit`: whether another site may have started the navigation, with no click since.
    pub is_foreign: bool,
    pub keeps_cookies: bool,
    /// The request's Accept-Language.
    pub languages: Option<HeaderValue>,
}

/// What the gate answers in a challenge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    Ask(Strength),
    /// The page's script, for sites whose policy forbids inline ones.
    Script,
    /// Back to the page, with this pass unless the visitor has one as good.
    Admit(Option<Token>),
    NoCookies,
    Failed,
    /// The site has no room for a page load now.
    Busy,
}

/// What something in front of the gate keeps from it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dropped {
    Query,
    Cookies,
}

impl Token {
    /// Whether its holder has yet to wait. It need not wait for a clock that was set back.
    pub fn is_too_early(self, now: Moment) -> bool {
        self.issued.abs_diff(now.seconds()) < WAITED_SECONDS
    }
}

impl Exchange {
    pub fn new(step: Step, challenges: &Arc<Challenges>, request: &Request, now: Moment) -> Self {
        let answer = challenges.answer_in(request, now);
        let challenged = answer.as_ref().and_then(|one| Provenance::of_challenged(request, one));
        let from_page = challenged.is_some();
        let provenance = challenged.unwrap_or_else(|| Provenance::of_asked(request));
        let whole = answer.as_ref().and_then(|answer| answer.target.as_deref());
        let target = whole.unwrap_or_else(|| without_answer(request.target));
        let waiting = answer.as_ref().filter(|answer| answer.text.ends_with(BY_WAITING));
        let early = waiting
            .and_then(|answer| challenges.open(answer.ticket().as_bytes(), request, now).ok())
            .filter(|ticket| ticket.is_too_early(now));
        Self {
            step,
            challenges: challenges.clone(),
            ticket_id: None,
            issued: early.map_or(now.seconds(), |ticket| ticket.issued),
            target: target.to_owned(),
            is_cut: answer.is_some() && whole.is_none(),
            answers: answer.is_some(),
            is_at_answer: Answer::in_referer(request).is_some(),
            spent: spent_notes(request, target),
            audience: Audience::of(request),
            from_page,
            keeps_cookies: keeps_cookies(request),
            languages: request.headers.get(header::ACCEPT_LANGUAGE).cloned(),
            is_foreign: matches!(step, Step::Admit(_))
                && request.method != Method::POST
                && provenance.is_foreign(request),
            provenance,
        }
    }
}

impl Step {
    /// Whether it only carries on a challenge that was counted when it was set.
    pub fn is_follow_up(self) -> bool {
        matches!(self, Self::Script | Self::Admit(_))
    }
}

impl Challenges {
    pub fn seconds_valid(&self, grade: Grade) -> u64 {
        match grade {
            Grade::Provisional => PROVISIONAL_SECONDS.min(self.lifetime.as_secs()),
            _ if grade.strength().is_some() => self.lifetime.as_secs(),
            _ => TICKET_SECONDS,
        }
    }

    /// A token that was signed for this request's sender, and has not expired.
    pub fn open(&self, text: &[u8], request: &Request, now: Moment) -> Result<Token, Invalid> {
        let token = self.signer.open(text, &Audience::of(request))?;
        let is_current = token.is_younger_than(self.seconds_valid(token.grade), now);
        if is_current { Ok(token) } else { Err(Invalid::Expired) }
    }

    /// The answer in the request's URL, or else a genuine one in its Referer.
    pub fn answer_in<'a>(&self, request: &Request<'a>, now: Moment) -> Option<Answer<'a>> {
        let is_genuine = |one: &Answer| self.open(one.ticket().as_bytes(), request, now).is_ok();
        Answer::in_target(request).or_else(|| Answer::in_referer(request).filter(is_genuine))
    }

    /// Whether a wrong answer is to a challenge that this browser has just been set, so that another
    /// would fail too. Otherwise it is left over in a bookmark or a shared link.
    pub fn was_just_asked(&self, request: &Request, answer: &Answer, now: Moment) -> bool {
        if is_probed_for(request, answer.text) {
            return true;
        }
        // Without the cookie, there is only the time that the ticket states and the way that it came.
        let ticket = answer.ticket().as_bytes();
        let is_strange = self.open(ticket, request, now) == Err(Invalid::UnknownKey);
        let hides_its_way =
            answer.text.ends_with(BY_REDIRECT) || !request.headers.contains_key(&FETCH_SITE);
        let seconds = match (Provenance::of_challenged(request, answer).is_some(), is_strange) {
            (true, true) => TICKET_SECONDS,
            (true, false) => ANSWER_SECONDS,
            (false, true) if hides_its_way => ANSWER_SECONDS,
            (false, _) => return false,
        };
        stated_issue(ticket).is_some_and(|issued| issued.abs_diff(now.seconds()) < seconds)
    }
}
