//! Budgets: a quota, and whose requests are counted against it.

use std::net::IpAddr;
use std::time::Duration;

use super::rate::Quota;
use crate::engine::agent::Identity;
use crate::engine::net::networks;
use crate::engine::time::Moment;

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

/// Whose requests share a budget.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum BudgetKey<'a> {
    Site,
    Address(IpAddr),
    Crawler {
        name: compact_str::CompactString,
        identity: Identity,
        network: Option<IpAddr>,
    },
    Header(&'a [u8]),
    Pass(u64),
    NewPasses,
    Waivers,
    /// A /24 or /48.
    Network(IpAddr),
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
    /// Its key in a shared store, the same in every process and release.
    #[cfg_attr(not(feature = "redis"), allow(dead_code))]
    pub fn stable_name(&self) -> Vec<u8> {
        let key = match &self.key {
            BudgetKey::Site => b"site".to_vec(),
            BudgetKey::NewPasses => b"new passes".to_vec(),
            BudgetKey::Waivers => b"waivers".to_vec(),
            BudgetKey::Pass(id) => format!("pass {id}").into_bytes(),
            BudgetKey::Header(value) => [b"header ", *value].concat(),
            BudgetKey::Address(client) => format!("address {client}").into_bytes(),
            BudgetKey::Network(network) => format!("network {network}").into_bytes(),
            BudgetKey::Crawler { name, identity, network } => {
                let network = network.map(|network| network.to_string()).unwrap_or_default();
                format!("crawler {identity} {network} {name}").into_bytes()
            }
        };
        [format!("{} {} ", self.scope, self.quota.interval).into_bytes(), key].concat()
    }

    /// What stands in for a spent budget after an unban, for as long as the old debt can last.
    pub fn after_unban(&self, lifted_at: Moment, now: Moment) -> Option<Self> {
        let fresh = || Self { scope: self.scope ^ lifted_at.0, shared: false, ..self.clone() };
        (now.0.saturating_sub(lifted_at.0) < self.quota.allowance()).then(fresh)
    }

    /// The part of a budget for everyone that one public address may take.
    pub fn share_of(&self, address: IpAddr) -> Option<Self> {
        const SHARES: u32 = 5;
        let interval = Duration::from_nanos(self.quota.interval) * SHARES;
        matches!(self.key, BudgetKey::Site | BudgetKey::NewPasses | BudgetKey::Waivers).then(|| {
            Self {
                key: BudgetKey::Address(networks::host_prefix(address)),
                quota: Quota::new(interval, self.quota.burst / SHARES),
                // So that a swarm of one-time addresses does not churn the table of lasting debts.
                pool: Pool::ShortLived,
                ..*self
            }
        })
    }
}
