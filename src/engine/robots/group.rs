//! Compiled groups, and the questions asked of those that bind one client.

use std::cmp::Reverse;
use std::time::Duration;

use super::file::Line;
use super::pace::Pace;
use super::parse::{Key, Record};
use super::shell::{ShellPattern, ShellPatterns, Steps};
use super::signals::{self, Signals};
use crate::engine::agent::Class;
use crate::engine::request::{Path, pieces};
use crate::engine::text::Wildcards;
use crate::engine::time::Moment;

/// Ordered as RFC 9309 decides: the longest pattern, then Allow, then the earliest line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    length: u32,
    allows: bool,
    line: Reverse<u32>,
}

/// Who wrote a line. Each adds to the lines of those before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Author {
    Owner,
    /// The line is in the site's file, as the app ships it.
    App,
    Profile,
}

#[derive(Debug)]
pub struct Group {
    lines: Vec<Line>,
    patterns: Wildcards<Rank>,
    shell_patterns: Option<Box<ShellPatterns<Rank>>>,
    pace: Pace,
    signals: Signals,
    author: Author,
}

impl Group {
    pub fn compile(records: Vec<Record>, author: Author) -> Self {
        let (mut lines, mut patterns, mut shell_patterns) = (Vec::new(), Vec::new(), Vec::new());
        let (mut pace, mut signals) = (Pace::default(), Vec::new());
        for record in records {
            for rule in record.rules {
                let (allows, line) = (rule.key == Key::Allow, Reverse(lines.len() as u32));
                let ranked = |pieces: Vec<Vec<u8>>| {
                    let length = pieces.iter().map(|piece| piece.len() as u32 + 1).sum();
                    (pieces, Rank { length, allows, line })
                };
                let (own, rank) = ranked(pieces(&rule.value));
                if record.shell_patterns {
                    shell_patterns.push((ShellPattern::parse(&rule.value), rank));
                } else {
                    patterns.push((own, rank));
                }
                if allows && !record.shell_patterns {
                    patterns.extend(other_spellings(&rule.value).map(|pieces| (pieces, rank)));
                    patterns.extend(folder_of_index(&rule.value).map(ranked));
                }
                lines.push(rule.line);
            }
            for other in record.others {
                match other.key {
                    Key::Signal => signals.extend(signals::parse(&other.line, &other.value)),
                    _ => pace.add(other),
                }
            }
        }
        let (patterns, signals) = (Wildcards::new(patterns), Signals::new(signals));
        let shell_patterns = ShellPatterns::new(shell_patterns).map(Box::new);
        Self { lines, patterns, shell_patterns, pace, signals, author }
    }

    pub fn rule_count(&self) -> usize {
        self.lines.len() + self.signals.len()
    }

    /// The outer `None` says that the steps ran out.
    fn best(&self, spelling: &[u8], steps: &mut Steps) -> Option<Option<Rank>> {
        steps.take(spelling.len())?;
        let of_shell =
            self.shell_patterns.as_ref().map_or(Some(None), |shell| shell.best(spelling, steps))?;
        Some(self.patterns.best(spelling).max(of_shell))
    }
}

/// What is allowed with `%2F` or `//` must not be refused for its other spelling.
fn other_spellings(pattern: &str) -> impl Iterator<Item = Vec<Vec<u8>>> {
    let path = Some(Path::of_pattern(pattern)).filter(|path| !path.has_dot_segments());
    let readings = path.into_iter().flat_map(|path| path.readings);
    readings.map(|reading| pieces(String::from_utf8_lossy(&reading).trim_end()))
}

/// Allowing a folder's index page allows the folder's own URL.
fn folder_of_index(pattern: &str) -> Option<Vec<Vec<u8>>> {
    let (folder, file) = pattern.rsplit_once('/')?;
    file.starts_with("index.htm").then(|| pieces(&format!("{folder}/$")))
}

/// The line that decides a path.
#[derive(Clone, Copy, Debug)]
pub struct DecidingLine<'r> {
    pub allows: bool,
    pub line: &'r Line,
}

/// The groups that bind one client.
#[derive(Clone, Copy, Debug)]
pub struct Section<'r> {
    all: &'r [Group],
    chosen: &'r [usize],
    /// The name that they address; `None` for `*`.
    pub name: Option<&'r str>,
    last_author: Author,
}

impl<'r> Section<'r> {
    pub(super) fn new(all: &'r [Group], chosen: &'r [usize], name: Option<&'r str>) -> Self {
        Self { all, chosen, name, last_author: Author::Profile }
    }

    /// Without the lines of later authors.
    pub fn up_to(self, author: Author) -> Self {
        Self { last_author: self.last_author.min(author), ..self }
    }

    pub fn is_empty(self) -> bool {
        self.chosen.is_empty()
    }

    fn groups(self) -> impl Iterator<Item = &'r Group> + Clone {
        let groups = self.chosen.iter().map(|&index| &self.all[index]);
        groups.filter(move |group| group.author <= self.last_author)
    }

    /// The line that decides a path. A refusal of any spelling holds. `/robots.txt` is always allowed.
    pub fn ruling(self, path: &Path) -> Option<DecidingLine<'r>> {
        if *path.raw == *b"/robots.txt\n" {
            return None;
        }
        // A ruling that takes too many steps is none, since a line that was not reached may allow it.
        let decide = |spelling: &[u8]| {
            let (mut best, steps) = (None, &mut Steps::for_length(spelling.len()));
            for group in self.groups() {
                let rank = group.best(spelling, steps)?;
                if rank >= best.map(|(rank, _)| rank) {
                    best = rank.map(|rank| (rank, group));
                }
            }
            let (rank, group) = best?;
            Some(DecidingLine { allows: rank.allows, line: &group.lines[rank.line.0 as usize] })
        };
        let as_sent = decide(&path.raw);
        if path.readings.is_empty() {
            return as_sent;
        }
        // An `Allow` with `;` shows that the site keeps parameters, so readings that drop them are void.
        let keeps_parameters = as_sent.is_some_and(|ruling| {
            ruling.allows && ruling.line.text.contains(';') && !path.has_dot_segments()
        });
        let parameters = |spelling: &[u8]| memchr::memchr_iter(b';', spelling).count();
        let readings = path
            .spellings()
            .skip(1)
            .filter(|reading| !keeps_parameters || parameters(reading) >= parameters(&path.raw));
        as_sent.into_iter().chain(readings.filter_map(decide)).min_by_key(|ruling| ruling.allows)
    }

    pub fn refusal(self, path: &Path) -> Option<&'r Line> {
        self.ruling(path).filter(|ruling| !ruling.allows).map(|ruling| ruling.line)
    }

    /// The `Content-Signal` or `Content-Usage` line that refuses what this class fetches for.
    pub fn refused_use(self, class: Class, path: &Path) -> Option<&'r Line> {
        path.spellings().find_map(|spelling| {
            let ranked = self.groups().filter_map(|group| group.signals.best(class, spelling));
            ranked.max_by_key(|(rank, _)| *rank)?.1
        })
    }

    /// The time between requests now: the slower of `Crawl-delay` and the `Request-rate` in force.
    /// A rate whose window is open replaces those without one.
    pub fn interval(self, now: Moment) -> Option<(Duration, &'r Line)> {
        let rate = self
            .groups()
            .flat_map(|group| &group.pace.rates)
            .filter(|(_, window, _)| window.is_none_or(|window| window.contains(now)))
            .max_by_key(|(interval, window, _)| (window.is_some(), *interval))
            .map(|(interval, _, line)| (*interval, line));
        let delays =
            self.groups().flat_map(|group| &group.pace.delays).map(|(delay, line)| (*delay, line));
        delays.chain(rate).max_by_key(|(interval, _)| *interval)
    }

    /// How long until the next `Visit-time`, if none is open now.
    pub fn closed_for(self, now: Moment) -> Option<(Duration, &'r Line)> {
        let visits = self.groups().flat_map(|group| &group.pace.visits);
        let waits = visits.map(|(window, line)| (window.opens_in(now), line));
        waits.min_by_key(|(wait, _)| *wait).filter(|(wait, _)| !wait.is_zero())
    }
}
