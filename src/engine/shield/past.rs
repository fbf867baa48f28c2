//! The shield's part of a visitor's record.

use super::rate::{HOLD, LATELY};
use crate::engine::time::Moment;

/// How long work counts as taken lately, and a page as loading its parts.
pub const VISIT: f64 = HOLD / 2.0;

#[derive(Clone, Copy, Debug, Default)]
pub struct Past {
    /// Whether it has been part of the usual traffic, which makes it a returning visitor.
    pub is_known: bool,
    /// Whether its last page load was put down to a swarm. Only the owner's figures use it.
    pub is_swarm: bool,
    /// In seconds since the epoch.
    pub last_seen: u32,
    /// When it was last let through to a page.
    pub page_at: u32,
    /// The work that it took lately, as of `last_seen`.
    pub taken: f32,
}

impl Past {
    /// Brings the record up to now.
    pub(super) fn arrive(&mut self, now: Moment) {
        let pause = second(now).saturating_sub(self.last_seen);
        if pause > 0 {
            self.taken *= (-f64::from(pause) / VISIT).exp() as f32;
        }
        self.last_seen = second(now);
    }

    /// Notes that a page load of its has gone to the site.
    pub fn note_page(&mut self, now: Moment) {
        self.page_at = second(now);
    }

    pub(super) fn is_loading_page(&self) -> bool {
        f64::from(self.last_seen.abs_diff(self.page_at)) < VISIT
    }

    pub(super) fn has_page_open(&self) -> bool {
        f64::from(self.last_seen.abs_diff(self.page_at)) < LATELY
    }
}

fn second(now: Moment) -> u32 {
    now.seconds() as u32
}
