//! HAProxy's `option httplog`. It does not name the headers that it captures, so their shapes tell.

use http::header;

use super::values::{self, is_host, quoted};
use super::{CUT_OFF, UNCLEAR_CLIENT};
use crate::cli::replay::record::{Cause, NO_USER_AGENT, Record, address};
use crate::engine::net::networks::is_private;

const UNCLEAR_AGENT: Cause = "only --log-format can tell which captured header is the User-Agent";

/// `CLIENT:PORT [TIME] FRONTEND BACKEND TIMERS STATUS BYTES ... {REQUEST|HEADERS} {...} "REQUEST"`
pub fn parse(line: &str, logs_agents: bool) -> Option<Result<Record, Cause>> {
    let (start, rest) = line.split_once(" [")?;
    let (time, rest) = rest.split_once("] ")?;
    let (client, _port) = start.rsplit(' ').next()?.rsplit_once(':')?;
    let words: Vec<_> = rest.splitn(6, ' ').collect();
    let [_, _, timers, status, bytes, rest] = words[..] else { return None };
    let [_, _, _, response, _] = timers.split('/').collect::<Vec<_>>()[..] else { return None };
    let read = || {
        let (middle, request) = rest.split_at(rest.find('"').ok_or(CUT_OFF)?);
        let (request, _) = quoted(request).ok_or(CUT_OFF)?;
        let (method, target) = values::request_line(&request);
        let mut record = Record::new(values::time(time)?, client, method, target)?;
        let captured = middle.split_once('{').and_then(|(_, rest)| rest.split_once('}'));
        add_captured(&mut record, captured.ok_or(NO_USER_AGENT)?.0, logs_agents)?;
        Ok(Record {
            status: values::status(status),
            bytes: values::size(bytes),
            site_time: values::duration(response, 1e-3).unwrap_or_default(),
            ..record
        })
    };
    Some(read())
}

fn add_captured(record: &mut Record, captured: &str, logs_agents: bool) -> Result<(), Cause> {
    let (mut others, mut addresses, mut host) = (Vec::new(), Vec::new(), None);
    for value in captured.split('|').filter(|value| !value.is_empty()) {
        if value.split(',').all(|entry| address(entry.trim()).is_some()) {
            addresses.push(value);
        } else if value.starts_with("http://") || value.starts_with("https://") {
            record.add_header(header::REFERER, value.as_bytes());
        } else if is_host(value) && host.is_none() {
            host = Some(value);
        } else {
            others.push(value);
        }
    }
    let has_version = |value: &&str| {
        value.split('/').skip(1).any(|rest| rest.starts_with(|first: char| first.is_ascii_digit()))
    };
    // Until one has shown the shape of a User-Agent, a captured header may be any other.
    if others.len() > 1 || !logs_agents {
        others.retain(has_version);
    }
    match others[..] {
        [agent] => record.add_header(header::USER_AGENT, agent.as_bytes()),
        [] if logs_agents => {}
        [] => return Err(NO_USER_AGENT),
        _ => return Err(UNCLEAR_AGENT),
    }
    // Beside no host name, an address could be the Host as well as X-Forwarded-For.
    match (&addresses[..], host) {
        ([forwarded], Some(_)) => record.add_forwarded(forwarded),
        ([_, ..], _) if record.client.is_some_and(is_private) => return Err(UNCLEAR_CLIENT),
        _ => {}
    }
    if let Some(host) = host {
        host.clone_into(&mut record.host);
    }
    Ok(())
}
