//! Sign-ins that instances tell each other of. Each has its own keys, and none may store a cookie, so
//! they go by a digest.

use ring::digest::{Context, SHA256};

use super::{Found, Holder, Visitors};
use crate::engine::time::Moment;

/// While the others cannot be reached. One that is dropped is told when it is used on another day.
const MAX_UNTOLD: usize = 10_000;

/// A site's scope, and a cookie's name and value.
type SiteCookie<'a> = (u64, (&'a [u8], &'a [u8]));

impl Visitors {
    pub fn share(&self) {
        self.outbox.get_or_init(Default::default);
    }

    pub fn is_shared(&self) -> bool {
        self.outbox.get().is_some()
    }

    pub fn tell_sign_in(&self, cookie: SiteCookie) {
        let Some(outbox) = self.outbox.get() else { return };
        let (digest, mut outbox) = (digest(cookie), outbox.lock());
        if outbox.len() < MAX_UNTOLD {
            outbox.push(digest);
        }
    }

    pub fn take_sign_ins(&self) -> Vec<u64> {
        self.outbox.get().map(|outbox| std::mem::take(&mut *outbox.lock())).unwrap_or_default()
    }

    /// Its visitor is not known here, so it has a record of its own.
    pub fn hear_sign_in(&self, digest: u64, used_at: Moment) {
        let alias = self.key(("heard", digest));
        self.issue(alias, Holder { visitor: alias, is_signed_in: true }, true, used_at);
    }

    /// As `holder`, for a cookie that another instance may have seen issued.
    pub fn heard_holder(&self, cookie: SiteCookie, shown_by: u64, now: Moment) -> Found {
        self.holder(self.key(("heard", digest(cookie))), shown_by, now)
    }
}

/// Part of the stored format.
fn digest((site, (name, value)): SiteCookie) -> u64 {
    let mut digest = Context::new(&SHA256);
    [&site.to_be_bytes()[..], name, b"=", value].iter().for_each(|part| digest.update(part));
    digest.finish().as_ref().first_chunk().copied().map_or(0, u64::from_be_bytes)
}
