//! From bytes to directives, and from directives to groups.

use super::file::{Line, MAX_BYTES};

/// Longer lines are skipped.
pub const MAX_LINE: usize = 16_000;
/// So are those that are longer than this with each `%` counted as three bytes.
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
    /// Its lines that are neither names nor rules.
    pub others: Vec<Directive>,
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
    (1..).zip(lines).filter_map(|(number, text)| directive(number, text)).collect()
}

/// Reads `key: value` as Google does, which also takes two words without a colon.
fn directive(number: u32, text: &str) -> Option<Directive> {
    if text.len() > MAX_LINE || text.len() + 2 * text.matches('%').count() > MAX_ESCAPED_LINE {
        return None;
    }
    // An editor may have taken the byte order mark for Latin-1, and saved it so.
    let mark = text.chars().zip("ï»¿".chars()).take_while(|(own, mark)| number == 1 && own == mark);
    let code = &text[mark.map(|(own, _)| own.len_utf8()).sum()..];
    let is_one_word = |(_, value): &(&str, &str)| !value.trim().contains([' ', '\t']);
    let pair = code.split_once(':').or_else(|| code.split_once([' ', '\t']).filter(is_one_word));
    let (key, value) = pair.filter(|(key, _)| !key.is_empty())?;
    let line = Line { number, text: text.into() };
    Some(Directive { line, key: Key::named(key.trim()), value: value.trim().to_owned() })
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
    /// The standard's keys go by their start, with the typos that Google forgives.
    fn named(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let starts = |starts: &[&str]| starts.iter().any(|start| name.starts_with(start));
        match name.replace(['-', '_', ' '], "").as_str() {
            _ if starts(&["user-agent", "useragent", "user agent"]) => Self::UserAgent,
            _ if starts(&["allow"]) => Self::Allow,
            _ if starts(&["disallow", "dissallow", "dissalow", "disalow"]) => Self::Disallow,
            _ if starts(&["diasllow", "disallaw"]) => Self::Disallow,
            _ if starts(&["sitemap", "site-map"]) => Self::Sitemap,
            "crawldelay" => Self::CrawlDelay,
            "requestrate" => Self::RequestRate,
            "visittime" => Self::VisitTime,
            "robotversion" => Self::RobotVersion,
            "contentsignal" | "contentusage" => Self::Signal,
            _ => Self::Other,
        }
    }

    /// Whether the next `User-agent` line after this one starts a new group.
    pub fn ends_agents(&self) -> bool {
        !matches!(self, Self::UserAgent | Self::RobotVersion | Self::Sitemap | Self::Other)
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
        match directive.key {
            Key::UserAgent => self.agents.push((directive.line, directive.value)),
            Key::Allow | Key::Disallow if !directive.value.is_empty() => self.rules.push(directive),
            Key::RobotVersion => self.shell_patterns = directive.value.starts_with('2'),
            _ => self.others.push(directive),
        }
    }
}
