//! Configuration errors that say where, why and what to do.

use std::fmt;
use std::ops::Range;

use crate::engine::text::suggest;

/// Why a gate could not be built: the file, the line, the cause and a suggestion.
#[derive(Clone)]
pub struct Error(String);

impl Error {
    /// A second line of `message` is the suggestion.
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into().replacen('\n', "\n  help: ", 1))
    }

    pub(crate) fn at_line(self, file: &str, line: usize, text: &str) -> Self {
        // A URL's password must not reach the log.
        let masked = text
            .split_once("://")
            .and_then(|(start, rest)| Some(format!("{start}://…@{}", rest.rsplit_once('@')?.1)));
        let text = masked.as_deref().unwrap_or(text).trim();
        let text: String = text.chars().filter(|c| !c.is_control()).take(120).collect();
        let (cause, help) = self.0.split_at(self.0.find('\n').unwrap_or(self.0.len()));
        Self(format!("{file}:{line}: {cause}\n  {line} | {text}{help}"))
    }

    pub(crate) fn at(self, file: &str, text: &str, span: Range<usize>) -> Self {
        let line = text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        let quoted = text.lines().nth(line).unwrap_or_default();
        // Nor must `[notify] url`, all of which is a secret.
        let table = text.lines().take(line + 1).filter(|line| line.trim().starts_with('[')).last();
        let is_secret = table.into_iter().chain([quoted]).any(|line| line.contains("notify"));
        match quoted.split_once(['=', ':']).filter(|_| is_secret) {
            Some((key, _)) => self.at_line(file, line + 1, &format!("{key}…")),
            None => self.at_line(file, line + 1, quoted),
        }
    }

    pub(crate) fn from_toml(error: &toml::de::Error, file: &str, text: &str) -> Self {
        let message = error.message();
        let span = error.span().unwrap_or(0..0);
        let line_start =
            text.get(..span.start).and_then(|before| before.rfind('\n')).map_or(0, |at| at + 1);
        let line = text[line_start..].lines().next().unwrap_or_default();
        let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
        let message = match &quoted[..] {
            [key, known @ ..] if message.starts_with("unknown field") => {
                let help = match suggest::closest(key, known.iter().copied()) {
                    None if is_top_level(key) => "move it above the first [table]".to_owned(),
                    _ => suggest::choices(key, known),
                };
                format!("unknown key `{key}`\n{help}")
            }
            // The parser would quote the URL, which is a secret.
            _ if line.contains("notify") && message.contains("string \"") => {
                "`notify` is a table\nwrite notify.url = \"…\"".to_owned()
            }
            _ if message.contains('\n') => message.to_owned(),
            _ => format!("{message}\n{}", syntax_help(message, line)),
        };
        Self::new(message).at(file, text, span)
    }
}

/// Whether a key belongs outside any table: the schema knows it there, and not as a table.
fn is_top_level(key: &str) -> bool {
    let as_table = toml::from_str::<super::File>(&format!("{key} = {{}}"));
    as_table.is_err_and(|error| error.message().starts_with("invalid type"))
}

fn syntax_help(message: &str, line: &str) -> &'static str {
    match message {
        _ if line.contains(['“', '”', '‘', '’']) => {
            "replace the curly quotes with straight ones: \""
        }
        _ if line.contains('\r') => "save the file with LF or CRLF line ends",
        _ if line.starts_with("```") => "remove the Markdown code fence",
        _ if line.contains('\u{a0}') => "replace the no-break spaces with plain ones",
        _ if message.contains("map, expected a sequence") => {
            "repeated tables take double brackets: [[rule]]"
        }
        _ if message.contains("expected a sequence") => {
            "write a list in brackets: [\"one\", \"two\"]"
        }
        _ if message.contains("expected a boolean") => "write true or false, without quotes",
        _ if message.contains("expected u") || message.contains("nonzero") => {
            "write a whole number above zero, without quotes"
        }
        _ if message.contains("duplicate") => "keep one, and merge the other into it",
        _ if message.contains("missing field") => "add that key to this table",
        _ if message.contains("escape") => "put text with backslashes in single quotes",
        _ => {
            "in TOML, text takes \"quotes\", list entries take commas between them, and comments start with #"
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// As `Display`, since this is what `fn main() -> Result` prints.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
