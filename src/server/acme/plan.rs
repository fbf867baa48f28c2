//! When a name may next ask its CA. It is stored, so that restarts do not hammer the CA. Times are in seconds.

use serde::{Deserialize, Serialize};

pub const HOUR: i64 = 3600;
/// Let's Encrypt pauses a name that keeps failing more than once a day.
pub const DAY: i64 = 24 * HOUR;
/// The first pause after a refusal. Let's Encrypt allows five failed checks of a name an hour.
pub const REFUSAL_PAUSE: i64 = 120;

#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    pub tried: i64,
    pub refusals: u32,
    /// Tries since the last refusal that came to no verdict.
    pub outages: u32,
    /// The last try's `Retry-After`, and whether that was for all names.
    pub told: i64,
    pub is_ca_closed: bool,
    pub failure: Option<String>,
    pub order: Option<Placed>,
    pub advice: Option<Advice>,
    /// The owner may have mended something and restarted, so the first pause is at most an hour.
    #[serde(skip)]
    pub has_tried_since_start: bool,
}

/// An order that is under way, with the key of its certificate as PEM.
#[derive(Serialize, Deserialize)]
pub struct Placed {
    pub at: i64,
    pub url: String,
    pub key: String,
}

/// When the CA wants one certificate renewed (ARI, RFC 9773), and when to ask it again.
#[derive(Serialize, Deserialize)]
pub struct Advice {
    pub certificate: String,
    pub due: Option<i64>,
    pub asked: i64,
    pub lasts: i64,
}

impl Plan {
    /// It doubles: up to an hour while the CA is out of reach, and to a day while it refuses.
    pub fn backoff(&self) -> i64 {
        let doubled =
            |first: i64, times: u32| first.saturating_mul(2_i64.saturating_pow(times - 1));
        match (self.outages, self.refusals) {
            (0, 0) => 0,
            (0, refusals) => doubled(REFUSAL_PAUSE, refusals).min(DAY),
            (outages, _) => doubled(1, outages).min(HOUR),
        }
    }

    pub fn next_try(&self) -> i64 {
        let longest = if self.has_tried_since_start { DAY } else { HOUR };
        self.tried + self.backoff().min(longest).max(self.told)
    }

    /// A clock that was set back must not stretch a pause.
    pub fn forget_future(&mut self, now: i64) {
        self.tried = self.tried.min(now);
        self.advice.take_if(|advice| advice.asked > now);
    }
}
