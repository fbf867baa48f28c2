//! Adding to the store, and keeping it within its retention and size.

use foldhash::{HashMap, HashSet};
use rusqlite::{Connection, OptionalExtension, Result, TransactionBehavior, params};

use super::sampler::Sample;
use super::store::{DAY, HOUR, HOURS_KEPT, MINUTE, MINUTES_KEPT, SIEGE, Store, signed};
use super::summary::{SIEGE_GAP, SIEGE_ROWS};
use super::totals::{Row, Topic, Totals, key};
use crate::config::settings::Keep;
use crate::engine::net::networks;
use crate::engine::reference::Reference;
use crate::events::entry::Entry;

/// Each step, and the rows that a topic has in it before new ones must earn their place.
const STEPS: [(u64, usize); 3] = [(MINUTE, 16), (HOUR, 48), (DAY, 96)];
const BATCH_ROWS: usize = 1024;

/// What has happened since the last write.
pub struct Batch {
    pub second: u64,
    pub totals: Totals,
    pub siege: Totals,
    pub decisions: Vec<(Reference, Sample, Entry)>,
}

/// The labels that have rows in the current period of each step.
#[derive(Default)]
pub struct Admitted(HashMap<(u64, Topic), (u64, HashSet<u64>)>);

impl Batch {
    pub fn new(second: u64) -> Self {
        Self {
            second,
            totals: Totals::new(BATCH_ROWS),
            siege: Totals::new(BATCH_ROWS),
            decisions: Vec::new(),
        }
    }

    /// Moves another's totals here.
    pub fn take_from(&mut self, other: &mut Self) {
        self.totals.take_from(&mut other.totals);
        self.siege.take_from(&mut other.siege);
    }

    pub fn is_empty(&self) -> bool {
        self.totals.is_empty() && self.decisions.is_empty()
    }
}

impl Admitted {
    /// The fuller a topic is, the more a new row must weigh. So invented labels cannot fill the file,
    /// and a heavy client that comes late still gets a row.
    fn admits(&mut self, (step, free): (u64, usize), time: u64, row: &Row) -> bool {
        let (period, labels) = self.0.entry((step, row.topic)).or_default();
        if std::mem::replace(period, time) != time {
            labels.clear();
        }
        let weight = row.counts.requests + row.counts.site_us / 20_000;
        let bar = labels.len().checked_sub(free).map_or(0, |over| 1 + over * 4 / free);
        let is_admitted = labels.contains(&key(&row.labels)) || weight >> bar.min(63) > 0;
        if is_admitted {
            labels.insert(key(&row.labels));
        }
        is_admitted
    }
}

impl Store {
    /// All of the batch or nothing.
    pub fn write(&mut self, batch: &Batch, keep: Keep, admitted: &mut Admitted) -> Result<()> {
        let change = self.0.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut add = |totals: &Totals, step: (u64, usize), time: u64| {
            let is_kept = |row: &&Row| {
                !(keep.totals.is_zero() || (keep.clients.is_zero() && row.topic.holds_addresses()))
            };
            let mut rows: Vec<_> = totals.all().filter(is_kept).collect();
            rows.sort_unstable_by_key(|row| {
                std::cmp::Reverse((row.counts.site_us, row.counts.requests))
            });
            let mut others = Totals::new(0);
            for row in rows {
                match row.is_bounded() || admitted.admits(step, time, row) {
                    true => upsert(&change, step.0, time, row)?,
                    false => others.insert(row.topic as u64, Row::others(row.topic, row.counts)),
                }
            }
            others.all().try_for_each(|row| upsert(&change, step.0, time, row))
        };
        for step in STEPS {
            add(&batch.totals, step, batch.second - batch.second % step.0)?;
        }
        if !batch.siege.is_empty() && !keep.totals.is_zero() {
            add(&batch.siege, (SIEGE, SIEGE_ROWS / 4), extend_siege(&change, batch)?)?;
        }
        for (reference, sample, entry) in &batch.decisions {
            let client = entry.client.map(|client| networks::host_prefix(client).to_string());
            change
                .prepare_cached("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?, ?)")?
                .execute(params![
                    signed(reference.0),
                    entry.time.as_second(),
                    client,
                    *sample == Sample::Common,
                    entry.to_json(),
                ])?;
        }
        change.commit()
    }

    /// Deletes what is past its retention, and then what is least missed until the rest fits.
    pub fn prune(&self, keep: Keep, now: u64) -> Result<()> {
        let before = |seconds: u64| signed(now.saturating_sub(seconds));
        let (totals, clients) = (keep.totals.as_secs(), keep.clients.as_secs());
        for (step, kept) in
            [(MINUTE, MINUTES_KEPT), (HOUR, HOURS_KEPT), (DAY, totals), (SIEGE, totals)]
        {
            let end = if totals == 0 { i64::MAX } else { before(kept.min(totals) + step) };
            self.0
                .execute("DELETE FROM totals WHERE step = ? AND time < ?", [signed(step), end])?;
            let with_addresses = "DELETE FROM totals WHERE step = ? AND time < ? AND topic = ?";
            for topic in Topic::ALL.iter().filter(|topic| topic.holds_addresses()) {
                self.0.execute(
                    with_addresses,
                    params![signed(step), before(clients), topic.as_str()],
                )?;
            }
        }
        self.0.execute("DELETE FROM sieges WHERE start < ?", [before(totals)])?;
        self.0.execute(
            "DELETE FROM decisions WHERE is_common IN (0, 1) AND time < ?",
            [before(clients)],
        )?;
        self.fit(keep.bytes)
    }

    pub fn fit(&self, max_bytes: u64) -> Result<()> {
        let decisions = |is_common| {
            format!(
                "DELETE FROM decisions WHERE reference IN (SELECT reference FROM decisions WHERE is_common = {is_common} ORDER BY time LIMIT 200)"
            )
        };
        let totals = |step| {
            format!(
                "DELETE FROM totals WHERE step = {step} AND time = (SELECT min(time) FROM totals WHERE step = {step})"
            )
        };
        let is_too_large = || {
            let used = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size";
            Result::<bool>::Ok(
                self.0.prepare_cached(used)?.query_row([], |row| row.get::<_, i64>(0))?
                    > signed(max_bytes),
            )
        };
        if !is_too_large()? {
            return Ok(());
        }
        for oldest in
            [decisions(1), totals(MINUTE), decisions(0), totals(HOUR), totals(SIEGE), totals(DAY)]
        {
            while is_too_large()? && self.0.execute(&oldest, [])? > 0 {}
        }
        // It gives a row for each page that it frees.
        self.0.prepare("PRAGMA incremental_vacuum")?.query_map([], |_| Ok(()))?.collect()
    }
}

fn upsert(
    store: &Connection,
    step: u64,
    time: u64,
    Row { topic, labels: [a, b, c], counts, example }: &Row,
) -> Result<()> {
    let statement = "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests, bytes = bytes + excluded.bytes, site_us = site_us + excluded.site_us,
        stopped = stopped + excluded.stopped, stopped_bytes = stopped_bytes + excluded.stopped_bytes,
        verified = verified + excluded.verified, impostor = impostor + excluded.impostor";
    store.prepare_cached(statement)?.execute(params![
        signed(step),
        signed(time),
        topic.as_str(),
        a.as_str(),
        b.as_str(),
        c.as_str(),
        signed(counts.requests),
        signed(counts.bytes),
        signed(counts.site_us),
        signed(counts.stopped),
        signed(counts.stopped_bytes),
        signed(counts.verified),
        signed(counts.impostor),
        example,
    ])?;
    Ok(())
}

/// Gives the start of the siege that the batch belongs to, which another process may have noted.
fn extend_siege(store: &Connection, batch: &Batch) -> Result<u64> {
    let (second, requests) =
        (signed(batch.second), signed(batch.siege.sum(Topic::Traffic).requests));
    let last =
        "SELECT start FROM (SELECT * FROM sieges ORDER BY start DESC LIMIT 1) WHERE until >= ?";
    let start: Option<i64> =
        store.query_row(last, [second - signed(SIEGE_GAP)], |row| row.get(0)).optional()?;
    let start = start.unwrap_or(second - 1);
    store.execute(
        "INSERT INTO sieges VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET until = max(until, excluded.until), requests = requests + excluded.requests",
        [start, second, requests],
    )?;
    Ok(start as u64)
}
