//! The shell patterns of `Robot-version: 2.0`, which match the whole URL.

use percent_encoding::percent_decode;

use crate::engine::request::{END, Spelling, push_canonical};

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

    pub fn matches(&self, text: &[char]) -> bool {
        let [first, middle @ .., last] = &self.0[..] else {
            return self.0.iter().all(|only| only.len() == text.len() && fits(only, text));
        };
        let Some(tail) = text.len().checked_sub(last.len()).filter(|&tail| tail >= first.len())
        else {
            return false;
        };
        let find = |from: usize, run: &Vec<Unit>| {
            (from..=tail.checked_sub(run.len())?)
                .find(|&at| fits(run, &text[at..]))
                .map(|at| at + run.len())
        };
        fits(first, text)
            && fits(last, &text[tail..])
            && middle.iter().try_fold(first.len(), find).is_some()
    }
}

/// A spelling as characters, so that `?` stands for a whole `č`. Reserved escapes stay.
pub fn characters(spelling: &[u8]) -> Vec<char> {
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

fn fits(run: &[Unit], text: &[char]) -> bool {
    run.iter().zip(text).all(|(unit, c)| match unit {
        Unit::Literal(literal) => literal == c,
        Unit::Any => true,
        Unit::Set { negated, ranges } => {
            ranges.iter().any(|(low, high)| (low..=high).contains(&c)) != *negated
        }
    })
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
        ] {
            let matches =
                |target| ShellPattern::parse(pattern).matches(&characters(&Path::new(target).raw));
            assert!(matches(yes) && !matches(no), "{pattern}");
        }
    }
}
