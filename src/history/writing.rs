//! Adding to the store, and keeping it within its retention and size.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, OptionalExtension, Result, TransactionBehavior, params_from_iter};

use super::observation::Observation;
use super::sampler::Sample;
use super::signature::{LASTING, UNPROVEN};
use super::store::{DAY, HOUR, HOURS_KEPT, MINUTE, MINUTES_KEPT, SIEGE, Store, number, signed};
use super::summary::{SIEGE_GAP, SIEGE_ROWS};
use super::totals::{Counts, Row, Topic, Totals, key};
use crate::config::settings::Keep;
use crate::engine::net::networks;
use crate::engine::reference::Reference;
use crate::engine::shield::InSiege;
use crate::events::entry::Entry;

/// Each step, and the rows that a topic has in it before new ones must earn their place.
const STEPS: [(u64, usize); 3] = [(MINUTE, 16), (HOUR, 48), (DAY, 96)];
/// The same for a day's usual browsers and paths. A rare one that has no row counts as never seen.
const USUAL_ROWS: usize = 256;

/// What has happened since the last write.
#[derive(Default)]
pub struct Batch {
    pub second: u64,
    pub totals: Totals,
    pub siege: Totals,
    /// Whether the shield has proven that siege. A limit that challenges proves nothing.
    pub is_proven: bool,
    /// The excess's page loads while no swarm is proven.
    pub unproven: Totals,
    /// The traits of a few other page loads, and how many those are.
    pub usual: Totals,
    pub studied: u64,
    pub decisions: Vec<(Reference, Sample, Entry)>,
}

/// The labels that have rows in the current period of each step.
#[derive(Default)]
pub struct Admitted(HashMap<(u64, Topic), (u64, HashSet<u64>)>);

impl Batch {
    pub fn new(second: u64) -> Self {
        Self { second, ..Self::default() }
    }

    /// Adds a request that is in no doubt.
    pub fn add(&mut self, seen: &Observation) {
        self.totals.add(seen);
        if seen.in_siege() != InSiege::No {
            self.siege.add_in_siege(seen);
        }
    }

    /// Moves another's totals here.
    pub fn take_from(&mut self, other: &mut Self) {
        self.totals.take_from(&mut other.totals);
        self.siege.take_from(&mut other.siege);
        self.unproven.take_from(&mut other.unproven);
        self.usual.take_from(&mut other.usual);
        self.is_proven |= std::mem::take(&mut other.is_proven);
        other.studied = 0;
    }

    pub fn is_empty(&self) -> bool {
        self.totals.is_empty() && self.unproven.is_empty() && self.decisions.is_empty()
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
            rows.sort_unstable_by_key(|row| Reverse((row.counts.site_us, row.counts.requests)));
            let mut others = Totals::new(0);
            for row in rows {
                match row.is_bounded() || admitted.admits(step, time, row) {
                    true => upsert(&change, step.0, time, row)?,
                    false => others.add_to_others(row.topic, row.counts),
                }
            }
            others.all().try_for_each(|row| upsert(&change, step.0, time, row))
        };
        for step in STEPS {
            add(&batch.totals, step, batch.second - batch.second % step.0)?;
        }
        if !keep.totals.is_zero() {
            match extend_siege(&change, batch)? {
                (siege, Some(start)) => add(siege, (SIEGE, SIEGE_ROWS / 4), start)?,
                (usual, None) => add(usual, (DAY, USUAL_ROWS), batch.second - batch.second % DAY)?,
            }
        }
        for (reference, sample, entry) in &batch.decisions {
            let client = entry.client.map(|client| networks::host_prefix(client).to_string());
            let (time, is_common) = (entry.time.as_second(), *sample == Sample::Common);
            change
                .prepare_cached("INSERT OR IGNORE INTO decisions VALUES (?, ?, ?, ?, ?)")?
                .execute((signed(reference.0), time, client, is_common, entry.to_json()))?;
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
            for topic in Topic::ALL.iter().filter(|topic| topic.holds_addresses()) {
                let delete = "DELETE FROM totals WHERE step = ? AND time < ? AND topic = ?";
                self.0.execute(delete, (signed(step), before(clients), topic.as_str()))?;
            }
            self.0
                .execute("DELETE FROM totals WHERE step = ? AND time < ?", [signed(step), end])?;
        }
        self.0.execute("DELETE FROM sieges WHERE start < ?", [before(totals)])?;
        let delete = "DELETE FROM decisions WHERE is_common IN (0, 1) AND time < ?";
        self.0.execute(delete, [before(clients)])?;
        self.fit(keep.bytes)
    }

    pub fn fit(&self, max_bytes: u64) -> Result<()> {
        let is_over = |pages: &str| {
            let size = format!(
                "SELECT ({pages}) * page_size > ? FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
            );
            self.0
                .prepare_cached(&size)?
                .query_row([signed(max_bytes)], |row| row.get::<_, bool>(0))
        };
        if !is_over("page_count")? {
            return Ok(());
        }
        let decisions = "DELETE FROM decisions WHERE reference IN (SELECT reference FROM decisions WHERE is_common = ? ORDER BY time LIMIT 200)";
        let totals = "DELETE FROM totals WHERE step = ?1 AND time = (SELECT min(time) FROM totals WHERE step = ?1)";
        let first = [(decisions, 1), (totals, MINUTE), (decisions, 0)];
        for (oldest, of) in first.into_iter().chain([HOUR, SIEGE, DAY].map(|step| (totals, step))) {
            while is_over("page_count - freelist_count")?
                && self.0.execute(oldest, [signed(of)])? > 0
            {}
        }
        // It gives a row for each page that it frees.
        self.0.pragma_query(None, "incremental_vacuum", |_| Ok(()))?;
        self.checkpoint()
    }
}

fn upsert(store: &Connection, step: u64, time: u64, row: &Row) -> Result<()> {
    let statement = "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests, bytes = bytes + excluded.bytes, site_us = site_us + excluded.site_us,
        stopped = stopped + excluded.stopped, stopped_bytes = stopped_bytes + excluded.stopped_bytes,
        verified = verified + excluded.verified, impostor = impostor + excluded.impostor";
    let Counts { requests, bytes, site_us, stopped, stopped_bytes, verified, impostor } =
        row.counts;
    let figures = [requests, bytes, site_us, stopped, stopped_bytes, verified, impostor];
    let number = |number| ValueRef::Integer(signed(number));
    let labels = row.labels.iter().map(|label| label.as_str().into());
    let key = [number(step), number(time), row.topic.as_str().into()].into_iter().chain(labels);
    let values = key.chain(figures.map(number)).chain([row.example.as_str().into()]);
    store.prepare_cached(statement)?.execute(params_from_iter(values)).map(drop)
}

/// The start and end of the latest siege, which another process may have noted, and whether it is proven.
fn last_siege(store: &Connection) -> Result<Option<(u64, u64, bool)>> {
    let last = "SELECT start, until, NOT EXISTS (SELECT 1 FROM totals WHERE step = ? AND time = start AND topic = ? AND a = ?)
        FROM sieges ORDER BY start DESC LIMIT 1";
    let read = |row: &rusqlite::Row| Ok((number(row, 0)?, number(row, 1)?, row.get(2)?));
    let unproven = (signed(SIEGE), Topic::Proof.as_str(), UNPROVEN);
    store.prepare_cached(last)?.query_row(unproven, read).optional()
}

/// Gives the batch's totals that belong to a siege, with its start; or else its usual page loads.
fn extend_siege<'b>(store: &Connection, batch: &'b Batch) -> Result<(&'b Totals, Option<u64>)> {
    let last = last_siege(store)?;
    let open = last.filter(|(_, until, _)| until + SIEGE_GAP >= batch.second);
    let is_proven = !batch.siege.is_empty() || open.is_some_and(|(.., is_proven)| is_proven);
    let totals = if is_proven { &batch.siege } else { &batch.unproven };
    if totals.is_empty() {
        // While a siege lasts, part of it passes for usual.
        return Ok((if open.is_some() { totals } else { &batch.usual }, None));
    }
    let continued = open.filter(|open| open.2 == is_proven);
    // Excess that did not last is forgotten when the next siege begins.
    if let (None, Some((start, until, false))) = (continued, last)
        && until < start + LASTING
    {
        store.execute("DELETE FROM sieges WHERE start = ?", [signed(start)])?;
        let delete = "DELETE FROM totals WHERE step = ? AND time = ?";
        store.execute(delete, [SIEGE, start].map(signed))?;
    }
    let start = continued.map_or_else(|| batch.second - 1, |open| open.0);
    store.execute(
        "INSERT INTO sieges VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET until = max(until, excluded.until), requests = requests + excluded.requests",
        [start, batch.second, totals.sum(Topic::Traffic).requests].map(signed),
    )?;
    Ok((totals, Some(start)))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::super::observation::{Observation, Who};
    use super::*;
    use crate::engine::agent::Class;
    use crate::engine::decide::Verdict;
    use crate::engine::shield::InSiege;

    const FLEET: &str = "Mozilla/5.0 (Windows) Chrome/139";

    fn with_seen<T>(agent: &str, siege: InSiege, then: impl FnOnce(&Observation) -> T) -> T {
        then(&Observation {
            verdict: &Verdict::allowing(Class::Browser),
            target: b"/",
            agent: agent.as_bytes(),
            bytes: 0,
            site_time: Duration::from_millis(if agent == FLEET { 40 } else { 10 }),
            is_copy: false,
            page_time: None,
            siege,
            is_page_load: true,
            fate: None,
            is_shown_whole: false,
        })
    }

    /// Writes so many page loads of each kind at this second.
    fn write(store: &mut Store, second: u64, loads: &[(u64, &str, InSiege)]) {
        let mut batch = Batch::new(second);
        for &(count, agent, siege) in loads {
            (0..count).for_each(|_| {
                with_seen(agent, siege, |seen| {
                    batch.totals.add(seen);
                    match siege {
                        InSiege::No => batch.usual.add_traits(seen),
                        InSiege::Doubted => batch.unproven.add_in_siege(seen),
                        _ => batch.siege.add_in_siege(seen),
                    }
                })
            });
        }
        let keep = Keep { totals: Duration::MAX, clients: Duration::MAX, bytes: u64::MAX };
        store.write(&batch, keep, &mut Admitted::default()).unwrap();
    }

    #[test]
    fn a_fleet_that_takes_a_fifth_of_the_sites_time_is_told_of_for_weeks() {
        let mut store = Store::in_memory().unwrap();
        for day in 1..=30 {
            let fleet = if day < 8 { 10 } else { 250 };
            let people = if (15..18).contains(&day) { 12_000 } else { 4000 };
            write(
                &mut store,
                day * DAY,
                &[(people, "Mozilla/5.0 Firefox/140", InSiege::No), (fleet, FLEET, InSiege::No)],
            );
        }
        let sieges = store.summary(HOUR, 30 * DAY + 2 * HOUR).unwrap().sieges;
        let [siege] = &sieges[..] else { panic!("{}", sieges.len()) };
        let signature = &siege.signature;
        assert_eq!((siege.from, signature.proven, signature.takes), (8 * DAY, false, Some(0.2)));
        assert_eq!(signature.traits[0].words, "Chrome 139 on Windows");
    }

    #[test]
    fn a_history_that_begins_in_a_swarm_has_its_signature() {
        let mut store = Store::in_memory().unwrap();
        write(&mut store, DAY + 5000, &[(100, "Mozilla/5.0 Chrome/139", InSiege::No)]);
        write(&mut store, DAY + 5030, &[(100, "Mozilla/5.0 Chrome/139", InSiege::Swarm)]);
        let rule =
            store.summary(HOUR, DAY + 5060).unwrap().sieges.remove(0).signature.rule.unwrap();
        assert!(rule.toml.contains("\nagents = [\"Chrome/139\"]\n"), "{}", rule.toml);
        assert_eq!(rule.meets_usual, None);
    }

    #[test]
    fn browsers_that_may_be_a_swarm_are_not_called_people() {
        use InSiege::{Bystander, Doubted, No};
        for (siege, is_copy, who) in [
            (Doubted, false, Who::Unproven),
            (Bystander, true, Who::Unproven),
            (Bystander, false, Who::People),
            (No, true, Who::People),
        ] {
            with_seen(FLEET, siege, |&seen| assert_eq!(Observation { is_copy, ..seen }.who(), who));
        }
    }

    #[test]
    fn larger_crowds_do_not_push_a_proven_siege_out() {
        let mut store = Store::in_memory().unwrap();
        write(&mut store, DAY, &[(60, FLEET, InSiege::Swarm)]);
        for second in (0..60).flat_map(|crowd| (1..23).map(move |n| 100 + crowd * 800 + n * 30)) {
            write(&mut store, DAY + second, &[(4, "", InSiege::Doubted)]);
        }
        let sieges = store.summary(DAY, 2 * DAY - HOUR).unwrap().sieges;
        assert_eq!(Vec::from_iter(sieges.iter().map(|it| it.signature.proven)), [true]);
    }

    #[test]
    fn excess_is_told_of_once_it_lasts_and_is_kept_apart_from_a_proven_swarm() {
        let mut store = Store::in_memory().unwrap();
        for second in (0..1500).step_by(10) {
            let fleet = match second {
                200..300 | 400..1100 => (10, FLEET, InSiege::Doubted),
                1100..1200 => (10, FLEET, InSiege::Swarm),
                _ => (0, FLEET, InSiege::No),
            };
            write(&mut store, DAY + second, &[(1, "Mozilla/5.0 Firefox/140", InSiege::No), fleet]);
        }
        let sieges = store.summary(HOUR, DAY + 1500).unwrap().sieges;
        let starts: Vec<_> = sieges.iter().map(|it| (it.from - DAY, it.signature.proven)).collect();
        assert_eq!(starts, [(399, false), (1099, true)]);
        for siege in sieges {
            assert_eq!(siege.signature.traits[0].words, "Chrome 139 on Windows");
            assert_eq!(siege.signature.rule.unwrap().meets_usual, Some(0.0));
        }
    }
}
