//! The settings of challenges, and the steps of one.

use std::sync::Arc;
use std::time::Duration;

use super::pass::{Audience, Grade, Invalid, Signer, Token};
use crate::engine::limit::Quota;
use crate::engine::request::Request;
use crate::engine::text::named_enum;
use crate::engine::time::Moment;

/// The last query parameter of an answer, which comes back to the URL that was asked for. That reaches
/// the gate wherever the page did, and leaves no separate target to redirect to.
pub const PARAMETER: &str = "crawlgate-pass=";
/// Set by the challenge page. An answer without it comes from a browser that keeps no cookies.
pub const PROBE_COOKIE: &str = "crawlgate_probe";
pub const TICKET_SECONDS: u64 = 600;
/// How long a provisional pass lasts. It is short, so that a browser without JavaScript soon gets another try at a full pass.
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

/// One response in a challenge, with all that is needed to write it.
#[derive(Debug)]
pub struct Exchange {
    pub step: Step,
    pub challenges: Arc<Challenges>,
    /// The URL that the visitor asked for.
    pub target: String,
    pub audience: Audience,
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
            Grade::CookieTicket | Grade::WorkTicket => TICKET_SECONDS,
            Grade::Provisional => PROVISIONAL_SECONDS.min(self.lifetime.as_secs()),
            Grade::Cookie | Grade::Work => self.lifetime.as_secs(),
        }
    }

    /// A token that was signed for this request's sender, and has not expired.
    pub fn open(&self, text: &[u8], request: &Request, now: Moment) -> Result<Token, Invalid> {
        let token = self.signer.open(text, &Audience::of(request))?;
        let is_current = token.is_younger_than(self.seconds_valid(token.grade), now);
        if is_current { Ok(token) } else { Err(Invalid::Expired) }
    }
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
