//! Following a client's conduct from one request to the next.

use http::header;

use super::DecisionContext;
use crate::engine::decide::shield::Sight;
use crate::engine::decide::{Reason, Ruling};
use crate::engine::policy::{Action, Mode};
use crate::engine::request::list_items;
use crate::engine::robots::Line;
use crate::engine::time::Moment;
use crate::engine::visit::Visit;
use crate::engine::visit::conduct::{self, Conduct, Evidence};
use crate::state::State;

/// A request that counts against its client if the answer is a page.
pub struct PageRequest {
    client: u64,
    page: u16,
    /// The `*` group's line that disallows it, for a client that no catalogue knows.
    disallowed_by: Option<Line>,
    pub is_enforced: bool,
}

impl PageRequest {
    /// Notes that the answer was a page. Gives a refusal if the client knew that it may not have it.
    pub fn note_page(self, state: &State, now: Moment) -> Option<Ruling> {
        let is_disallowed = self.disallowed_by.is_some();
        let conduct = state
            .behaviours
            .upsert(self.client, |behaviour| behaviour.note_page(self.page, is_disallowed, now));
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
    if state.visitors.has_sign_ins() && visit.recognise(&state.visitors).is_signed_in {
        return None;
    }
    let conduct =
        state.behaviours.update(client, |behaviour| behaviour.conduct(visit.at)).flatten();
    let conduct = conduct.filter(|_| visit.evidence() != Some(Evidence::LoadsParts));
    conduct.inspect(|&conduct| visit.become_crawler(conduct));
    conduct.is_none().then_some(client)
}

/// Notes what the request shows of its client, or leaves that to whoever sees the answer.
pub(super) fn observe(
    visit: &Visit,
    client: u64,
    ruling: &mut Option<Ruling>,
    state: &State,
    context: &mut DecisionContext,
) {
    let is_left_to_site = ruling
        .as_ref()
        .is_none_or(|ruling| ruling.status.is_none() && ruling.action != Action::Allow);
    match visit.evidence() {
        Some(Evidence::ReadsRobots) => {
            state.behaviours.upsert(client, |one| one.note_robots(visit.at))
        }
        Some(Evidence::LoadsParts) => {
            state.behaviours.upsert(client, |one| one.note_browser(visit.at))
        }
        Some(Evidence::MayBePage) if is_left_to_site => {
            let target = visit.request.target;
            // A monitor may well check both robots.txt and the front page.
            let robots =
                visit.robots.filter(|_| visit.agent.entry.is_none() && visit.request.path() != "/");
            let request = PageRequest {
                client,
                page: state.visitors.key(&conduct::page_identity(target)[..]) as u16,
                disallowed_by: robots
                    .and_then(|robots| robots.star().refusal(&visit.path).cloned()),
                is_enforced: visit.site.mode == Mode::Enforce,
            };
            if context.sight != Some(Sight::Requests) {
                context.page = Some(request);
            } else if conduct::names_page(target)
                && list_items(visit.request.headers, header::ACCEPT)
                    .any(|kind| kind == b"application/xhtml+xml")
            {
                *ruling = request.note_page(state, visit.at).or(ruling.take());
            }
        }
        _ => {}
    }
}
