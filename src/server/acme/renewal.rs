//! Getting each certificate when it is missing or due, and trying again after a failure.

use std::sync::Arc;
use std::time::Duration;

use instant_acme::Error;
use jiff::Timestamp;
use tokio::time::{Instant, sleep, timeout};

use super::certificate::Certificate;
use super::state::Acme;
use super::store::CERTIFICATE;
use crate::gate::Gate;
use crate::gate::announce::Trouble;
use crate::sources::describe;

const ORDER_TIME: Duration = Duration::from_secs(180);
/// The first pause after a CA could not be reached.
const OUTAGE_PAUSE: Duration = Duration::from_secs(1);
/// The first pause after it refused. Let's Encrypt allows five failed checks of a name an hour.
const REFUSAL_PAUSE: Duration = Duration::from_secs(120);
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);
/// Dates are on the wall clock, which can jump, so they are polled.
const TICK: Duration = Duration::from_secs(1);

pub async fn renew_until(acme: Arc<Acme>, gate: Gate, stop: impl Future<Output = ()>) {
    if !acme.may_order {
        return tracing::warn!(
            "the gate is offline, so it orders certificates only from an `acme_directory`"
        );
    }
    tokio::select! {
        _ = renew(&acme, &gate) => {}
        _ = stop => {}
    }
}

async fn renew(acme: &Acme, gate: &Gate) {
    let mut attempts = vec![(Instant::now(), Duration::ZERO); acme.certificates.len()];
    loop {
        for ((name, held), (next, pause)) in acme.certificates.iter().zip(&mut attempts) {
            let is_due = || held.load().as_ref().is_none_or(|held| held.due <= Timestamp::now());
            if Instant::now() < *next || !is_due() {
                continue;
            }
            match timeout(ORDER_TIME, obtain(acme, name)).await.unwrap_or(Err(Error::Timeout(None)))
            {
                Ok(certificate) => {
                    tracing::info!(
                        "got a certificate for {name}, valid until {}",
                        certificate.expires
                    );
                    let text = format!("{name} has a new certificate.");
                    gate.0.outbox.lock().end(Trouble::Certificate, name, &text);
                    held.store(Some(Arc::new(certificate)));
                    // One that is due on arrival means a wrong clock, which more orders will not mend.
                    *pause = if is_due() { LONGEST_PAUSE } else { Duration::ZERO };
                }
                Err(error) => {
                    *pause = longer(*pause, &error);
                    tracing::warn!(
                        "no new certificate for {name} from {}: {}; trying again in {pause:?}",
                        acme.authority.directory,
                        describe(&error).escape_debug(),
                    );
                    // A CA's short outage is no news.
                    if *pause >= REFUSAL_PAUSE {
                        let expiry = held.load().as_ref().map_or("It has none".into(), |held| {
                            format!("Its last is valid until {}", held.expires)
                        });
                        let text = format!(
                            "No new certificate for {name}: {}. {expiry}.",
                            describe(&error)
                        );
                        gate.0.outbox.lock().begin(Trouble::Certificate, name, &text);
                    }
                }
            }
            *next = Instant::now() + *pause;
        }
        sleep(TICK).await;
    }
}

async fn obtain(acme: &Acme, name: &str) -> Result<Certificate, Error> {
    let pem = acme.authority.order(name).await?.into_bytes();
    let certificate = Certificate::parse(&pem, name).map_err(|error| {
        tracing::warn!("the certificate for {name} is unusable: {error}");
        Error::Str("the CA sent an unusable certificate")
    })?;
    acme.store.write(CERTIFICATE, name, pem).await;
    Ok(certificate)
}

fn longer(pause: Duration, error: &Error) -> Duration {
    let refused = match error {
        Error::Api(problem)
            if problem.r#type.as_ref().is_some_and(|kind| kind.ends_with(":badNonce")) =>
        {
            false
        }
        Error::Api(problem) => problem.status.is_none_or(|status| status < 500),
        other => matches!(other, Error::Str(_)),
    };
    (pause * 2).clamp(if refused { REFUSAL_PAUSE } else { OUTAGE_PAUSE }, LONGEST_PAUSE)
}
