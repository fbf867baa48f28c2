//! Logs with a JSON object on each line: Caddy's, Traefik's and our own.

use serde_json::Value;

use super::fields::{status, text, time};
use super::record::{Cause, NO_USER_AGENT, Record};
use crate::engine::request::Known;

/// `None` for a line that repeats an earlier request. Traefik leaves out a header that was not
/// sent, so only `logs_agents`, from earlier lines, can tell that from one it does not log.
pub fn parse(line: &str, logs_agents: bool) -> Result<Option<Record>, Cause> {
    let fields: Value = serde_json::from_str(line).map_err(|_| "it is broken JSON")?;
    if fields["request"].is_object() {
        caddy(&fields).map(Some)
    } else if fields["RequestMethod"].is_string() {
        traefik(&fields, logs_agents).map(Some)
    } else if fields["action"].is_string() {
        super::own_log::parse_fields(&fields)
    } else {
        Err("it is JSON, but no request in Caddy's, Traefik's or crawlgate's form")
    }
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
    record.status = status(&fields["status"]);
    record.content_type = fields["resp_headers"]["Content-Type"][0].as_str().map(str::to_owned);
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
    record.status = status(&fields["DownstreamStatus"]);
    record.content_type = fields["downstream_Content-Type"].as_str().map(str::to_owned);
    Ok(Record { host, bytes, https: fields["RequestScheme"] == "https", ..record })
}
