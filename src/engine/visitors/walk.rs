//! The distinct pages that a client has been served lately, while its conduct is in question.

use std::fmt;

use super::record::{Conduct, second};
use super::table::Entry;
use crate::engine::time::Moment;

/// So many pages within the window make a crawler.
const PAGES: usize = 30;
const WINDOW_SECONDS: u32 = 600;
/// The low bits that hold an age within the window. The other 22 tell a walk's pages apart in all
/// but one walk of 10,000.
const AGE_BITS: u32 = WINDOW_SECONDS.next_power_of_two() - 1;

/// At four times a record's size, and needed for few clients, it is kept beside the records.
#[derive(Clone, Copy, Debug, Default)]
pub struct Walk {
    /// Each page's hash, and how many seconds before `last_seen` it was served.
    pages: [u32; PAGES],
    count: u8,
    last_seen: u32,
}

impl Walk {
    /// Gives whether the page is one too many, which starts the count anew.
    pub fn note_page(&mut self, page: u32, now: Moment) -> bool {
        let page = page & !AGE_BITS;
        let elapsed = second(now).saturating_sub(self.last_seen);
        self.last_seen += elapsed;
        let mut kept = 0;
        for index in 0..usize::from(self.count) {
            let held = self.pages[index] & !AGE_BITS;
            let age = elapsed.saturating_add(self.pages[index] & AGE_BITS);
            self.pages[kept] = held | age & AGE_BITS;
            kept += usize::from(age < WINDOW_SECONDS && held != page);
        }
        self.pages[kept] = page;
        self.count = ((kept + 1) % PAGES) as u8;
        self.count == 0
    }
}

impl Entry for Walk {
    /// One who is well on the way outlasts a flood of clients that are seen once.
    fn expiry(&self) -> Moment {
        let lifetime = u64::from(self.count) * u64::from(WINDOW_SECONDS);
        Moment::from_seconds(u64::from(self.last_seen) + lifetime)
    }
}

impl fmt::Display for Conduct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("this client counts as a crawler, since it ")?;
        match self {
            Self::WalkedPages => {
                write!(f, "took {PAGES} pages within {} minutes", WINDOW_SECONDS / 60)
            }
            Self::IgnoredRobots => {
                f.write_str("read robots.txt and then asked for a disallowed page")
            }
        }
    }
}
