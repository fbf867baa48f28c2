//! Budgets and bans shared through Redis or Valkey. Every failure falls back to this process's memory.

mod bans;

use std::collections::VecDeque;
use std::sync::{Arc, LazyLock, Weak};
use std::time::Duration;

use arc_swap::ArcSwapOption;
use base64::Engine;
use parking_lot::Mutex;
use redis::aio::MultiplexedConnection;
use redis::{AsyncConnectionConfig, Client, IntoConnectionInfo, RedisResult, Script};

pub use self::bans::Notice;
use super::sanctions::{self, Sanctions};
use crate::engine::limit::{Budget, Pool};

/// Part of every key. A release that stores anything differently takes the next.
const FORMAT: &str = "v1";

const SYNC_EVERY: Duration = Duration::from_millis(500);
const BACKGROUND_DEADLINE: Duration = Duration::from_secs(2);
const MAX_HOLDERS: u32 = 200_000;

static TAKE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("take.lua")));

pub struct Redis {
    prefix: String,
    /// The longest that a request waits. One miss turns Redis off until it answers again.
    deadline: Duration,
    /// `None` while the server is considered down.
    connection: ArcSwapOption<MultiplexedConnection>,
    failure: ArcSwapOption<String>,
    outbox: Mutex<VecDeque<Notice>>,
}

impl Redis {
    /// Connects, reconnects and syncs bans on a thread of its own, for as long as the result lives.
    pub fn start(
        url: &str,
        password: Option<&str>,
        prefix: &str,
        deadline: Duration,
        sanctions: Arc<Sanctions>,
    ) -> Result<Arc<Self>, Box<dyn std::error::Error>> {
        let mut server = url.into_connection_info()?;
        if let Some(password) = password {
            let settings = server.redis_settings().clone().set_password(password);
            server = server.set_redis_settings(settings);
        }
        let (client, prefix) = (Client::open(server)?, format!("{prefix}:{FORMAT}"));
        let redis = Arc::new(Self {
            prefix,
            deadline,
            connection: None.into(),
            failure: None.into(),
            outbox: Mutex::default(),
        });
        let (weak, runtime) = (
            Arc::downgrade(&redis),
            tokio::runtime::Builder::new_current_thread().enable_all().build()?,
        );
        std::thread::Builder::new()
            .name("crawlgate-redis".into())
            .spawn(move || runtime.block_on(keep_up(weak, client, sanctions)))?;
        Ok(redis)
    }

    pub fn health(&self) -> Result<(), String> {
        let failure =
            || self.failure.load().as_deref().cloned().unwrap_or("still connecting".to_owned());
        self.connection.load().as_ref().map(|_| ()).ok_or_else(failure)
    }

    /// Whether the request is admitted, and the budget's debt then. `None` if Redis cannot say.
    pub async fn take(&self, budget: &Budget<'_>) -> Option<(bool, Duration)> {
        let mut connection = MultiplexedConnection::clone(self.connection.load().as_ref()?);
        let pool = if budget.pool == Pool::Bounded { "named" } else { "chosen" };
        // Hashed, since a holder may be an API key.
        let holder = ring::digest::digest(&ring::digest::SHA256, &budget.stable_name());
        let holder = base64::engine::general_purpose::STANDARD.encode(&holder.as_ref()[..15]);
        let interval = budget.quota.interval.div_ceil(1_000);
        let mut call = TAKE.key(format!("{}:budgets:{pool}", self.prefix));
        call.arg(holder)
            .arg(interval)
            .arg(interval.saturating_mul(budget.quota.burst.into()))
            .arg(MAX_HOLDERS);
        match tokio::time::timeout(self.deadline, call.invoke_async::<(u64, bool)>(&mut connection))
            .await
        {
            Ok(Ok((debt, admitted))) => return Some((admitted, Duration::from_micros(debt))),
            Ok(Err(error)) => self.fail(error.to_string()),
            Err(_) => self.fail(format!("no answer in {:?}", self.deadline)),
        }
        None
    }

    /// Tells the other instances, as soon as Redis can be reached.
    pub fn announce(&self, notice: Notice) {
        let mut outbox = self.outbox.lock();
        if outbox.len() < sanctions::MAX_PER_KIND {
            outbox.push_back(notice);
        }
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

    async fn sync(
        &self,
        client: &Client,
        log: &mut bans::Log,
        sanctions: &Sanctions,
    ) -> RedisResult<()> {
        if let Some(connection) = self.connection.load_full() {
            return log
                .exchange(self, &mut MultiplexedConnection::clone(&connection), sanctions)
                .await;
        }
        let patience = Some(BACKGROUND_DEADLINE);
        let options = AsyncConnectionConfig::new()
            .set_connection_timeout(patience)
            .set_response_timeout(patience);
        let mut connection = client.get_multiplexed_async_connection_with_config(&options).await?;
        log.exchange(self, &mut connection, sanctions).await?;
        // A server that is up but slow, full or read-only would fail the very next request.
        let mut probe = TAKE.key(format!("{}:budgets:named", self.prefix));
        probe.arg("probe").arg(1).arg(1_000_000).arg(MAX_HOLDERS);
        let probed =
            tokio::time::timeout(self.deadline, probe.invoke_async::<()>(&mut connection)).await;
        probed.map_err(|_| std::io::Error::other("it answers too slowly"))??;
        self.connection.store(Some(Arc::new(connection)));
        self.failure.store(None);
        tracing::info!("Redis is connected");
        Ok(())
    }
}

async fn keep_up(redis: Weak<Redis>, client: Client, sanctions: Arc<Sanctions>) {
    let mut log = bans::Log::default();
    while let Some(redis) = redis.upgrade() {
        if let Err(error) = redis.sync(&client, &mut log, &sanctions).await {
            redis.fail(error.to_string());
        }
        drop(redis);
        tokio::time::sleep(SYNC_EVERY).await;
    }
}
