//! Banned and marked addresses. When the list is full, new entries are dropped, so that no
//! flood can lift an existing ban.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use dashmap::DashMap;

use crate::engine::policy::{Sanction, Subject, Term};
use crate::engine::time::Moment;

pub const MAX_PER_KIND: usize = 50_000;

#[derive(Debug, Default)]
pub struct Sanctions {
    terms: DashMap<Subject, Term>,
    /// The number of entries of each kind. Read on every request, so that an empty list costs no lock.
    counts: [AtomicUsize; 2],
    swept_in_second: AtomicU64,
}

impl Sanctions {
    pub fn find(&self, subject: Subject, now: Moment) -> Option<Term> {
        if self.count(subject).load(Relaxed) == 0 {
            return None;
        }
        self.terms.get(&subject).filter(|term| term.until > now).map(|term| term.clone())
    }

    pub fn impose(&self, Sanction { subject, span, rule }: Sanction, now: Moment) {
        let term = Term { until: now.plus(span), rule };
        let is_full = || self.count(subject).load(Relaxed) >= MAX_PER_KIND;
        if is_full() && self.swept_in_second.swap(now.seconds(), Relaxed) != now.seconds() {
            self.terms.retain(|subject, term| {
                self.count(*subject).fetch_sub(usize::from(term.until <= now), Relaxed);
                term.until > now
            });
        }
        match self.terms.entry(subject) {
            dashmap::Entry::Occupied(mut entry) if entry.get().until < term.until => {
                drop(entry.insert(term))
            }
            dashmap::Entry::Vacant(entry) if !is_full() => {
                entry.insert(term);
                self.count(subject).fetch_add(1, Relaxed);
            }
            _ => {}
        }
    }

    pub fn in_force(&self, now: Moment) -> Vec<(Subject, Term)> {
        self.terms
            .iter()
            .filter(|term| term.until > now)
            .map(|term| (*term.key(), term.clone()))
            .collect()
    }

    pub fn lift(&self, subject: Subject) {
        if self.terms.remove(&subject).is_some() {
            self.count(subject).fetch_sub(1, Relaxed);
        }
    }

    fn count(&self, subject: Subject) -> &AtomicUsize {
        &self.counts[subject.kind as usize]
    }
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;
    use crate::engine::policy::Kind;
    use crate::engine::policy::Mode;

    #[test]
    fn a_full_list_keeps_its_bans_until_they_end() {
        let subject = |n: usize| Subject {
            kind: Kind::Ban,
            mode: Mode::Enforce,
            address: Ipv4Addr::from(n as u32).into(),
        };
        let (bans, at) = (Sanctions::default(), Moment::from_seconds);
        let ban = |n, now| {
            let span = std::time::Duration::from_secs(60);
            bans.impose(Sanction { subject: subject(n), span, rule: "probe".into() }, at(now))
        };
        (0..=MAX_PER_KIND).for_each(|n| ban(n, 1));
        assert!(
            bans.find(subject(0), at(2)).is_some()
                && bans.find(subject(MAX_PER_KIND), at(2)).is_none()
        );
        ban(MAX_PER_KIND, 100);
        assert!(
            bans.find(subject(0), at(101)).is_none()
                && bans.find(subject(MAX_PER_KIND), at(101)).is_some()
        );
    }
}
