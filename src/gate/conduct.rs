//! Following a client's conduct from one request to the next.

use http::header;

use crate::engine::decide::shield::Sight;
use crate::engine::decide::{Reason, Ruling};
use crate::engine::policy::{Action, Mode};
use crate::engine::request::list_items;
use crate::engine::robots::{Author, Line};
use crate::engine::time::Moment;
use crate::engine::visit::Visit;
use crate::engine::visit::conduct::{self, Evidence};
use crate::engine::visitors::{Conduct, Shown};
use crate::state::State;

/// A request that counts against its client if the answer is a page.
pub struct PageRequest {
    client: u64,
    page: u32,
    /// The site's own line for `*` that disallows it, for a client that no catalogue knows.
    disallowed_by: Option<Line>,
    pub is_enforced: bool,
}

impl PageRequest {
    /// Notes that the answer was a page. Gives a refusal if the client knew that it may not have it.
    pub fn note_page(self, state: &State, now: Moment) -> Option<Ruling> {
        let is_disallowed = self.disallowed_by.is_some();
        let conduct = state.visitors.note_page(self.client, self.page, is_disallowed, now);
        let line = self.disallowed_by.filter(|_| conduct == Some(Conduct::IgnoredRobots))?;
        Some(Ruling { conduct, ..Ruling::block(Reason::Robots(line)) })
    }
}

/// Makes the client a crawler if it has acted as one. Gives its key if that is still open.
pub(super) fn recall(visit: &mut Visit, state: &State, is_signed_in: bool) -> Option<u64> {
    if !visit.is_judged_by_conduct() || is_signed_in {
        return None;
    }
    let client = visit.client_key(&state.visitors);
    let shown = state.visitors.peek(client, visit.at).shown(visit.at);
    let may_be_signed_in = state.visitors.has_sign_ins() || state.visitors.has_privileges(visit.at);
    match shown {
        _ if may_be_signed_in && visit.recognise(&state.visitors).is_signed_in => None,
        Some(Shown::Crawler(conduct)) if visit.evidence() != Some(Evidence::LoadsParts) => {
            visit.become_crawler(conduct);
            None
        }
        _ => Some(client),
    }
}

/// Notes what the request shows of its client, or gives it back for whoever sees the answer.
pub(super) fn observe(
    visit: &Visit,
    client: u64,
    ruling: &mut Option<Ruling>,
    state: &State,
    sight: Option<Sight>,
) -> Option<PageRequest> {
    let is_left_to_site = ruling
        .as_ref()
        .is_none_or(|ruling| ruling.status.is_none() && ruling.action != Action::Allow);
    match visit.evidence() {
        Some(Evidence::ReadsRobots) => state.visitors.note(client, Shown::ReadsRobots, visit.at),
        Some(Evidence::LoadsParts) => state.visitors.note(client, Shown::Browser, visit.at),
        Some(Evidence::MayBePage) if is_left_to_site => {
            let target = visit.request.target;
            // A monitor may well check both robots.txt and the front page.
            let robots =
                visit.robots.filter(|_| visit.agent.entry.is_none() && visit.request.path() != "/");
            let request = PageRequest {
                client,
                page: state.visitors.key(&conduct::page_identity(target)[..]) as u32,
                disallowed_by: robots.and_then(|robots| {
                    robots.star().up_to(Author::App).refusal(&visit.path).cloned()
                }),
                is_enforced: visit.site.mode == Mode::Enforce,
            };
            if sight != Some(Sight::Requests) {
                return Some(request);
            } else if conduct::names_page(target)
                && list_items(visit.request.headers, header::ACCEPT)
                    .any(|kind| kind == b"application/xhtml+xml")
            {
                *ruling = request.note_page(state, visit.at).or(ruling.take());
            }
        }
        _ => {}
    }
    None
}
