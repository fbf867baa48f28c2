//! Which visitor a request comes from, and what a response says of it.

use http::{HeaderMap, HeaderValue, header};

use super::Visit;
use super::cookies::{self, Cookie, names_someone};
use crate::engine::challenge::Strength;
use crate::engine::net::networks;
use crate::engine::request::CookiePattern;
use crate::engine::time::Moment;
use crate::engine::visitors::{Found, Holder, Shown, Visitors};

const MAX_COOKIES: usize = 16;
/// After a pause this long, a known visitor's cookies are looked up, so that they do not expire.
const NEW_VISIT_SECONDS: u64 = 600;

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
        let client = self.client_key(visitors);
        let own = Holder { visitor: client, is_signed_in: visitors.is_signed_in(client, self.at) };
        if own.is_signed_in || !self.request.headers.contains_key(header::COOKIE) {
            return own;
        }
        let past = visitors.peek(client, self.at).past;
        let is_new_visit = self.at.seconds() > u64::from(past.last_seen) + NEW_VISIT_SECONDS;
        if past.is_known && !is_new_visit && !visitors.has_sign_ins() {
            return own;
        }
        match self.holder(visitors, client) {
            Some(holder) if holder.is_signed_in => holder,
            Some(Holder { visitor, .. }) if !past.is_known => {
                Holder { visitor, is_signed_in: visitors.is_signed_in(visitor, self.at) }
            }
            _ => own,
        }
    }

    /// Whom the request's pass or cookies were given to. Asking also renews them.
    pub fn holder(&self, visitors: &Visitors, client: u64) -> Option<Holder> {
        let by_pass = self.own_pass().map(|pass| {
            let alias = visitors.key(pass.id);
            let found = visitors.holder(alias, client, self.at);
            // A pass belongs to the first visitor who shows it.
            if found == Found::Nothing {
                let holder = Holder { visitor: client, is_signed_in: false };
                visitors.issue(alias, holder, false, self.at);
            }
            found
        });
        let cookies = self.request.cookies().filter(names_someone).take(MAX_COOKIES);
        let by_cookies = cookies.map(|cookie| self.find(visitors, cookie, client));
        let holders = by_cookies.chain(by_pass).filter_map(|found| match found {
            Found::Held { by, .. } => Some(by),
            _ => None,
        });
        holders.min_by_key(|holder| !holder.is_signed_in)
    }

    /// The strength of its pass, unless that is being shared among many addresses.
    pub fn unshared_pass(&self, visitors: &Visitors) -> Option<Strength> {
        let pass = self.own_pass()?;
        let found = visitors.holder(visitors.key(pass.id), self.client_key(visitors), self.at);
        pass.grade.strength().filter(|_| found != Found::Void)
    }

    /// Looks among the cookies that were issued here, and then among other instances' sign-ins.
    fn find(&self, visitors: &Visitors, cookie: Cookie, client: u64) -> Found {
        let of_site = (self.site.scope, cookie);
        let mut found = visitors.holder(visitors.key(of_site), client, self.at);
        let may_be_heard = |sessions| {
            cookies::is_secret(cookie) || (found != Found::Void && is_named(sessions, cookie))
        };
        if visitors.is_shared()
            && !found.signs_in()
            && self.site.shield.sessions.as_deref().is_some_and(may_be_heard)
        {
            let heard = visitors.heard_holder(of_site, client, self.at);
            found = if heard.signs_in() { heard } else { found };
        }
        // So that it expires nowhere while it is used anywhere.
        if found.signs_in() && matches!(found, Found::Held { is_first_today: true, .. }) {
            visitors.tell_sign_in(of_site);
        }
        found
    }
}

/// Notes the cookies that a site's response gives a visitor. If one is among the `sessions`, however
/// short it is, or on the app's word, the visitor has signed in, and those that nobody could guess are the proof.
pub fn note_cookies(
    visitors: &Visitors,
    (site, visitor): (u64, u64),
    (response, has_word): (&HeaderMap, bool),
    sessions: &[CookiePattern],
    (now, time_of_day): (Moment, Moment),
) {
    let issued = || cookies::issued(response, time_of_day);
    let is_named = |cookie| is_named(sessions, cookie);
    let is_sign_in = has_word || (!sessions.is_empty() && issued().any(is_named));
    for cookie in issued().filter(names_someone).take(MAX_COOKIES) {
        let is_secret = is_sign_in && cookies::is_secret(cookie);
        let is_signed_in = is_secret || (is_named(cookie) && !cookies::is_plain(cookie));
        // A name or a setting that comes with a sign-in is no way to that visitor's record either.
        if is_signed_in || !is_sign_in {
            let holder = Holder { visitor, is_signed_in };
            if visitors.issue(visitors.key((site, cookie)), holder, is_secret, now) && is_signed_in
            {
                visitors.tell_sign_in((site, cookie));
            }
        }
    }
}

fn is_named(sessions: &[CookiePattern], cookie: Cookie) -> bool {
    sessions.iter().any(|pattern| pattern.covers(cookie))
}

/// Notes the app's word that a visitor is signed in. Its session cookie then says so at any address:
/// one that it `sent` among the `sessions`, or where none is named, a secret that is called a session.
pub fn note_signed_in(
    visitors: &Visitors,
    (site, visitor): (u64, u64),
    sent: &[HeaderValue],
    sessions: &[CookiePattern],
    now: Moment,
) {
    let is_news = !visitors.is_signed_in(visitor, now);
    visitors.note(visitor, Shown::SignedIn, now);
    let is_session = |&cookie: &Cookie| match sessions {
        [] => cookies::is_secret(cookie) && cookies::is_called_session(cookie),
        _ => is_named(sessions, cookie) && !cookies::is_plain(cookie),
    };
    for cookie in cookies::sent(sent).filter(names_someone).take(MAX_COOKIES).filter(is_session) {
        let (alias, holder) =
            (visitors.key((site, cookie)), Holder { visitor, is_signed_in: true });
        if visitors.issue(alias, holder, cookies::is_secret(cookie), now) && is_news {
            visitors.tell_sign_in((site, cookie));
        }
    }
}
