//! `[history]`

use std::time::Duration;

use crate::config::input::Source;
use crate::config::schema::value;

const DAY: Duration = Duration::from_secs(86_400);

/// How much history is kept. A span of zero turns its part off.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Keep {
    pub totals: Duration,
    /// For all that holds addresses.
    pub clients: Duration,
    pub bytes: u64,
}

impl Keep {
    pub fn new(main: &Source) -> Self {
        let table = &main.keys.history;
        Self {
            totals: value(&table.keep).map_or(90 * DAY, |span| span.0),
            clients: value(&table.keep_clients).map_or(7 * DAY, |span| span.0),
            bytes: table.megabytes.map_or(256, |count| u64::from(count.get())) << 20,
        }
    }
}
