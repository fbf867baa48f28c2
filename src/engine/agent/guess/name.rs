//! The name under which an uncatalogued crawler is logged and paced.

use std::ops::Range;

use super::signs::is_generic;
use crate::engine::text::Words;

/// A crawler's own name is cut to this many bytes.
const MAX_BYTES: usize = 48;

/// The product name that holds the word: `Acme-Spider`, or `Acme Web Spider` for a bare `Spider`.
pub fn around(words: &Words, index: usize) -> Range<usize> {
    let bare = matches!(words.get(index), b"bot" | b"robot" | b"spider" | b"crawler" | b"scraper");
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
