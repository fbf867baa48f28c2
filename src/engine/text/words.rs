//! A User-Agent as words.

use std::ops::Range;

use smallvec::SmallVec;

/// How much of a User-Agent is read. No real client's name starts later, and the cap bounds the work per request.
const MAX_BYTES: usize = 1024;
const BLOCK: usize = 64;

/// How much of a word goes into its sketch.
const HEAD_BYTES: usize = 16;
const PLACE_BITS: u32 = MAX_BYTES.ilog2() + 1;

/// Runs of letters and digits, in lower case.
#[derive(Debug)]
pub struct Words {
    /// Followed by zeros, so that it can be read in whole blocks and heads.
    padded: SmallVec<[u8; 4 * BLOCK + HEAD_BYTES]>,
    length: usize,
    words: SmallVec<[Word; 40]>,
    /// A bit for each word of a URL or an e-mail address.
    in_urls: [u64; MAX_BYTES / 2 / 64],
}

/// From the highest bits down: a hash of its head, its length, and where it starts.
#[derive(Clone, Copy, Debug)]
pub struct Word(u64);

/// Stands for a word in all the tables that it is looked up in. Words of one length that differ
/// within their heads share a sketch once in 2^42 times.
pub type Sketch = u64;

impl Word {
    /// `head` starts with the word.
    #[inline]
    const fn new(head: [u8; HEAD_BYTES], start: usize, length: usize) -> Self {
        const MASKS: &[u128; HEAD_BYTES + 1] = &{
            let (mut masks, mut length) = ([0; _], 1);
            while length <= HEAD_BYTES {
                masks[length] = masks[length - 1] << 8 | 0xff;
                length += 1;
            }
            masks
        };
        let mask = MASKS[if length < HEAD_BYTES { length } else { HEAD_BYTES }];
        // Neither factor can be zero, since each holds a byte that no word does.
        let mixed = (u128::from_le_bytes(head) & mask) ^ 0x243f_6a88_85a3_08d3_9e37_79b9_7f4a_7c15;
        let product = (mixed >> 64) * (mixed as u64 as u128);
        let hash = product as u64 ^ (product >> 64) as u64;
        Self((hash & u64::MAX << (2 * PLACE_BITS)) | (length << PLACE_BITS | start) as u64)
    }

    pub const fn sketch(self) -> Sketch {
        self.0 >> PLACE_BITS
    }

    pub fn span(self) -> Range<usize> {
        let [start, length] = [self.0, self.sketch()].map(|bits| bits as usize % (1 << PLACE_BITS));
        start..start + length
    }
}

/// `word` is in lower case.
pub const fn sketch(word: &[u8]) -> Sketch {
    let (mut head, mut at) = ([0; HEAD_BYTES], 0);
    while at < word.len() && at < HEAD_BYTES {
        head[at] = word[at];
        at += 1;
    }
    Word::new(head, 0, word.len()).sketch()
}

impl Default for Words {
    #[inline]
    fn default() -> Self {
        let padded = SmallVec::from_buf([0; _]);
        Self { padded, length: 0, words: SmallVec::new(), in_urls: [0; _] }
    }
}

impl Words {
    pub fn new(text: &[u8]) -> Self {
        let mut words = Self::default();
        words.read(text);
        words
    }

    /// Fills an empty one where it stands, which spares moving it.
    pub fn read(&mut self, text: &[u8]) {
        let text = &text[..text.len().min(MAX_BYTES)];
        let blocks = text.len() / BLOCK + 1;
        self.length = text.len();
        if self.padded.len() < blocks * BLOCK + HEAD_BYTES {
            self.padded.resize(blocks * BLOCK + HEAD_BYTES, 0);
        }
        let padded = &mut self.padded[..];
        padded[..text.len()].copy_from_slice(text);
        // A word starts or ends wherever a bit differs from the one before it.
        let mut edges = [0; MAX_BYTES / BLOCK + 1];
        let (mut count, mut carry, mut may_have_url) = (0, 0, false);
        for (block, edges) in padded.as_chunks_mut().0.iter_mut().zip(&mut edges).take(blocks) {
            let bits = lower_and_find_words(block);
            may_have_url |= block.iter().fold(false, |seen, &b| seen | (b == b':') | (b == b'@'));
            (*edges, carry) = (bits ^ (bits << 1 | carry), bits >> 63);
            count += edges.count_ones() as usize;
        }
        let (mut offset, mut left) = (0, edges[0]);
        let mut next_edge = || {
            while left == 0 {
                offset += BLOCK;
                left = edges[offset / BLOCK];
            }
            let at = offset + left.trailing_zeros() as usize;
            left &= left - 1;
            at
        };
        self.words.resize(count / 2, Word(0));
        for word in &mut self.words {
            let (start, end) = (next_edge(), next_edge());
            let Some(&head) = padded.get(start..start + HEAD_BYTES).and_then(<[u8]>::as_array)
            else {
                break;
            };
            *word = Word::new(head, start, end - start);
            if word.sketch() == const { sketch(b"www") } {
                may_have_url = true;
            }
        }
        if may_have_url {
            self.mark_urls();
        }
    }

    #[inline(never)]
    fn mark_urls(&mut self) {
        let text = &self.padded[..self.length];
        let has_mailbox = memchr::memchr(b'@', text).is_some();
        let ends_url = |byte: &u8| {
            matches!(
                byte,
                b' ' | b'\t' | b';' | b'(' | b')' | b',' | b'"' | b'<' | b'>' | b'[' | b']'
            )
        };
        let mut url_end = 0;
        for (index, word) in self.words.iter().enumerate() {
            let Range { start, end } = word.span();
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
            if start < url_end {
                self.in_urls[index / 64] |= 1 << (index % 64);
            }
        }
    }

    pub fn len(&self) -> usize {
        self.words.len()
    }

    /// Empty past the last word.
    pub fn get(&self, index: usize) -> &[u8] {
        &self.padded[self.span(index)]
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        let text = &self.padded[..];
        self.words.iter().map(move |word| &text[word.span()])
    }

    pub fn sketched(&self) -> &[Word] {
        &self.words
    }

    /// Where the word stands in the text.
    pub fn span(&self, index: usize) -> Range<usize> {
        self.words.get(index).map_or(0..0, |word| word.span())
    }

    /// All text that follows the word.
    pub fn after(&self, index: usize) -> &[u8] {
        &self.padded[self.span(index).end..self.length]
    }

    /// All text that precedes the word.
    pub fn before(&self, index: usize) -> &[u8] {
        &self.padded[..self.span(index).start]
    }

    pub fn in_url(&self, index: usize) -> bool {
        self.in_urls.get(index / 64).is_some_and(|bits| bits >> (index % 64) & 1 == 1)
    }

    pub fn has_url(&self) -> bool {
        self.in_urls != [0; _]
    }
}

pub fn is_word_byte(byte: u8) -> bool {
    !byte.is_ascii() | (byte.wrapping_sub(b'0') < 10) | ((byte | 0x20).wrapping_sub(b'a') < 26)
}

/// Gives a bit for each byte of a word. It has no branches, so it compiles to vector code.
fn lower_and_find_words(block: &mut [u8; BLOCK]) -> u64 {
    block.iter_mut().for_each(u8::make_ascii_lowercase);
    let mut flags = *block;
    flags.iter_mut().for_each(|byte| *byte = is_word_byte(*byte).into());
    let packed = flags
        .as_chunks()
        .0
        .iter()
        .map(|&eight| u64::from_le_bytes(eight).wrapping_mul(0x0102_0408_1020_4080) >> 56);
    packed.rev().fold(0, |bits, byte| bits << 8 | byte)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_found_across_blocks_and_up_to_the_last_byte() {
        for length in 0..400 {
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
            let words = Words::new(text.as_bytes());
            assert_eq!(words.iter().collect::<Vec<_>>(), expected);
            let sketches = words.sketched().iter().map(|word| word.sketch());
            assert!(sketches.eq(expected.into_iter().map(sketch)));
        }
    }

    #[test]
    fn the_most_words_fit() {
        let words = Words::new(format!("www.{}", "a.".repeat(2000)).as_bytes());
        assert!(words.len() == 511 && words.in_url(510) && !words.in_url(512));
        assert_eq!(Words::new("a.".repeat(2000).replacen('.', "@", 1).as_bytes()).len(), 512);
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
