//! Reading the store: the summary of a span, and the decisions behind a reference or an address.

use std::net::IpAddr;

use rusqlite::{Result, ToSql, params_from_iter};
use serde::Serialize;

use super::decision::Decision;
use super::signature::{LASTING, Signature, UNPROVEN};
use super::store::{DAY, HOUR, HOURS_KEPT, MINUTE, MINUTES_KEPT, SIEGE, Store, number, signed};
use super::summary::{MAX_SIEGES, MIN_SIEGE_REQUESTS, SIEGE_ROWS, Siege, Summary};
use super::totals::{Counts, Row, Topic, Totals};
use crate::engine::net::networks;
use crate::engine::reference::Reference;
use crate::engine::time::Moment;
use crate::events::entry::timestamp;

const MAX_DECISIONS: i64 = 20;
/// A siege is compared with the usual page loads of its first day, and of this long before.
const USUAL_SECONDS: u64 = 7 * DAY;
/// A fleet is found if it began no longer before a span. An older one has become the usual.
const FLEET_SECONDS: u64 = 56 * DAY;

#[derive(Serialize)]
pub struct Finding {
    /// Newest first.
    pub decisions: Vec<Decision>,
    /// Why there are none.
    pub remark: Option<String>,
}

impl Store {
    /// The last so many seconds. The start is rounded down to the minute, or further back to the hour or day.
    pub fn summary(&self, seconds: u64, now: u64) -> Result<Summary> {
        let _snapshot = self.0.unchecked_transaction()?;
        let start = now.saturating_sub(seconds);
        let steps = [(MINUTE, MINUTES_KEPT), (HOUR, HOURS_KEPT)];
        let mut finest =
            steps.iter().find(|(step, kept)| seconds <= kept - step).map_or(DAY, |it| it.0);
        // A full store gives up its finer steps first.
        for (step, coarser) in [(MINUTE, HOUR), (HOUR, DAY)] {
            let (own, other) = (self.first(step)?, self.first(coarser)?);
            if finest == step && own > start && other < own - own % coarser {
                finest = coarser;
            }
        }
        let from = start - start % finest;
        let bar = match finest {
            HOUR if seconds > HOURS_KEPT - DAY => DAY,
            MINUTE if seconds > 6 * HOUR => HOUR,
            _ => finest,
        };
        let mut summary = Summary { from, to: now, ..Summary::new(bar) };

        let (hour, day) = (from.next_multiple_of(HOUR), from.next_multiple_of(DAY));
        for (step, from, until) in [(MINUTE, from, hour), (HOUR, hour, day), (DAY, day, u64::MAX)] {
            self.each("time >= ? AND time < ?", &[step, from, until], |row| {
                summary.totals.extend([row])
            })?;
        }
        let whole = from.next_multiple_of(bar);
        let parts = (from..whole.min(now + 1)).step_by(finest as usize).map(|time| (finest, time));
        let bars =
            (whole.max(self.first(bar)?)..=now).step_by(bar as usize).map(|time| (bar, time));
        for (step, time) in parts.chain(bars) {
            self.each("time = ? AND topic = 'traffic'", &[step, time], |row| {
                if let (Ok(action), Ok(who)) = (row.labels[0].parse(), row.labels[2].parse()) {
                    summary.timeline.add(time, action, who, &row.counts);
                }
            })?;
        }
        summary.sieges = self.sieges(from)?;
        summary.sieges.retain(Siege::has_swarm);
        let earliest = (day.saturating_sub(FLEET_SECONDS + USUAL_SECONDS)).max(self.first(DAY)?);
        for time in (earliest..=now).step_by(DAY as usize) {
            self.each("time = ? AND topic = 'looks'", &[DAY, time], |row| {
                summary.days.entry(time).or_insert_with(|| Totals::new(usize::MAX)).extend([row]);
            })?;
        }
        summary.add_fleets();
        Ok(summary)
    }

    /// When the totals of this step begin; `u64::MAX` if there are none.
    fn first(&self, step: u64) -> Result<u64> {
        let mut first = self.0.prepare_cached("SELECT min(time) FROM totals WHERE step = ?")?;
        let time: Option<i64> = first.query_row([signed(step)], |row| row.get(0))?;
        Ok(time.map_or(u64::MAX, |time| time as u64))
    }

    /// Those that ended after this second: the proven before the others, and the largest of each.
    fn sieges(&self, since: u64) -> Result<Vec<Siege>> {
        let mut spans = self.0.prepare(
            "SELECT * FROM (SELECT start, until FROM sieges WHERE until >= ? AND requests >= ?
                ORDER BY EXISTS (SELECT 1 FROM totals WHERE step = ? AND time = start AND topic = 'proof' AND a = ?), requests DESC
                LIMIT ?) ORDER BY start",
        )?;
        let bounds =
            (signed(since), signed(MIN_SIEGE_REQUESTS), signed(SIEGE), UNPROVEN, MAX_SIEGES as i64);
        let mut young_until = u64::MAX;
        for step in [MINUTE, HOUR, DAY] {
            young_until = young_until.min(self.first(step)?.saturating_add(step + 2 * LASTING));
        }
        let mut usual = (u64::MAX, Totals::new(0));
        let sieges = spans.query_map(bounds, |row| {
            let (from, to) = (number(row, 0)?, number(row, 1)?);
            let mut totals = Totals::new(2 * SIEGE_ROWS);
            self.each("time = ?", &[SIEGE, from], |row| totals.extend([row]))?;
            let day = from - from % DAY;
            if usual.0 != day {
                usual = (day, Totals::new(usize::MAX));
                let week = [DAY, day.saturating_sub(USUAL_SECONDS), day];
                let traits = "time BETWEEN ? AND ? AND topic IN ('looks', 'paths')";
                self.each(traits, &week, |row| usual.1.extend([row]))?;
            }
            let mut signature = Signature::new(&totals, &usual.1, true);
            // A history that began in this swarm has taken it for the usual.
            if signature.proven && signature.traits.is_empty() && from < young_until {
                signature = Signature::new(&totals, &Totals::new(0), true);
            }
            let is_told = signature.is_told(to.saturating_sub(from));
            Ok(is_told.then_some(Siege { from, to, totals, signature }))
        });
        sieges?.filter_map(Result::transpose).collect()
    }

    /// Visits rows of totals. `bounds` is their step, and then the values for `condition`.
    fn each(&self, condition: &str, bounds: &[u64], mut visit: impl FnMut(Row)) -> Result<()> {
        let select = format!("SELECT * FROM totals WHERE step = ? AND {condition}");
        let mut select = self.0.prepare_cached(&select)?;
        let mut rows = select.query(params_from_iter(bounds.iter().copied().map(signed)))?;
        while let Some(row) = rows.next()? {
            let Ok(topic) = text(row, 2).parse::<Topic>() else { continue };
            let labels = [3, 4, 5].map(|column| text(row, column).into());
            let counts = Counts {
                requests: number(row, 6)?,
                bytes: number(row, 7)?,
                site_us: number(row, 8)?,
                stopped: number(row, 9)?,
                stopped_bytes: number(row, 10)?,
                verified: number(row, 11)?,
                impostor: number(row, 12)?,
            };
            visit(Row { topic, labels, counts, example: text(row, 13).to_owned() });
        }
        Ok(())
    }

    /// `None` if the text is neither a reference nor an address.
    pub fn find(&self, asked: &str, now: Moment) -> Result<Option<Finding>> {
        let asked = asked.trim().trim_matches(['"', '\'', '[', ']']);
        let stored = |column: &str, value: &dyn ToSql| -> Result<Vec<String>> {
            let select = format!(
                "SELECT entry FROM decisions WHERE {column} = ? ORDER BY time DESC LIMIT ?"
            );
            self.0.prepare(&select)?.query_map((value, MAX_DECISIONS), |row| row.get(0))?.collect()
        };
        let (entries, remark) = if let Ok(address) = asked.parse::<IpAddr>() {
            let client = networks::host_prefix(address.to_canonical()).to_string();
            (stored("client", &client)?, format!("No refusal of {address} is stored."))
        } else if let Ok(reference) = asked.parse::<Reference>() {
            let remark = format!(
                "No decision {reference} is stored. It would be from {:.0}. It may be mistyped, another \
                 instance's, past [history] keep_clients, or not written yet. In a flood, a refusal is sure \
                 to be stored only if the log shows it, and those go first at [history] megabytes.",
                timestamp(reference.made(now)),
            );
            (stored("reference", &signed(reference.0))?, remark)
        } else {
            return Ok(None);
        };
        let decisions: Vec<_> = entries.iter().filter_map(|entry| Decision::new(entry)).collect();
        Ok(Some(Finding { remark: decisions.is_empty().then_some(remark), decisions }))
    }
}

fn text<'r>(row: &'r rusqlite::Row, column: usize) -> &'r str {
    row.get_ref(column).ok().and_then(|value| value.as_str().ok()).unwrap_or_default()
}
