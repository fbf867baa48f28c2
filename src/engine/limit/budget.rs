//! Which budget a request is charged to.

use std::net::IpAddr;
use std::time::Duration;

use super::rate::Quota;
use crate::engine::agent::Identity;
use crate::engine::net::networks;
use crate::engine::policy::{Limit, Per};
use crate::engine::visit::Visit;

/// Budgets are stored in pools, so that a flood of keys in one cannot evict another's.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pool {
    /// Keys that the configuration and the catalogue bound.
    Bounded,
    /// Keys that clients choose, with debts that pass within seconds.
    ShortLived,
    /// Keys that clients choose.
    ClientChosen,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BudgetKey<'a> {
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
    pub key: BudgetKey<'a>,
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
        let key = match (&limit.per, &visit.agent.name) {
            (Per::Site, _) => BudgetKey::Site,
            (Per::Crawler, Some(name)) => {
                return Self {
                    shared: limit.shared,
                    ..Self::of_crawler(limit.scope, name, limit.quota, visit)
                };
            }
            (Per::Header(name), _) if let Some(value) = visit.request.header(name) => {
                BudgetKey::Header(value)
            }
            _ => BudgetKey::Address(visit.client.address.map(networks::host_prefix)),
        };
        let pool = match key {
            BudgetKey::Site => Pool::Bounded,
            _ if limit.quota.interval <= crate::engine::time::SECOND / 50 => Pool::ShortLived,
            _ => Pool::ClientChosen,
        };
        Self { scope: limit.scope, key, quota: limit.quota, pool, shared: limit.shared }
    }

    /// Tells it from every other budget, alike in every process and release.
    pub fn stable_name(&self) -> Vec<u8> {
        let address = |address: &Option<IpAddr>| {
            address.map(|address| address.to_string()).unwrap_or_default()
        };
        let key = match &self.key {
            BudgetKey::Site => b"site".to_vec(),
            BudgetKey::NewPasses => b"new passes".to_vec(),
            BudgetKey::Pass(id) => format!("pass {id}").into_bytes(),
            BudgetKey::Header(value) => [b"header ", *value].concat(),
            BudgetKey::Address(client) => format!("address {}", address(client)).into_bytes(),
            BudgetKey::Crawler { name, identity, near } => {
                format!("crawler {identity} {} {name}", address(near)).into_bytes()
            }
        };
        [format!("{} {} ", self.scope, self.quota.interval).into_bytes(), key].concat()
    }

    /// The part of a budget for everyone that one public address may take.
    pub fn share_of(&self, visit: &Visit) -> Option<Self> {
        const SHARES: u32 = 5;
        let is_common = matches!(self.key, BudgetKey::Site | BudgetKey::NewPasses);
        let address = visit.client.address.filter(|_| is_common && visit.client.public)?;
        let quota = Quota::new(
            Duration::from_nanos(self.quota.interval) * SHARES,
            self.quota.burst / SHARES,
        );
        // `ShortLived`, so that a swarm of one-time addresses does not churn the table of lasting debts.
        Some(Self {
            key: BudgetKey::Address(Some(networks::host_prefix(address))),
            quota,
            pool: Pool::ShortLived,
            ..*self
        })
    }

    pub fn of_crawler(scope: u64, name: &str, quota: Quota, visit: &Visit<'a>) -> Self {
        let key = BudgetKey::crawler(name, visit);
        let bounded =
            visit.agent.entry.is_some() && matches!(key, BudgetKey::Crawler { near: None, .. });
        Self {
            scope,
            key,
            quota,
            pool: if bounded { Pool::Bounded } else { Pool::ClientChosen },
            shared: true,
        }
    }
}

impl BudgetKey<'_> {
    /// One key across all of a crawler's addresses. Unproved claims are another, and those of
    /// search engines one per network, so that a faker cannot starve the real one.
    pub fn crawler(name: &str, visit: &Visit) -> Self {
        let apart = visit.identity != Identity::Verified && visit.agent.class.affects_ranking();
        let near = visit.client.address.filter(|_| apart).map(networks::network_prefix);
        let mut name = compact_str::CompactString::from(name);
        match name.is_ascii() {
            true => name.make_ascii_lowercase(),
            false => name = name.to_lowercase(),
        }
        Self::Crawler { name, identity: visit.identity, near }
    }
}
