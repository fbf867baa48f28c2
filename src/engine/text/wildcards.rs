//! Many `*` patterns matched at once.
//!
//! A pattern is a prefix and the literal pieces between its stars. Patterns that begin alike share
//! a tree. Taking each piece at its first occurrence is always right, so nothing backtracks.

use std::collections::BTreeMap;

use memchr::memmem;
use smallvec::SmallVec;

use super::literals::Literals;

/// With more pieces than this after one star, one automaton beats a search for each.
const FEW: usize = 4;

/// Finds the greatest value among the patterns that match the start of a text.
#[derive(Clone, Debug)]
pub struct Wildcards<T> {
    /// Sorted, so a text's prefixes are its predecessor or that one's own prefixes.
    prefixes: Vec<Prefix>,
    nodes: Vec<Node<T>>,
}

#[derive(Clone, Debug)]
struct Prefix {
    text: Box<[u8]>,
    node: usize,
    shorter: Option<usize>,
}

#[derive(Clone, Debug)]
struct Node<T> {
    value: Option<T>,
    pieces: Vec<(Box<[u8]>, usize)>,
    automaton: Option<Literals>,
}

impl<T: Copy + Ord> Wildcards<T> {
    /// Each pattern comes as the pieces between its stars.
    pub fn new(patterns: impl IntoIterator<Item = (Vec<Vec<u8>>, T)>) -> Self {
        let mut nodes: Vec<Node<T>> = Vec::new();
        let mut edges = BTreeMap::new();
        for (pieces, value) in patterns {
            let mut at = None;
            for piece in pieces {
                if at.is_none() || !piece.is_empty() {
                    at = Some(*edges.entry((at, piece)).or_insert_with(|| {
                        nodes.push(Node { value: None, pieces: Vec::new(), automaton: None });
                        nodes.len() - 1
                    }));
                }
            }
            if let Some(node) = at {
                nodes[node].value = nodes[node].value.max(Some(value));
            }
        }
        let mut set = Self { prefixes: Vec::new(), nodes };
        for ((parent, piece), node) in edges {
            match parent {
                Some(parent) => set.nodes[parent].pieces.push((piece.into(), node)),
                None => {
                    let shorter = set.longest_prefix(&piece, set.prefixes.len());

                    set.prefixes.push(Prefix { text: piece.into(), node, shorter });
                }
            }
        }
        for node in set.nodes.iter_mut().filter(|node| node.pieces.len() > FEW) {
            let pieces = node.pieces.iter().map(|(piece, _)| piece);
            node.automaton = Literals::new(pieces);
        }
        set
    }

    pub fn is_empty(&self) -> bool {
        self.prefixes.is_empty()
    }

    pub fn best(&self, text: &[u8]) -> Option<T> {
        let mut reached = SmallVec::<[(usize, usize); 8]>::new();
        let sorted_before = self.prefixes.partition_point(|prefix| *prefix.text <= *text);
        let mut next = self.longest_prefix(text, sorted_before);
        while let Some(prefix) = next.map(|index| &self.prefixes[index]) {
            reached.push((prefix.node, prefix.text.len()));
            next = prefix.shorter;
        }
        let mut best = None;
        while let Some((node, position)) = reached.pop() {
            let (node, rest) = (&self.nodes[node], &text[position..]);
            best = best.max(node.value);
            let Some(automaton) = &node.automaton else {
                reached.extend(node.pieces.iter().filter_map(|(piece, child)| {
                    Some((*child, position + memmem::find(rest, piece)? + piece.len()))
                }));
                continue;
            };
            let mut seen = foldhash::HashSet::default();
            for (piece, end) in automaton.find(rest).filter(|(piece, _)| seen.insert(*piece)) {
                reached.push((node.pieces[piece].1, position + end));
            }
        }
        best
    }

    fn longest_prefix(&self, text: &[u8], before: usize) -> Option<usize> {
        std::iter::successors(before.checked_sub(1), |&index| self.prefixes[index].shorter)
            .find(|&index| text.starts_with(&self.prefixes[index].text))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::engine::request::Path;
    use crate::engine::request::pieces;

    fn naive(pattern: &[u8], text: &[u8]) -> bool {
        match pattern {
            [] => true,
            [b'$'] => text.is_empty(),
            [b'*', rest @ ..] => (0..=text.len()).any(|skip| naive(rest, &text[skip..])),
            [byte, rest @ ..] => text.first() == Some(byte) && naive(rest, &text[1..]),
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn agrees_with_a_naive_matcher(
            patterns in prop::collection::vec("(/|/?\\*)[ab/*$]{0,6}", 0..60),
            texts in prop::collection::vec("/[ab/$]{0,20}", 20),
        ) {
            let set = Wildcards::new(patterns.iter().enumerate().map(|(n, p)| (pieces(p), (p.len(), n))));
            for text in texts {
                let matching = patterns.iter().enumerate().filter(|(_, p)| naive(p.as_bytes(), text.as_bytes()));
                prop_assert_eq!(set.best(&Path::new(&text).raw), matching.map(|(n, p)| (p.len(), n)).max());
            }
        }
    }

    #[test]
    fn prefixes_that_begin_alike_are_told_apart() {
        let folder = "/a-long-folder-name/";
        let endings = ["", "a", "ab", "c"];
        let set = Wildcards::new(endings.map(|end| (pieces(&format!("{folder}{end}")), end)));
        for (ending, best) in [("", ""), ("aa", "a"), ("abc", "ab"), ("b", ""), ("cd", "c")] {
            assert_eq!(set.best(format!("{folder}{ending}").as_bytes()), Some(best));
        }
        assert_eq!(set.best(b"/a-long-folder-name"), None);
    }

    #[test]
    fn thousands_of_stars_neither_backtrack_nor_overflow_the_stack() {
        let set = Wildcards::new([(pieces(&format!("/{}*b", "*a".repeat(4_000))), ())]);
        let path = format!("/{}", "a".repeat(8_000));
        assert_eq!(set.best(path.as_bytes()), None);
        assert_eq!(set.best(format!("{path}b").as_bytes()), Some(()));
    }
}
