//! Getting each certificate when it is missing or due, and trying again after a failure.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http::StatusCode;
use instant_acme::Error;
use jiff::Timestamp;
use tokio::time::{sleep, timeout};

use super::authority::is_refusal;
use super::certificate::Certificate;
use super::plan::{Advice, DAY, HOUR, Placed, Plan, REFUSAL_PAUSE};
use super::state::Acme;
use super::store::{CERTIFICATE, PLAN};
use super::transport::{ADVICE_LASTS, busy};
use crate::events::printable;
use crate::gate::Gate;
use crate::gate::announce::{CertificateStatus, Trouble};
use crate::sources::describe;

const ORDER_TIME: Duration = Duration::from_secs(180);
const ADVICE_TIME: Duration = Duration::from_secs(20);
/// Dates are on the wall clock, which can jump, so they are polled.
const TICK: Duration = Duration::from_secs(1);

pub async fn renew_until(acme: Arc<Acme>, gate: Gate, stop: impl Future<Output = ()>) {
    if !acme.may_order {
        tracing::warn!(
            "the gate is offline, so it orders certificates only from an `acme_directory`"
        );
    }
    let mut renewals = Renewals::load(acme, gate, || Timestamp::now().as_second());
    let renew = async {
        loop {
            renewals.tick().await;
            sleep(TICK).await;
        }
    };
    tokio::select! {
        _ = renew => {}
        _ = stop => {}
    }
}

pub struct Renewals {
    renewer: Renewer,
    plans: BTreeMap<String, Plan>,
}

struct Renewer {
    acme: Arc<Acme>,
    gate: Gate,
    now: Box<dyn Fn() -> i64 + Send + Sync>,
}

impl Renewals {
    pub fn load(
        acme: Arc<Acme>,
        gate: Gate,
        now: impl Fn() -> i64 + Send + Sync + 'static,
    ) -> Self {
        let renewer = Renewer { acme, gate, now: Box::new(now) };
        let stored = |name: &String| {
            let plan =
                renewer.acme.store.read(PLAN, name, |json| serde_json::from_slice(json).ok());
            let plan = plan.unwrap_or_default();
            renewer.publish(name, &plan);
            (name.clone(), plan)
        };
        Self { plans: renewer.acme.certificates.keys().map(stored).collect(), renewer }
    }

    pub async fn tick(&mut self) {
        let renewer = &self.renewer;
        self.plans.values_mut().for_each(|plan| plan.forget_future((renewer.now)()));
        let closes = |plan: &Plan| plan.is_ca_closed && (renewer.now)() < plan.tried + plan.told;
        let mut is_closed = !renewer.acme.may_order || self.plans.values().any(closes);
        for (name, plan) in &mut self.plans {
            if !is_closed && plan.next_try() <= (renewer.now)() {
                renewer.seek_advice(name, plan).await;
                if renewer.is_due(name, plan) {
                    renewer.renew(name, plan).await;
                    is_closed = closes(plan);
                }
            }
            renewer.publish(name, plan);
        }
    }
}

impl Renewer {
    fn held(&self, name: &str) -> Option<Arc<Certificate>> {
        self.acme.certificates.get(name)?.load_full()
    }

    fn is_due(&self, name: &str, plan: &Plan) -> bool {
        self.held(name).is_none_or(|held| {
            let advised = plan.advice.as_ref().and_then(|advice| advice.due);
            advised.unwrap_or(held.due).min(held.overdue) <= (self.now)()
        })
    }

    async fn save(&self, name: &str, plan: &Plan) {
        self.acme.store.write(PLAN, name, serde_json::to_vec(plan).unwrap_or_default()).await;
    }

    /// Leaves only advice on the certificate that is held. Without an answer, the last stands.
    async fn seek_advice(&self, name: &str, plan: &mut Plan) {
        let (held, now) = (self.held(name), (self.now)());
        let id = held.filter(|held| now < held.expires).and_then(|held| held.id.clone());
        let certificate = id.as_ref().map(ToString::to_string).unwrap_or_default();
        plan.advice.take_if(|advice| advice.certificate != certificate);
        let is_stale = plan.advice.as_ref().is_none_or(|advice| advice.asked + advice.lasts <= now);
        let Some(id) = id.filter(|_| is_stale) else { return };
        let last = plan.advice.as_ref().and_then(|advice| advice.due);
        let (due, lasts) = match within(ADVICE_TIME, self.acme.authority.advice(&id)).await {
            Ok((due, lasts)) => (Some(due), lasts.clamp(HOUR, DAY)),
            Err(error) => (last, busy(&error).map_or(0, |busy| busy.wait).max(ADVICE_LASTS)),
        };
        plan.advice = Some(Advice { certificate, due, asked: now, lasts });
        self.save(name, plan).await;
    }

    async fn renew(&self, name: &str, plan: &mut Plan) {
        // Counted beforehand, in case the process does not live to see the outcome.
        (plan.tried, plan.outages) = ((self.now)(), plan.outages.saturating_add(1));
        (plan.told, plan.is_ca_closed, plan.has_tried_since_start) = (0, false, true);
        self.save(name, plan).await;
        match within(ORDER_TIME, self.obtain(name, plan)).await {
            Ok(expires) => {
                *plan = Plan { advice: plan.advice.take(), ..Plan::default() };
                self.save(name, plan).await;
                tracing::info!("got a certificate for {name}, valid until {expires}");
                let text = format!("{name} has a new certificate, valid until {expires}.");
                for trouble in [Trouble::Certificate, Trouble::Expiry] {
                    self.gate.0.outbox.lock().end(trouble, name, &text);
                }
            }
            Err(error) => self.fail(name, plan, &error).await,
        }
    }

    async fn obtain(&self, name: &str, plan: &mut Plan) -> Result<Timestamp, Error> {
        let (authority, now) = (&self.acme.authority, (self.now)());
        // One that the CA has sat on for a day is given up.
        let resumed = match plan.order.as_ref().filter(|placed| now < placed.at + DAY) {
            Some(placed) => authority.resume(placed).await?.zip(Some(placed.key.clone())),
            None => None,
        };
        let (order, key) = match resumed {
            Some(resumed) => resumed,
            None => {
                let is_advised = plan.advice.as_ref().is_some_and(|advice| advice.due.is_some());
                let replaces =
                    self.held(name).filter(|_| is_advised).and_then(|held| held.id.clone());
                let order = authority.place(name, replaces).await?;
                let key = rcgen::KeyPair::generate().map_err(|_| Error::Crypto)?.serialize_pem();
                plan.order = Some(Placed { at: now, url: order.url().into(), key: key.clone() });
                self.save(name, plan).await;
                (order, key)
            }
        };
        let pem = authority.complete(order, name, &key).await?.into_bytes();
        let certificate = Certificate::parse(&pem, name).map_err(|error| {
            tracing::warn!("the certificate for {name} is unusable: {error}");
            Error::Str("the CA sent an unusable certificate")
        })?;
        let expires = date(certificate.expires);
        self.acme.store.write(CERTIFICATE, name, pem).await;
        self.acme.certificates[name].store(Some(Arc::new(certificate)));
        self.seek_advice(name, plan).await;
        if self.is_due(name, plan) {
            return Err(Error::Str("the new certificate is due already; is the clock right?"));
        }
        Ok(expires)
    }

    async fn fail(&self, name: &str, plan: &mut Plan, error: &Error) {
        let status = busy(error).map(|busy| busy.status);
        if is_refusal(error) || status == Some(StatusCode::TOO_MANY_REQUESTS) {
            (plan.refusals, plan.outages) = (plan.refusals.saturating_add(1), 0);
        }
        plan.order.take_if(|_| is_refusal(error));
        plan.is_ca_closed = status == Some(StatusCode::SERVICE_UNAVAILABLE);
        plan.told = match error {
            Error::Timeout(Some(until)) => {
                until.saturating_duration_since(Instant::now()).as_secs() as i64 + 1
            }
            _ => busy(error).map_or(0, |busy| busy.wait),
        };
        let why = match error {
            Error::Str(why) => why.to_string(),
            _ => printable(&describe(error)),
        };
        (plan.tried, plan.failure) = ((self.now)(), Some(why.clone()));
        self.save(name, plan).await;
        let (directory, pause) = (&self.acme.authority.directory, plan.next_try() - plan.tried);
        tracing::warn!(
            "no new certificate for {name} from {directory}: {why}; trying again in {pause}s"
        );
        // A CA's short outage is no news.
        if plan.backoff() >= REFUSAL_PAUSE || plan.told >= HOUR {
            let text = format!("The certificate for {name}: {}.", self.status(name, plan).text);
            self.gate.0.outbox.lock().begin(Trouble::Certificate, name, &text);
        }
    }

    fn status(&self, name: &str, plan: &Plan) -> CertificateStatus {
        let expires = self.held(name).map(|held| held.expires);
        let life = expires.map_or("none yet".into(), |expires| {
            let word = if expires < (self.now)() { "expired" } else { "valid until" };
            format!("{word} {}", date(expires))
        });
        let failure = || {
            Some(format!(
                "{}; the next try is at {}",
                plan.failure.as_ref()?,
                date(plan.next_try())
            ))
        };
        let offline = "the gate is offline, so it orders none";
        let trouble = if self.acme.may_order { failure() } else { Some(offline.into()) };
        let trouble = trouble.filter(|_| self.is_due(name, plan));
        let is_failing = trouble.is_some();
        let text = trouble.map(|trouble| format!("{life}; {trouble}")).unwrap_or(life);
        CertificateStatus { expires, is_failing, text }
    }

    fn publish(&self, name: &str, plan: &Plan) {
        let status = self.status(name, plan);
        if status.is_failing && self.held(name).is_some_and(|held| held.overdue <= (self.now)()) {
            let text = format!("The certificate for {name} is running out: {}.", status.text);
            self.gate.0.outbox.lock().begin(Trouble::Expiry, name, &text);
        }
        self.gate.0.certificates.lock().insert(name.to_owned(), status);
    }
}

async fn within<T>(
    time: Duration,
    work: impl Future<Output = Result<T, Error>>,
) -> Result<T, Error> {
    timeout(time, work).await.unwrap_or(Err(Error::Timeout(None)))
}

/// The last days of the year 9999, which stand for "never", are past a timestamp's range.
fn date(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap_or(Timestamp::MAX)
}
