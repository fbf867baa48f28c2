//! What the gate remembers about clients. All of it has a cap.

#[cfg(feature = "redis")]
pub mod redis;
pub mod sanctions;
mod table;

use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use self::sanctions::{Sanctions, Term};
use self::table::Table;
use crate::engine::limit::{Budget, Pool};
use crate::engine::policy::{Sanction, Subject};
use crate::engine::time::Moment;

pub struct State {
    named: Table,
    brief: Table,
    chosen: Table,
    /// When a crawler may come back to a page.
    visits: Table,
    pub sanctions: Arc<Sanctions>,
    #[cfg(feature = "redis")]
    pub redis: std::sync::OnceLock<Arc<redis::Redis>>,
}

impl State {
    /// About 9 MB when full.
    pub fn new() -> Self {
        Self::with_rows(1 << 11, 1 << 15)
    }

    /// Enough for one decision.
    pub fn scratch() -> Self {
        Self::with_rows(2, 2)
    }

    fn with_rows(few: usize, many: usize) -> Self {
        Self {
            named: Table::new(few),
            brief: Table::new(few),
            chosen: Table::new(many),
            visits: Table::new(many),
            sanctions: Arc::default(),
            #[cfg(feature = "redis")]
            redis: std::sync::OnceLock::new(),
        }
    }

    pub fn impose(&self, sanction: Sanction, now: Moment) {
        #[cfg(feature = "redis")]
        if let Some(redis) =
            self.redis.get().filter(|_| self.sanctions.find(sanction.subject, now).is_none())
        {
            let term = Some((std::time::Instant::now() + sanction.span, sanction.rule.clone()));
            redis.announce(redis::Notice { subject: sanction.subject, term });
        }
        self.sanctions.impose(
            sanction.subject,
            Term { until: now.plus(sanction.span), rule: sanction.rule },
            now,
        );
    }

    pub fn lift(&self, subject: Subject) {
        self.sanctions.lift(subject);
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis.get() {
            redis.announce(redis::Notice { subject, term: None });
        }
    }

    /// `None` without Redis.
    pub fn redis_health(&self) -> Option<Result<(), String>> {
        #[cfg(feature = "redis")]
        return self.redis.get().map(|redis| redis.health());
        #[cfg(not(feature = "redis"))]
        None
    }

    pub fn visit_key(&self, visit: impl Hash) -> u64 {
        self.visits.fingerprint(visit)
    }

    pub fn note_visit(&self, key: u64, next_at: Moment) {
        self.visits.update(key, |deadline| *deadline = next_at);
    }

    /// How long the page's `Revisit-After` has yet to run.
    pub fn revisit_wait(&self, key: u64, now: Moment) -> Option<Duration> {
        self.visits.update(key, |deadline| deadline.0.checked_sub(now.0)).map(Duration::from_nanos)
    }

    /// Takes one request from a budget, or says how long to wait.
    pub fn take(&self, budget: &Budget, now: Moment) -> Result<(), Duration> {
        self.update(budget, |refilled_at| budget.quota.take(refilled_at, now))
    }

    pub fn is_shared(&self) -> bool {
        #[cfg(feature = "redis")]
        return self.redis.get().is_some();
        #[cfg(not(feature = "redis"))]
        false
    }

    /// As `take`, but a shared budget is also asked of Redis.
    pub async fn take_shared(&self, budget: &Budget<'_>, now: Moment) -> Result<(), Duration> {
        // Memory mirrors Redis, so a refusal here is one there too, and an outage starts from the
        // debts that were last known.
        self.take(budget, now)?;
        #[cfg(feature = "redis")]
        if budget.shared
            && let Some(redis) = self.redis.get()
            && let Some((admitted, debt)) = redis.take(budget).await
        {
            self.update(budget, |refilled_at| *refilled_at = now.plus(debt));
            if !admitted {
                let excess = (debt.as_nanos() as u64 + budget.quota.interval)
                    .saturating_sub(budget.quota.allowance());
                return Err(Duration::from_nanos(excess));
            }
        }
        Ok(())
    }

    fn update<R>(&self, budget: &Budget, change: impl FnOnce(&mut Moment) -> R) -> R {
        let table = match budget.pool {
            Pool::Bounded => &self.named,
            Pool::ShortLived => &self.brief,
            Pool::ClientChosen => &self.chosen,
        };
        let key = (budget.scope, budget.quota.interval, &budget.key);
        table.update(table.fingerprint(key), change)
    }
}
