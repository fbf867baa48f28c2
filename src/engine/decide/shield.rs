//! The shield's step: what it is told of a request, and the ruling that follows from its answer.

use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use foldhash::fast::FixedState;
use http::header;

use super::steps::{Judge, is_acme_challenge};
use super::{Case, Reason, Ruling};
use crate::engine::agent::Class;
use crate::engine::challenge::{RETRY_SECONDS, Step, Strength};
use crate::engine::policy::{Action, Mode, ShieldMode};
use crate::engine::request::Request;
use crate::engine::shield::{Arrival, Kind, Looks, Privilege, Refusal, Traits, Upload, UrlWords};
use crate::engine::visit::{Visit, navigation};
use crate::engine::visitors::{Holder, Visitors};

/// In seconds, where responses are not seen: what robots.txt disallows, another page, and the rest.
const ASSUMED_COSTS: [f64; 3] = [0.2, 0.1, 0.002];
/// A logged time beyond this many seconds is a wait or a download rather than work.
const MAX_LOGGED_COST: f64 = 5.0;
/// A body that fits the first few packets.
const SMALL_UPLOAD_BYTES: u64 = 16 << 10;

/// How much of a request's life the caller sees.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sight {
    /// A replay, with the site's time where the log has it. Nothing waits, and the log answers trials.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    Log(Duration),
    /// Forward-auth.
    Requests,
    Responses,
}

/// Whether the request is about to go to the shielded upstream.
pub fn applies(visit: &Visit, ruling: Option<&Ruling>) -> bool {
    let goes_elsewhere =
        |ruling: &Ruling| ruling.status.is_some() || ruling.action == Action::Route;
    visit.site.shield.mode != ShieldMode::Off
        && (visit.site.mode == Mode::Observe || !ruling.is_some_and(goes_elsewhere))
}

pub fn arrival<'a>(
    visit: &Visit,
    ruling: Option<&Ruling>,
    Holder { visitor, is_signed_in }: Holder,
    visitors: &Visitors,
    sight: Sight,
    traits: &'a dyn Fn() -> Traits,
) -> Arrival<'a> {
    let request = &visit.request;
    let is_allowed = ruling.is_some_and(|ruling| ruling.action == Action::Allow);
    let assumed_cost =
        (sight != Sight::Responses).then(|| match visit.star_disallows(&visit.path) {
            true => ASSUMED_COSTS[0],
            false => ASSUMED_COSTS[if visit.page_load { 1 } else { 2 }],
        });
    let privilege = match () {
        () if is_signed_in => Privilege::Trusted,
        () if is_allowed && visit.allows().any(|allow| visit.comes_from(&allow.ips)) => {
            Privilege::Trusted
        }
        () if visit.is_verified_search_engine() => Privilege::Known,
        // Anyone can invent a token, and the site may take long to say that it has none.
        () if is_allowed && is_acme_challenge(request.target) => Privilege::None,
        // An assumed cost is too little ground to refuse what cannot answer a challenge.
        () if is_allowed || assumed_cost == Some(ASSUMED_COSTS[2]) => Privilege::Exempt,
        () if visit.marked || visit.posing.is_some() => Privilege::Suspect,
        () => Privilege::None,
    };
    let method = if request.reads() { "" } else { request.method.as_str() };
    Arrival {
        words: UrlWords::new(visit.site.scope, method, request.target.as_bytes()),
        url: FixedState::with_seed(visit.site.scope).hash_one(request.target),
        visitor,
        traits,
        kind: match visit.agent.class {
            _ if visit.page_load && navigation::is_prefetch(request) => Kind::Prefetch,
            _ if visit.page_load => Kind::PageLoad,
            Class::Browser => Kind::Fetch,
            _ => Kind::Program,
        },
        privilege,
        pass: visit.page_load.then(|| visit.unshared_pass(visitors)).flatten(),
        is_waived: visit.waiver.is_some(),
        is_excess: !is_allowed && !visit.page_load && lacks_pass(visit),
        upload: upload(request),
        is_enforced: visit.site.mode == Mode::Enforce || matches!(sight, Sight::Log(_)),
        assumed_cost: match sight {
            Sight::Log(time) if !time.is_zero() => Some(time.as_secs_f64().min(MAX_LOGGED_COST)),
            _ => assumed_cost,
        },
    }
}

pub fn own_arrival(site: u64, target: &str) -> Arrival<'static> {
    Arrival {
        words: UrlWords::new(site, "", target.as_bytes()),
        url: FixedState::with_seed(site).hash_one(target),
        visitor: 0,
        traits: &Traits::default,
        kind: Kind::PageLoad,
        privilege: Privilege::Own,
        pass: None,
        is_waived: false,
        is_excess: false,
        upload: Upload::None,
        is_enforced: true,
        assumed_cost: None,
    }
}

pub fn traits(visit: &Visit) -> Traits {
    let request = &visit.request;
    let text = |name| request.header(&name).unwrap_or_default();
    let mut shape = FixedState::default().build_hasher();
    let names =
        request.headers.keys().filter(|&name| name != header::REFERER && name != header::COOKIE);
    names.for_each(|name| name.as_str().hash(&mut shape));
    text(header::ACCEPT).hash(&mut shape);
    Traits::of(&Looks {
        address: visit.client.address,
        agent: request.user_agent(),
        shape: shape.finish(),
        language: text(header::ACCEPT_LANGUAGE),
        referer_host: text(header::REFERER).split(|&byte| byte == b'/').nth(2).unwrap_or_default(),
        is_posing: visit.posing.is_some(),
    })
}

fn upload(request: &Request) -> Upload {
    if request.reads() {
        return Upload::None;
    }
    let length = request.header(&header::CONTENT_LENGTH);
    match length.and_then(|length| str::from_utf8(length).ok()?.parse::<u64>().ok()) {
        Some(0) => Upload::None,
        Some(..=SMALL_UPLOAD_BYTES) => Upload::Small,
        None if [header::TRANSFER_ENCODING, header::CONTENT_TYPE]
            .iter()
            .all(|name| !request.headers.contains_key(name)) =>
        {
            Upload::Small
        }
        _ => Upload::Large,
    }
}

/// A 429, which a person gets as a page that tries again by itself.
pub fn busy(visit: &Visit) -> Ruling {
    let (wait, reason) = (Duration::from_secs(RETRY_SECONDS), Reason::Fixed("[shield]"));
    match visit.page_load {
        true => {
            Ruling { action: Action::Limit, wait, ..Ruling::challenge(Step::Busy, visit, reason) }
        }
        false => Ruling { case: Case::Busy, ..Ruling::limit(wait, reason) },
    }
}

/// Gives that ruling the shield's reason, and its challenge if it has one.
pub fn refuse(busy: Ruling, Refusal { why, challenge }: Refusal) -> Ruling {
    let ruling = Ruling { reason: Reason::Shield(why), ..busy };
    match challenge {
        Some((strength, ticket_id)) => ruling.asking(strength, ticket_id),
        None => ruling,
    }
}

/// Whether it is a browser's request that `always` finds without a pass of its own.
fn lacks_pass(visit: &Visit) -> bool {
    visit.site.shield.mode == ShieldMode::Always
        && visit.agent.class == Class::Browser
        && visit.own_pass().and_then(|pass| pass.grade.strength()) < Some(Strength::Work)
}

impl Judge<'_, '_> {
    /// `[shield] mode = "always"`. Only a page load can answer, so the rest is left to the window.
    pub(super) fn require_pass(&mut self) -> ControlFlow<Ruling> {
        if self.visit.site.shield.mode != ShieldMode::Always || !self.visit.page_load {
            return Continue(());
        }
        let reason = Reason::Fixed("[shield] mode is always, so a page load needs a pass");
        self.challenge(Strength::Work, reason).map_or(Continue(()), Break)
    }
}
