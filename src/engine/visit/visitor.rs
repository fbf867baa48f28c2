//! Which of the shield's visitors a request comes from.

use http::{HeaderMap, header};

use super::Visit;
use crate::engine::net::networks;
use crate::engine::request::CookiePattern;
use crate::engine::shield::{Holder, Visitors};
use crate::engine::time::Moment;

/// A shorter value is a setting, such as a language, and names nobody.
const MIN_COOKIE_BYTES: usize = 12;
const MAX_COOKIES: usize = 16;

type Cookie<'a> = (&'a [u8], &'a [u8]);

impl Visit<'_> {
    /// Stands for the site, the address and the User-Agent.
    pub fn client_key(&self, visitors: &Visitors) -> u64 {
        let address = self.client.address.map(networks::host_prefix);
        // Behind a proxy that we were not told of, its header is all that tells visitors apart.
        let chain = (!self.client.public).then(|| self.request.header(&self.policy.proxies.header));
        visitors.key((self.site.scope, address, self.request.user_agent(), chain))
    }

    /// The visitor: that of its address if that is known, else whoever was given its cookies.
    pub fn recognise(&self, visitors: &Visitors) -> Holder {
        let own = Holder { visitor: self.client_key(visitors), is_signed_in: false };
        if !self.request.headers.contains_key(header::COOKIE) && !visitors.has_sign_ins() {
            return own;
        }
        let is_known = visitors.peek(own.visitor).is_some_and(|record| record.is_known);
        if is_known && !visitors.has_sign_ins() {
            return own;
        }
        match self.holder(visitors, own.visitor) {
            Some(holder) if holder.is_signed_in || !is_known => holder,
            _ => own,
        }
    }

    /// Whom the request's pass or cookies were given to. Asking also renews them in the table.
    pub fn holder(&self, visitors: &Visitors, client: u64) -> Option<Holder> {
        let find = |alias| visitors.holder(alias, client, self.at);
        let cookies = self.request.cookies().filter(names_someone).take(MAX_COOKIES);
        let aliases = cookies.map(|cookie| visitors.key((self.site.scope, cookie)));
        let by_word = visitors.has_sign_ins().then(|| signed_in_alias(visitors, client));
        // A pass belongs to the first visitor who shows it.
        let by_pass = self.own_pass().and_then(|pass| {
            let alias = visitors.key(pass.id);
            find(alias).unwrap_or_else(|| {
                visitors.issue(alias, Holder { visitor: client, is_signed_in: false }, self.at);
                None
            })
        });
        let holders = aliases.chain(by_word).filter_map(|alias| find(alias)?).chain(by_pass);
        holders.min_by_key(|holder| !holder.is_signed_in)
    }
}

/// Notes the cookies that a site's response gives a visitor.
pub fn note_cookies(
    visitors: &Visitors,
    (site, visitor): (u64, u64),
    response: &HeaderMap,
    sessions: &[CookiePattern],
    now: Moment,
) {
    let lines = response.get_all(header::SET_COOKIE).into_iter();
    let cookies = lines.filter_map(|line| {
        let pair = line.as_bytes().split(|&byte| byte == b';').next()?;
        let at = memchr::memchr(b'=', pair)?;
        Some((pair[..at].trim_ascii(), pair[at + 1..].trim_ascii()))
    });
    for cookie in cookies.filter(names_someone).take(MAX_COOKIES) {
        let is_signed_in = sessions.iter().any(|pattern| pattern.covers(cookie));
        visitors.issue(visitors.key((site, cookie)), Holder { visitor, is_signed_in }, now);
    }
}

/// Notes the app's word that the client with this key is signed in.
pub fn note_signed_in(visitors: &Visitors, client: u64, now: Moment) {
    let holder = Holder { visitor: client, is_signed_in: true };
    visitors.issue(signed_in_alias(visitors, client), holder, now);
}

fn signed_in_alias(visitors: &Visitors, client: u64) -> u64 {
    visitors.key(("signed in", client))
}

fn names_someone((_, value): &Cookie) -> bool {
    value.len() >= MIN_COOKIE_BYTES
}
