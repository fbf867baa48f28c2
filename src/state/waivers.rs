//! Who may load a page without a pass, having waited in place of passing.

use std::hash::Hash;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::table::Table;
use crate::engine::time::Moment;

/// Long enough to follow a link by hand, and then to load the page's parts.
const LIFETIME: Duration = Duration::from_secs(60);

/// A waiver is for one client. It opens one page once, and that page's parts for as long as it lasts.
pub struct Waivers {
    table: Table,
    /// When the last one ends. Most of the time there is none to look for.
    last_end: AtomicU64,
}

impl Waivers {
    pub(super) fn new(rows: usize) -> Self {
        Self { table: Table::new(rows), last_end: 0.into() }
    }

    pub fn are_any(&self, now: Moment) -> bool {
        now.0 < self.last_end.load(Relaxed)
    }

    pub fn grant(&self, client: u64, page: impl Hash, now: Moment) {
        let end = now.plus(LIFETIME);
        self.last_end.fetch_max(end.0, Relaxed);
        for page in [Some(page), None] {
            self.table.update(self.table.fingerprint((client, page)), |deadline| *deadline = end);
        }
    }

    /// The id of the client's waiver for this page, or without one for its parts.
    pub fn find(&self, client: u64, page: Option<impl Hash>, now: Moment) -> Option<u64> {
        let id = self.table.fingerprint((client, page));
        self.table.update(id, |deadline| now < *deadline).then_some(id)
    }

    pub fn use_up(&self, id: u64) {
        self.table.update(id, |deadline| *deadline = Moment::default());
    }
}
