//! From bytes to directives, and from directives to groups.

use std::time::Duration;

use percent_encoding::percent_decode_str;
use robotstxt::RobotsParseHandler;

use super::file::{Line, MAX_BYTES};
use super::pace::{self, Pace, Window};
use super::signals::{self, Signal};

/// Longer lines are skipped.
pub const MAX_LINE: usize = 16_000;
/// The line parser cuts lines at 16,663 bytes, and can panic when it does.
const MAX_ESCAPED_LINE: usize = 16_600;

#[derive(Clone, Debug, PartialEq)]
pub enum Key {
    UserAgent,
    Allow,
    Disallow,
    CrawlDelay,
    RequestRate,
    VisitTime,
    RobotVersion,
    /// `Content-Signal` or `Content-Usage`.
    Signal,
    Sitemap,
    Other,
}

#[derive(Debug)]
pub struct Directive {
    pub line: Line,
    pub key: Key,
    pub value: String,
}

/// A run of `User-agent` lines and what follows it.
#[derive(Debug, Default)]
pub struct Record {
    pub agents: Vec<(Line, String)>,
    pub rules: Vec<Directive>,
    pub shell_patterns: bool,
    pub pace: Pace,
    pub signals: Vec<Signal>,
    closed: bool,
}

/// The file as text with `\n` for every line end, so that all who number its lines agree.
pub fn decode(source: &[u8]) -> String {
    encoding_rs::UTF_8.decode(source).0.replace("\r\n", "\n").replace('\r', "\n")
}

/// The lines within the cap.
pub fn lines(source: &[u8]) -> Vec<String> {
    let mut lines = all_lines(&source[..source.len().min(MAX_BYTES)]);
    if source.len() > MAX_BYTES {
        // Half a rule would disallow more than the whole one.
        lines.pop();
    }
    lines
}

/// The lines without comments. A line that is all comment becomes `#`.
pub fn all_lines(source: &[u8]) -> Vec<String> {
    let without_comment = |line: &str| match line.trim().split_once('#') {
        Some(("", _)) => "#".to_owned(),
        Some((code, _)) => code.trim_end().to_owned(),
        None => line.trim().to_owned(),
    };
    decode(source).split('\n').map(without_comment).collect()
}

pub fn directives(lines: &[String]) -> Vec<Directive> {
    // The parser escapes values, and drops a stray `%` as it does. With every `%` escaped first,
    // one decoding gives back what the author wrote.
    let escaped: Vec<_> = lines
        .iter()
        .map(|line| (line, line.replace('%', "%25")))
        .map(|(line, escaped)| {
            let fits = line.len() <= MAX_LINE && escaped.len() <= MAX_ESCAPED_LINE;
            if fits { escaped } else { String::new() }
        })
        .collect();
    let mut collector = Collector { lines, directives: Vec::new() };
    robotstxt::parse_robotstxt(&escaped.join("\n"), &mut collector);
    collector.directives
}

pub fn records(lines: &[String]) -> Vec<Record> {
    let mut records: Vec<Record> = Vec::new();
    for directive in directives(lines) {
        if directive.key == Key::UserAgent && records.last().is_none_or(|record| record.closed) {
            records.push(Record::default());
        }
        if let Some(record) = records.last_mut() {
            record.add(directive);
        }
    }
    records
}

impl Key {
    /// Whether the next `User-agent` line after this one starts a new group.
    pub fn ends_agents(&self) -> bool {
        matches!(
            self,
            Self::Allow
                | Self::Disallow
                | Self::CrawlDelay
                | Self::RequestRate
                | Self::VisitTime
                | Self::Signal
        )
    }
}

impl Record {
    /// Moves some of its rules to a record for the same names.
    pub fn split_off(&mut self, goes: impl Fn(&Directive) -> bool) -> Self {
        let rules = self.rules.extract_if(.., |rule| goes(rule)).collect();
        let (agents, shell_patterns) = (self.agents.clone(), self.shell_patterns);
        Self { agents, rules, shell_patterns, ..Self::default() }
    }

    fn add(&mut self, directive: Directive) {
        self.closed |= directive.key.ends_agents();
        let (line, value) = (directive.line.clone(), directive.value.as_str());
        match directive.key {
            Key::UserAgent => self.agents.push((line, directive.value)),
            Key::Allow | Key::Disallow if !value.is_empty() => self.rules.push(directive),
            Key::Signal => self.signals.extend(signals::parse(&line, value)),
            Key::RobotVersion => self.shell_patterns = value.starts_with('2'),
            Key::CrawlDelay => {
                let delay = pace::parse_delay(value).filter(|delay| *delay > Duration::ZERO);
                self.pace.delays.extend(delay.map(|delay| (delay, line)));
            }
            Key::RequestRate => {
                self.pace
                    .rates
                    .extend(pace::parse_rate(value).map(|(rate, window)| (rate, window, line)));
            }
            Key::VisitTime => {
                self.pace.visits.extend(Window::parse(value).map(|window| (window, line)))
            }
            _ => {}
        }
    }
}

struct Collector<'a> {
    lines: &'a [String],
    directives: Vec<Directive>,
}

impl Collector<'_> {
    fn push(&mut self, number: u32, key: Key, value: &str) {
        let text = self.lines.get(number as usize - 1).map_or("", String::as_str).into();
        let value = percent_decode_str(value).decode_utf8_lossy().into_owned();
        self.directives.push(Directive { line: Line { number, text }, key, value });
    }
}

impl RobotsParseHandler for Collector<'_> {
    fn handle_robots_start(&mut self) {}

    fn handle_robots_end(&mut self) {}

    fn handle_user_agent(&mut self, line: u32, value: &str) {
        self.push(line, Key::UserAgent, value);
    }

    fn handle_allow(&mut self, line: u32, value: &str) {
        self.push(line, Key::Allow, value);
    }

    fn handle_disallow(&mut self, line: u32, value: &str) {
        self.push(line, Key::Disallow, value);
    }

    fn handle_sitemap(&mut self, line: u32, value: &str) {
        self.push(line, Key::Sitemap, value);
    }

    fn handle_unknown_action(&mut self, line: u32, key: &str, value: &str) {
        let key = match key.to_ascii_lowercase().replace(['-', '_', ' '], "").as_str() {
            "crawldelay" => Key::CrawlDelay,
            "requestrate" => Key::RequestRate,
            "visittime" => Key::VisitTime,
            "robotversion" => Key::RobotVersion,
            "contentsignal" | "contentusage" => Key::Signal,
            _ => Key::Other,
        };
        self.push(line, key, value);
    }
}
