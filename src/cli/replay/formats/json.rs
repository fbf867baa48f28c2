//! Logs with a JSON object on each line.

use serde_json::Value;

use super::fields::{Fields, Meaning, Role};
use super::values::{self, text};
use crate::cli::replay::record::{Cause, NO_USER_AGENT, Record};
use crate::engine::request::Known;

/// Keys under which shippers put a server's own object.
const ENVELOPES: [&str; 8] =
    ["jsonPayload", "json", "_source", "fields", "attributes", "data", "message", "log"];

pub fn parse(object: &Value, logs_agents: bool) -> Result<Record, Cause> {
    if object["request"].is_object() && !object["ts"].is_null() {
        return caddy(object);
    }
    let mut fields = Fields::default();
    collect(object, &mut String::new(), &mut fields);
    if object["RequestMethod"].is_string() {
        add_traefik_headers(object, &mut fields);
    }
    let inner = ENVELOPES.iter().map(|key| &object[key]);
    if let Some(w3c) = inner.chain([object]).find(|one| one["cs-uri-stem"].is_string()) {
        fields.unescape(w3c["s-ip"].is_string());
    }
    fields.record(logs_agents)
}

/// A nested key counts only by its whole path, so that `upstream.ip` is never taken for `ip`.
fn collect<'a>(object: &'a Value, path: &mut String, fields: &mut Fields<'a>) {
    let length = path.len();
    // No known name is as long, and reading long paths again for each key would be slow.
    for (key, value) in object.as_object().into_iter().flatten().filter(|_| length < 64) {
        if !(length == 0 && value.is_object() && ENVELOPES.contains(&key.as_str())) {
            path.push_str(key);
        }
        if value.is_object() {
            collect(value, path, fields);
        } else if let Some(meaning) = Meaning::of(path).filter(|_| value != "REDACTED") {
            let only =
                value.as_array().filter(|list| list.len() == 1 || meaning.role == Role::Agent);
            fields.add(meaning, text(only.and_then(|list| list.first()).unwrap_or(value)));
        }
        path.truncate(length);
    }
}

fn add_traefik_headers<'a>(object: &'a Value, fields: &mut Fields<'a>) {
    for (key, value) in object.as_object().into_iter().flatten() {
        // Traefik adds the first two itself, and they say nothing about a proxy in front of it.
        let name = key.strip_prefix("request_").filter(|name| {
            !matches!(*name, "X-Real-Ip" | "X-Forwarded-For" | "User-Agent" | "Referer")
        });
        if let Some(name) = name.and_then(|name| name.parse().ok()).filter(|_| value != "REDACTED")
        {
            fields.headers.push((name, text(value)));
        }
    }
}

/// Caddy logs every header, so that a missing one was not sent.
fn caddy(object: &Value) -> Result<Record, Cause> {
    let request = &object["request"];
    let client = ["client_ip", "remote_ip", "remote_addr"].map(|key| request[key].as_str());
    let client = client.into_iter().flatten().next().unwrap_or_default();
    let time = values::time(&text(&object["ts"]))?;
    let mut record = Record::new(time, client, &text(&request["method"]), &text(&request["uri"]))?;
    // Caddy has read the forwarding header already if it names a client other than the peer.
    let resolved = request["remote_ip"].as_str().is_some_and(|peer| peer != client);
    for (name, values) in request["headers"].as_object().ok_or(NO_USER_AGENT)? {
        if !(resolved && name == "X-Forwarded-For") {
            // Credentials are logged as an empty list.
            let values = values.as_array().into_iter().flatten().filter_map(Value::as_str);
            record.add_header(name, values.collect::<Vec<_>>().join(", ").as_bytes());
        }
    }
    Ok(Record {
        host: text(&request["host"]).into_owned(),
        https: request["tls"].is_object(),
        known: Known::AllButCookies,
        bytes: values::size(&text(&object["size"])),
        site_time: values::duration(&text(&object["duration"]), 1.0).unwrap_or_default(),
        status: values::status(&text(&object["status"])),
        content_type: object["resp_headers"]["Content-Type"][0].as_str().map(str::to_owned),
        ..record
    })
}
