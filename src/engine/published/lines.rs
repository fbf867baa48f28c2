//! What the readers of lists share: numbered lines, and the error that names one.

#[derive(Debug)]
pub struct Unreadable {
    pub line: usize,
    pub text: String,
    pub message: String,
}

impl Unreadable {
    pub fn new(line: usize, text: &str, message: impl Into<String>) -> Self {
        Self { line, text: text.chars().take(200).collect(), message: message.into() }
    }
}

impl From<serde_json::Error> for Unreadable {
    fn from(error: serde_json::Error) -> Self {
        Self::new(error.line(), "", format!("unreadable JSON: {error}\ndownload the file again"))
    }
}

/// The lines that hold anything, trimmed, with their numbers and without comments.
pub fn entries(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let lines = text.lines().flat_map(|line| line.split('\r'));
    (1..).zip(lines).filter_map(|(number, line)| {
        let line = line.split('#').next()?.split(" //").next()?.trim_matches(is_blank);
        let is_comment = [";", "//", "```"].iter().any(|start| line.starts_with(start));
        (!is_comment && cells(line).any(|cell| !cell.is_empty())).then_some((number, line))
    })
}

/// A line's columns, without their quotes.
pub fn cells(line: &str) -> impl Iterator<Item = &str> + Clone {
    line.split([',', ';', '\t', '|']).map(unquoted)
}

pub fn unquoted(text: &str) -> &str {
    text.trim_matches(|c| is_blank(c) || "\"'“”‘’".contains(c))
}

/// The start of a text, for a message. An HTML page in a list's place would be quoted whole.
pub fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(60)]
}

fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
}
