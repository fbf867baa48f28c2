//! A User-Agent as words, and tables of phrases to look for among them.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;

/// No real client's name starts later; the cap bounds the work per request.
const MOST_BYTES: usize = 1024;

const SKETCH_BITS: u32 = 15;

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
        let mut words = Self { text: SmallVec::new(), words: SmallVec::new() };
        words.text.extend_from_slice(&text[..text.len().min(MOST_BYTES)]);
        words.text.make_ascii_lowercase();
        // A word starts or ends wherever a bit differs from the one before it.
        let (mut start, mut carry) = (None, 0);
        for (block, chunk) in words.text.chunks(64).chain([&[][..]]).enumerate() {
            let bits = word_bits(chunk);
            let mut edges = bits ^ (bits << 1 | carry);
            carry = bits >> 63;
            while edges != 0 {
                let at = (block * 64) as u16 + edges.trailing_zeros() as u16;
                edges &= edges - 1;
                match start.take() {
                    Some(start) => words.words.push(Word { start, end: at, in_url: false }),
                    None => start = Some(at),
                }
            }
        }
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
        let ends_url = |byte: &u8| {
            matches!(
                byte,
                b' ' | b'\t' | b';' | b'(' | b')' | b',' | b'"' | b'<' | b'>' | b'[' | b']'
            )
        };
        let (text, mut url_end) = (&self.text[..], 0);
        for word in &mut self.words {
            let (start, end) = (usize::from(word.start), usize::from(word.end));
            let after = &text[end..];
            let after_local_part =
                || after.iter().find(|&&b| !is_word_byte(b) && !b".-_+".contains(&b));
            let opens = || {
                after.starts_with(b"://")
                    || (end - start == 3 && text[start..].starts_with(b"www."))
                    || (has_mailbox && after_local_part() == Some(&b'@'))
            };
            if start >= url_end && opens() {
                url_end = end + after.iter().position(ends_url).unwrap_or(after.len());
            }
            word.in_url = start < url_end;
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
        let text = &self.text[..];
        self.words.iter().map(move |word| &text[word.start.into()..word.end.into()])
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
    !byte.is_ascii() | (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 26)
}

/// A bit for each of up to 64 bytes. It has no branches, so it compiles to vector code.
fn word_bits(chunk: &[u8]) -> u64 {
    let mut flags = [0; 64];
    flags[..chunk.len()].copy_from_slice(chunk);
    flags.iter_mut().for_each(|byte| *byte = is_word_byte(*byte).into());
    let packed = flags
        .as_chunks()
        .0
        .iter()
        .map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    packed.rev().fold(0, |bits, byte| bits << 8 | byte)
}

/// A cheap summary of a word that is not empty.
fn sketch(word: &[u8]) -> usize {
    let sample =
        u32::from_le_bytes([word[0], word[word.len() / 2], word[word.len() - 1], word.len() as u8]);
    (sample.wrapping_mul(0x9e37_79b1) >> (32 - SKETCH_BITS)) as usize
}

type Text = SmallVec<[u8; 16]>;

/// Phrases by their first word, so a search costs one lookup a word whatever the table's size.
#[derive(Clone, Debug)]
pub struct Phrases<T> {
    by_first_word: HashMap<Text, Vec<(Vec<Text>, T)>>,
    /// A bit for each phrase's first one or two words, which spares most words the lookup.
    sketches: Vec<u64>,
}

/// A phrase found at these word indexes.
pub struct Hit<'a, T> {
    pub words: Range<usize>,
    pub value: &'a T,
}

impl<T> Default for Phrases<T> {
    fn default() -> Self {
        Self { by_first_word: HashMap::default(), sketches: Vec::new() }
    }
}

impl<T> Phrases<T> {
    pub fn insert(&mut self, phrase: &str, value: T) {
        let words = Words::new(phrase.as_bytes());
        let mut words = words.iter().map(Text::from_slice);
        if let Some(first) = words.next() {
            self.sketches.resize(1 << SKETCH_BITS >> 6, 0);
            let rest: Vec<_> = words.collect();
            let bit = sketch(&first) ^ rest.first().map_or(0, |second| sketch(second) >> 1);
            self.sketches[bit / 64] |= 1 << (bit % 64);
            self.by_first_word.entry(first).or_default().push((rest, value));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_first_word.is_empty()
    }

    pub fn find<'a>(&'a self, words: &Words, mut found: impl FnMut(Hit<'a, T>)) {
        let is_set = |bit: usize| {
            self.sketches.get(bit / 64).is_some_and(|bits| bits >> (bit % 64) & 1 == 1)
        };
        let mut sketched = words.iter().map(|word| (word, sketch(word))).enumerate().peekable();
        while let Some((start, (word, bit))) = sketched.next() {
            if !is_set(bit)
                && !sketched.peek().is_some_and(|(_, (_, next))| is_set(bit ^ next >> 1))
            {
                continue;
            }
            for (rest, value) in self.by_first_word.get(word).into_iter().flatten() {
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
    fn words_are_found_across_blocks_and_up_to_the_last_byte() {
        for length in 0..200 {
            let text: String = "Ab1 é/-xyz_Z9."
                .chars()
                .cycle()
                .take(length)
                .chain(std::iter::repeat_n('q', length % 70))
                .collect();
            let lower = text.to_lowercase();
            let expected: Vec<_> = lower
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .map(str::as_bytes)
                .collect();
            assert_eq!(Words::new(text.as_bytes()).iter().collect::<Vec<_>>(), expected);
        }
    }

    #[test]
    fn urls_and_addresses_are_marked() {
        let words =
            Words::new(b"Acme/1 (+https://a.example/bot; web.bot@b.example) www.c.example Go");
        let outside: Vec<_> =
            (0..words.len()).filter(|&n| !words.in_url(n)).map(|n| words.get(n)).collect();
        assert_eq!(outside, [&b"acme"[..], b"1", b"go"]);
    }
}
