//! What the dashboard asks of the history.

use axum::extract::{RawQuery, State};
use axum::response::{Response, Result};
use http::StatusCode;
use serde_json::{Value, json};

use super::{address_in, parameter, words};
use crate::clock;
use crate::engine::reference::Reference;
use crate::gate::Gate;
use crate::history::findings::{self, SiegeFindings};
use crate::history::{Store, Summary, Topic, Who};
use crate::respond::plain;

const MAX_ROWS: usize = 100;
const MAX_VIOLATIONS: usize = 500;
const MAX_SIEGE_ROWS: usize = 8;

/// `/api/history?seconds=N`
pub async fn period(State(gate): State<Gate>, query: RawQuery) -> Result<Response> {
    let help = |_| plain(StatusCode::BAD_REQUEST, "ask for ?seconds=3600, for example");
    let seconds = parameter(&query, "seconds").parse().map_err(help)?;
    let summary = read(gate, move |store| store.summary(seconds, clock::time_of_day().seconds()));
    Ok(super::json(&describe(&summary.await?)))
}

/// `/api/find?text=REFERENCE_OR_ADDRESS`
pub async fn find(State(gate): State<Gate>, query: RawQuery) -> Result<Response> {
    let text = parameter(&query, "text");
    let (address, sought) = (address_in(&text), sought(&text));
    let finding = read(gate, move |store| store.find(&sought, clock::time_of_day())).await?;
    let help = "Give a reference of 12 letters and digits, or an IP address.";
    let mut answer = json!(finding.ok_or_else(|| plain(StatusCode::BAD_REQUEST, help))?);
    answer["address"] = json!(address);
    Ok(super::json(&answer))
}

/// The address or reference in pasted text. A word such as "notification" also reads as a reference.
pub fn sought(text: &str) -> String {
    let parts = words(text).flat_map(|word| word.split(':'));
    let reference = parts.filter(|word| word.parse::<Reference>().is_ok()).max_by_key(|word| {
        (word.contains(|letter: char| letter.is_ascii_digit()), !word.contains(char::is_lowercase))
    });
    address_in(text).map_or_else(|| reference.unwrap_or(text).to_owned(), |it| it.to_string())
}

async fn read<T: Send + 'static>(
    gate: Gate,
    query: impl FnOnce(&Store) -> rusqlite::Result<T> + Send + 'static,
) -> Result<T> {
    let work = move || gate.0.history.get().map(|history| history.read(query));
    let read = tokio::task::spawn_blocking(work).await.unwrap_or_else(|it| Some(Err(it.into())));
    let read = read.ok_or_else(|| plain(StatusCode::NOT_FOUND, "This gate keeps no history."))?;
    let unreadable = |error| format!("The history cannot be read: {error}");
    Ok(read.map_err(|error| plain(StatusCode::SERVICE_UNAVAILABLE, &unreadable(error)))?)
}

/// Who broke which line of robots.txt, the most often first.
fn violations(summary: &Summary) -> Vec<Value> {
    let rows = summary.totals.top(Topic::Violations, |counts| counts.requests);
    let broken = rows.into_iter().filter_map(|row| {
        let (line, text) = row.labels[1].strip_prefix("robots.txt line ")?.split_once(": ")?;
        let (name, line) = (&row.labels[0], line.parse::<u32>().ok()?);
        Some(json!({ "name": name, "line": line, "text": text, "requests": row.counts.requests }))
    });
    broken.take(MAX_VIOLATIONS).collect()
}

fn describe(summary: &Summary) -> Value {
    let (totals, all) = (&summary.totals, summary.totals.sum(Topic::Traffic));
    let mut costliest = findings::costliest(totals);
    costliest.iter_mut().for_each(|rows| rows.truncate(MAX_ROWS));
    let [crawlers, clients, urls] = costliest;
    let siege = |siege| {
        let mut siege = SiegeFindings::new(siege);
        for rows in [&mut siege.urls, &mut siege.networks, &mut siege.agents] {
            rows.truncate(MAX_SIEGE_ROWS);
        }
        siege
    };
    json!({
        "from": summary.from,
        "to": summary.to,
        "requests": all.requests,
        "stopped": all.stopped,
        "observed": totals.sum(Topic::Observed).stopped,
        "from_copies": totals.sum(Topic::Copies).requests,
        "who": totals.sum_by::<Who>(Topic::Traffic, 2),
        "who_order": Who::ALL,
        "wait_ms": totals.wait_ms(50).zip(totals.wait_ms(95)),
        "timeline": summary.timeline,
        "urls": urls,
        "clients": clients,
        "crawlers": crawlers,
        "violations": violations(summary),
        "sieges": summary.sieges.iter().rev().map(siege).collect::<Vec<_>>(),
    })
}
