//! robots.txt path patterns, which the configuration uses too.

use std::str::FromStr;

use super::path::{END, Path, Spelling, push_canonical};
use crate::engine::text::Wildcards;

/// The literal pieces between a pattern's stars, spelled as paths are.
pub fn pieces(pattern: &str) -> Vec<Vec<u8>> {
    let anchored = pattern.strip_suffix('$');
    let spell = |piece: &str| {
        let mut spelling = Spelling::new();
        push_canonical(&mut spelling, piece.as_bytes());
        spelling.into_vec()
    };
    let mut pieces: Vec<_> = anchored.unwrap_or(pattern).split('*').map(spell).collect();
    if let (Some(_), Some(last)) = (anchored, pieces.last_mut()) {
        last.push(END);
    }
    pieces
}

/// A pattern in the configuration.
#[derive(Clone, Debug)]
pub struct PathPattern(String);

impl FromStr for PathPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.starts_with(['/', '*']) {
            return Ok(Self(text.to_owned()));
        }
        Err(format!(
            "`{text}` can match no path\nstart it with / or *, as in \"/admin/\" or \"*.pdf$\""
        ))
    }
}

impl PathPattern {
    pub fn reaches_query(&self) -> bool {
        self.0.contains(['?', '&', '='])
    }
}

/// Patterns, each with whether it spells out a `;`.
#[derive(Debug)]
pub struct PathSet(Wildcards<bool>);

impl PathSet {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether any spelling matches, which is enough for a refusal.
    pub fn catches(&self, path: &Path) -> bool {
        path.spellings().any(|spelling| self.0.best(spelling).is_some())
    }

    /// Whether every spelling matches and the path has no dot segments, as an exemption needs. A
    /// pattern with `;` shows that the site keeps parameters, so the spelling as sent is enough.
    pub fn exempts(&self, path: &Path) -> bool {
        let matches = |spelling: &Spelling| self.0.best(spelling).is_some();
        self.0
            .best(&path.raw)
            .is_some_and(|parameters| parameters || path.readings.iter().all(matches))
            && !path.has_dot_segments()
    }
}

impl FromIterator<PathPattern> for PathSet {
    fn from_iter<I: IntoIterator<Item = PathPattern>>(patterns: I) -> Self {
        Self(Wildcards::new(
            patterns.into_iter().map(|pattern| (pieces(&pattern.0), pattern.0.contains(';'))),
        ))
    }
}
