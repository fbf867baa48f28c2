//! What the gate remembers about clients. All of it has a cap.

mod memory;
#[cfg(feature = "redis")]
mod redis;
mod sanctions;

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;

use self::memory::Memory;
use crate::engine::limit::Budget;
use crate::engine::policy::{Sanction, Subject, Term};
use crate::engine::shield::SharedShield;
use crate::engine::time::Moment;
use crate::engine::visitors::Visitors;

/// The shields in force, each by an id that is the same in every instance before its sites.
type Shields = ArcSwap<HashMap<String, Arc<SharedShield>>>;

/// One gate's state.
#[derive(Default)]
pub struct State {
    memory: Arc<Memory>,
    #[cfg(feature = "redis")]
    redis: std::sync::OnceLock<Arc<redis::Redis>>,
    /// Whether it only says what would happen, and takes and imposes nothing.
    is_preview: bool,
    pub visitors: Arc<Visitors>,
    pub shields: Arc<Shields>,
}

impl State {
    pub fn new() -> Self {
        Self::default()
    }

    /// For one decision on this client, which sees what is known of it and changes nothing.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub fn preview(&self, client: u64, now: Moment) -> Self {
        Self {
            memory: self.memory.clone(),
            #[cfg(feature = "redis")]
            redis: self.redis.clone(),
            is_preview: true,
            visitors: self.visitors.copy_of(client, now).into(),
            shields: Arc::default(),
        }
    }

    /// Takes one request from a budget, or says how long to wait.
    pub async fn take(&self, budget: &Budget<'_>, now: Moment) -> Result<(), Duration> {
        // What memory refuses, Redis would refuse too.
        self.memory.update(budget, now, |refilled_at| match self.is_preview {
            true => budget.quota.take(&mut { *refilled_at }, now),
            false => budget.quota.take(refilled_at, now),
        })?;
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis.get().filter(|_| budget.shared) {
            // Boxed, so that other requests do not carry its large future.
            return Box::pin(redis.take(budget, now, self.is_preview)).await;
        }
        Ok(())
    }

    /// Bans or marks an address.
    pub fn impose(&self, sanction: Sanction, now: Moment) {
        if self.is_preview {
            return;
        }
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis.get()
            && self.find(sanction.subject, now).is_none()
        {
            redis.announce(sanction.subject, Some(&sanction));
        }
        self.memory.sanctions.impose(sanction, now);
    }

    /// Ends a ban or mark, as of this time.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub fn lift(&self, subject: Subject, at: Moment) {
        self.memory.lift(subject, at);
        #[cfg(feature = "redis")]
        self.redis.get().inspect(|redis| redis.announce(subject, None));
    }

    /// The subject's ban or mark, while it lasts.
    pub fn find(&self, subject: Subject, now: Moment) -> Option<Term> {
        self.memory.sanctions.find(subject, now)
    }

    /// When the subject was last lifted, if lately.
    pub fn lifted_at(&self, subject: Subject, now: Moment) -> Option<Moment> {
        self.memory.lifted_at(subject, now)
    }

    /// Every ban and mark that has not ended.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub fn in_force(&self, now: Moment) -> Vec<(Subject, Term)> {
        self.memory.sanctions.in_force(now)
    }

    /// Whether Redis answers. `None` if it is not in use.
    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub fn health(&self) -> Option<Result<(), String>> {
        #[cfg(feature = "redis")]
        if let Some(redis) = self.redis.get() {
            return Some(redis.health());
        }
        None
    }

    pub fn visit_key(&self, visit: impl Hash) -> u64 {
        self.visitors.key(visit)
    }

    pub fn note_visit(&self, key: u64, next_at: Moment) {
        self.memory.visits.upsert(key, Moment::default(), |deadline| *deadline = next_at);
    }

    /// How long the page's `Revisit-After` has yet to run.
    pub fn revisit_wait(&self, key: u64, now: Moment) -> Option<Duration> {
        self.memory.visits.get(key, now).map(|deadline| Duration::from_nanos(deadline.0 - now.0))
    }
}
