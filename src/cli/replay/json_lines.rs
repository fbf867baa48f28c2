//! Caddy's and Traefik's JSON logs, and our own decision log in both its forms.

use serde_json::{Map, Value};

use super::record::{Cause, NO_USER_AGENT, Record};
use crate::engine::request::Known;
use crate::events::entry::WITHHOLD;

const NO_TIME: Cause = "its time is unreadable";

/// `None` for a line that repeats an earlier request. Traefik leaves out a header that was not
/// sent, so only `logs_agents`, from earlier lines, can tell that from one it does not log.
pub fn parse(line: &str, logs_agents: bool) -> Result<Option<Record>, Cause> {
    let fields: Value = serde_json::from_str(line).map_err(|_| "it is broken JSON")?;
    if fields["request"].is_object() {
        caddy(&fields).map(Some)
    } else if fields["RequestMethod"].is_string() {
        traefik(&fields, logs_agents).map(Some)
    } else if fields["action"].is_string() {
        own(&fields)
    } else {
        Err("it is JSON, but no request in Caddy's, Traefik's or crawlgate's form")
    }
}

/// `TIME [would] ACTION key=value ...`, with each value as in JSON. `None` if it is not that.
pub fn parse_own_text(line: &str) -> Option<Result<Option<Record>, Cause>> {
    let (time, rest) = line.split_once(' ').filter(|(time, _)| time.ends_with('Z'))?;
    let (action, mut rest) = rest.strip_prefix("would ").unwrap_or(rest).split_once(' ')?;
    let mut fields =
        Map::from_iter([("time".to_owned(), time.into()), ("action".to_owned(), action.into())]);
    while let Some((key, tail)) = rest.split_once('=') {
        let mut values = serde_json::Deserializer::from_str(tail).into_iter();
        fields.insert(key.trim().to_owned(), values.next()?.ok()?);
        rest = &tail[values.byte_offset()..];
    }
    fields.contains_key("ua").then(|| own(&fields.into()))
}

fn text<'v>(fields: &'v Value, key: &str) -> &'v str {
    fields[key].as_str().unwrap_or_default()
}

fn time(value: &Value) -> Result<jiff::Timestamp, Cause> {
    let from_seconds = || jiff::Timestamp::from_microsecond((value.as_f64()? * 1e6) as i64).ok();
    value.as_str().and_then(|text| text.parse().ok()).or_else(from_seconds).ok_or(NO_TIME)
}

fn caddy(fields: &Value) -> Result<Record, Cause> {
    let request = &fields["request"];
    let client = ["client_ip", "remote_ip", "remote_addr"]
        .iter()
        .find_map(|key| request[key].as_str())
        .unwrap_or_default();
    let mut record =
        Record::new(time(&fields["ts"])?, client, text(request, "method"), text(request, "uri"))?;
    // Caddy has read the forwarding header already if it names a client other than the peer.
    let resolved = request["remote_ip"].is_string() && client != text(request, "remote_ip");
    for (name, values) in request["headers"].as_object().ok_or(NO_USER_AGENT)? {
        if !(resolved && name == "X-Forwarded-For") {
            // Credentials are logged as an empty list.
            let values = values.as_array().into_iter().flatten().filter_map(Value::as_str);
            record.add_header(name, values.collect::<Vec<_>>().join(", ").as_bytes());
        }
    }
    let (host, https, bytes) = (
        text(request, "host").to_owned(),
        request["tls"].is_object(),
        fields["size"].as_u64().unwrap_or(0),
    );
    Ok(Record { host, https, bytes, known: Known::AllButCookies, ..record })
}

fn traefik(fields: &Value, logs_agents: bool) -> Result<Record, Cause> {
    if !logs_agents && fields["request_User-Agent"].is_null() {
        return Err(NO_USER_AGENT);
    }
    // With a proxy in front, this is the whole forwarding header.
    let client = text(fields, "ClientHost").rsplit(',').next().unwrap_or_default().trim();
    let mut record = Record::new(
        time(&fields["StartUTC"])?,
        client,
        text(fields, "RequestMethod"),
        text(fields, "RequestPath"),
    )?;
    for (key, value) in fields.as_object().into_iter().flatten() {
        // Traefik adds these two itself, and they say nothing about a proxy in front of it.
        let name = key
            .strip_prefix("request_")
            .filter(|name| !matches!(*name, "X-Real-Ip" | "X-Forwarded-For"));
        if let Some((name, value)) = name.zip(value.as_str().filter(|value| *value != "REDACTED")) {
            record.add_header(name, value.as_bytes());
        }
    }
    let (host, bytes) = (
        text(fields, "RequestHost").to_owned(),
        fields["DownstreamContentSize"].as_u64().unwrap_or(0),
    );
    Ok(Record { host, bytes, https: fields["RequestScheme"] == "https", ..record })
}

fn own(fields: &Value) -> Result<Option<Record>, Cause> {
    let mut record = Record::new(
        time(&fields["time"])?,
        text(fields, "client"),
        text(fields, "method"),
        text(fields, "path"),
    )?;
    record.add_header("user-agent", fields["ua"].as_str().ok_or(NO_USER_AGENT)?.as_bytes());
    record.add_header(
        "sec-fetch-dest",
        if fields["page_load"] == true { b"document" } else { b"empty" },
    );
    Ok((fields["action"] != WITHHOLD)
        .then(|| Record { host: text(fields, "host").to_owned(), ..record }))
}
