//! Rates, and the generic cell rate algorithm that holds a client to one.

use std::str::FromStr;
use std::time::Duration;

use crate::engine::time::{self, Moment, SECOND};

/// How far apart threads may read the clock. A debt beyond that means the clock was set back.
const CLOCK_SLACK: u64 = 5 * SECOND;

/// So many requests in so much time, as people write it: `30/m`, `100/15m`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate {
    pub count: u32,
    pub period: Duration,
}

impl Rate {
    pub fn interval(self) -> Duration {
        self.period / self.count
    }
}

impl FromStr for Rate {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let read = || {
            let (count, period) = text.split_once('/')?;
            let count = count.trim().parse().ok().filter(|&count| count > 0)?;
            Some(Self { count, period: time::parse_span(period).filter(|p| !p.is_zero())? })
        };
        read().ok_or_else(|| {
            format!("`{text}` is not a rate\nwrite a count above zero and a time: \"10/s\", \"30/m\", \"100/15m\"")
        })
    }
}

/// One request per interval, of which `burst` may be saved up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Quota {
    /// In nanoseconds.
    pub interval: u64,
    pub burst: u32,
}

impl Quota {
    pub fn new(interval: Duration, burst: u32) -> Self {
        let interval = interval.min(time::MAX_SPAN).as_nanos() as u64;
        Self { interval: interval.max(1), burst: burst.max(1) }
    }

    /// How far ahead of the clock a budget may run.
    pub fn allowance(self) -> u64 {
        self.interval.saturating_mul(self.burst.into()).min(u64::MAX / 4)
    }

    /// Takes one request from a budget that is whole again at `refilled_at`, or says how long to wait.
    pub fn take(self, refilled_at: &mut Moment, now: Moment) -> Result<(), Duration> {
        let debt = refilled_at.0.saturating_sub(now.0);
        let debt = if debt > self.allowance() + CLOCK_SLACK { 0 } else { debt } + self.interval;
        if debt > self.allowance() {
            return Err(Duration::from_nanos(debt - self.allowance()));
        }
        *refilled_at = Moment(now.0.saturating_add(debt));
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn admits_what_a_token_bucket_would(
            interval in 1u64..500, burst in 1u32..8, gaps in prop::collection::vec(0u64..700, 1..200),
        ) {
            let quota = Quota { interval, burst };
            let (mut refilled_at, mut now, mut tokens) = (Moment(0), 0, quota.allowance());
            let mut admitted = Vec::new();
            for gap in gaps {
                now += gap;
                tokens = (tokens + gap).min(quota.allowance());
                match quota.take(&mut refilled_at, Moment(now)) {
                    Ok(()) => {
                        prop_assert!(tokens >= interval);
                        tokens -= interval;
                        admitted.push(now);
                    }
                    Err(wait) => prop_assert_eq!(u128::from(interval - tokens), wait.as_nanos()),
                }
            }
            for (index, start) in admitted.iter().enumerate() {
                let count = (admitted.len() - index) as u64;
                prop_assert!(count <= u64::from(burst) + (now - start) / interval);
            }
        }
    }

    #[test]
    fn a_clock_set_back_locks_nobody_out() {
        let quota = Quota::new(Duration::from_secs(1), 1);
        let mut refilled_at = Moment::from_seconds(10_000);
        assert_eq!(quota.take(&mut refilled_at, Moment::from_seconds(6_400)), Ok(()));
    }

    #[test]
    fn reads_rates_as_people_type_them() {
        for text in ["30/m", "30 / Minute", "30/60", "30/1min"] {
            assert_eq!(text.parse::<Rate>().unwrap().interval(), Duration::from_secs(2));
        }
        for text in ["0/s", "30", "30/", "1/0s", "-1/s", "3/fortnight"] {
            assert!(text.parse::<Rate>().is_err(), "{text}");
        }
    }
}
