//! The one record of a visitor. Its times are in seconds since the epoch.

use super::table::Entry;
use crate::engine::shield::Past;
use crate::engine::time::{DAY_SECONDS, Moment};

/// Long enough for a monthly reader.
pub const KNOWN_SECONDS: u64 = 31 * DAY_SECONDS;
const STRANGER_SECONDS: u64 = DAY_SECONDS;
/// How long what a client has shown of itself holds. It is short, as an address changes hands.
const SHOWN_SECONDS: u32 = 3600;
/// Long enough to follow a link by hand, and then to load the page's parts.
const WAIVER_SECONDS: u32 = 60;
/// Tabs that end their wait together each need their own page waived.
const WAIVED_PAGES: usize = 3;

/// What made a client a crawler.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Conduct {
    WalkedPages,
    IgnoredRobots,
}

/// What a client has lately shown of itself.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shown {
    ReadsRobots,
    Crawler(Conduct),
    Browser,
    /// By the app's word.
    SignedIn,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Record {
    pub past: Past,
    pub(super) shown: Option<Shown>,
    pub(super) shown_until: u32,
    /// It has waited in place of passing a challenge. That opens one page once, and until this time
    /// that page's parts.
    waived_until: u32,
    /// Hashes of the pages that it has yet to open, the latest first. Zero is none.
    waived_pages: [u16; WAIVED_PAGES],
}

impl Record {
    pub fn shown(&self, now: Moment) -> Option<Shown> {
        self.shown.filter(|_| second(now) < self.shown_until)
    }

    /// That it reads robots.txt, or looks like a browser, is no news about one that has shown more.
    pub(super) fn show(&mut self, shown: Shown, now: Moment) {
        if let (None | Some(Shown::ReadsRobots), _)
        | (Some(Shown::Crawler(_) | Shown::Browser), Shown::Browser)
        | (_, Shown::SignedIn) = (self.shown(now), shown)
        {
            (self.shown, self.shown_until) =
                (Some(shown), second(now).saturating_add(SHOWN_SECONDS));
        }
    }

    /// Gives when the waiver ends.
    pub(super) fn waive(&mut self, page: u16, now: Moment) -> u32 {
        if second(now) >= self.waived_until {
            self.waived_pages = [0; _];
        }
        self.use_waiver(page);
        self.waived_pages.rotate_right(1);
        self.waived_pages[0] = page;
        self.waived_until = second(now).saturating_add(WAIVER_SECONDS);
        self.waived_until
    }

    /// Whether it may have this page, or without one a page's parts.
    pub(super) fn is_waived(&self, page: Option<u16>, now: Moment) -> bool {
        second(now) < self.waived_until && page.is_none_or(|page| self.waived_pages.contains(&page))
    }

    pub(super) fn use_waiver(&mut self, page: u16) {
        if let Some(place) = self.waived_pages.iter().position(|&held| held == page) {
            self.waived_pages[place] = 0;
            self.waived_pages[place..].rotate_left(1);
        }
    }
}

impl Entry for Record {
    /// What has shown something of itself thus outlasts a flood of clients that are only seen.
    fn expiry(&self) -> Moment {
        let last = u64::from(self.past.last_seen.max(self.shown_until).max(self.waived_until));
        let lifetime = if self.past.is_known { KNOWN_SECONDS } else { STRANGER_SECONDS };
        Moment::from_seconds(if last == 0 { 0 } else { last + lifetime })
    }

    fn is_protected(&self) -> bool {
        self.past.is_known || self.shown == Some(Shown::SignedIn)
    }
}

/// It lasts until 2106.
pub(super) fn second(now: Moment) -> u32 {
    now.seconds() as u32
}
