//! Turning a log's lines into requests. Each line tells its own format, so a log may mix them.

mod combined;
mod fields;
mod haproxy;
mod json;
mod own_log;
mod template;
mod values;
mod w3c;
mod wrappers;

use serde_json::Value;

pub use self::own_log::Coverage;
pub use self::template::Template;
use self::wrappers::{Parts, Piece};
use super::record::{Cause, Record};

pub const MAX_LINE: usize = 128 << 10;
pub const TOO_LONG: Cause = "it is over 128 KiB";
pub const CUT_OFF: Cause = "it is cut off";
const UNKNOWN_FORMAT: Cause = "it is in no known format";
const UNCLEAR_CLIENT: Cause =
    "it has several addresses, and only --log-format can tell which is the client's";
const MAX_WRAPPERS: u8 = 6;

/// `None` for a line that is sound but no request of its own: a heading or a part.
type Parsed = Result<Option<Record>, Cause>;

/// Reads one log, and holds what its earlier lines have told.
#[derive(Default)]
pub struct Parser {
    /// From `--log-format`; it replaces all other formats.
    template: Option<Template>,
    columns: Option<w3c::Columns>,
    parts: Parts,
    last_time: combined::LastTime,
    /// Some servers leave out a header that was not sent, so only earlier lines can tell that
    /// from one that is never logged.
    logs_agents: bool,
    pub coverage: Coverage,
}

impl Parser {
    pub fn new(template: Option<Template>) -> Self {
        Self { template, ..Self::default() }
    }

    pub fn parse(&mut self, line: &str) -> Parsed {
        let parsed = self.unwrap(line, 0);
        self.logs_agents |= matches!(parsed, Ok(Some(_)));
        parsed
    }

    /// Whether the rest of a split line is still missing.
    pub fn is_within_line(&self) -> bool {
        !self.parts.is_empty()
    }

    fn unwrap(&mut self, line: &str, depth: u8) -> Parsed {
        let plain = wrappers::without_colours(line);
        let line = plain.trim();
        if line.is_empty() {
            return Ok(None);
        } else if depth > MAX_WRAPPERS {
            return Err(UNKNOWN_FORMAT);
        }
        let given = match self.template.as_ref().map(|template| template.parse(line)) {
            Some(Some(Ok(record))) => return Ok(Some(record)),
            Some(Some(Err(cause))) => Some(cause),
            Some(None) => Some("it does not fit --log-format"),
            None => None,
        };
        if line.starts_with('{') {
            return self.read_json(line, given, depth);
        }
        // Untrimmed, since a part may end in a space.
        if let Some(piece) = wrappers::cri(&plain) {
            return self.join(&piece, depth);
        }
        if let Some(inner) = wrappers::after_prefix(line) {
            return self.unwrap(inner, depth + 1);
        }
        let parsed = given.map_or_else(|| self.read_text(line), Err);
        match parsed {
            Err(cause) if given.is_some() || cause == UNKNOWN_FORMAT => {
                let inner = wrappers::after_possible_prefix(line).ok_or(cause)?;
                self.unwrap(inner, depth + 1)
            }
            parsed => parsed,
        }
    }

    fn join(&mut self, piece: &Piece, depth: u8) -> Parsed {
        self.parts.join(piece)?.map_or(Ok(None), |line| self.unwrap(&line, depth + 1))
    }

    fn read_json(&mut self, line: &str, given: Option<Cause>, depth: u8) -> Parsed {
        let object: Value =
            serde_json::from_str(line).map_err(|_| given.unwrap_or("it is broken JSON"))?;
        let parsed = match given {
            Some(cause) => Err(cause),
            None if own_log::fits(&object) => own_log::parse(&object, &mut self.coverage).map(Some),
            None => json::parse(&object, self.logs_agents).map(Some),
        };
        match (parsed, wrappers::in_json(&object)) {
            (Err(cause), Some(piece)) if given.is_some() || cause == fields::NO_REQUEST => {
                self.join(&piece, depth)
            }
            (parsed, _) => parsed,
        }
    }

    fn read_text(&mut self, line: &str) -> Parsed {
        if let Some(directive) = line.strip_prefix('#') {
            self.columns = w3c::Columns::declared_by(directive).or(self.columns.take());
            return Ok(None);
        }
        if let Some(columns) = &self.columns {
            return columns.parse(line).map(Some);
        }
        if let Some(object) = own_log::from_text(line) {
            return own_log::parse(&object, &mut self.coverage).map(Some);
        }
        template::parse_known(line)
            .or_else(|| combined::parse(line, &mut self.last_time, self.logs_agents))
            .or_else(|| haproxy::parse(line, self.logs_agents))
            .unwrap_or(Err(UNKNOWN_FORMAT))
            .map(Some)
    }
}
