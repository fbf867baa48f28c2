//! A request's passage through the shield: its place, its wait, and what its answer teaches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use std::time::Duration;

use http::HeaderMap;
use tokio::time::{self, Instant};

use super::Gate;
use crate::clock;
use crate::engine::decide::shield::{self, Sight};
use crate::engine::decide::{Reason, Ruling};
use crate::engine::policy::Mode;
use crate::engine::request::CookiePattern;
use crate::engine::shield::{GroupId, Holder, InSiege, SharedShield, Standing, Status, Ticket};
use crate::engine::time::Moment;
use crate::engine::visit::{Visit, visitor};

/// Those who wait drive the shield's clock, in case nothing else does.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// A visitor's pause counts from the answer once that takes this long.
const SLOW_ANSWER: Duration = Duration::from_millis(300);
/// A siege has ended after this many calm seconds in a row.
const CALM_SECONDS: u32 = 5;

/// A request's place at the site or in the queue. It is given back when dropped.
pub struct Place {
    pub standing: Standing,
    pub siege: InSiege,
    group: Option<GroupId>,
    shield: Arc<SharedShield>,
    ticket: Option<Ticket>,
    site: u64,
    visitor: u64,
    sessions: Option<Arc<[CookiePattern]>>,
    /// What it gets if its turn does not come.
    refusal: Option<Box<Ruling>>,
}

impl Gate {
    /// The state of each upstream that has been asked for anything, by name.
    pub(crate) fn shields(&self) -> BTreeMap<String, Status> {
        let config = self.config();
        let shields = config.policy.sites.all().map(|site| &site.shield.shared);
        let status = |shared: &Arc<SharedShield>| {
            (shared.name.clone(), shared.with(|shield| shield.status(clock::now())))
        };
        shields.filter(|shared| shared.is_used()).map(status).collect()
    }

    /// Finds the request a place, or makes `ruling` a refusal.
    pub(super) fn shield(
        &self,
        visit: &Visit,
        ruling: &mut Option<Ruling>,
        holder: Holder,
        sight: Sight,
        now: Moment,
    ) -> Place {
        let (settings, visitors) = (&visit.site.shield, &self.0.state.visitors);
        let arrival = shield::arrival(visit, ruling.as_ref(), holder.is_signed_in, sight);
        let (admission, became_known) = visitors.with(holder.visitor, |visitor| {
            let was_known = visitor.is_known;
            let admission = settings.shared.with(|shield| shield.admit(&arrival, visitor, now));
            (admission, visitor.is_known && !was_known)
        });
        if became_known {
            visit.holder(visitors, visit.client_key(visitors));
        }
        if settings.shared.is_under_siege() && sight != Sight::Log {
            announce(&settings.shared, visit.site.mode);
        }
        if let Some((measurement, strength)) = admission.refusal.filter(|_| sight != Sight::Log)
            && ruling.as_ref().is_none_or(|ruling| ruling.status.is_none())
        {
            *ruling = Some(shield::refusal(visit, Reason::Shield(measurement), strength));
        }
        let is_waiting = matches!(admission.ticket, Some(Ticket::Waiting(_)));
        Place {
            standing: admission.standing,
            siege: admission.siege,
            group: admission.group,
            shield: settings.shared.clone(),
            ticket: admission.ticket,
            site: visit.site.scope,
            visitor: holder.visitor,
            sessions: settings.sessions.clone(),
            refusal: is_waiting
                .then(|| shield::refusal(visit, Reason::Fixed("[shield]"), None).into()),
        }
    }
}

impl Place {
    pub fn is_waiting(&self) -> bool {
        matches!(self.ticket, Some(Ticket::Waiting(_)))
    }

    /// Waits for the request's turn. `meanwhile` runs whenever it goes on waiting.
    pub async fn turn(&mut self, meanwhile: impl Fn()) -> Result<(), Box<Ruling>> {
        let Some(Ticket::Waiting(id)) = self.ticket else { return Ok(()) };
        let mut timer = time::interval(POLL_INTERVAL);
        let turn = std::future::poll_fn(|context| {
            while timer.poll_tick(context).is_ready() {}
            let turn = self.shield.with(|shield| shield.poll(id, context.waker(), clock::now()));
            if turn.is_pending() {
                meanwhile();
            }
            turn
        });
        let turn = turn.await;
        self.ticket = turn.ok();
        match (turn, self.refusal.take()) {
            (Err(measurement), Some(mut refusal)) => {
                refusal.reason = Reason::Shield(measurement);
                Err(refusal)
            }
            _ => Ok(()),
        }
    }

    /// Gives the place back, for a request that the proxy answered in the site's stead.
    pub fn withdraw(mut self) {
        if let Some(Ticket::AtSite(id)) = self.ticket.take() {
            self.shield.with(|shield| shield.withdraw(id, clock::now()));
        }
    }

    /// Learns from the head of the site's response. `is_signed_in` is the app's word.
    pub fn answered(
        mut self,
        gate: &Gate,
        headers: &HeaderMap,
        is_signed_in: bool,
        wait: Duration,
        time: Duration,
    ) -> InSiege {
        let (visitors, now) = (&gate.0.state.visitors, clock::now());
        if let Some(Ticket::AtSite(id)) = self.ticket.take() {
            self.siege = self.shield.with(|shield| {
                shield.answered(id, time, now);
                shield.part_in_siege(self.standing, self.group)
            });
        }
        if wait + time > SLOW_ANSWER {
            visitors.with(self.visitor, |visitor| visitor.note_answer(now));
        }
        let sessions = self.sessions.as_deref().unwrap_or_default();
        visitor::note_cookies(visitors, (self.site, self.visitor), headers, sessions, now);
        if is_signed_in {
            visitor::note_signed_in(visitors, self.visitor, now);
        }
        self.siege
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.shield.with(|shield| shield.leave(ticket, clock::now()));
        }
    }
}

/// Logs the start of a siege once, and later its end, which no request may be there to notice.
#[cold]
fn announce(shield: &Arc<SharedShield>, mode: Mode) {
    let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
    if shield.is_announced.load(Relaxed) || shield.is_announced.swap(true, Relaxed) {
        return;
    }
    let (shield, began) = (shield.clone(), Instant::now());
    let status = shield.with(|shield| shield.status(clock::now()));
    let (workers_asked, strained) = (status.demand.round() as u64, status.is_strained);
    tracing::warn!(upstream = shield.name, %mode, workers_asked, strained, "a siege has begun");
    runtime.spawn(async move {
        let mut calm = 0;
        while calm < CALM_SECONDS {
            time::sleep(Duration::from_secs(1)).await;
            let is_siege = shield.with(|shield| shield.status(clock::now()).is_under_siege);
            calm = if is_siege { 0 } else { calm + 1 };
        }
        let seconds = began.elapsed().as_secs().saturating_sub(CALM_SECONDS.into());
        tracing::info!(upstream = shield.name, seconds, "the siege has ended");
        shield.is_announced.store(false, Relaxed);
    });
}
