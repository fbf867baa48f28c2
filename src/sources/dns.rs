//! Forward-confirmed reverse DNS, with caps so that a flood of claims is no flood of queries.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{Name, RData, RecordType};
use parking_lot::Mutex;
use quick_cache::sync::Cache;
use tokio::sync::watch;
use tokio::time::{Instant, timeout, timeout_at};

use crate::clock;
use crate::engine::limit::Quota;
use crate::engine::time::Moment;
use crate::engine::verify::{Reverse, is_under};

/// How long requests wait. The lookup itself goes on a little, for the benefit of later ones.
const MAX_WAIT: Duration = Duration::from_secs(1);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(4);
/// One for each address. Past this or `LOOKUP_RATE`, a claim stays unverified.
const MAX_IN_FLIGHT: usize = 32;
const LOOKUP_RATE: Quota = Quota { interval: 50_000_000, burst: 100 };
/// How many of an address's names are checked.
const MAX_NAMES: usize = 4;
const CONFIRMED_FOR: Duration = Duration::from_secs(24 * 3_600);
const DENIED_FOR: Duration = Duration::from_secs(3_600);
const FAILED_FOR: Duration = Duration::from_secs(30);

/// Until when requests wait for a lookup, and a channel that closes when it ends.
type Lookup = (Instant, watch::Receiver<()>);

#[derive(Default)]
struct Lookups {
    by_address: HashMap<IpAddr, Lookup>,
    refilled_at: Moment,
}

pub struct Dns {
    servers: Vec<SocketAddr>,
    offline: bool,
    resolver: OnceLock<Option<TokioResolver>>,
    /// Confirmed names have a cache of their own, so that fakes cannot evict real crawlers.
    confirmed: Cache<IpAddr, (Reverse, Instant)>,
    unconfirmed: Cache<IpAddr, (Reverse, Instant)>,
    lookups: Mutex<Lookups>,
}

impl Dns {
    /// With no servers, it uses the system's unless offline.
    pub fn new(servers: Vec<SocketAddr>, offline: bool) -> Arc<Self> {
        // Apart, so that a flood of fakers cannot evict the real crawlers.
        let (confirmed, unconfirmed) = (Cache::new(16_384), Cache::new(16_384));
        Arc::new(Self {
            servers,
            offline,
            resolver: OnceLock::new(),
            confirmed,
            unconfirmed,
            lookups: Mutex::default(),
        })
    }

    /// Drops the unconfirmed answers, for when the suffixes change.
    pub fn forget(&self) {
        self.unconfirmed.clear();
    }

    /// The answer, if no query is needed for it.
    pub fn cached(&self, address: IpAddr) -> Option<Reverse> {
        if self.offline && self.servers.is_empty() {
            return Some(Reverse::Unknown("the gate is offline"));
        }
        let fresh = |cache: &Cache<_, (Reverse, Instant)>| {
            cache.get(&address).filter(|(_, until)| *until > Instant::now())
        };
        fresh(&self.confirmed).or_else(|| fresh(&self.unconfirmed)).map(|(answer, _)| answer)
    }

    /// Returns once the answer is cached, the deadline has passed, or a cap forbids asking.
    /// Only names under `suffixes` are resolved forward: the others prove nothing.
    pub async fn look_up(self: &Arc<Self>, address: IpAddr, suffixes: &Arc<[String]>) {
        if let Some((deadline, mut done)) = self.join_or_start(address, suffixes) {
            let _ = timeout_at(deadline, done.changed()).await;
        }
    }

    fn join_or_start(
        self: &Arc<Self>,
        address: IpAddr,
        suffixes: &Arc<[String]>,
    ) -> Option<Lookup> {
        let mut lookups = self.lookups.lock();
        // A closed channel means that the task has ended, or was dropped with its runtime.
        lookups.by_address.retain(|_, (_, done)| done.has_changed().is_ok());
        if let Some(lookup) = lookups.by_address.get(&address) {
            return Some(lookup.clone());
        }
        let runtime = tokio::runtime::Handle::try_current().ok()?;
        if lookups.by_address.len() >= MAX_IN_FLIGHT
            || LOOKUP_RATE.take(&mut lookups.refilled_at, clock::now()).is_err()
        {
            return None;
        }
        let (sender, receiver) = watch::channel(());
        let lookup = (Instant::now() + MAX_WAIT, receiver);
        lookups.by_address.insert(address, lookup.clone());
        let (dns, suffixes) = (self.clone(), suffixes.clone());
        runtime.spawn(async move {
            let names = timeout(LOOKUP_TIMEOUT, dns.names(address, &suffixes)).await.ok().flatten();
            let (cache, ttl) = match &names {
                Some(names) if names.iter().any(|(_, confirmed)| *confirmed) => {
                    (&dns.confirmed, CONFIRMED_FOR)
                }
                Some(_) => (&dns.unconfirmed, DENIED_FOR),
                None => (&dns.unconfirmed, FAILED_FOR),
            };
            let answer = names.map_or(Reverse::Unknown("the resolver failed"), |names| {
                Reverse::Names(names.into())
            });
            cache.insert(address, (answer, Instant::now() + ttl));
            drop(sender);
        });
        Some(lookup)
    }

    /// The address's names, each with whether it resolves back. `None` if any query fails.
    async fn names(&self, address: IpAddr, suffixes: &[String]) -> Option<Vec<(String, bool)>> {
        let forward = if address.is_ipv4() { RecordType::A } else { RecordType::AAAA };
        let pointers = self.query(address.into(), RecordType::PTR).await?.into_iter();
        let pointers = pointers
            .filter_map(|record| if let RData::PTR(name) = record { Some(name.0) } else { None });
        let mut names = Vec::new();
        for name in pointers.take(MAX_NAMES) {
            let text = name.to_ascii().trim_end_matches('.').to_ascii_lowercase();
            // A dot inside a label is escaped, and must not pass for a boundary.
            let known =
                !text.contains('\\') && suffixes.iter().any(|suffix| is_under(&text, suffix));
            let confirmed = known
                && self
                    .query(name, forward)
                    .await?
                    .iter()
                    .any(|record| record.ip_addr() == Some(address));
            names.push((text, confirmed));
        }
        Some(names)
    }

    async fn query(&self, name: Name, kind: RecordType) -> Option<Vec<RData>> {
        match self.resolver.get_or_init(|| self.build_resolver()).as_ref()?.lookup(name, kind).await
        {
            Ok(found) => Some(found.answers().iter().map(|record| record.data.clone()).collect()),
            Err(error) => error.is_no_records_found().then(Vec::new),
        }
    }

    fn build_resolver(&self) -> Option<TokioResolver> {
        let server = |address: &SocketAddr| {
            let mut server = NameServerConfig::udp_and_tcp(address.ip());
            server.connections.iter_mut().for_each(|connection| connection.port = address.port());
            server
        };
        let named = ResolverConfig::from_name_servers(self.servers.iter().map(server).collect());
        let builder = match self.servers.is_empty() {
            true => TokioResolver::builder_tokio(),
            false => Ok(TokioResolver::builder_with_config(named, TokioRuntimeProvider::default())),
        };
        let resolver = builder.and_then(|mut builder| {
            let options = builder.options_mut();
            (options.timeout, options.attempts, options.cache_size) = (LOOKUP_TIMEOUT / 2, 0, 0);
            options.use_hosts_file = ResolveHosts::Never;
            builder.build()
        });
        resolver
            .inspect_err(|error| tracing::warn!("no DNS resolver ({error}); set [verify] dns"))
            .ok()
    }
}
