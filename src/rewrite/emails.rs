//! Telling e-mail addresses and contact links from things that look like them.

use std::ops::Range;

use super::units::WIDE;

const MAX_LOCAL_PART: usize = 64;
const MAX_DOMAIN: usize = 253;
/// Nothing found is longer than this many characters.
pub const MAX_LENGTH: usize = MAX_LOCAL_PART + MAX_DOMAIN + 8;

/// File endings as in `logo@2x.png`. None is a top-level domain.
const FILE_ENDINGS: [&str; 27] = [
    "png", "jpg", "jpeg", "gif", "svg", "webp", "avif", "ico", "bmp", "heic", "css", "js", "mjs",
    "json", "ts", "html", "pdf", "txt", "xml", "woff", "ttf", "webm", "tgz", "gz", "patch",
    "service", "wasm",
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// With the position of its `@`.
    Address(usize),
    /// The target of a `mailto:` or `tel:` link.
    Link,
}

/// What the characters hold, in order and without overlap.
pub fn find(text: &[u8], with_links: bool) -> Vec<(Range<usize>, Kind)> {
    let mut found = Vec::new();
    let mut free_from = 0;
    for mark in memchr::memchr2_iter(b'@', b':', text) {
        let next = match text[mark] {
            _ if mark < free_from => None,
            b'@' => address(text, mark, free_from).map(|span| (span, Kind::Address(mark))),
            _ => link(text, mark)
                .filter(|span| with_links && span.start >= free_from)
                .map(|span| (span, Kind::Link)),
        };
        if let Some(next) = next {
            free_from = next.0.end;
            found.push(next);
        }
    }
    found
}

pub fn in_local_part(c: u8) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, b'.' | b'_' | b'-' | b'+')
}

fn address(text: &[u8], at: usize, free_from: usize) -> Option<Range<usize>> {
    let before = &text[free_from..at];
    let length =
        before.iter().rev().take(MAX_LOCAL_PART).take_while(|&&c| in_local_part(c)).count();
    let (lead, local) = before.split_at(before.len() - length);
    let end = at + 1 + domain_length(&text[at + 1..])?;
    // Letters outside ASCII stay, since scripts without spaces would lose whole sentences.
    let has_owner = local.iter().any(u8::is_ascii_alphanumeric) || lead.last() == Some(&WIDE);
    let is_handle = lead.last() == Some(&b'@');
    let is_git_remote = local == b"git" && text.get(end) == Some(&b':');
    (has_owner && !is_handle && !is_git_remote).then_some(at - length..end)
}

/// The longest start of the text that ends in a top-level domain.
fn domain_length(text: &[u8]) -> Option<usize> {
    let in_domain = |c: &&u8| c.is_ascii_alphanumeric() || matches!(**c, b'.' | b'-' | WIDE);
    let run = &text[..text.iter().take(MAX_DOMAIN).take_while(in_domain).count()];
    let labels = run.split(|&c| c == b'.').take_while(|label| !label.is_empty());
    let (mut offset, mut best, mut is_version) = (0, None, true);
    for (index, label) in labels.enumerate() {
        let letters = label.iter().take_while(|c| c.is_ascii_alphabetic()).count();
        let is_file = FILE_ENDINGS
            .iter()
            .any(|ending| ending.as_bytes().eq_ignore_ascii_case(&label[..letters]));
        if index > 0 && label.starts_with(b"xn--") {
            best = Some(offset + label.len());
        } else if index > 0
            && letters >= 2
            && !is_file
            && !label.get(letters).is_some_and(u8::is_ascii_digit)
        {
            // `pkg@1.3.0-beta.rc` and `pkg@1.2.min.js` are versions; `163.com` is a domain.
            if is_version && index >= 2 {
                return None;
            }
            best = Some(offset + letters);
        }
        is_version &= index >= 2 || label.first().is_some_and(u8::is_ascii_digit);
        offset += label.len() + 1;
    }
    best
}

/// The contact link around this colon. Its target starts right after a quote or `=`, which `hotel:` and a label in prose do not.
fn link(text: &[u8], colon: usize) -> Option<Range<usize>> {
    let ends_with = |scheme: &[u8]| {
        colon
            .checked_sub(scheme.len())
            .filter(|&start| text[start..colon].eq_ignore_ascii_case(scheme))
    };
    let (start, is_phone) = ends_with(b"tel")
        .map(|start| (start, true))
        .or(ends_with(b"mailto").map(|start| (start, false)))?;
    let opener = *text[..start]
        .iter()
        .rev()
        .take(4)
        .find(|&&c| c != b' ')
        .filter(|c| b"\"'=".contains(c))?;
    let ends = |c: &u8| b"\"'?".contains(c) || (opener == b'=' && c.is_ascii_whitespace());
    let length = text[colon + 1..].iter().take(MAX_DOMAIN).take_while(|c| !ends(c)).count();
    let target = &text[colon + 1..][..length];
    let is_label = text[start] == b'T' && target.starts_with(b" ");
    let holds_contact =
        target.iter().any(if is_phone { u8::is_ascii_digit } else { u8::is_ascii_alphanumeric });
    // A script's `${number}` must stay whole.
    (holds_contact && !is_label && !target.contains(&b'$')).then_some(start..colon + 1 + length)
}
