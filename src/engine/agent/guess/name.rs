//! The name under which an uncatalogued client is logged, paced and bound.

use std::ops::Range;

use super::signs::{self, BOT, CRAWLS, is_generic};
use crate::engine::text::Words;

/// A crawler's own name is cut to this many bytes.
const MAX_BYTES: usize = 48;

/// The product name that holds the word: `Acme-Spider`, or `Acme Web Spider` for a bare `Spider`.
pub fn around(words: &Words, index: usize) -> Range<usize> {
    let bare = is_bare(words.get(index));
    let joined = |&left: &usize| match separator(words, left) {
        Some(b'-' | b'_' | b'.') => true,
        gap => bare && gap == Some(b' '),
    };
    let first = (0..index).rev().take(3).take_while(joined).last().unwrap_or(index);
    cut(words, first, index)
}

/// The first product name from word `from` on, else the word `fallback`.
pub fn product(words: &Words, from: usize, fallback: usize) -> Range<usize> {
    let names = |&index: &usize| {
        !is_generic(words.get(index)) && words.get(index).iter().any(u8::is_ascii_alphabetic)
    };
    let first = (from..words.len()).find(names).unwrap_or(fallback);
    let joined = |&left: &usize| matches!(separator(words, left), Some(b'-' | b'_' | b'.'));
    cut(words, first, first + (first..first + 3).take_while(joined).count())
}

/// Whether these words name the client. A phrase or a robot's name does wherever it stands. A plain
/// word may be an everyday one, so it must be a whole product name: `Code/1.0` or `Code Spider`,
/// but not `QR Code Reader` or `vs-code-plugin`.
pub fn is_own_name(words: &Words, span: Range<usize>) -> bool {
    let index = span.start;
    if span.len() > 1 || signs::of(words.get(index)) & (BOT | CRAWLS) != 0 {
        return true;
    }
    let is_version =
        |at| matches!(words.get(at), [b'v', b'0'..=b'9', ..]) || words.before(at).ends_with(b"/");
    let goes_on = |left, other| match separator(words, left) {
        Some(b'-' | b'_' | b'.') => !is_version(other),
        Some(b' ') => {
            !is_version(other) && !words.in_url(other) && words.get(other) != b"compatible"
        }
        _ => false,
    };
    let ends = !goes_on(index, index + 1)
        || is_bare(words.get(index + 1))
        || words.get(index + 1) == b"web" && is_bare(words.get(index + 2));
    ends && index.checked_sub(1).is_none_or(|previous| !goes_on(previous, previous))
}

/// Whether the word says only that the client is a robot.
fn is_bare(word: &[u8]) -> bool {
    matches!(word, b"bot" | b"robot" | b"spider" | b"crawler" | b"scraper")
}

/// The one byte between this word and the next, unless either is a version number.
fn separator(words: &Words, left: usize) -> Option<u8> {
    let is_name = |index| words.get(index).first().is_some_and(u8::is_ascii_alphabetic);
    let adjacent = words.span(left + 1).start == words.span(left).end + 1;
    words.after(left).first().copied().filter(|_| adjacent && is_name(left) && is_name(left + 1))
}

fn cut(words: &Words, first: usize, last: usize) -> Range<usize> {
    let start = words.span(first).start;
    start..words.span(last).end.min(start + MAX_BYTES)
}
