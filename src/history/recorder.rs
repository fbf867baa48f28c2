//! Collecting finished requests in memory, and writing them out. No request waits for the store.

use std::collections::{BTreeMap, VecDeque};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use parking_lot::Mutex;

use super::observation::Observation;
use super::sampler::{Sample, Sampler};
use super::signature::STUDIED;
use super::store::{Error, FILE, MINUTE, Store, is_damage};
use super::totals::{Topic, Totals};
use super::writing::{Admitted, Batch};
use crate::clock;
use crate::config::settings::Keep;
use crate::data_dir::DataDir;
use crate::engine::shield::InSiege;
use crate::engine::time::Moment;
use crate::events::entry::Entry;
use crate::events::{Record, Throttle};

const SHARDS: usize = 8;
/// While the store fails, this many minutes stay apart, and this many decisions wait.
const MAX_UNWRITTEN: (usize, usize) = (15, 10_000);
const MAX_BYTES_IN_MEMORY: u64 = 8 << 20;
const PRUNE_SECONDS: u64 = 600;

/// One thread's batch, so that threads do not fight over cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Shard(Mutex<(Batch, Doubts)>);

/// Requests in doubt, added up both ways.
#[derive(Default)]
struct Doubts {
    as_crowd: Totals,
    as_swarm: Batch,
}

pub struct History {
    pub keep: Keep,
    shards: [Shard; SHARDS],
    sampler: Mutex<Sampler>,
    writer: Mutex<Writer>,
    /// Why the last write failed.
    pub failure: Mutex<Option<String>>,
}

#[derive(Default)]
struct Writer {
    disk: Disk,
    unwritten: VecDeque<Batch>,
    /// By their second.
    doubts: BTreeMap<u64, Doubts>,
    admitted: Admitted,
    pruned_at: u64,
}

#[derive(Default)]
struct Disk {
    /// `None` to keep the history in memory.
    folder: Option<DataDir>,
    store: Option<Store>,
}

impl History {
    pub fn new(folder: Option<DataDir>, mut keep: Keep) -> Self {
        if folder.is_none() {
            keep.bytes = keep.bytes.min(MAX_BYTES_IN_MEMORY);
        }
        let writer = Writer { disk: Disk { folder, store: None }, ..Writer::default() };
        Self {
            keep,
            shards: Default::default(),
            sampler: Sampler::new().into(),
            writer: writer.into(),
            failure: None.into(),
        }
    }

    pub fn note(&self, record: &Record, is_logged: bool) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static SHARD: usize = THREADS.fetch_add(1, Relaxed) % SHARDS);
        if record.is_follow_up() && !record.is_pass() {
            return;
        }
        let ((target, agent), verdict) = (record.target_and_agent(), &record.verdict);
        let seen = Observation {
            verdict,
            target,
            agent,
            bytes: record.bytes,
            site_time: record.work.or(record.site_time).unwrap_or_default(),
            is_copy: record.is_copy,
            fate: record.fate(),
            page_time: record.page_time(),
            siege: record.siege,
            is_page_load: record.page_load,
            is_shown_whole: false,
        };
        let (batch, doubts) = &mut *self.shards[SHARD.with(|shard| *shard)].0.lock();
        batch.is_proven |= record.siege.is_proven();
        // A request that passed a challenge counts nowhere else.
        if record.is_follow_up() {
            batch.totals.count_one(&seen, Topic::Passes, "");
            if seen.siege.is_proven() {
                batch.siege.count_one(&seen, Topic::Passes, "");
            }
            return;
        }
        if seen.siege == InSiege::Doubted {
            doubts.as_crowd.add(&seen);
            doubts.as_swarm.add(&Observation { siege: InSiege::Swarm, ..seen });
        } else {
            batch.add(&seen);
        }
        if seen.is_unproven() {
            batch.unproven.add_in_siege(&Observation { fate: None, page_time: None, ..seen });
        } else if batch.studied < STUDIED && seen.is_usual() {
            batch.studied += 1;
            batch.usual.add_traits(&seen);
        }
        if verdict.is_refusal()
            && !self.keep.clients.is_zero()
            && batch.decisions.len() < MAX_UNWRITTEN.1
        {
            let now = clock::now();
            let sample = self.sampler.lock().take(&seen, is_logged, now);
            batch
                .decisions
                .extend(sample.map(|sample| (verdict.reference, sample, Entry::new(record, now))));
        }
    }

    /// Writes what has been noted. What fails is kept for the next time. It blocks.
    pub fn flush(&self) {
        self.flush_at(clock::time_of_day);
    }

    /// The same, by another clock. It is read under the writer's lock, so batches keep their order.
    pub fn flush_at(&self, now: impl FnOnce() -> Moment) {
        self.write_out(now, InSiege::DOUBT_SECONDS);
    }

    fn write_out(&self, now: impl FnOnce() -> Moment, doubt_seconds: u64) {
        static FAULTS: Throttle = Throttle::new(Duration::from_secs(600), 1);
        let writer = &mut *self.writer.lock();
        let now = now();
        let (second, unwritten) = (now.seconds(), &mut writer.unwritten);
        let is_new = |last: &Batch| {
            last.second / MINUTE != second / MINUTE && unwritten.len() < MAX_UNWRITTEN.0
        };
        if unwritten.back().is_none_or(is_new) {
            unwritten.push_back(Batch::new(second));
        }
        let waiting: usize = unwritten.iter().map(|batch| batch.decisions.len()).sum();
        let has_room =
            |sample: Sample| waiting < MAX_UNWRITTEN.1 / if sample == Sample::Rare { 1 } else { 2 };
        if let Some(batch) = unwritten.back_mut() {
            let held = writer.doubts.entry(second).or_default();
            for shard in &self.shards {
                let (shard, doubted) = &mut *shard.0.lock();
                held.as_crowd.take_from(&mut doubted.as_crowd);
                held.as_swarm.take_from(&mut doubted.as_swarm);
                batch.take_from(shard);
                batch.decisions.extend(shard.decisions.drain(..).filter(|it| has_room(it.1)));
            }
            let is_proven = std::mem::take(&mut batch.is_proven);
            writer.doubts.retain(|&since, held| {
                let is_due = second.abs_diff(since) >= doubt_seconds;
                if is_proven {
                    batch.take_from(&mut held.as_swarm);
                } else if is_due {
                    batch.totals.take_from(&mut held.as_crowd);
                }
                !is_proven && !is_due
            });
        }
        let failure = writer.write(self.keep, second).err().map(|error| error.to_string());
        if let Some(failure) = failure.as_ref().filter(|_| FAULTS.admits(now)) {
            tracing::warn!("cannot write {FILE}, so what is new waits in memory: {failure}");
        }
        *self.failure.lock() = failure;
    }

    /// Asks the store, once all that has been noted and is not in doubt is in it. It blocks.
    pub fn read<T>(&self, query: impl FnOnce(&Store) -> rusqlite::Result<T>) -> Result<T, Error> {
        self.flush();
        self.writer.lock().disk.with_store(|store| query(store))
    }

    /// Writes the rest, and leaves one file that needs no recovery.
    pub fn close(&self) {
        self.write_out(clock::time_of_day, 0);
        let writer = &mut *self.writer.lock();
        writer.disk.store = None;
        let lost: u64 =
            writer.unwritten.drain(..).map(|batch| batch.totals.sum(Topic::Traffic).requests).sum();
        if let Some(failure) = self.failure.lock().as_ref().filter(|_| lost > 0) {
            tracing::error!(
                "the history of {lost} requests is lost, as {FILE} cannot be written: {failure}"
            );
        }
    }
}

impl Writer {
    fn write(&mut self, keep: Keep, now: u64) -> Result<(), Error> {
        let Self { disk, unwritten, admitted, .. } = self;
        let spans = [keep.clients, keep.totals].into_iter().filter(|span| !span.is_zero());
        let is_due = now.abs_diff(self.pruned_at)
            >= spans.fold(PRUNE_SECONDS, |least, span| least.min(span.as_secs()));
        unwritten.retain(|batch| !batch.is_empty());
        disk.with_store(|store| {
            if is_due {
                store.prune(keep, now)?;
            }
            while let Some(batch) = unwritten.front() {
                store.write(batch, keep, admitted)?;
                unwritten.pop_front();
                store.fit(keep.bytes)?;
            }
            Ok(())
        })?;
        if is_due {
            self.pruned_at = now;
            let before = now.saturating_sub(keep.clients.as_secs());
            disk.folder.iter().for_each(|folder| folder.forget_damaged(FILE, before));
        }
        Ok(())
    }
}

impl Disk {
    /// Opens the store if need be, and replaces one that turns out to be gone or damaged.
    fn with_store<T>(
        &mut self,
        work: impl FnOnce(&mut Store) -> rusqlite::Result<T>,
    ) -> Result<T, Error> {
        let is_adrift =
            |store: &mut Store| self.folder.as_ref().is_some_and(|it| store.is_adrift(it));
        if let Some(old) = self.store.take_if(is_adrift) {
            tracing::warn!("{FILE} was deleted or replaced, and is opened anew");
            // Its log must not be taken for the next file's.
            let _ = old.checkpoint();
        }
        let store = match &mut self.store {
            Some(store) => store,
            none => none.insert(self.folder.as_ref().map_or_else(Store::in_memory, Store::open)?),
        };
        let result = work(store);
        if let Some(folder) = self.folder.as_ref().filter(|_| result.as_ref().is_err_and(is_damage))
        {
            self.store = None;
            self.store = Some(Store::rescue(folder)?);
        }
        Ok(result?)
    }
}
