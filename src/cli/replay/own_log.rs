//! crawlgate's own decision log, as text or JSON.

use serde_json::{Map, Value};

use super::fields::{status, text, time};
use super::record::{Cause, NO_USER_AGENT, Record};

/// `TIME [would] ACTION key=value ...`, with each value as in JSON. `None` if it is not that.
pub fn parse_text(line: &str) -> Option<Result<Option<Record>, Cause>> {
    let (time, rest) = line.split_once(' ').filter(|(time, _)| time.ends_with('Z'))?;
    let (action, mut rest) = rest.strip_prefix("would ").unwrap_or(rest).split_once(' ')?;
    let mut fields =
        Map::from_iter([("time".to_owned(), time.into()), ("action".to_owned(), action.into())]);
    while let Some((key, tail)) = rest.split_once('=') {
        let mut values = serde_json::Deserializer::from_str(tail).into_iter();
        fields.insert(key.trim().to_owned(), values.next()?.ok()?);
        rest = &tail[values.byte_offset()..];
    }
    fields.contains_key("ua").then(|| parse_fields(&fields.into()))
}

/// `None` for a line that repeats an earlier request.
pub fn parse_fields(fields: &Value) -> Result<Option<Record>, Cause> {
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
    record.status = status(&fields["status"]);
    let (host, bytes) = (text(fields, "host").to_owned(), fields["bytes"].as_u64());
    // Logs without sizes have a second line for a withheld response.
    let repeats = bytes.is_none() && fields["action"] == "withhold";
    Ok((!repeats).then(|| Record { host, bytes: bytes.unwrap_or(0), ..record }))
}
