//! Signs of a missing setting, each logged once.

use std::sync::OnceLock;

use crate::engine::challenge::Dropped;
use crate::engine::request::Peer;
use crate::engine::visit::Visit;

#[derive(Debug, Default)]
pub struct Hints {
    pub no_address: OnceLock<String>,
    pub untrusted_proxy: OnceLock<String>,
    pub unknown_key: OnceLock<String>,
    pub dropped_query: OnceLock<String>,
    pub dropped_cookies: OnceLock<String>,
}

impl Hints {
    pub fn notice(&self, visit: &Visit) {
        let (client, request) = (visit.client, &visit.request);
        if visit.saw_unknown_key.get().is_some() {
            once(&self.unknown_key, || {
                "a visitor's pass was signed with another key; that is harmless if the secret is new, but replicas \
                 must share one `[challenge] secret_file`"
                    .to_owned()
            });
        }
        match visit.dropped.get() {
            Some(Dropped::Query) => once(&self.dropped_query, || {
                "a browser's answer to a challenge was missing from its URL, so something in front of the gate \
                 seems to drop queries; have it pass on the parameters that start with `crawlgate-`"
                    .to_owned()
            }),
            Some(Dropped::Cookies) => once(&self.dropped_cookies, || {
                "a browser that keeps cookies answered a challenge without ours, so something in front of the gate \
                 seems to drop cookies; have it pass on those that start with `crawlgate_`, both ways"
                    .to_owned()
            }),
            None => {}
        }
        if client.public {
            return;
        }
        if request.peer == Peer::Unknown {
            once(&self.no_address, || {
                "clients' addresses are unknown, so address rules and limits are off; serve the app with \
                 `into_make_service_with_connect_info::<SocketAddr>()`"
                    .to_owned()
            });
        } else if self.untrusted_proxy.get().is_none()
            && visit.policy.proxies.leaves_entries_unread(client, request.headers)
        {
            once(&self.untrusted_proxy, || {
                let proxy = client.address.map_or("unix".to_owned(), |address| address.to_string());
                format!(
                    "requests arrive through a proxy that is not trusted, so clients' addresses are unknown; if it is yours, add \"{proxy}\" to `trusted_proxies`"
                )
            });
        }
    }
}

pub fn once(hint: &OnceLock<String>, text: impl FnOnce() -> String) {
    hint.get_or_init(|| {
        let text = text();
        tracing::warn!("{text}");
        text
    });
}
