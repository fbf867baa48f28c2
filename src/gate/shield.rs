//! A request's passage through the shield: its place, its wait, and what its answer teaches.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use http::{HeaderMap, HeaderValue, StatusCode, header};
use tokio::time;

use super::Gate;
use crate::clock;
use crate::engine::agent::Class;
use crate::engine::decide::Ruling;
use crate::engine::decide::shield::{self, Sight};
use crate::engine::policy::ShieldMode;
use crate::engine::request::CookiePattern;
use crate::engine::shield::{
    Answer, InSiege, Outcome, Past, SharedShield, Standing, Status, Ticket,
};
use crate::engine::time::Moment;
use crate::engine::visit::{Visit, conduct, visitor};
use crate::engine::visitors::Holder;
use crate::events::Record;

/// Those who wait drive the shield's clock, in case nothing else does.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A request's place at the site or in the queue. It is given back when dropped.
pub struct Place {
    pub standing: Standing,
    pub siege: InSiege,
    /// The seconds of work that it is expected to make, and in the end has made.
    pub cost: f64,
    shield: Arc<SharedShield>,
    ticket: Option<Ticket>,
    site: u64,
    pub visitor: u64,
    sessions: Option<Arc<[CookiePattern]>>,
    pub is_page_load: bool,
    /// In a replay, the ticket of the trial that it has met.
    #[cfg_attr(not(feature = "cli"), expect(dead_code))]
    pub trial: Option<u64>,
    /// Once the site has begun it.
    answer: Option<Answer>,
    /// What it gets if its turn does not come.
    refusal: Option<Box<Ruling>>,
}

impl Gate {
    /// The state of each upstream that has been asked for anything, by name.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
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
        let traits = || shield::traits(visit);
        let arrival = shield::arrival(visit, ruling.as_ref(), holder, visitors, sight, &traits);
        let (admission, became_known) = visitors.with(holder.visitor, now, |visitor| {
            let was_known = visitor.is_known;
            let admission = settings.shared.admit(&arrival, visitor, now);
            (admission, visitor.is_known && !was_known)
        });
        if became_known {
            visit.holder(visitors, visit.client_key(visitors));
        }
        let is_log = matches!(sight, Sight::Log(_));
        let trial = admission.refusal.filter(|_| is_log).and_then(|refusal| refusal.challenge?.1);
        if let Some(refusal) = admission.refusal.filter(|_| trial.is_none())
            && ruling.as_ref().is_none_or(|ruling| ruling.status.is_none())
        {
            *ruling = Some(shield::refuse(shield::busy(visit), refusal));
        }
        let is_waiting = matches!(admission.ticket, Some(Ticket::Waiting(_)));
        let mut place = Place {
            standing: admission.standing,
            siege: admission.siege,
            cost: admission.cost,
            shield: settings.shared.clone(),
            ticket: admission.ticket,
            site: visit.site.scope,
            visitor: holder.visitor,
            sessions: settings.sessions.clone(),
            is_page_load: visit.page_load,
            trial,
            answer: None,
            refusal: is_waiting.then(|| shield::busy(visit).into()),
        };
        if sight == Sight::Requests {
            let is_page = visit.page_load || conduct::names_page(visit.request.target);
            place.finish(if is_page { Answer::Page } else { Answer::Content }, None, now);
        }
        place
    }

    /// The part in a siege of a request that a rule has answered before the shield.
    pub(super) fn attribute_stopped(&self, visit: &Visit, record: &mut Record, now: Moment) {
        let (settings, visitors) = (&visit.site.shield, &self.0.state.visitors);
        let is_pass = record.is_pass();
        let is_stopped = record.verdict.is_refusal() && (is_pass || !record.is_follow_up());
        if is_stopped && visit.agent.class == Class::Browser && settings.mode != ShieldMode::Off {
            let visitor = visit.client_key(visitors);
            let past = visitors.peek(visitor, now).past;
            record.siege = settings
                .shared
                .with(|shield| shield.attribute_stopped(visitor, &past, is_pass, now));
        }
    }
}

impl Place {
    /// For the gate's own request for a page. Many wait for it, so it goes ahead of strangers.
    pub fn of_own_request(shield: &Arc<SharedShield>, site: u64, target: &str) -> Self {
        let arrival = shield::own_arrival(site, target);
        let admission = shield.admit(&arrival, &mut Past::default(), clock::now());
        Self {
            standing: admission.standing,
            siege: admission.siege,
            cost: admission.cost,
            shield: shield.clone(),
            ticket: admission.ticket,
            site,
            visitor: 0,
            sessions: None,
            is_page_load: false,
            trial: None,
            answer: None,
            refusal: None,
        }
    }

    #[cfg(feature = "cli")]
    pub fn pass_trial(&self, now: Moment) {
        self.trial.inspect(|&id| self.shield.with(|shield| shield.note_answer(id, true, now)));
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.ticket, Some(Ticket::Waiting(_)))
    }

    /// Waits for the request's turn. `is_done` is asked whenever it goes on waiting, and can end that.
    pub async fn turn(
        &mut self,
        gate: &Gate,
        mut is_done: impl FnMut() -> bool,
    ) -> Result<(), Option<Box<Ruling>>> {
        let Some(Ticket::Waiting(id)) = self.ticket else { return Ok(()) };
        let mut timer = time::interval(POLL_INTERVAL);
        let turn = std::future::poll_fn(|context| {
            while timer.poll_tick(context).is_ready() {}
            match self.shield.with(|shield| shield.poll(id, context.waker(), clock::now())) {
                Poll::Pending if is_done() => Poll::Ready(None),
                turn => turn.map(Some),
            }
        });
        let turn = turn.await.ok_or(None)?;
        self.ticket = turn.ok();
        if turn.is_ok() && self.is_page_load {
            let now = clock::now();
            gate.0.state.visitors.with(self.visitor, now, |visitor| visitor.note_page(now));
        }
        turn.map(drop)
            .map_err(|refusal| Some(shield::refuse(*self.refusal.take()?, refusal).into()))
    }

    /// Gives the place back, for a request that the proxy answered in the site's stead.
    pub fn withdraw(mut self) {
        if let Some(Ticket::AtSite(id)) = self.ticket.take() {
            self.shield.with(|shield| shield.withdraw(id));
        }
    }

    /// Learns from the head of the site's response. `signed_in` is the app's word, with the cookies sent.
    pub fn answered(
        &mut self,
        gate: &Gate,
        (status, headers): (StatusCode, &HeaderMap),
        signed_in: Option<&[HeaderValue]>,
    ) {
        self.answer = Some(answer_of(status, headers));
        if signed_in.is_some() || headers.contains_key(header::SET_COOKIE) {
            let (visitors, now) = (&gate.0.state.visitors, clock::now());
            let sessions = self.sessions.as_deref().unwrap_or_default();
            let (who, times) = ((self.site, self.visitor), (now, clock::shown_at(now)));
            visitor::note_cookies(visitors, who, (headers, signed_in.is_some()), sessions, times);
            if let Some(sent) = signed_in {
                visitor::note_signed_in(visitors, who, sent, sessions, now);
            }
        }
    }

    /// The response has begun to flow, so the rest of it may wait for the client.
    pub fn note_flowing(&self) {
        if let Some(Ticket::AtSite(id)) = self.ticket {
            self.shield.with(|shield| shield.note_head(id));
        }
    }

    /// The site has produced its whole response, in so much time. Gives how much of that was work.
    pub fn produced(&mut self, time: Duration) -> Duration {
        if let (Some(answer), Some(_)) = (self.answer, self.ticket) {
            self.finish(answer, Some(time), clock::now());
        }
        self.work_within(time)
    }

    pub fn work_within(&self, time: Duration) -> Duration {
        Duration::try_from_secs_f64(self.cost).map_or(time, |cost| cost.min(time))
    }

    pub fn finish(&mut self, answer: Answer, work: Option<Duration>, now: Moment) {
        if let Some(Ticket::AtSite(id)) = self.ticket.take() {
            let outcome = Outcome { work: work.map(|work| work.as_secs_f64()), answer };
            let work = self.shield.with(|shield| shield.finished(id, outcome, now));
            self.cost = work.unwrap_or(self.cost);
        }
    }
}

pub fn answer_of(status: StatusCode, headers: &HeaderMap) -> Answer {
    match status {
        _ if conduct::is_page(status, headers) => Answer::Page,
        _ if status.is_success() => Answer::Content,
        _ if status.is_server_error() => Answer::Failed,
        _ => Answer::Other,
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.shield.with(|shield| shield.leave(ticket, clock::now()));
        }
    }
}
