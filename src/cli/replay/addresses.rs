//! Signs that a log's addresses are not the clients'.

use std::net::IpAddr;

use indicatif::HumanCount;

use super::record::Record;
use crate::engine::net::networks::is_private;

#[derive(Default)]
pub struct Doubts {
    requests: u64,
    unknown: u64,
    internal: u64,
    untrusted: u64,
}

impl Doubts {
    /// `client` is the address that the request was judged by.
    pub fn add(&mut self, record: &Record, client: Option<IpAddr>) {
        self.requests += 1;
        match client {
            None => self.unknown += 1,
            Some(_) if client == record.client && record.forwards_another() => self.untrusted += 1,
            Some(client) => self.internal += u64::from(is_private(client)),
        }
    }

    pub fn notes(&self) -> impl Iterator<Item = String> {
        // A few internal requests are health checks.
        let internal = if self.internal > self.requests / 2 { self.internal } else { 0 };
        let notes = [
            (self.unknown, "have no client address in the log."),
            (
                self.untrusted,
                "name another address in X-Forwarded-For, but were judged by the peer's. If the peer is your proxy, add it to trusted_proxies.",
            ),
            (
                internal,
                "come from private addresses. If those are your proxy's, log the client's address or X-Forwarded-For.",
            ),
        ];
        let found = notes.into_iter().filter(|(count, _)| *count > 0);
        found.map(|(count, text)| format!("{} requests {text}", HumanCount(count)))
    }
}
