//! Times, numbers, addresses and quoted text, as logs spell them.

use std::borrow::Cow;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde_json::Value;

use crate::cli::replay::record::Cause;

/// A JSON string or number as text; anything else is empty.
pub fn text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(number) => number.to_string().into(),
        _ => "".into(),
    }
}

/// A time without a zone is in UTC.
pub fn time(text: &str) -> Result<Timestamp, Cause> {
    let text = text.trim_matches(['[', ']']);
    let zoneless = || {
        let time = text.parse().or_else(|_| DateTime::strptime("%d/%b/%Y:%H:%M:%S%.f", text));
        TimeZone::UTC.to_timestamp(time.ok().filter(|_| text.contains(':'))?).ok()
    };
    (text.parse().ok())
        .or_else(|| Timestamp::strptime("%d/%b/%Y:%H:%M:%S%.f %z", text).ok())
        .or_else(|| since_epoch(text))
        .or_else(zoneless)
        .ok_or("its time is unreadable")
}

/// The unit is the one that gives a year from 1973 to 5138.
fn since_epoch(text: &str) -> Option<Timestamp> {
    let number: f64 = text.parse().ok()?;
    let mut seconds = [1.0, 1e3, 1e6, 1e9].into_iter().map(|per_second| number / per_second);
    let seconds = seconds.find(|seconds| (1e8..1e11).contains(seconds))?;
    Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok()
}

/// Caddy's encoders may write a size with a fraction or an exponent.
pub fn size(text: &str) -> u64 {
    text.parse().unwrap_or_else(|_| text.parse::<f64>().map_or(0, |size| size.round() as u64))
}

pub fn status(text: &str) -> Option<u16> {
    size(text).try_into().ok().filter(|status| (100..1000).contains(status))
}

/// `unit` is in seconds, and holds unless the text names its own. More than a day is no answer's time.
pub fn duration(text: &str, unit: f64) -> Option<Duration> {
    let units = [("ns", 1e-9), ("µs", 1e-6), ("us", 1e-6), ("ms", 1e-3), ("s", 1.0)];
    let named = units.iter().find_map(|(name, unit)| Some((text.strip_suffix(name)?, *unit)));
    let (number, unit) = named.unwrap_or((text, unit));
    let time = Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit).ok();
    time.filter(|time| time.as_secs() < 86_400)
}

/// A dotted name or `localhost`, with any port.
pub fn is_host(text: &str) -> bool {
    let (name, port) = text.split_once(':').unwrap_or((text, ""));
    (name.contains('.') || name == "localhost" || !port.is_empty())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte))
        && port.bytes().all(|byte| byte.is_ascii_digit())
}

/// The next field in quotes, unescaped, and what follows it.
pub fn quoted(text: &str) -> Option<(Cow<'_, str>, &str)> {
    let text = text.trim_start().strip_prefix('"')?;
    let end = closing_quote(text)?;
    Some((unescape(&text[..end]), &text[end + 1..]))
}

pub fn closing_quote(text: &str) -> Option<usize> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == b'"' {
            return Some(at);
        }
        at += 2;
    }
}

/// Undoes `\"`, `\\`, `\/` and `\x22`.
pub fn unescape(text: &str) -> Cow<'_, str> {
    if !text.contains('\\') {
        return text.into();
    }
    let (mut rest, mut field) = (text, Vec::new());
    while let Some((plain, escaped)) = rest.split_once('\\') {
        field.extend_from_slice(plain.as_bytes());
        let hex = escaped
            .strip_prefix('x')
            .and_then(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
        let (byte, length) = match (escaped.as_bytes(), hex) {
            (_, Some(byte)) => (byte, 3),
            ([byte @ (b'"' | b'\\' | b'/'), ..], _) => (*byte, 1),
            _ => (b'\\', 0),
        };
        field.push(byte);
        rest = &escaped[length..];
    }
    field.extend_from_slice(rest.as_bytes());
    String::from_utf8_lossy(&field).into_owned().into()
}

/// The method and target of `GET /path HTTP/1.1`.
pub fn request_line(line: &str) -> (&str, &str) {
    let (method, rest) = line.split_once(' ').unwrap_or((line, ""));
    let versioned = rest.rsplit_once(' ').filter(|(_, version)| version.starts_with("HTTP/"));
    (method, versioned.map_or(rest, |(target, _)| target))
}
