//! Many texts searched for at once.

use aho_corasick::AhoCorasick;

/// Building one automaton can take time in the square of its texts: seconds for 50,000.
const PER_AUTOMATON: usize = 4096;

#[derive(Clone, Debug)]
pub struct Literals(Box<[AhoCorasick]>);

impl Literals {
    pub fn new(texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Option<Self> {
        let texts: Vec<_> = texts.into_iter().collect();
        let automata = texts.chunks(PER_AUTOMATON).map(|texts| AhoCorasick::new(texts).ok());
        automata.collect::<Option<_>>().map(Self)
    }

    /// Every occurrence, as the text's index and where it ends. Those of one text come in order.
    pub fn find(&self, within: &[u8]) -> impl Iterator<Item = (usize, usize)> {
        (0..).step_by(PER_AUTOMATON).zip(&self.0).flat_map(move |(first, automaton)| {
            let hits = automaton.find_overlapping_iter(within);
            hits.map(move |hit| (first + hit.pattern().as_usize(), hit.end()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn indices_run_on_across_automata() {
        let literals = Literals::new((0..=PER_AUTOMATON).map(|n| format!("<{n}>"))).unwrap();
        let found: Vec<_> = literals.find(format!("<7><{PER_AUTOMATON}>").as_bytes()).collect();
        assert_eq!(found, [(7, 3), (PER_AUTOMATON, 9)]);
    }
}
