//! What the dashboard asks of the history.

use axum::body::Body;
use axum::extract::{RawQuery, State};
use http::{Response, StatusCode};
use serde_json::{Value, json};

use super::{address_in, parameter, words};
use crate::engine::reference::Reference;
use crate::gate::Gate;
use crate::history::findings::{self, Row, SiegeFindings};
use crate::history::{Counts, Store, Summary, Topic, Who};
use crate::{clock, respond};

const MAX_ROWS: usize = 100;
const MAX_VIOLATIONS: usize = 500;
const MAX_SIEGE_ROWS: usize = 8;

/// `/api/history?seconds=N`
pub async fn period(State(gate): State<Gate>, query: RawQuery) -> Response<Body> {
    let Ok(seconds) = parameter(&query, "seconds").parse() else {
        return respond::plain(StatusCode::BAD_REQUEST, "ask for ?seconds=3600, for example");
    };
    match read(gate, move |store| store.summary(seconds, clock::time_of_day().seconds())).await {
        Ok(summary) => super::json(&describe(&summary)),
        Err((status, text)) => respond::plain(status, &text),
    }
}

/// `/api/find?text=REFERENCE_OR_ADDRESS`
pub async fn find(State(gate): State<Gate>, query: RawQuery) -> Response<Body> {
    let text = parameter(&query, "text");
    let (address, sought) = (address_in(&text), sought(&text));
    match read(gate, move |store| store.find(&sought, clock::time_of_day())).await {
        Ok(Some(finding)) => {
            let mut answer = json!(finding);
            answer["address"] = json!(address);
            super::json(&answer)
        }
        Ok(None) => respond::plain(
            StatusCode::BAD_REQUEST,
            "Give a reference of 12 letters and digits, or an IP address.",
        ),
        Err((status, text)) => respond::plain(status, &text),
    }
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
) -> Result<T, (StatusCode, String)> {
    let work = move || gate.0.history.get().map(|history| history.read(query));
    match tokio::task::spawn_blocking(work).await.unwrap_or_else(|error| Some(Err(error.into()))) {
        Some(answer) => answer.map_err(|error| {
            (StatusCode::SERVICE_UNAVAILABLE, format!("The history cannot be read: {error}"))
        }),
        None => Err((StatusCode::NOT_FOUND, "This gate keeps no history.".to_owned())),
    }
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
    let first = |mut rows: Vec<Row>| {
        rows.truncate(MAX_ROWS);
        rows
    };
    let siege = |siege| {
        let mut siege = SiegeFindings::new(siege);
        for rows in [&mut siege.urls, &mut siege.networks, &mut siege.agents] {
            rows.truncate(MAX_SIEGE_ROWS);
        }
        siege
    };
    let who: std::collections::BTreeMap<Who, Counts> = totals.traffic_by(2);
    json!({
        "from": summary.from,
        "to": summary.to,
        "requests": all.requests,
        "stopped": all.stopped,
        "observed": totals.sum(Topic::Observed).stopped,
        "from_copies": totals.sum(Topic::Copies).requests,
        "who": who,
        "who_order": Who::ALL,
        "wait_ms": totals.wait_ms(50).zip(totals.wait_ms(95)),
        "timeline": summary.timeline,
        "urls": first(findings::urls(totals)),
        "clients": first(findings::clients(totals)),
        "crawlers": first(findings::crawlers(totals)),
        "violations": violations(summary),
        "sieges": summary.sieges.iter().rev().map(siege).collect::<Vec<_>>(),
    })
}
