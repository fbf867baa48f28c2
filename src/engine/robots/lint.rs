//! Where a robots.txt does not do what its author thinks.

use std::fmt;

use super::file::{MAX_BYTES, Robots};
use super::pace::{self, Window};
use super::parse::{self, Directive, Key, MAX_LINE};
use super::{names, signals};
use crate::engine::agent::Catalogue;
use crate::engine::text::suggest;

const KEYS: &str = "User-agent Allow Disallow Crawl-delay Request-rate Visit-time Robot-version Sitemap Host \
    Clean-param License Content-Signal Content-Usage Comment Schemamap";

#[derive(Debug, serde::Serialize)]
pub struct Note {
    pub line: u32,
    pub message: String,
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.message)
    }
}

impl Robots {
    pub(crate) fn is_truncated(&self) -> bool {
        self.written().len() > MAX_BYTES
    }

    pub(crate) fn lint(&self, catalogue: &Catalogue) -> Vec<Note> {
        if super::file::is_html(self.written()) {
            let message = "this is an HTML page, not a robots.txt; have the site answer /robots.txt with plain text";
            return vec![Note { line: 1, message: message.to_owned() }];
        }
        let lines = parse::lines(self.written());
        let directives = parse::directives(&lines);
        let mut notes = Vec::new();
        let mut note = |line: u32, message: Option<String>| {
            notes.extend(message.map(|message| Note { line, message }))
        };
        for (number, text) in (1..).zip(&lines).filter(|(_, text)| !text.is_empty() && *text != "#")
        {
            let is_read = directives.binary_search_by_key(&number, |one| one.line.number).is_ok();
            let fault = || match text.len() > MAX_LINE {
                true => format!("longer than {MAX_LINE} bytes, so it is ignored"),
                false => "not a directive, so it is ignored; start a comment with #".to_owned(),
            };
            note(number, (!is_read).then(fault));
        }
        let mut group = OpenGroup::default();
        for directive in &directives {
            let number = directive.line.number;
            note(number, spelling(directive));
            note(number, value(directive, catalogue));
            note(number, group.place(directive, &lines));
            note(number, bare_folder(directive).filter(|_| group.shell_patterns));
        }
        if self.is_truncated() {
            note(lines.len() as u32 + 1, Some(format!("the file {}", super::file::TRUNCATED)));
        }
        notes.sort_by_key(|note| note.line);
        notes
    }
}

fn bare_folder(Directive { key, value, .. }: &Directive) -> Option<String> {
    let advice =
        || format!("under Robot-version 2.0 this is one URL; write `{value}*` for all below it");
    (*key == Key::Disallow && value.ends_with('/')).then(advice)
}

fn spelling(directive: &Directive) -> Option<String> {
    let text = &directive.line.text;
    let written = text.split_once(':').or_else(|| text.split_once([' ', '\t']))?.0.trim();
    let known = KEYS.split(' ').any(|key| key.eq_ignore_ascii_case(written));
    match (&directive.key, suggest::closest(written, KEYS.split(' '))) {
        (Key::Other, _) if known => None,
        (Key::Other, Some(key)) => Some(format!("`{written}` is ignored; did you mean `{key}`?")),
        (Key::Other, None) => Some(format!("`{written}` is no known directive, so it is ignored")),
        (_, Some(key)) if !known => {
            Some(format!("`{written}` is read as `{key}`, but not by every crawler"))
        }
        _ if !text.contains(':') => {
            Some("the colon is missing; not every crawler forgives that".to_owned())
        }
        _ => None,
    }
}

fn value(directive: &Directive, catalogue: &Catalogue) -> Option<String> {
    let value = directive.value.as_str();
    let form = match directive.key {
        Key::UserAgent => return name(value, catalogue),
        Key::Signal => return signals::fault(value),
        Key::Allow | Key::Disallow if !value.is_empty() && !value.starts_with(['/', '*']) => {
            "a path that starts with / or *"
        }
        Key::CrawlDelay if pace::parse_delay(value).is_none() => "seconds, such as 10 or 0.5",
        Key::RequestRate if pace::parse_rate(value).is_none() => {
            "a rate, such as 100/15m or 1/10s 1800-1900"
        }
        Key::VisitTime if Window::parse(value).is_none() => "UTC times, such as 0600-0845",
        Key::RobotVersion if !value.starts_with(['1', '2']) => "1.0 or 2.0",
        _ => return None,
    };
    Some(format!("`{value}` has no effect; write {form}"))
}

fn name(value: &str, catalogue: &Catalogue) -> Option<String> {
    let name = names::without_version(value);
    let entries = catalogue.entries();
    let mut owners = entries.iter().filter(|entry| entry.tokens.contains(&name)).peekable();
    if owners.peek().is_some() {
        return owners.all(|entry| entry.agents.is_empty()).then(|| {
            format!("`{value}` has no User-Agent of its own: its operator may honour it, but no gate can enforce it")
        });
    }
    if name == "*" {
        return None;
    }
    if names::is_generic(&name) {
        return Some(format!("`{value}` binds nobody; name one crawler, such as GPTBot, or use *"));
    }
    if name.contains(',') {
        return Some(format!("`{value}` is read as one name; give each crawler a User-agent line"));
    }
    if let Some(other) = catalogue
        .named(names::leading_token(&name))
        .filter(|entry| name.contains(' ') && entry.class.affects_ranking())
    {
        return Some(format!(
            "`{value}` is read up to the space, so it binds {} itself",
            other.name
        ));
    }
    let known = catalogue.suggest_name(&name)?;
    Some(format!("`{value}` does not bind {known}; did you mean `{known}`?"))
}

/// Follows the groups as Google's parser sees them, where only Allow and Disallow end a run.
#[derive(Default)]
struct OpenGroup {
    last_agent: Option<u32>,
    has_rules: bool,
    has_pace: bool,
    shell_patterns: bool,
}

impl OpenGroup {
    fn place(&mut self, directive: &Directive, lines: &[String]) -> Option<String> {
        self.shell_patterns |=
            directive.key == Key::RobotVersion && directive.value.starts_with('2');
        if directive.key.ends_agents() {
            self.has_rules |= matches!(directive.key, Key::Allow | Key::Disallow);
            self.has_pace = true;
            let stray = "no User-agent line comes before it, so it binds nobody";
            return self.last_agent.is_none().then(|| stray.to_owned());
        }
        if directive.key != Key::UserAgent {
            return None;
        }
        let number = directive.line.number;
        let before = std::mem::replace(self, Self { last_agent: Some(number), ..Self::default() });
        let earlier = before.last_agent.filter(|_| !before.has_rules)?;
        let set_apart = lines[earlier as usize..number as usize - 1].iter().any(|line| line != "#");
        let readers = if before.has_pace { "for Google and other strict readers " } else { "" };
        set_apart.then(|| {
            format!("the group of line {earlier} has no rule, so {readers}it runs on into this one; end it with an empty `Disallow:`")
        })
    }
}
