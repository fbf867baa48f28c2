//! Which budget a request is charged to.

use std::net::IpAddr;
use std::time::Duration;

use super::class::Identity;
use super::networks;
use super::rate::Quota;
use super::rule::{Limit, Per};
use super::visit::Visit;

/// Budgets are stored in pools, so that a flood of keys in one cannot evict another's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pool {
    /// Keys that the configuration and the catalogue bound.
    Named,
    /// Keys that clients choose, with debts that pass within seconds.
    Brief,
    /// Keys that clients choose.
    Chosen,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Holder<'a> {
    Site,
    Address(Option<IpAddr>),
    Crawler { name: compact_str::CompactString, identity: Identity, near: Option<IpAddr> },
    Header(&'a [u8]),
    Pass(u64),
    NewPasses,
}

#[derive(Clone, Debug)]
pub struct Budget<'a> {
    pub scope: u64,
    pub holder: Holder<'a>,
    pub quota: Quota,
    pub pool: Pool,
    /// Whether all instances draw on it together.
    pub shared: bool,
}

/// A name for counters that is the same in every process and release.
pub fn scope(parts: &[&str]) -> u64 {
    let digest = ring::digest::digest(&ring::digest::SHA256, parts.join("\0").as_bytes());
    digest.as_ref().iter().take(8).fold(0, |number, &byte| number << 8 | u64::from(byte))
}

impl<'a> Budget<'a> {
    pub fn of_limit(limit: &Limit, visit: &Visit<'a>) -> Self {
        let holder = match (&limit.per, &visit.agent.name) {
            (Per::Site, _) => Holder::Site,
            (Per::Crawler, Some(name)) => {
                return Self {
                    shared: limit.shared,
                    ..Self::of_crawler(limit.scope, name, limit.quota, visit)
                };
            }
            (Per::Header(name), _) if let Some(value) = visit.request.header(name) => {
                Holder::Header(value)
            }
            _ => Holder::Address(visit.client.address.map(networks::household)),
        };
        let pool = match holder {
            Holder::Site => Pool::Named,
            _ if limit.quota.interval <= super::time::SECOND / 50 => Pool::Brief,
            _ => Pool::Chosen,
        };
        Self { scope: limit.scope, holder, quota: limit.quota, pool, shared: limit.shared }
    }

    /// Tells it from every other budget, alike in every process and release.
    pub fn stable_name(&self) -> Vec<u8> {
        let address = |address: &Option<IpAddr>| {
            address.map(|address| address.to_string()).unwrap_or_default()
        };
        let holder = match &self.holder {
            Holder::Site => b"site".to_vec(),
            Holder::NewPasses => b"new passes".to_vec(),
            Holder::Pass(id) => format!("pass {id}").into_bytes(),
            Holder::Header(value) => [b"header ", *value].concat(),
            Holder::Address(client) => format!("address {}", address(client)).into_bytes(),
            Holder::Crawler { name, identity, near } => {
                format!("crawler {identity} {} {name}", address(near)).into_bytes()
            }
        };
        [format!("{} {} ", self.scope, self.quota.interval).into_bytes(), holder].concat()
    }

    /// The part of a budget for everyone that one public address may take.
    pub fn share_of(&self, visit: &Visit) -> Option<Self> {
        const SHARES: u32 = 5;
        let is_common = matches!(self.holder, Holder::Site | Holder::NewPasses);
        let address = visit.client.address.filter(|_| is_common && visit.client.public)?;
        let quota = Quota::new(
            Duration::from_nanos(self.quota.interval) * SHARES,
            self.quota.burst / SHARES,
        );
        // `Brief`, so that a swarm of one-time addresses does not churn the table of lasting debts.
        Some(Self {
            holder: Holder::Address(Some(networks::household(address))),
            quota,
            pool: Pool::Brief,
            ..*self
        })
    }

    pub fn of_crawler(scope: u64, name: &str, quota: Quota, visit: &Visit<'a>) -> Self {
        let holder = Holder::crawler(name, visit);
        let bounded =
            visit.agent.entry.is_some() && matches!(holder, Holder::Crawler { near: None, .. });
        Self {
            scope,
            holder,
            quota,
            pool: if bounded { Pool::Named } else { Pool::Chosen },
            shared: true,
        }
    }
}

impl Holder<'_> {
    /// One holder across all of a crawler's addresses. Unproved claims are another, and those of
    /// search engines one per network, so that a faker cannot starve the real one.
    pub fn crawler(name: &str, visit: &Visit) -> Self {
        let apart = visit.identity != Identity::Verified && visit.agent.class.affects_ranking();
        let near = visit.client.address.filter(|_| apart).map(networks::neighbourhood);
        let mut name = compact_str::CompactString::from(name);
        match name.is_ascii() {
            true => name.make_ascii_lowercase(),
            false => name = name.to_lowercase(),
        }
        Self::Crawler { name, identity: visit.identity, near }
    }
}
