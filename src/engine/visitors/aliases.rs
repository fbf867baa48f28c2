//! A pass, or a cookie that the site was seen to issue, is an alias for a visitor. It carries the same
//! record to another network, and never brings a fresh one.

use std::sync::atomic::Ordering::Relaxed;

use serde::{Deserialize, Serialize};

use super::Visitors;
use super::record::{KNOWN_SECONDS, second};
use super::table::Entry;
use crate::engine::time::{DAY_SECONDS, Moment};

/// How long a sign-in lasts unused: as long as WordPress remembers one.
pub const SIGN_IN_SECONDS: u64 = 14 * DAY_SECONDS;
/// An alias that moves between addresses more often than this within a minute is being shared.
const MAX_MOVES: u8 = 6;

/// Who holds an alias.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Holder {
    pub visitor: u64,
    pub is_signed_in: bool,
}

/// Whose an alias is. Its order is part of the stored format.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Rank {
    #[default]
    Stranger,
    Known,
    SignedIn,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Alias {
    /// Zero once it is void, since more than one visitor was given it.
    pub visitor: u64,
    pub used_at: u32,
    pub rank: Rank,
    /// A hash of the address that it was last seen at, and how often that changed in that minute.
    pub address: u16,
    pub moves: u8,
}

/// What an alias that a request shows turns out to be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Found {
    Nothing,
    Void,
    Held { by: Holder, is_first_today: bool },
}

impl Found {
    pub fn signs_in(self) -> bool {
        matches!(self, Self::Held { by, .. } if by.is_signed_in)
    }
}

impl Entry for Alias {
    fn expiry(&self) -> Moment {
        let lifetime = match self.rank {
            _ if self.used_at == 0 => 0,
            Rank::Stranger => DAY_SECONDS,
            Rank::Known => KNOWN_SECONDS,
            Rank::SignedIn => SIGN_IN_SECONDS,
        };
        Moment::from_seconds(u64::from(self.used_at) + lifetime)
    }

    /// Some sites give a known visitor a new cookie with every page.
    fn is_protected(&self) -> bool {
        self.rank == Rank::SignedIn
    }
}

impl Visitors {
    /// Whether any cookie signs anyone in. Until then a known visitor's need no look.
    pub fn has_sign_ins(&self) -> bool {
        self.has_sign_ins.load(Relaxed)
    }

    /// Notes that a visitor was given a pass or a cookie. A value that two are given is nobody's,
    /// unless it `is_secret`: then they are one person's two devices. Gives whether it is valid.
    pub fn issue(&self, alias: u64, holder: Holder, is_secret: bool, now: Moment) -> bool {
        let rank =
            if holder.is_signed_in { Rank::SignedIn } else { self.rank(holder.visitor, now) };
        if holder.is_signed_in && !self.has_sign_ins() {
            self.has_sign_ins.store(true, Relaxed);
        }
        self.aliases.upsert(alias, now, |alias| {
            if alias.used_at == 0 {
                alias.visitor = holder.visitor;
            } else if alias.visitor != holder.visitor && !is_secret {
                alias.visitor = 0;
            }
            (alias.used_at, alias.rank) = (alias.used_at.max(second(now)), alias.rank.max(rank));
            alias.visitor != 0
        })
    }

    /// Whom an alias was issued to, given the key of the client that shows it. That renews it.
    pub fn holder(&self, alias: u64, shown_by: u64, now: Moment) -> Found {
        let found = self.aliases.update(alias, now, |alias| {
            let last = std::mem::replace(&mut alias.used_at, second(now));
            if last / 60 != second(now) / 60 {
                alias.moves = 0;
            }
            if std::mem::replace(&mut alias.address, shown_by as u16) != shown_by as u16 {
                alias.moves = alias.moves.saturating_add(1);
            }
            if alias.visitor == 0 || alias.moves > MAX_MOVES {
                return Found::Void;
            }
            if alias.rank == Rank::Stranger {
                alias.rank = self.rank(alias.visitor, now);
            }
            let by = Holder { visitor: alias.visitor, is_signed_in: alias.rank == Rank::SignedIn };
            Found::Held {
                by,
                is_first_today: u64::from(last) / DAY_SECONDS != now.seconds() / DAY_SECONDS,
            }
        });
        found.unwrap_or(Found::Nothing)
    }

    fn rank(&self, visitor: u64, now: Moment) -> Rank {
        if self.peek(visitor, now).past.is_known { Rank::Known } else { Rank::Stranger }
    }
}
