//! The one place that reads the time of day.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::engine::time::Moment;

pub fn now() -> Moment {
    Moment(SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64)
}
