//! What the shields of several instances share: sign-ins, news of trials, and what they have learned.
//! It has a connection of its own, so that no request waits behind it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::{AsyncCommands, Client, RedisResult, Script};

use super::connect;
use crate::clock;
use crate::engine::shield::{News, Relay, SharedShield};
use crate::engine::time::{DAY_SECONDS, Moment};
use crate::engine::visitors::{SIGN_IN_SECONDS, Visitors};
use crate::state::Shields;

/// News takes two rounds at most, and a trial waits 0.4 s for it.
const ROUND: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);
const BATCH: usize = 1_000;
const MAX_SIGN_INS: usize = 100_000;
/// Older news is of a trial that is over.
const NEWS_SECONDS: u64 = 3;
/// A young shield learns fastest, so the pause between its snapshots doubles from the first to the last.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LAST_PAUSE: Duration = Duration::from_secs(60);
/// After so long, the site has changed.
const SNAPSHOT_LIFETIME_SECONDS: i64 = 14 * DAY_SECONDS as i64;
/// So that a thousand upstreams hold up no news.
const SNAPSHOTS_PER_ROUND: usize = 8;

static BOARD: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("board.lua")));

/// A capped, expiring set of texts that every instance posts to and follows.
struct Board {
    key: String,
    seconds: u64,
    max: usize,
    /// The score up to which it has been read.
    read_to: f64,
    unposted: Vec<String>,
}

pub struct Peers {
    prefix: String,
    sign_ins: Board,
    news: Board,
    /// When each shield's snapshot is next looked at, and the pause after that.
    due: HashMap<String, (Instant, Duration)>,
}

impl Board {
    /// Gives each member that is new to this instance, and its age.
    async fn exchange(
        &mut self,
        connection: &mut MultiplexedConnection,
    ) -> RedisResult<Vec<(String, Duration)>> {
        let count = self.unposted.len().min(BATCH);
        let mut call = BOARD.key(&self.key);
        call.arg((self.read_to, self.seconds, self.max, BATCH)).arg(&self.unposted[..count]);
        let (now, members): (f64, Vec<(String, f64)>) = call.invoke_async(connection).await?;
        self.unposted.drain(..count);
        self.read_to = members.last().map_or(self.read_to, |(_, score)| *score);
        let age = |score: f64| Duration::from_micros((now - score) as u64);
        Ok(members.into_iter().map(|(member, score)| (member, age(score))).collect())
    }
}

impl Peers {
    pub fn new(prefix: &str) -> Self {
        let board = |name, seconds, max| {
            let key = format!("{prefix}:{name}");
            Board { key, seconds, max, read_to: 0.0, unposted: Vec::new() }
        };
        Self {
            prefix: prefix.to_owned(),
            sign_ins: board("sign-ins", SIGN_IN_SECONDS, MAX_SIGN_INS),
            news: board("news", NEWS_SECONDS, BATCH),
            due: HashMap::new(),
        }
    }

    /// Runs for as long as the visitors live.
    pub async fn run(mut self, client: Client, visitors: Weak<Visitors>, shields: Arc<Shields>) {
        let (mut connection, mut has_failed) = (None, false);
        while let Some(visitors) = visitors.upgrade() {
            let shields = shields.load_full();
            let round = async {
                let connection = match &mut connection {
                    Some(connection) => connection,
                    none => none.insert(connect(&client).await?),
                };
                self.share_news(connection, &shields).await?;
                self.share_sign_ins(connection, &visitors).await?;
                self.share_snapshots(connection, &shields).await
            };
            let failure = round.await.err();
            if let Some(error) = &failure {
                if !has_failed {
                    tracing::warn!(%error, "the shield cannot share through Redis, so it proves no new swarm until it can");
                }
                connection = None;
                self.news.unposted.clear();
                for shared in shields.values().filter(|shared| shared.is_used()) {
                    shared.with(|shield| shield.set_relay(Relay::CutOff));
                }
            }
            has_failed = failure.is_some();
            drop(visitors);
            tokio::time::sleep(if has_failed { RETRY } else { ROUND }).await;
        }
    }

    async fn share_news(
        &mut self,
        connection: &mut MultiplexedConnection,
        shields: &HashMap<String, Arc<SharedShield>>,
    ) -> RedisResult<()> {
        for (id, shared) in shields.iter().filter(|(_, shared)| shared.is_used()) {
            let news = shared.with(|shield| {
                shield.set_relay(Relay::Listening);
                shield.take_news()
            });
            let texts = news.iter().filter_map(|news| serde_json::to_string(&(id, news)).ok());
            self.news.unposted.extend(texts);
        }
        self.news.unposted.truncate(BATCH);
        for (text, _) in self.news.exchange(connection).await? {
            if let Ok((id, news)) = serde_json::from_str::<(&str, News)>(&text)
                && let Some(shared) = shields.get(id)
            {
                shared.with(|shield| shield.hear(news, clock::now()));
            }
        }
        Ok(())
    }

    async fn share_sign_ins(
        &mut self,
        connection: &mut MultiplexedConnection,
        visitors: &Visitors,
    ) -> RedisResult<()> {
        if self.sign_ins.unposted.is_empty() {
            let digests = visitors.take_sign_ins().into_iter();
            self.sign_ins.unposted = digests.map(|digest| format!("{digest:016x}")).collect();
        }
        loop {
            let (members, now) = (self.sign_ins.exchange(connection).await?, clock::now());
            for (text, age) in &members {
                if let Ok(digest) = u64::from_str_radix(text, 16) {
                    let used_at = Moment::from_seconds(now.seconds().saturating_sub(age.as_secs()));
                    visitors.hear_sign_in(digest, used_at);
                }
            }
            if members.len() < BATCH {
                return Ok(());
            }
        }
    }

    /// The shields that have seen the most requests publish, and a new replica starts from that.
    async fn share_snapshots(
        &mut self,
        connection: &mut MultiplexedConnection,
        shields: &HashMap<String, Arc<SharedShield>>,
    ) -> RedisResult<()> {
        self.due.retain(|id, _| shields.contains_key(id));
        let is_due = |id: &String| self.due.get(id).is_none_or(|&(due, _)| due <= Instant::now());
        let due = shields.iter().filter(|(id, _)| is_due(id)).take(SNAPSHOTS_PER_ROUND);
        for (id, shared) in due.collect::<Vec<_>>() {
            let key = format!("{}:shield:{id}", self.prefix);
            let experience =
                || if shared.is_used() { shared.with(|shield| shield.experience()) } else { 0.0 };
            let published: Option<String> = connection.hget(&key, "experience").await?;
            let mut lead =
                published.and_then(|text| text.parse().ok()).unwrap_or(0.0) - experience();
            // Only a replica that is new takes another's: one that has started afresh had a reason.
            if lead > 0.0 && !self.due.contains_key(id) {
                let bytes: Option<Vec<u8>> = connection.hget(&key, "learned").await?;
                if let Some(stored) = bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()) {
                    shared.with(|shield| shield.restore(stored));
                }
                // Publishing now replaces a snapshot that could not be taken.
                lead = 0.0;
            }
            if (lead <= experience() || lead.is_nan()) && experience() > 0.0 {
                let (experience, stored) =
                    shared.with(|shield| (shield.experience(), shield.stored()));
                let mut write = redis::pipe();
                write.atomic().hset(&key, "experience", experience);
                write.hset(&key, "learned", postcard::to_stdvec(&stored).unwrap_or_default());
                write.expire(&key, SNAPSHOT_LIFETIME_SECONDS).exec_async(connection).await?;
            }
            let has_learned = experience() > 0.0;
            let pause = self.due.get(id).filter(|_| has_learned).map_or(FIRST_PAUSE, |due| due.1);
            self.due.insert(id.clone(), (Instant::now() + pause, LAST_PAUSE.min(2 * pause)));
        }
        Ok(())
    }
}
