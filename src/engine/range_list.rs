//! Lists of address ranges, as people keep them.

use super::ranges::{IpSet, parse_range};

#[derive(Debug)]
pub struct Unreadable {
    pub line: usize,
    pub text: String,
    pub message: String,
}

/// One address or range a line. `#`, `;` and `//` start comments.
pub fn parse(bytes: &[u8]) -> Result<IpSet, Unreadable> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let entries = (1..).zip(lines).filter_map(|(line, text)| {
        let entry = text.split(['#', ';']).next()?.split("//").next()?;
        let entry =
            entry.trim_matches(|c: char| c.is_whitespace() || matches!(c, ',' | '"' | '\u{feff}'));
        let unreadable = |message| Unreadable { line, text: text.to_owned(), message };
        (!entry.is_empty()).then(|| parse_range(entry).map_err(unreadable))
    });
    entries.collect()
}
