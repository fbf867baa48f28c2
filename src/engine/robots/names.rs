//! What the value of a `User-agent` line names.

use crate::engine::agent;
use crate::engine::text::Words;

/// The value in lower case, without `/2.1`, ` v3` or a closing star.
pub fn without_version(value: &str) -> String {
    let value = value.trim().to_ascii_lowercase();
    if value == "*" || value.starts_with("* ") || value.starts_with("*\t") {
        return "*".to_owned();
    }
    let is_version =
        |text: &str| text.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit());
    let mut separators = value.match_indices(['/', ' ']).map(|(at, _)| at);
    let end = separators.find(|&at| is_version(&value[at + 1..])).unwrap_or(value.len());
    value[..end].trim_matches(['*', ' ', '/', '"']).to_owned()
}

/// The name as a crawler's own parser reads it: up to the first character outside a token.
pub fn leading_token(name: &str) -> &str {
    let end = name.find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_');
    &name[..end.unwrap_or(name.len())]
}

/// Whether a name would match clients at large rather than one of them.
pub fn is_generic(name: &str) -> bool {
    let words = Words::new(name.as_bytes());
    words.in_url(0) || words.iter().all(agent::is_generic)
}
