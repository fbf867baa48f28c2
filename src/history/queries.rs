//! Reading the store: the summary of a span, and the decisions behind a reference or an address.

use std::net::IpAddr;

use rusqlite::{OptionalExtension, Result, params};
use serde::Serialize;

use super::decision::Decision;
use super::signature::Signature;
use super::store::{DAY, HOUR, HOURS_KEPT, MINUTE, MINUTES_KEPT, SIEGE, Store, signed};
use super::summary::{MAX_SIEGES, MIN_SIEGE_REQUESTS, SIEGE_ROWS, Siege, Summary};
use super::totals::{Counts, Row, Topic, Totals, key};
use crate::engine::net::networks;
use crate::engine::reference::Reference;
use crate::engine::time::Moment;
use crate::events::entry::timestamp;

const MAX_DECISIONS: i64 = 20;
/// A siege is compared with the usual page loads of its first day, and of this long before.
const USUAL_SECONDS: u64 = 7 * DAY;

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
        let mut finest = if seconds <= MINUTES_KEPT - MINUTE {
            MINUTE
        } else if seconds <= HOURS_KEPT - HOUR {
            HOUR
        } else {
            DAY
        };
        // A full store gives up its finer steps first.
        let first = |step: u64| {
            let first = "SELECT min(time) FROM totals WHERE step = ?";
            self.0.query_row(first, [signed(step)], |row| {
                Ok(row.get::<_, Option<i64>>(0)?.map(|time| time as u64))
            })
        };
        for (step, coarser) in [(MINUTE, HOUR), (HOUR, DAY)] {
            let (own, other) =
                (first(step)?.unwrap_or(u64::MAX), first(coarser)?.unwrap_or(u64::MAX));
            if finest == step && own > start && other < own - own % coarser {
                finest = coarser;
            }
        }
        let from = start - start % finest;
        let bar = finest.max(if seconds > HOURS_KEPT - DAY {
            DAY.min(finest * 24)
        } else if seconds > 6 * HOUR {
            HOUR
        } else {
            MINUTE
        });
        let mut summary = Summary { from, to: now, ..Summary::new(bar) };

        let (hour, day) = (from.next_multiple_of(HOUR), from.next_multiple_of(DAY));
        for (step, from, until) in [(MINUTE, from, hour), (HOUR, hour, day), (DAY, day, u64::MAX)] {
            self.add_rows(&mut summary.totals, step, from, until)?;
        }
        let whole = from.next_multiple_of(bar);
        let mut traffic = self.0.prepare_cached(
            "SELECT time, a, c, requests, site_us FROM totals WHERE step = ? AND time = ? AND topic = 'traffic'",
        )?;
        let parts = (from..whole.min(now + 1)).step_by(finest as usize).map(|time| (finest, time));
        let earliest = first(bar)?.unwrap_or(u64::MAX);
        for (step, time) in
            parts.chain((whole.max(earliest)..=now).step_by(bar as usize).map(|time| (bar, time)))
        {
            let mut rows = traffic.query([signed(step), signed(time)])?;
            while let Some(row) = rows.next()? {
                let counts = Counts {
                    requests: number(row, 3)?,
                    site_us: number(row, 4)?,
                    ..Counts::default()
                };
                if let (Ok(action), Ok(who)) = (text(row, 1).parse(), text(row, 2).parse()) {
                    summary.timeline.add(time, action, who, &counts);
                }
            }
        }
        summary.sieges = self.sieges(from)?;
        summary.sieges.retain(Siege::has_swarm);
        Ok(summary)
    }

    /// The largest that ended after this second.
    fn sieges(&self, since: u64) -> Result<Vec<Siege>> {
        let mut spans = self.0.prepare(
            "SELECT * FROM (SELECT start, until FROM sieges WHERE until >= ? AND requests >= ? ORDER BY requests DESC LIMIT ?) ORDER BY start",
        )?;
        let bounds = [signed(since), signed(MIN_SIEGE_REQUESTS), MAX_SIEGES as i64];
        let sieges = spans.query_map(bounds, |row| {
            let (from, to, mut totals) =
                (number(row, 0)?, number(row, 1)?, Totals::new(2 * SIEGE_ROWS));
            self.add_rows(&mut totals, SIEGE, from, from + 1)?;
            let signature = Signature::new(&totals, &self.usual(from)?, true);
            Ok(signature.is_told(to.saturating_sub(from)).then_some(Siege {
                from,
                to,
                totals,
                signature,
            }))
        });
        sieges?.filter_map(Result::transpose).collect()
    }

    /// The traits of the usual page loads up to this second.
    fn usual(&self, until: u64) -> Result<Totals> {
        let mut usual = Totals::new(usize::MAX);
        let select = "SELECT * FROM totals WHERE step = ? AND time >= ? AND time < ? AND topic IN ('looks', 'paths')";
        self.add_selected(
            &mut usual,
            select,
            [DAY, until.saturating_sub(USUAL_SECONDS), until + 1],
        )?;
        Ok(usual)
    }

    fn add_rows(&self, totals: &mut Totals, step: u64, from: u64, until: u64) -> Result<()> {
        let select = "SELECT * FROM totals WHERE step = ? AND time >= ? AND time < ?";
        self.add_selected(totals, select, [step, from, until])
    }

    fn add_selected(&self, totals: &mut Totals, select: &str, bounds: [u64; 3]) -> Result<()> {
        let mut select = self.0.prepare_cached(select)?;
        let mut rows = select.query(bounds.map(signed))?;
        while let Some(row) = rows.next()? {
            let Ok(topic) = text(row, 2).parse::<Topic>() else { continue };
            let labels = [3, 4, 5].map(|column| text(row, column));
            let counts = Counts {
                requests: number(row, 6)?,
                bytes: number(row, 7)?,
                site_us: number(row, 8)?,
                stopped: number(row, 9)?,
                stopped_bytes: number(row, 10)?,
                verified: number(row, 11)?,
                impostor: number(row, 12)?,
            };
            let example = text(row, 13).to_owned();
            totals.insert(
                key((topic, labels)),
                Row { topic, labels: labels.map(Into::into), counts, example },
            );
        }
        Ok(())
    }

    /// `None` if the text is neither a reference nor an address.
    pub fn find(&self, asked: &str, now: Moment) -> Result<Option<Finding>> {
        let asked = asked.trim().trim_matches(['"', '\'', '[', ']']);
        let (entries, remark): (Vec<String>, _) = if let Ok(address) = asked.parse::<IpAddr>() {
            let client = networks::host_prefix(address.to_canonical()).to_string();
            let mut select = self.0.prepare(
                "SELECT entry FROM decisions WHERE client = ? ORDER BY time DESC LIMIT ?",
            )?;
            let entries = select.query_map(params![client, MAX_DECISIONS], |row| row.get(0))?;
            (entries.collect::<Result<_>>()?, format!("No refusal of {address} is stored."))
        } else if let Ok(reference) = asked.parse::<Reference>() {
            let select = "SELECT entry FROM decisions WHERE reference = ?";
            let entry =
                self.0.query_row(select, [signed(reference.0)], |row| row.get(0)).optional()?;
            let remark = format!(
                "No decision {reference} is stored. It would be from {:.0}. It may be mistyped, another \
                 instance's, past [history] keep_clients, or not written yet. In a flood, a refusal is sure \
                 to be stored only if the log shows it, and those go first at [history] megabytes.",
                timestamp(reference.made(now)),
            );
            (entry.into_iter().collect(), remark)
        } else {
            return Ok(None);
        };
        let decisions: Vec<_> = entries.iter().filter_map(|entry| Decision::new(entry)).collect();
        Ok(Some(Finding { remark: decisions.is_empty().then_some(remark), decisions }))
    }
}

fn number(row: &rusqlite::Row, column: usize) -> Result<u64> {
    row.get(column).map(|number: i64| number.max(0) as u64)
}

fn text<'r>(row: &'r rusqlite::Row, column: usize) -> &'r str {
    row.get_ref(column).ok().and_then(|value| value.as_str().ok()).unwrap_or_default()
}
