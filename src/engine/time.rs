//! Moments and spans of time. The engine is told the time; it never reads a clock.

use std::time::Duration;

pub const SECOND: u64 = 1_000_000_000;
pub const DAY_SECONDS: u64 = 86_400;
/// Longer spans are cut to this, which keeps all sums far from overflow.
pub const MAX_SPAN: Duration = Duration::from_secs(366 * DAY_SECONDS);

/// Nanoseconds since the Unix epoch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Moment(pub u64);

impl Moment {
    pub fn from_seconds(seconds: u64) -> Self {
        Self(seconds.saturating_mul(SECOND))
    }

    pub fn plus(self, span: Duration) -> Self {
        Self(self.0.saturating_add(span.min(MAX_SPAN).as_nanos() as u64))
    }

    pub fn seconds(self) -> u64 {
        self.0 / SECOND
    }

    pub fn second_of_day(self) -> u64 {
        self.seconds() % DAY_SECONDS
    }
}

/// Reads `90`, `1.5s`, `15m`, `h` or `30 days`. A bare number is seconds; a bare unit is one.
pub fn parse_span(text: &str) -> Option<Duration> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(text.len());
    let (number, unit) = text.split_at(digits);
    let unit_seconds = match unit.trim() {
        "" if number.is_empty() => return None,
        "ms" => 0.001,
        "" | "s" | "sec" | "secs" | "second" | "seconds" => 1.0,
        "m" | "min" | "mins" | "minute" | "minutes" => 60.0,
        "h" | "hr" | "hour" | "hours" => 3_600.0,
        "d" | "day" | "days" => 86_400.0,
        "w" | "week" | "weeks" => 604_800.0,
        "month" | "months" => 2_592_000.0,
        _ => return None,
    };
    let count: f64 = if number.is_empty() { 1.0 } else { number.parse().ok()? };
    Some(Duration::try_from_secs_f64(count * unit_seconds).unwrap_or(MAX_SPAN).min(MAX_SPAN))
}

/// Whole seconds for `Retry-After`: rounded up, so that a client that obeys it is admitted.
pub fn seconds_up(wait: Duration) -> u64 {
    (wait.as_secs() + u64::from(wait.subsec_nanos() > 0)).max(1)
}
