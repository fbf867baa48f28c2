//! Which budget a request is charged to.

use compact_str::CompactString;

use super::Visit;
use crate::engine::agent::Identity;
use crate::engine::limit::{Budget, BudgetKey, Pool, Quota};
use crate::engine::net::networks;
use crate::engine::policy::{Limit, Per};
use crate::engine::time::SECOND;

impl<'a> Visit<'a> {
    /// `None` for a limit per address where the address is unknown: all visitors would share it.
    pub fn budget(&self, limit: &Limit) -> Option<Budget<'a>> {
        let key = match (&limit.per, &self.agent.name) {
            (Per::Site, _) => BudgetKey::Site,
            (Per::Network, _) => BudgetKey::Network(networks::network_prefix(self.client.address?)),
            (Per::Crawler, Some(name)) => {
                let budget = self.crawler_budget(limit.scope, name, limit.quota);
                return Some(Budget { shared: limit.shared, ..budget });
            }
            (Per::Header(name), _) if let Some(value) = self.request.header(name) => {
                BudgetKey::Header(value)
            }
            _ => BudgetKey::Address(networks::host_prefix(self.client.address?)),
        };
        let pool = match key {
            BudgetKey::Site => Pool::Bounded,
            _ if limit.quota.interval <= SECOND / 50 => Pool::ShortLived,
            _ => Pool::ClientChosen,
        };
        Some(Budget { scope: limit.scope, key, quota: limit.quota, pool, shared: limit.shared })
    }

    pub fn crawler_budget(&self, scope: u64, name: &str, quota: Quota) -> Budget<'static> {
        let key = self.crawler_key(name);
        let is_bounded =
            self.agent.entry.is_some() && matches!(key, BudgetKey::Crawler { network: None, .. });
        let pool = if is_bounded { Pool::Bounded } else { Pool::ClientChosen };
        Budget { scope, key, quota, pool, shared: true }
    }

    /// The same quota for all uncatalogued names in the client's network, since a client can invent
    /// a new name for each request. `None` unless `budget` goes by such a name.
    pub fn network_budget(&self, budget: &Budget) -> Option<Budget<'static>> {
        let &Budget { key: BudgetKey::Crawler { .. }, scope, quota, pool, shared } = budget else {
            return None;
        };
        let address = self.client.address.filter(|_| self.agent.entry.is_none())?;
        let key = BudgetKey::Network(networks::network_prefix(address));
        Some(Budget { scope, key, quota, pool, shared })
    }

    /// Who has fetched what, as `Revisit-After` counts it.
    pub fn page_and_crawler(&self) -> impl std::hash::Hash {
        let crawler = self.crawler_key(self.agent.name.as_deref().unwrap_or_default());
        let host = self.request.host().to_ascii_lowercase();
        (self.site.scope, crawler, host, self.path.normal())
    }

    /// One key across all of a crawler's addresses. Unproved claims get another, and those of
    /// search engines one per network, so that a faker cannot starve the real one. So do crawlers by
    /// conduct, whose names many share.
    fn crawler_key(&self, name: &str) -> BudgetKey<'static> {
        let by_network = self.conduct.is_some()
            || (self.identity != Identity::Verified && self.agent.class.affects_ranking());
        let network = self.client.address.filter(|_| by_network).map(networks::network_prefix);
        let name = CompactString::from_str_to_lowercase(name);
        BudgetKey::Crawler { name, identity: self.identity, network }
    }
}
