//! Reading the fields of a log line that is JSON.

use serde_json::Value;

use super::record::Cause;

const NO_TIME: Cause = "its time is unreadable";

pub fn text<'v>(fields: &'v Value, key: &str) -> &'v str {
    fields[key].as_str().unwrap_or_default()
}

pub fn time(value: &Value) -> Result<jiff::Timestamp, Cause> {
    let from_seconds = || jiff::Timestamp::from_microsecond((value.as_f64()? * 1e6) as i64).ok();
    value.as_str().and_then(|text| text.parse().ok()).or_else(from_seconds).ok_or(NO_TIME)
}

pub fn status(value: &Value) -> Option<u16> {
    value.as_u64()?.try_into().ok()
}
