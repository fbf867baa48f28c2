//! Bans and marks as a log that every instance appends to and follows. Lifting one is an entry too,
//! so a Redis that loses its data lifts nothing.

use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Script};
use serde::{Deserialize, Serialize};

use super::Redis;
use crate::engine::policy::{Kind, Sanction, Subject};
use crate::engine::time::Moment;
use crate::state::{Memory, sanctions};

const BATCH: usize = 1_000;

static ANNOUNCE: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("announce.lua")));

/// A ban or unban that is yet to be written to the log.
#[derive(Clone, Debug)]
pub struct Notice {
    pub subject: Subject,
    /// `None` lifts it.
    pub term: Option<(Instant, std::sync::Arc<str>)>,
}

/// The stored form. Its time starts at the entry's id, which is on the server's clock.
#[derive(Deserialize, Serialize)]
struct Entry {
    address: IpAddr,
    mode: String,
    milliseconds: u64,
    rule: Option<String>,
}

/// How far each kind's log has been read.
#[derive(Default)]
pub struct Log([Option<String>; 2]);

impl Log {
    /// Writes this instance's notices, then reads every instance's.
    pub async fn exchange(
        &mut self,
        redis: &Redis,
        connection: &mut MultiplexedConnection,
    ) -> RedisResult<()> {
        let key = |kind: Kind| format!("{}:log:{kind}", redis.prefix);
        for _ in 0..BATCH {
            let Some(Notice { subject, term }) = redis.outbox.lock().front().cloned() else {
                break;
            };
            let left = term.as_ref().map_or(Duration::ZERO, |(until, _)| {
                until.saturating_duration_since(Instant::now())
            });
            let (milliseconds, rule) =
                (left.as_millis() as u64, term.map(|(_, rule)| rule.to_string()));
            let entry = Entry {
                address: subject.address,
                mode: subject.mode.to_string(),
                milliseconds,
                rule,
            };
            let mut call = ANNOUNCE.key(key(subject.kind));
            call.arg(serde_json::to_string(&entry).unwrap_or_default())
                .arg(milliseconds)
                .arg(2 * sanctions::MAX_PER_KIND);
            call.invoke_async::<()>(connection).await?;
            redis.outbox.lock().pop_front();
        }
        let (seconds, micros): (u64, u64) = redis::cmd("TIME").query_async(connection).await?;
        for (&kind, last) in Kind::ALL.iter().zip(&mut self.0) {
            loop {
                let from = last.as_ref().map_or("-".to_owned(), |id| format!("({id}"));
                let mut read = redis::cmd("XRANGE");
                read.arg(key(kind)).arg(from).arg("+").arg("COUNT").arg(BATCH);
                let entries: Vec<(String, Vec<String>)> = read.query_async(connection).await?;
                for (id, fields) in &entries {
                    apply(kind, id, fields, seconds * 1_000 + micros / 1_000, &redis.memory);
                    *last = Some(id.clone());
                }
                if entries.len() < BATCH {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Applies one log entry to memory, unless it is unreadable or has ended.
fn apply(
    kind: Kind,
    id: &str,
    fields: &[String],
    server_milliseconds: u64,
    memory: &Memory,
) -> Option<()> {
    let entry: Entry = serde_json::from_str(fields.get(1)?).ok()?;
    let subject = Subject { kind, mode: entry.mode.parse().ok()?, address: entry.address };
    let written: u64 = id.split('-').next()?.parse().ok()?;
    let Some(rule) = entry.rule else {
        let age = server_milliseconds.saturating_sub(written).saturating_mul(1_000_000);
        memory.lift(subject, Moment(crate::clock::now().0.saturating_sub(age)));
        return Some(());
    };
    let left = Duration::from_millis(
        written.saturating_add(entry.milliseconds).checked_sub(server_milliseconds)?,
    );
    memory
        .sanctions
        .impose(Sanction { subject, span: left, rule: rule.into() }, crate::clock::now());
    Some(())
}
