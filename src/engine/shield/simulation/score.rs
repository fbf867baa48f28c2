//! What a run is judged by.

use super::clock::now;
use crate::engine::shield::admission::InSiege;

/// Each is a share.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Figure {
    /// Of page views or calls, those that were served on time. A page counts only with its parts.
    Regulars,
    Newcomers,
    Services,
    /// The same for a surge of real visitors.
    Crowd,
    /// Of people, those who saw a page of the gate's,
    Asked,
    /// and those who met any challenge or refusal.
    Tested,
    /// Of the site's capacity, what bots got.
    Swarm,
    /// Of real visitors' requests, those that the shield held noticeably.
    Held,
    /// Of the time, how long it was called a siege.
    Siege,
    /// Of the demand, what the shield took for usual,
    Usual,
    /// and what for excess.
    Excess,
    /// Of requests, how far the share that is put down to the swarm is from the truth,
    Miscount,
    /// and the same of the site's time.
    Mistime,
    /// Of the site's true work, what the owner is told.
    Work,
}

impl Figure {
    pub const ALL: [Self; 14] = [
        Self::Regulars,
        Self::Newcomers,
        Self::Services,
        Self::Crowd,
        Self::Asked,
        Self::Tested,
        Self::Swarm,
        Self::Held,
        Self::Siege,
        Self::Usual,
        Self::Excess,
        Self::Miscount,
        Self::Mistime,
        Self::Work,
    ];
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Score {
    /// The part and the whole of each figure.
    sums: [(f64, f64); Figure::ALL.len()],
    /// How much longer than the site's own time each page view of the usual people took.
    pub delays: Vec<f32>,
    /// At any time, scored or not.
    pub was_siege: bool,
    /// As the shield tells them, and in truth.
    pub requests: [Account; 2],
    pub work: [Account; 2],
}

/// The swarm's, everyone's, and the times and amounts of what is in doubt.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account(f64, f64, Vec<(f64, f64)>);

impl Account {
    /// As in the history, a proof makes the latest doubts the swarm's.
    pub fn add(&mut self, siege: InSiege, amount: f64) {
        self.0 += f64::from(siege == InSiege::Swarm) * amount;
        self.1 += amount;
        self.2.extend((siege == InSiege::Doubted).then(|| (now(), amount)));
        if siege.is_proven() {
            let since = now() - InSiege::DOUBT_SECONDS as f64;
            self.0 += self.2.drain(..).filter(|it| it.0 > since).map(|it| it.1).sum::<f64>();
        }
    }

    fn share(&self) -> f64 {
        self.0 / self.1.max(f64::MIN_POSITIVE)
    }
}

impl Score {
    pub fn add(&mut self, figure: Figure, part: f64, whole: f64) {
        let sum = &mut self.sums[figure as usize];
        *sum = (sum.0 + part, sum.1 + whole);
    }

    pub fn count(&mut self, figure: Figure, is_part: bool) {
        self.add(figure, is_part.into(), 1.0);
    }

    /// Zero if there was nothing to count, so that a lower bound is never met by default.
    pub fn share(&self, figure: Figure) -> f64 {
        let error = |[told, truth]: &[Account; 2]| ((told.share() - truth.share()).abs(), 1.0);
        let (part, whole) = match figure {
            Figure::Miscount => error(&self.requests),
            Figure::Mistime => error(&self.work),
            Figure::Work => (self.work[0].1, self.work[1].1),
            _ => self.sums[figure as usize],
        };
        if whole > 0.0 { part / whole } else { 0.0 }
    }

    pub fn p95(&mut self) -> f32 {
        self.delays.sort_by(f32::total_cmp);
        self.delays.get(self.delays.len() * 95 / 100).copied().unwrap_or_default()
    }
}
