//! The settings of challenges, and the steps of one.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderValue, Method, header};

use super::cookies::PROBE_COOKIE;
use super::pass::{Audience, Grade, Invalid, Signer, Token, stated_issue};
use super::provenance::{Provenance, is_probed_for};
use crate::engine::limit::Quota;
use crate::engine::request::{FETCH_SITE, Request};
use crate::engine::text::named_enum;
use crate::engine::time::Moment;

/// The last query parameter of an answer, which comes back to the URL that was asked for. That reaches
/// the gate wherever the page did, and leaves no separate target to redirect to.
pub const PARAMETER: &str = "crawlgate-pass=";
/// Comes before that, with the challenged request's provenance.
pub const PROVENANCE_PARAMETER: &str = "crawlgate-from=";
/// Ends an answer that came by a redirect, which leaves the request's provenance as it was.
pub const BY_REDIRECT: &str = ".r";
/// Ends the answer of a browser that cannot pass, and has waited in place of that.
pub const BY_WAITING: &str = ".wait";
/// Ends the answer that a button posts. It keeps that POST from the site, even with a stale ticket.
pub const BY_CLICK: &str = ".click";
/// How long a page waits before it tries again.
pub const RETRY_SECONDS: u64 = 3;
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
    /// The URL that the visitor asked for.
    pub target: String,
    pub audience: Audience,
    /// Of the request that was challenged.
    pub provenance: Provenance,
    /// Whether this request may come from a challenge's page, and so hide that provenance.
    pub from_page: bool,
    /// Whether, besides, another site may have started the navigation, and the visitor has not clicked since.
    pub is_foreign: bool,
    pub keeps_cookies: bool,
    /// The request's Accept-Language.
    pub languages: Option<HeaderValue>,
    pub now: Moment,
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

impl Exchange {
    pub fn new(step: Step, challenges: &Arc<Challenges>, request: &Request, now: Moment) -> Self {
        let challenged = Provenance::of_challenged(request);
        Self {
            step,
            challenges: challenges.clone(),
            ticket_id: None,
            target: split_answer(request).0.to_owned(),
            audience: Audience::of(request),
            from_page: challenged.is_some(),
            keeps_cookies: keeps_cookies(request),
            languages: request.headers.get(header::ACCEPT_LANGUAGE).cloned(),
            is_foreign: request.method != Method::POST
                && challenged.as_ref().is_some_and(|first| first.is_foreign(request)),
            provenance: challenged.unwrap_or_else(|| Provenance::of(request)),
            now,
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
            Grade::CookieTicket
            | Grade::WorkTicket
            | Grade::RedirectTicket
            | Grade::ClickTicket => TICKET_SECONDS,
            Grade::Provisional => PROVISIONAL_SECONDS.min(self.lifetime.as_secs()),
            Grade::Redirect | Grade::Cookie | Grade::Work | Grade::Click => self.lifetime.as_secs(),
        }
    }

    /// A token that was signed for this request's sender, and has not expired.
    pub fn open(&self, text: &[u8], request: &Request, now: Moment) -> Result<Token, Invalid> {
        let token = self.signer.open(text, &Audience::of(request))?;
        let is_current = token.is_younger_than(self.seconds_valid(token.grade), now);
        if is_current { Ok(token) } else { Err(Invalid::Expired) }
    }

    /// Whether a wrong answer is to a challenge that this browser has just been set, so that another
    /// would fail too. Otherwise it is left over in a bookmark or a shared link.
    pub fn was_just_asked(&self, request: &Request, answer: &str, now: Moment) -> bool {
        if is_probed_for(request, answer) {
            return true;
        }
        // Without the cookie, there is only the time that the ticket states and the way that it came.
        let ticket = ticket_of(answer).as_bytes();
        let is_strange = self.open(ticket, request, now) == Err(Invalid::UnknownKey);
        let hides_its_way =
            answer.ends_with(BY_REDIRECT) || !request.headers.contains_key(&FETCH_SITE);
        let seconds = match (Provenance::of_challenged(request).is_some(), is_strange) {
            (true, true) => TICKET_SECONDS,
            (true, false) => ANSWER_SECONDS,
            (false, true) if hides_its_way => ANSWER_SECONDS,
            (false, _) => return false,
        };
        stated_issue(ticket).is_some_and(|issued| issued.abs_diff(now.seconds()) < seconds)
    }
}

/// Whether an answer brings back the cookie that its challenge set.
pub fn keeps_cookies(answer: &Request) -> bool {
    answer.cookies().any(|(name, _)| name == PROBE_COOKIE.as_bytes())
}

/// An answer without what follows its ticket.
pub fn ticket_of(answer: &str) -> &str {
    answer.split_once('.').map_or(answer, |(ticket, _)| ticket)
}

/// The target without the gate's parameters, and the answer that it carries.
pub fn split_answer<'a>(request: &Request<'a>) -> (&'a str, Option<&'a str>) {
    match split_last(request.target, PARAMETER) {
        (rest, Some(answer)) => (split_last(rest, PROVENANCE_PARAMETER).0, Some(answer)),
        unchanged => unchanged,
    }
}

pub fn split_provenance<'a>(answer: &Request<'a>) -> Option<&'a str> {
    split_last(split_last(answer.target, PARAMETER).0, PROVENANCE_PARAMETER).1
}

/// Takes off the last query parameter, if it is this one.
fn split_last<'a>(target: &'a str, parameter: &str) -> (&'a str, Option<&'a str>) {
    let start = memchr::memchr(b'?', target.as_bytes())
        .map(|query| target[query..].rfind('&').map_or(query, |at| query + at));
    match start.and_then(|start| Some((start, target[start + 1..].strip_prefix(parameter)?))) {
        Some((start, value)) => (&target[..start], Some(value)),
        None => (target, None),
    }
}
