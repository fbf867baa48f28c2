//! The shell patterns of `Robot-version: 2.0`, which match the whole URL.

use std::collections::{BTreeMap, BTreeSet};

use percent_encoding::percent_decode;

use crate::engine::request::{END, Spelling, push_canonical};
use crate::engine::text::Literals;

/// The most characters of a pattern that it is looked up by.
const MAX_KEY: usize = 24;

/// Many patterns. Only those are tried whose longest literal occurs in the URL.
#[derive(Debug)]
pub struct ShellPatterns<T> {
    /// By literal, and then from the greatest value down.
    patterns: Vec<Vec<(ShellPattern, T)>>,
    literals: Literals,
}

/// The steps that one URL may take. A file that needs more must not stall the gate.
pub struct Steps(usize);

impl Steps {
    /// A longer URL gets more, so that padding one gets past no usual file.
    pub fn for_length(length: usize) -> Self {
        Self(1_000_000 + 200 * length)
    }

    pub fn take(&mut self, steps: usize) -> Option<()> {
        self.0.checked_sub(steps).map(|left| self.0 = left)
    }
}

impl<T: Copy + Ord> ShellPatterns<T> {
    /// `None` if there are none.
    pub fn new(mut patterns: Vec<(ShellPattern, T)>) -> Option<Self> {
        patterns.sort_by_key(|(_, value)| std::cmp::Reverse(*value));
        patterns.first()?;
        let mut by_literal = BTreeMap::<_, Vec<_>>::new();
        for entry in patterns {
            by_literal.entry(entry.0.longest_literal()).or_default().push(entry);
        }
        let literals = Literals::new(by_literal.keys())?;
        Some(Self { patterns: by_literal.into_values().collect(), literals })
    }

    /// The greatest value among those that match. The outer `None` says that the steps ran out.
    pub fn best(&self, spelling: &[u8], steps: &mut Steps) -> Option<Option<T>> {
        let (text, mut best) = (characters(spelling), None);
        let mut found = BTreeSet::new();
        for (literal, _) in self.literals.find(String::from_iter(&text).as_bytes()) {
            steps.take(1)?;
            found.insert(literal);
        }
        for (pattern, value) in found.into_iter().flat_map(|literal| &self.patterns[literal]) {
            steps.take(1)?;
            if best < Some(*value) && pattern.matches(&text, steps)? {
                best = Some(*value);
            }
        }
        Some(best)
    }
}

#[derive(Clone, Debug)]
enum Unit {
    Literal(char),
    Any,
    Set { negated: bool, ranges: Vec<(char, char)> },
}

/// The runs between stars.
#[derive(Debug)]
pub struct ShellPattern(Vec<Vec<Unit>>);

impl ShellPattern {
    pub fn parse(pattern: &str) -> Self {
        let (mut runs, mut run) = (Vec::new(), Vec::new());
        let mut rest = pattern;
        // Authors write `/*?` for any URL with a query, so what follows such a `?` is free.
        let mut open_ended = false;
        while let Some(first) = rest.chars().next() {
            let mut after = &rest[first.len_utf8()..];
            match first {
                '*' => {
                    runs.push(std::mem::take(&mut run));
                    if let Some(query) = after.strip_prefix('?') {
                        run.push(Unit::Literal('?'));
                        (after, open_ended) = (query, true);
                    }
                }
                '?' => run.push(Unit::Any),
                '[' if let Some((set, tail)) = parse_set(after) => {
                    run.push(set);
                    after = tail;
                }
                _ => {
                    let start = usize::from(first == '\\' && !after.is_empty());
                    let mut specials =
                        rest[start..].char_indices().skip(1).filter(|(_, c)| "*?[\\".contains(*c));
                    let end = specials.next().map_or(rest.len(), |(at, _)| start + at);
                    let mut spelling = Spelling::new();
                    push_canonical(&mut spelling, &rest.as_bytes()[start..end]);
                    run.extend(characters(&spelling).into_iter().map(Unit::Literal));
                    after = &rest[end..];
                }
            }
            rest = after;
        }
        runs.push(run);
        runs.extend(open_ended.then(Vec::new));
        Self(runs)
    }

    /// Its end, if it is long, since patterns mostly begin alike.
    fn longest_literal(&self) -> String {
        let literal =
            |unit: &Unit| if let Unit::Literal(literal) = unit { Some(*literal) } else { None };
        let literals = self.0.iter().flat_map(|run| run.split(|unit| literal(unit).is_none()));
        let longest = literals.max_by_key(|units| units.len()).unwrap_or_default();
        longest[longest.len().saturating_sub(MAX_KEY)..].iter().filter_map(literal).collect()
    }

    /// `None` if the steps run out.
    fn matches(&self, text: &[char], steps: &mut Steps) -> Option<bool> {
        let [first, middle @ .., last] = &self.0[..] else {
            let only = self.0.first()?;
            return Some(only.len() == text.len() && fits(only, text, steps)?);
        };
        let Some(tail) = text.len().checked_sub(last.len()).filter(|&tail| tail >= first.len())
        else {
            return Some(false);
        };
        if !(fits(first, text, steps)? && fits(last, &text[tail..], steps)?) {
            return Some(false);
        }
        let mut at = first.len();
        for run in middle {
            while at + run.len() <= tail && !fits(run, &text[at..], steps)? {
                at += 1;
            }
            at += run.len();
            if at > tail {
                return Some(false);
            }
        }
        Some(true)
    }
}

/// A spelling as characters, so that `?` stands for a whole `č`. Reserved escapes stay.
fn characters(spelling: &[u8]) -> Vec<char> {
    let mut rest = spelling.strip_suffix(&[END]).unwrap_or(spelling);
    let mut bytes = Vec::with_capacity(rest.len());
    while let Some(&first) = rest.first() {
        let escape = rest.get(..3).filter(|escape| first == b'%' && escape[1] >= b'8');
        bytes.push(escape.and_then(|escape| percent_decode(escape).next()).unwrap_or(first));
        rest = &rest[escape.map_or(1, <[u8]>::len)..];
    }
    String::from_utf8_lossy(&bytes).chars().collect()
}

fn parse_set(text: &str) -> Option<(Unit, &str)> {
    let body = text.strip_prefix(['!', '^']).unwrap_or(text);
    let close = body.char_indices().skip(1).take(256).find(|(_, c)| *c == ']')?.0;
    let members: Vec<char> = body[..close].chars().collect();
    let (mut ranges, mut rest) = (Vec::new(), &members[..]);
    while let [low, tail @ ..] = rest {
        let (high, tail) = match tail {
            ['-', high, tail @ ..] => (high, tail),
            _ => (low, tail),
        };
        ranges.push((*low, *high));
        rest = tail;
    }
    Some((Unit::Set { negated: body.len() < text.len(), ranges }, &body[close + 1..]))
}

fn fits(run: &[Unit], text: &[char], steps: &mut Steps) -> Option<bool> {
    let mut taken = 1;
    let fits = run.iter().zip(text).all(|(unit, c)| {
        taken += 1;
        match unit {
            Unit::Literal(literal) => literal == c,
            Unit::Any => true,
            Unit::Set { negated, ranges } => {
                taken += ranges.len();
                ranges.iter().any(|(low, high)| (low..=high).contains(&c)) != *negated
            }
        }
    });
    steps.take(taken).map(|()| fits)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::request::Path;

    #[test]
    fn matches_the_whole_url() {
        for (pattern, yes, no) in [
            ("/help", "/help", "/helpdesk"),
            ("/a?c", "/a%C4%8Dc", "/ac"),
            ("/f[!0-9].pdf", "/fx.pdf", "/f7.pdf"),
            ("/a\\*b", "/a*b", "/axb"),
            ("/*?", "/page?x=1", "/page"),
            ("/*ab*ba", "/abba", "/aba"),
            ("/[", "/[", "/a"),
            ("??", "/a", "/ab"),
        ] {
            let set = ShellPatterns::new(vec![(ShellPattern::parse(pattern), ())]).unwrap();
            let matches = |target| {
                set.best(&Path::new(target).raw, &mut Steps::for_length(0)).unwrap().is_some()
            };
            assert!(matches(yes) && !matches(no), "{pattern}");
        }
    }

    #[test]
    fn many_patterns_take_few_steps_and_those_that_cannot_be_told_apart_run_out() {
        let set = |pattern: fn(u32) -> String| {
            ShellPatterns::new((0..20_000).map(|n| (ShellPattern::parse(&pattern(n)), n)).collect())
                .unwrap()
        };
        let path = Path::new(&format!("/{}/page777-x", "a".repeat(4000)));
        assert_eq!(
            set(|n| format!("/*page{n}-?*")).best(&path.raw, &mut Steps(10_000)),
            Some(Some(777))
        );
        assert_eq!(
            set(|_| "/*b?a?a*".to_owned()).best(&path.raw, &mut Steps::for_length(4000)),
            None
        );
    }
}
