//! Tables of phrases to look for among a User-Agent's words.
//!
//! A Bloom filter over the words' sketches comes before each lookup. With plain hash maps in place
//! of both, `replay` takes 7% more CPU, and a proxied request 1 to 2%.

use std::ops::Range;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::words::{Sketch, Words};

type Text = SmallVec<[u8; 16]>;

/// Phrases by their first word, so a search costs at most a lookup a word whatever the table's size.
#[derive(Clone, Debug)]
pub struct Phrases<T> {
    by_first_word: HashMap<Text, Vec<(Vec<Text>, T)>>,
    /// Holds each phrase's first word, and that paired with its second or with none. It spares
    /// nearly all words the lookup.
    openings: Option<Box<Filter>>,
}

impl<T> Default for Phrases<T> {
    fn default() -> Self {
        Self { by_first_word: HashMap::default(), openings: None }
    }
}

impl<T> Phrases<T> {
    pub fn insert(&mut self, phrase: &str, value: T) {
        let words = Words::new(phrase.as_bytes());
        let Some((first, rest)) = words.sketched().split_first() else { return };
        let openings = self.openings.get_or_insert_with(|| Box::new(Filter([0; _])));
        openings.insert(first.sketch());
        openings.insert(pair(first.sketch(), rest.first().map(|second| second.sketch())));
        let rest = words.iter().skip(1).map(Text::from_slice).collect();
        self.by_first_word.entry(Text::from_slice(words.get(0))).or_default().push((rest, value));
    }

    /// Calls `found` with the word indexes and the value of each phrase that occurs.
    pub fn find<'a>(&'a self, words: &Words, mut found: impl FnMut(Range<usize>, &'a T)) {
        let (Some(openings), sketched) = (&self.openings, words.sketched()) else { return };
        for (start, word) in sketched.iter().enumerate() {
            let opens_with = |second| openings.may_hold(pair(word.sketch(), second));
            let next = || sketched.get(start + 1).map(|next| next.sketch());
            if openings.may_hold(word.sketch()) && (opens_with(None) || opens_with(next())) {
                self.find_at(words, start, &mut found);
            }
        }
    }

    #[inline(never)]
    fn find_at<'a>(
        &'a self,
        words: &Words,
        start: usize,
        found: &mut impl FnMut(Range<usize>, &'a T),
    ) {
        for (rest, value) in self.by_first_word.get(words.get(start)).into_iter().flatten() {
            if rest.iter().zip(start + 1..).all(|(word, index)| **word == *words.get(index)) {
                found(start..start + 1 + rest.len(), value);
            }
        }
    }
}

fn pair(first: Sketch, second: Option<Sketch>) -> Sketch {
    first ^ second.map_or(0x5bd1_e995_9e37_79b9, |second| second >> 1)
}

/// A Bloom filter of sketches, with both of a sketch's bits in one number.
#[derive(Clone, Debug)]
struct Filter([u64; 512]);

impl Filter {
    fn place(sketch: Sketch) -> (usize, [u64; 2]) {
        ((sketch >> 44) as usize % 512, [(sketch >> 38) % 64, (sketch >> 32) % 64])
    }

    fn insert(&mut self, sketch: Sketch) {
        let (index, [one, other]) = Self::place(sketch);
        self.0[index] |= 1 << one | 1 << other;
    }

    fn may_hold(&self, sketch: Sketch) -> bool {
        let (index, [one, other]) = Self::place(sketch);
        self.0[index] >> one & 1 == 1 && self.0[index] >> other & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_a_plain_search(
            phrases in prop::collection::vec("(a|B|longerthan8|longerthan9)( (a|b|7)){0,2}", 0..8),
            text in "((a|b|7|ab|LongerThan8|longerthan9)[ /;]){0,40}",
        ) {
            let (mut table, words, mut found) = (Phrases::default(), Words::new(text.as_bytes()), Vec::new());
            phrases.iter().enumerate().for_each(|(number, phrase)| table.insert(phrase, number));
            table.find(&words, |span, &number| found.push((span.start, number)));
            let stands = |&(start, number): &(usize, usize)| {
                let mut phrase = phrases[number].split(' ').zip(start..);
                phrase.all(|(word, at)| word.as_bytes().eq_ignore_ascii_case(words.get(at)))
            };
            let places = (0..words.len()).flat_map(|start| (0..phrases.len()).map(move |n| (start, n)));
            prop_assert_eq!(found, places.filter(stands).collect::<Vec<_>>());
        }
    }
}
