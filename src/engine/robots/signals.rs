//! `Content-Signal` and `Content-Usage`: what a site's content may be used for.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use super::file::Line;
use crate::engine::agent::Class;
use crate::engine::request::pieces;
use crate::engine::text::{Wildcards, suggest};

/// The uses that are one class's whole purpose. `search` is not among them, so that no signal costs
/// a site its ranking.
const USES: [(&str, Class); 3] =
    [("ai-train", Class::Ai), ("train-ai", Class::Ai), ("ai-input", Class::Assistant)];

/// One line's word on one use.
#[derive(Debug)]
pub struct Signal {
    line: Line,
    path: String,
    class: Class,
    refuses: bool,
}

/// The longest path, then a refusal, then the earliest line.
pub type Rank = (usize, bool, Reverse<u32>, usize);

#[derive(Debug)]
pub struct Signals {
    all: Vec<Signal>,
    by_class: Vec<(Class, Wildcards<Rank>)>,
}

impl Signals {
    pub fn new(all: Vec<Signal>) -> Self {
        let compile = |class| {
            let signals = all.iter().enumerate().filter(|(_, signal)| signal.class == class);
            let paths = Wildcards::new(signals.map(|(index, signal)| {
                let rank = (signal.path.len(), signal.refuses, Reverse(signal.line.number), index);
                (pieces(&signal.path), rank)
            }));
            (!paths.is_empty()).then_some((class, paths))
        };
        let by_class = [Class::Ai, Class::Assistant].into_iter().filter_map(compile).collect();
        Self { all, by_class }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    /// The rank of the signal that decides, with its line if it refuses.
    pub fn best(&self, class: Class, spelling: &[u8]) -> Option<(Rank, Option<&Line>)> {
        let rank = self.by_class.iter().find(|(its, _)| *its == class)?.1.best(spelling)?;
        let signal = &self.all[rank.3];
        Some((rank, signal.refuses.then_some(&signal.line)))
    }
}

/// Reads `[/path] ai-train=no, search=yes`. Of equal keys the last counts, as in any structured field.
pub fn parse(line: &Line, value: &str) -> Vec<Signal> {
    let (path, pairs) = split(value);
    let signal = |(key, answer): (String, String)| {
        let class = USES.iter().find(|(known, _)| *known == key)?.1;
        Some(Signal { line: line.clone(), path: path.to_owned(), class, refuses: is_no(&answer)? })
    };
    let last: BTreeMap<_, _> = pairs.into_iter().collect();
    last.into_iter().filter_map(signal).collect()
}

/// What keeps a line from doing what it seems to.
#[cfg_attr(not(feature = "dashboard"), allow(dead_code))]
pub fn fault(value: &str) -> Option<String> {
    let pairs = split(value).1;
    if pairs.iter().all(|(_, answer)| answer.is_empty()) {
        return Some(format!("`{value}` has no effect; write pairs, such as ai-train=no"));
    }
    let known = || USES.iter().map(|(key, _)| *key).chain(["search"]);
    pairs.iter().find_map(|(key, answer)| match suggest::closest(key, known())? {
        meant if meant != key => Some(format!("`{key}` is ignored; did you mean `{meant}`?")),
        _ if is_no(answer).is_none() => Some(format!(
            "`{key}={answer}` has no effect; write yes or no (y or n in Content-Usage)"
        )),
        "search" if is_no(answer)? => Some(format!(
            "`search={answer}` is not enforced; keep search engines out with Disallow"
        )),
        _ => None,
    })
}

/// The path, and the pairs in lower case.
fn split(value: &str) -> (&str, Vec<(String, String)>) {
    let (path, list) = match value.starts_with(['/', '*']) {
        true => value.split_once([' ', '\t']).unwrap_or((value, "")),
        false => ("/", value),
    };
    let list = list.to_ascii_lowercase().split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let items = list.split([',', ';', ' ', '\t']).filter(|item| !item.is_empty());
    let pairs = items.map(|item| item.split_once('=').unwrap_or((item, "")));
    (path, pairs.map(|(key, answer)| (key.to_owned(), answer.to_owned())).collect())
}

fn is_no(answer: &str) -> Option<bool> {
    match answer {
        "no" | "n" => Some(true),
        "yes" | "y" => Some(false),
        _ => None,
    }
}
