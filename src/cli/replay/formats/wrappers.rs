//! What container runtimes, syslog and log shippers put around a server's line.

use std::borrow::Cow;

use serde_json::Value;

use super::{MAX_LINE, TOO_LONG};
use crate::cli::replay::record::Cause;

/// Docker splits lines at this length.
const DOCKER_PART: usize = 16 << 10;

/// A line, or a part of one.
pub struct Piece<'a> {
    text: &'a str,
    is_stderr: bool,
    is_last: bool,
}

/// The start of a split line, for each of the two streams.
#[derive(Default)]
pub struct Parts([String; 2]);

impl Parts {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(String::is_empty)
    }

    /// The whole line, once its last piece is there.
    pub fn join(&mut self, piece: &Piece) -> Result<Option<String>, Cause> {
        let start = &mut self.0[usize::from(piece.is_stderr)];
        if start.len() <= MAX_LINE {
            start.push_str(piece.text);
        }
        match piece.is_last.then(|| std::mem::take(start)) {
            Some(line) if line.len() > MAX_LINE => Err(TOO_LONG),
            line => Ok(line),
        }
    }
}

pub fn without_colours(line: &str) -> Cow<'_, str> {
    if !line.contains('\x1b') {
        return line.into();
    }
    let mut pieces = line.split("\x1b[");
    let first = pieces.next();
    let rest = pieces.map(|piece| {
        piece.split_once(|end: char| end.is_ascii_alphabetic()).map_or("", |(_, text)| text)
    });
    first.into_iter().chain(rest).collect::<String>().into()
}

/// Kubernetes: `TIME stdout F text`, with `P` for a part.
pub fn cri(line: &str) -> Option<Piece<'_>> {
    let (stream, rest) = after_timestamp(line)?.split_once(' ')?;
    let (tag, text) = rest.split_once(' ').unwrap_or((rest, ""));
    (matches!(stream, "stdout" | "stderr") && matches!(tag, "F" | "P")).then_some(Piece {
        text,
        is_stderr: stream == "stderr",
        is_last: tag == "F",
    })
}

/// The line in the JSON of Docker, journald or a shipper.
pub fn in_json(object: &Value) -> Option<Piece<'_>> {
    let keys = ["log", "MESSAGE", "message", "textPayload", "line", "msg"];
    let text = keys.iter().find_map(|key| object[key].as_str())?;
    let is_part = object["CONTAINER_PARTIAL_MESSAGE"] == "true"
        || (object["log"].is_string() && text.len() == DOCKER_PART && !text.ends_with('\n'));
    Some(Piece { text, is_stderr: object["stream"] == "stderr", is_last: !is_part })
}

/// What follows a prefix that no server writes itself.
pub fn after_prefix(line: &str) -> Option<&str> {
    let (first, rest) = line.split_once(' ')?;
    let compose = || rest.trim_start().strip_prefix("| ");
    let kubectl = || first.starts_with("[pod/").then_some(rest);
    compose().or_else(kubectl).or_else(|| after_syslog(line))
}

/// What follows a time, as of `docker logs -t`, or any words before a JSON object.
pub fn after_possible_prefix(line: &str) -> Option<&str> {
    let json = || line.get(line.find('"')?.checked_sub(1)?..).filter(|rest| rest.starts_with('{'));
    after_timestamp(line).or_else(json)
}

fn after_timestamp(line: &str) -> Option<&str> {
    let is_time =
        matches!(line.as_bytes(), [b'0'..=b'9', _, _, _, b'-', _, _, b'-', _, _, b'T', ..]);
    is_time.then(|| after_word(line))?
}

fn after_word(text: &str) -> Option<&str> {
    Some(text.split_once(' ')?.1.trim_start())
}

/// RFC 5424; or `TIME [HOST] TAG: `, as of RFC 3164, rsyslog and journalctl.
fn after_syslog(line: &str) -> Option<&str> {
    let prioritised = line.strip_prefix('<').and_then(|rest| rest.split_once('>'));
    if let Some(header) = prioritised.and_then(|(_, rest)| rest.strip_prefix("1 ")) {
        let data = header.splitn(6, ' ').nth(5)?;
        let message = data.strip_prefix("- ").or_else(|| after_structured_data(data))?;
        return Some(message.trim_start_matches('\u{feff}'));
    }
    let line = prioritised.map_or(line, |(_, rest)| rest);
    let rest = after_timestamp(line).or_else(|| after_month_day_time(line))?;
    [Some(rest), after_word(rest)].into_iter().flatten().find_map(|rest| {
        let (tag, message) = rest.split_once(' ')?;
        (tag.ends_with(':') && !tag.ends_with("::") && !tag.contains('"')).then_some(message)
    })
}

fn after_month_day_time(line: &str) -> Option<&str> {
    let day = after_word(line).filter(|_| line.starts_with(char::is_alphabetic))?;
    let time = after_word(day)?;
    matches!(time.as_bytes(), [b'0'..=b'2', _, b':', _, _, b':', ..]).then(|| after_word(time))?
}

fn after_structured_data(data: &str) -> Option<&str> {
    let mut ends = data.match_indices("] ").map(|(at, _)| at);
    Some(&data[ends.find(|&at| !data[..at].ends_with('\\'))? + 2..])
}
