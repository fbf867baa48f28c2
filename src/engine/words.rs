//! A User-Agent as words, and tables of phrases to look for among them.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;

/// No real client's name starts later; the cap bounds the work per request.
const MOST_BYTES: usize = 1024;

/// Runs of letters and digits, in lower case.
#[derive(Debug)]
pub struct Words {
    text: SmallVec<[u8; 256]>,
    words: SmallVec<[Word; 48]>,
}

#[derive(Clone, Copy, Debug)]
struct Word {
    start: u16,
    end: u16,
    in_url: bool,
}

impl Words {
    pub fn new(text: &[u8]) -> Self {
        let mut text = SmallVec::<[u8; 256]>::from_slice(&text[..text.len().min(MOST_BYTES)]);
        text.make_ascii_lowercase();
        let mut words = SmallVec::new();
        let mut start = 0;
        for (end, &byte) in text.iter().chain(b" ").enumerate() {
            if !is_word_byte(byte) {
                if start < end {
                    words.push(Word { start: start as u16, end: end as u16, in_url: false });
                }
                start = end + 1;
            }
        }
        let mut words = Self { text, words };
        words.mark_urls();
        words
    }

    /// Marks the words of URLs and e-mail addresses.
    fn mark_urls(&mut self) {
        let hints = |at: usize| self.text[at] == b'@' || self.text[at..].starts_with(b"://");
        if !memchr::memchr2_iter(b':', b'@', &self.text).any(hints)
            && !self.iter().any(|word| word == b"www")
        {
            return;
        }
        let has_mailbox = memchr::memchr(b'@', &self.text).is_some();
        let ends_url = |byte: &u8| b" \t;(),\"<>[]".contains(byte);
        let mut url_end = 0;
        for index in 0..self.len() {
            let (start, after) = (self.span(index).start, self.after(index));
            let after_local_part =
                || after.iter().find(|&&b| !is_word_byte(b) && !b".-_+".contains(&b));
            let opens = after.starts_with(b"://")
                || (self.get(index) == b"www" && after.starts_with(b"."))
                || (has_mailbox && after_local_part() == Some(&b'@'));
            if start >= url_end && opens {
                url_end =
                    self.span(index).end + after.iter().position(ends_url).unwrap_or(after.len());
            }
            self.words[index].in_url = start < url_end;
        }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Empty past the last word.
    pub fn get(&self, index: usize) -> &[u8] {
        &self.text[self.span(index)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.words.iter().map(|word| &self.text[word.start.into()..word.end.into()])
    }

    /// Where the word stands in the text.
    pub fn span(&self, index: usize) -> Range<usize> {
        self.words.get(index).map_or(0..0, |word| word.start.into()..word.end.into())
    }

    /// All text that follows the word.
    pub fn after(&self, index: usize) -> &[u8] {
        &self.text[self.span(index).end..]
    }

    /// All text that precedes the word.
    pub fn before(&self, index: usize) -> &[u8] {
        &self.text[..self.span(index).start]
    }

    pub fn in_url(&self, index: usize) -> bool {
        self.words.get(index).is_some_and(|word| word.in_url)
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    static TABLE: [bool; 256] = {
        let mut table = [true; 256];
        let mut byte = 0u8;
        while byte < 128 {
            table[byte as usize] = byte.is_ascii_alphanumeric();
            byte += 1;
        }
        table
    };
    TABLE[usize::from(byte)]
}

type Text = SmallVec<[u8; 16]>;

/// Phrases by their first word, so a search costs one lookup a word whatever the table's size.
#[derive(Clone, Debug)]
pub struct Phrases<T>(HashMap<Text, Vec<(Vec<Text>, T)>>);

/// A phrase found at these word indexes.
pub struct Hit<'a, T> {
    pub words: Range<usize>,
    pub value: &'a T,
}

impl<T> Default for Phrases<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> Phrases<T> {
    pub fn insert(&mut self, phrase: &str, value: T) {
        let words = Words::new(phrase.as_bytes());
        let mut words = words.iter().map(Text::from_slice);
        if let Some(first) = words.next() {
            self.0.entry(first).or_default().push((words.collect(), value));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn find<'a>(&'a self, words: &Words, mut found: impl FnMut(Hit<'a, T>)) {
        for (start, word) in words.iter().enumerate() {
            for (rest, value) in self.0.get(word).into_iter().flatten() {
                if rest.iter().zip(start + 1..).all(|(word, index)| **word == *words.get(index)) {
                    found(Hit { words: start..start + 1 + rest.len(), value });
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn urls_and_addresses_are_marked() {
        let words =
            Words::new(b"Acme/1 (+https://a.example/bot; web.bot@b.example) www.c.example Go");
        let outside: Vec<_> =
            (0..words.len()).filter(|&n| !words.in_url(n)).map(|n| words.get(n)).collect();
        assert_eq!(outside, [&b"acme"[..], b"1", b"go"]);
    }
}
