//! The combined format of nginx and Apache, with a leading virtual host or trailing fields too.

use std::net::IpAddr;

use http::header;

use super::record::{Cause, NO_USER_AGENT, Record};
use crate::engine::request::X_FORWARDED_FOR;

const UNKNOWN_FORMAT: Cause = "it is in no known format";
const CUT_OFF: Cause = "it is cut off";

pub fn parse(line: &str) -> Result<Record, Cause> {
    let (start, rest) = line.split_once(" [").ok_or(UNKNOWN_FORMAT)?;
    let (time, rest) = rest.split_once("] ").ok_or(UNKNOWN_FORMAT)?;
    let time = jiff::Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", time)
        .or_else(|_| time.parse())
        .map_err(|_| UNKNOWN_FORMAT)?;
    let fields: Vec<_> = start.split_whitespace().collect();
    let (host, client, user) = match fields[..] {
        [host, client, _, ref user @ ..] if client != "-" && !user.is_empty() => {
            (host, client, user)
        }
        [client, _, ref user @ ..] => ("", client, user),
        _ => return Err(UNKNOWN_FORMAT),
    };
    let (request, rest) = quoted(rest).ok_or(CUT_OFF)?;
    let request = String::from_utf8_lossy(&request);
    let (method, target) = request.split_once(' ').unwrap_or((&request, ""));
    let mut record = Record::new(
        time,
        client,
        method,
        target.rsplit_once(" HTTP/").map_or(target, |(target, _)| target),
    )?;
    if !host.is_empty() {
        host.trim_end_matches(':').clone_into(&mut record.host);
    }
    let (numbers, rest) = rest.split_at(rest.find('"').unwrap_or(rest.len()));
    record.status = numbers.split_whitespace().next().and_then(|status| status.parse().ok());
    record.bytes = numbers.split_whitespace().nth(1).ok_or(CUT_OFF)?.parse().unwrap_or(0);
    if rest.is_empty() {
        return Err(NO_USER_AGENT);
    }
    let (referer, rest) = quoted(rest).ok_or(CUT_OFF)?;
    let (agent, rest) = quoted(rest).ok_or(CUT_OFF)?;
    // nginx's stock format adds X-Forwarded-For.
    let is_addresses = |field: &Vec<u8>| {
        String::from_utf8_lossy(field)
            .split(',')
            .all(|entry| entry.trim().parse::<IpAddr>().is_ok())
    };
    let forwarded = quoted(rest).map(|(field, _)| field).filter(is_addresses).unwrap_or_default();
    let signed_in = if user == ["-"] || user.is_empty() { Vec::new() } else { b"Basic".to_vec() };
    for (name, value) in [
        (header::REFERER, referer),
        (header::USER_AGENT, agent),
        (X_FORWARDED_FOR.clone(), forwarded),
        (header::AUTHORIZATION, signed_in),
    ] {
        if !value.is_empty() && value != b"-" {
            record.add_header(name, &value);
        }
    }
    Ok(record)
}

/// The next field, with `\"`, `\\` and `\x22` undone, and what follows it.
fn quoted(text: &str) -> Option<(Vec<u8>, &str)> {
    let (mut rest, mut field) = (text.trim_start().strip_prefix('"')?, Vec::new());
    loop {
        let (plain, special) = rest.split_at(memchr::memchr2(b'"', b'\\', rest.as_bytes())?);
        field.extend_from_slice(plain.as_bytes());
        let hex = special
            .strip_prefix("\\x")
            .and_then(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
        let (byte, length) = match (special.as_bytes(), hex) {
            ([b'"', ..], _) => return Some((field, &special[1..])),
            (_, Some(byte)) => (byte, 4),
            ([_, byte @ (b'"' | b'\\'), ..], _) => (*byte, 2),
            _ => (b'\\', 1),
        };
        field.push(byte);
        rest = &special[length..];
    }
}
