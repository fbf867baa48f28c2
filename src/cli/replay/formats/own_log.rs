//! crawlgate's own decision log, as text or JSON.

use serde_json::{Map, Value};

use super::values::{self, text};
use crate::cli::replay::record::{Cause, Record};

/// What a decision log shows of how much it leaves out.
#[derive(Default)]
pub struct Coverage {
    has_refused: bool,
    has_allowed: bool,
    has_dropped: bool,
}

impl Coverage {
    /// Why it is not all traffic.
    pub fn gap(&self) -> Option<&'static str> {
        let refusals =
            "it has no allowed request, and those are logged only with [log] decisions = \"all\"";
        let dropped = self.has_dropped.then_some("the gate dropped some of its lines");
        (self.has_refused && !self.has_allowed).then_some(refusals).or(dropped)
    }
}

/// `TIME [would] ACTION key=value ...`, with each value as in JSON. `None` if it is not that.
pub fn from_text(line: &str) -> Option<Value> {
    let (time, rest) = line.split_once(' ').filter(|(time, _)| time.ends_with('Z'))?;
    let (action, mut rest) = rest.strip_prefix("would ").unwrap_or(rest).split_once(' ')?;
    // Another time, as from `docker logs -t`, is no action.
    if !action.starts_with(char::is_alphabetic) {
        return None;
    }
    let mut fields =
        Map::from_iter([("time".to_owned(), time.into()), ("action".to_owned(), action.into())]);
    while let Some((key, tail)) = rest.split_once('=') {
        let mut values = serde_json::Deserializer::from_str(tail).into_iter();
        fields.insert(key.trim().to_owned(), values.next()?.ok()?);
        rest = &tail[values.byte_offset()..];
    }
    Some(fields.into()).filter(fits)
}

pub fn fits(object: &Value) -> bool {
    ["action", "ua", "path", "reason"].iter().all(|key| object[key].is_string())
}

pub fn parse(object: &Value, coverage: &mut Coverage) -> Result<Record, Cause> {
    let field = |key| text(&object[key]);
    let time = values::time(&field("time"))?;
    let mut record = Record::new(time, &field("client"), &field("method"), &field("path"))?;
    record.add_header("user-agent", field("ua").as_bytes());
    let destination = if object["page_load"] == true { "document" } else { "empty" };
    record.add_header("sec-fetch-dest", destination.as_bytes());
    coverage.has_allowed |= object["action"] == "allow";
    coverage.has_refused |= object["action"] != "allow";
    coverage.has_dropped |= object["dropped"].as_u64() > Some(0);
    Ok(Record {
        host: field("host").into_owned(),
        posing: object["posing"] == true,
        is_copy: object["copy"] == true,
        bytes: values::size(&field("bytes")),
        site_time: values::duration(&field("site_ms"), 1e-3).unwrap_or_default(),
        status: values::status(&field("status")),
        ..record
    })
}
