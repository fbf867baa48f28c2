//! One upstream's shield, as all threads share it.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::time::Duration;

use parking_lot::Mutex;

use super::admission::{Admission, Shield, audience};
use super::arrival::{Arrival, Privilege};
use super::past::Past;
use crate::engine::time::Moment;

#[derive(Debug, Default)]
pub struct SharedShield {
    /// The upstream, for the log and the metrics.
    pub name: String,
    concurrency: Mutex<Option<usize>>,
    /// Made on first use, since a configuration may name a thousand upstreams.
    shield: OnceLock<Box<Mutex<Shield>>>,
    is_troubled: AtomicBool,
    is_under_siege: AtomicBool,
    has_excess: AtomicBool,
    strides: [AtomicU32; 2],
    /// Microseconds of work that copies have saved, of which the shield has not heard yet.
    saved: AtomicU64,
}

impl SharedShield {
    pub fn new(name: String) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn set_concurrency(&self, concurrency: Option<usize>) {
        *self.concurrency.lock() = concurrency;
        if self.is_used() {
            self.with(|shield| shield.set_concurrency(concurrency));
        }
    }

    pub fn with<R>(&self, change: impl FnOnce(&mut Shield) -> R) -> R {
        let new = || {
            let mut shield = Shield::new(fastrand::u64(..));
            shield.set_concurrency(*self.concurrency.lock());
            Box::new(Mutex::new(shield))
        };
        let mut shield = self.shield.get_or_init(new).lock();
        let result = change(&mut shield);
        if self.saved.load(Relaxed) > 0 {
            shield.note_saved(Duration::from_micros(self.saved.swap(0, Relaxed)).as_secs_f64());
        }
        for (flag, is_set) in [
            (&self.is_troubled, shield.is_troubled()),
            (&self.is_under_siege, shield.is_under_siege()),
            (&self.has_excess, shield.has_excess()),
        ] {
            if flag.load(Relaxed) != is_set {
                flag.store(is_set, Relaxed);
            }
        }
        for (published, stride) in self.strides.iter().zip(shield.strides()) {
            if published.load(Relaxed) != stride {
                published.store(stride, Relaxed);
            }
        }
        result
    }

    /// On a calm day, most requests of a busy site take no lock: a random few stand for them.
    pub fn admit(&self, arrival: &Arrival, past: &mut Past, at: Moment) -> Admission {
        let is_special = arrival.is_excess || arrival.privilege == Privilege::Own;
        let stride = &self.strides[audience(arrival, past) as usize];
        let count = if is_special { 1 } else { stride.load(Relaxed).max(1) };
        if count > 1 && fastrand::u32(..count) > 0 {
            return Admission::unseen(arrival, past, at);
        }
        self.with(|shield| shield.admit(arrival, count, past, at))
    }

    pub fn note_saved(&self, work: Duration) {
        self.saved.fetch_add(work.as_micros() as u64, Relaxed);
    }

    /// Whether there is excess to speak of, or would be without copies.
    pub fn has_excess(&self) -> bool {
        self.has_excess.load(Relaxed)
    }

    pub fn is_under_siege(&self) -> bool {
        self.is_under_siege.load(Relaxed)
    }

    pub fn is_used(&self) -> bool {
        self.shield.get().is_some()
    }

    /// Whether it has something to tell the owner. Takes no lock, since it is polled.
    pub fn is_troubled(&self) -> bool {
        self.is_troubled.load(Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::super::admission::tests::{START, arrival, at};
    use super::super::arrival::{Answer, Outcome};
    use super::super::window::Ticket;
    use super::*;

    #[test]
    fn a_busy_calm_site_is_learned_from_a_sample_and_a_surge_is_seen_whole() {
        fastrand::seed(1);
        let (shared, mut now) = (SharedShield::default(), START);
        // Gives the share that the shield has seen. Everyone passes its trials.
        let mut play = |per_second: u32, seconds: u32| {
            let mut seen = 0;
            for _ in 0..per_second * seconds {
                now += 1.0 / f64::from(per_second);
                let (arrival, mut past) =
                    (arrival(fastrand::u64(..), fastrand::u64(..)), Past::default());
                let Admission { ticket, refusal, .. } = shared.admit(&arrival, &mut past, at(now));
                // The few who return are too few to sample.
                if fastrand::u8(..) == 0 {
                    let past = &mut Past { is_known: true, ..Past::default() };
                    let returning = shared.admit(&arrival, past, at(now));
                    returning.ticket.inspect(|&it| shared.with(|shield| shield.leave(it, at(now))));
                    assert!(returning.ticket.is_some() || returning.refusal.is_some());
                }
                assert!(past.is_known || ticket.is_some() || refusal.is_some());
                if let Some(Ticket::AtSite(id)) = ticket {
                    let outcome = Outcome { work: Some(0.001), answer: Answer::Page };
                    shared.with(|shield| shield.finished(id, outcome, at(now)));
                    seen += 1;
                } else if let Some(trial) = refusal.and_then(|refusal| refusal.challenge?.1) {
                    shared.with(|shield| shield.note_answer(trial, true, at(now)));
                }
            }
            (
                f64::from(seen) / f64::from(per_second * seconds),
                shared.with(|it| it.status(at(now))),
            )
        };
        play(10_000, 20);
        let (seen, status) = play(10_000, 10);
        assert!(seen < 0.2 && (9.0..11.0).contains(&status.usual), "{seen} {status:?}");
        play(40_000, 1);
        let (seen, status) = play(40_000, 1);
        assert!(seen > 0.99 && status.excess > 10.0, "{seen} {status:?}");
    }
}
