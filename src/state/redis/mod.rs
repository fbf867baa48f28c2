//! The store shared through Redis or Valkey. Memory mirrors it: bans are read from there, and after
//! any failure counting goes on there from the last known values.
//!
//! Keys start with `PREFIX:FORMAT:`. Times are on the server's clock, and every key expires.
//!
//! - `budgets:named` (sites and catalogued crawlers) and `budgets:chosen` (keys that clients choose)
//!   are sorted sets. A member is the base64 of the first 15 bytes of a SHA-256 of the budget's name,
//!   and its score is when the budget is whole again, in microseconds.
//! - `log:ban` and `log:mark` are streams of about 100,000 entries, whose one field, `entry`, is JSON:
//!   `{"address":"203.0.113.9","mode":"enforce","milliseconds":3600000,"rule":"probes"}`. A null
//!   `rule` lifts the ban or mark.
//! - `sign-ins` and `news` are sorted sets, scored by when each member was last posted, in microseconds.
//!   A sign-in is the first 8 bytes of a SHA-256 of its site and cookie, in hexadecimal. News of a trial
//!   is JSON: its shield's id, and what happened.
//! - `shield:ID` is a hash: `learned` as in `data_dir`, and its `experience`, the requests it has learned from.

mod bans;
mod peers;

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use base64::Engine;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo, RedisResult, Script};

use self::bans::Notice;
use self::peers::Peers;
use super::State;
use super::memory::Memory;
use super::sanctions;
use crate::engine::limit::{Budget, Pool};
use crate::engine::policy::{Sanction, Subject};
use crate::engine::time::Moment;

/// Part of every key. A release that stores anything differently takes the next.
const FORMAT: &str = "v1";

const SYNC_EVERY: Duration = Duration::from_millis(500);
const SYNC_TIMEOUT: Duration = Duration::from_secs(2);
/// The most budgets in one pool.
const MAX_MEMBERS: u32 = 200_000;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("take.lua")));

pub struct Redis {
    memory: Arc<Memory>,
    prefix: String,
    /// The longest that a request waits. One timeout turns Redis off until it answers again.
    timeout: Duration,
    /// `None` while the server is considered down.
    connection: ArcSwapOption<MultiplexedConnection>,
    failure: ArcSwapOption<String>,
    /// Bans and unbans not yet written.
    outbox: Mutex<VecDeque<Notice>>,
}

impl State {
    /// Shares budgets, bans and the shield's knowledge through Redis from now on. It connects,
    /// reconnects and syncs on threads of its own, for as long as the state lives.
    pub fn use_redis(
        &self,
        url: &str,
        password: Option<&str>,
        prefix: &str,
        timeout: Duration,
    ) -> Result<(), Box<dyn std::error::Error>> {
        let mut server = url.into_connection_info()?;
        if let Some(password) = password {
            let settings = server.redis_settings().clone().set_password(password);
            server = server.set_redis_settings(settings);
        }
        let (client, prefix) = (Client::open(server)?, format!("{prefix}:{FORMAT}"));
        self.visitors.share();
        let visitors = Arc::downgrade(&self.visitors);
        spawn(Peers::new(&prefix).run(client.clone(), visitors, self.shields.clone()))?;
        let redis = Arc::new(Redis {
            memory: self.memory.clone(),
            prefix,
            timeout,
            connection: None.into(),
            failure: None.into(),
            outbox: Mutex::default(),
        });
        spawn(sync_loop(Arc::downgrade(&redis), client))?;
        self.redis.get_or_init(|| redis);
        Ok(())
    }
}

impl Redis {
    /// Takes one request from a shared budget, or says how long to wait. A failure admits it.
    pub async fn take(
        &self,
        budget: &Budget<'_>,
        now: Moment,
        only_looks: bool,
    ) -> Result<(), Duration> {
        let Some((admitted, debt)) = self.ask(budget, only_looks).await else { return Ok(()) };
        if !only_looks {
            self.memory.update(budget, now, |refilled_at| *refilled_at = now.plus(debt));
        }
        let needed = debt + Duration::from_nanos(budget.quota.interval);
        let wait = needed.saturating_sub(Duration::from_nanos(budget.quota.allowance()));
        if admitted { Ok(()) } else { Err(wait) }
    }

    /// Whether the request is admitted, and the budget's debt then. `None` if Redis cannot say.
    async fn ask(&self, budget: &Budget<'_>, only_looks: bool) -> Option<(bool, Duration)> {
        let mut connection = MultiplexedConnection::clone(self.connection.load().as_ref()?);
        // These names are part of the stored format.
        let pool = if budget.pool == Pool::Bounded { "named" } else { "chosen" };
        // Hashed, since a key may be an API key.
        let member = ring::digest::digest(&ring::digest::SHA256, &budget.stable_name());
        let member = base64::engine::general_purpose::STANDARD.encode(&member.as_ref()[..15]);
        let interval = budget.quota.interval.div_ceil(1_000);
        let mut call = TAKE.key(format!("{}:budgets:{pool}", self.prefix));
        call.arg(member)
            .arg(interval)
            .arg(interval.saturating_mul(budget.quota.burst.into()))
            .arg(MAX_MEMBERS)
            .arg(only_looks.then_some("look"));
        match tokio::time::timeout(self.timeout, call.invoke_async::<(u64, bool)>(&mut connection))
            .await
        {
            Ok(Ok((debt, admitted))) => return Some((admitted, Duration::from_micros(debt))),
            Ok(Err(error)) => self.fail(error.to_string()),
            Err(_) => self.fail(format!("no answer in {:?}", self.timeout)),
        }
        None
    }

    /// Tells the other instances of a ban or mark, or of its end, as soon as Redis can be reached.
    pub fn announce(&self, subject: Subject, sanction: Option<&Sanction>) {
        let term = sanction.map(|new| (Instant::now() + new.span, new.rule.clone()));
        let mut outbox = self.outbox.lock();
        if outbox.len() < sanctions::MAX_PER_KIND {
            outbox.push_back(Notice { subject, term });
        }
    }

    #[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
    pub fn health(&self) -> Result<(), String> {
        let failure =
            || self.failure.load().as_deref().cloned().unwrap_or("still connecting".to_owned());
        self.connection.load().as_ref().map(drop).ok_or_else(failure)
    }

    fn fail(&self, failure: String) {
        self.connection.store(None);
        if self.failure.swap(Some(Arc::new(failure.clone()))).is_none() {
            tracing::warn!(
                failure,
                "Redis is unavailable; this instance counts in its own memory until it is back"
            );
        }
    }

    async fn sync(&self, client: &Client, log: &mut bans::Log) -> RedisResult<()> {
        if let Some(connection) = self.connection.load_full() {
            return log.exchange(self, &mut MultiplexedConnection::clone(&connection)).await;
        }
        let mut connection = connect(client).await?;
        log.exchange(self, &mut connection).await?;
        // A server that is up but slow, full or read-only would fail the very next request.
        let mut probe = TAKE.key(format!("{}:budgets:named", self.prefix));
        probe.arg("probe").arg(1).arg(1_000_000).arg(MAX_MEMBERS);
        let probed =
            tokio::time::timeout(self.timeout, probe.invoke_async::<()>(&mut connection)).await;
        probed.map_err(|_| std::io::Error::other("it answers too slowly"))??;
        self.connection.store(Some(Arc::new(connection)));
        self.failure.store(None);
        tracing::info!("Redis is connected");
        Ok(())
    }
}

fn spawn(work: impl Future<Output = ()> + Send + 'static) -> std::io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let thread = std::thread::Builder::new().name("crawlgate-redis".into());
    thread.spawn(move || runtime.block_on(work)).map(drop)
}

async fn connect(client: &Client) -> RedisResult<MultiplexedConnection> {
    let options = AsyncConnectionConfig::new()
        .set_connection_timeout(Some(SYNC_TIMEOUT))
        .set_response_timeout(Some(SYNC_TIMEOUT));
    client.get_multiplexed_async_connection_with_config(&options).await
}

async fn sync_loop(redis: Weak<Redis>, client: Client) {
    let mut log = bans::Log::default();
    while let Some(redis) = redis.upgrade() {
        if let Err(error) = redis.sync(&client, &mut log).await {
            redis.fail(error.to_string());
        }
        drop(redis);
        tokio::time::sleep(SYNC_EVERY).await;
    }
}
