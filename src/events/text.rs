//! Clients' text, made safe to show.

use std::fmt::Write;

/// Clients' text is cut to this many bytes.
const MAX_BYTES: usize = 1024;

pub fn clip(text: &[u8]) -> String {
    encoding_rs::UTF_8
        .decode_without_bom_handling(&text[..text.len().min(MAX_BYTES)])
        .0
        .into_owned()
}

/// Text for a terminal, with control and direction characters written as JSON would.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            let _ = write!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe
}
