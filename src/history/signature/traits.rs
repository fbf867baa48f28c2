//! What a request shows that a rule can match: its browser, and the words of its URL.
//!
//! Each trait is kept as the pattern that matches it. Of a client's text that holds only letters, digits and `-_.:=`.

use compact_str::{CompactString, format_compact};

use super::super::url_kind::url_kind;

/// Each word of a User-Agent, and its name. The first that is there counts, so Edge is Chrome, as it is to a rule.
const BROWSERS: [(&str, &str); 5] = [
    ("Chrome", "Chrome"),
    ("Firefox", "Firefox"),
    ("CriOS", "Chrome"),
    ("FxiOS", "Firefox"),
    ("Version", "Safari"),
];
const SYSTEMS: [(&str, &str); 6] = [
    ("Windows", "Windows"),
    ("Android", "Android"),
    ("iPhone", "iPhone"),
    ("iPad", "iPad"),
    ("Macintosh", "macOS"),
    ("X11", "Linux"),
];
const MAX_NAME: usize = 32;

/// A pattern for `agents`, such as `Windows*Chrome/139`. It is empty for a browser that names no version.
pub fn agent(agent: &[u8]) -> CompactString {
    let agent = String::from_utf8_lossy(agent);
    let browser = BROWSERS.iter().find_map(|(word, _)| {
        let (before, after) = agent.split_once(&*format_compact!(" {word}/"))?;
        let version: u16 = after.split(['.', ' ']).next()?.parse().ok()?;
        Some(match SYSTEMS.iter().find(|(system, _)| before.contains(system)) {
            Some((system, _)) => format_compact!("{system}*{word}/{version}"),
            None => format_compact!("{word}/{version}"),
        })
    });
    let name = agent.split(|c: char| !c.is_ascii_alphanumeric() && c != '-').next();
    let is_name = |name: &&str| {
        name.starts_with(char::is_alphabetic) && name.len() <= MAX_NAME && *name != "Mozilla"
    };
    browser.unwrap_or_else(|| name.filter(is_name).unwrap_or_default().into())
}

/// Whether the first pattern is the second, or an older version of it.
pub fn may_update(from: &str, to: &str) -> bool {
    let [from, to] = [from, to].map(|pattern| pattern.split_once('/').unwrap_or((pattern, "")));
    from.0 == to.0 && from.1.parse::<u16>().ok() <= to.1.parse().ok()
}

/// What a browser's pattern that names no system matches too, but was counted apart from it.
pub fn on_systems(pattern: &str) -> impl Iterator<Item = String> {
    let systems = SYSTEMS.iter().filter(|_| pattern.contains('/') && !pattern.contains('*'));
    systems.map(move |(system, _)| format!("{system}*{pattern}"))
}

pub fn agent_in_words(pattern: &str) -> String {
    let name = |names: &[(&str, &'static str)], word| {
        names.iter().find(|name| name.0 == word).map_or("", |name| name.1)
    };
    let (system, browser) = pattern.split_once('*').unwrap_or(("", pattern));
    let Some((word, version)) = browser.split_once('/') else { return pattern.to_owned() };
    let (browser, system) = (name(&BROWSERS, word), name(&SYSTEMS, system));
    format!("{browser} {version}{}{system}", if system.is_empty() { "" } else { " on " })
}

/// A pattern for `paths` for each word of the URL, such as `/*/*/blame/` or `/*?*action=history`.
pub fn paths(target: &[u8]) -> Vec<CompactString> {
    let kind = url_kind(target);
    let kind = str::from_utf8(&kind).unwrap_or_default();
    let (path, query) = kind.split_once('?').unwrap_or((kind, ""));
    let is_word = |word: &&str| !matches!(*word, "" | "*" | "." | "..");
    let last = path.matches('/').count().saturating_sub(1);
    let segments = path.split('/').skip(1).enumerate().filter(|(_, word)| is_word(word));
    let segments = segments.map(|(depth, word)| {
        format_compact!("{}/{word}{}", "/*".repeat(depth), if depth < last { "/" } else { "" })
    });
    let keys = query.split('&').filter(is_word).map(|key| format_compact!("/*?*{key}"));
    let mut patterns: Vec<_> = segments.chain(keys).collect();
    patterns.sort_unstable();
    patterns.dedup();
    patterns
}

/// The patterns that match a trait and no longer word, so that a rule meets only those who were counted.
pub fn exact(pattern: &str) -> Vec<String> {
    match pattern.strip_prefix("/*?*") {
        Some(key) => {
            let end = if key.contains('=') { "" } else { "=" };
            vec![format!("/*?{key}{end}"), format!("/*&{key}{end}")]
        }
        None if pattern.starts_with('/') && !pattern.ends_with('/') => {
            vec![format!("{pattern}$"), format!("{pattern}?")]
        }
        None => vec![pattern.to_owned()],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trait_has_a_pattern_and_words_and_none_of_a_clients_punctuation() {
        for (text, pattern, words) in [
            (
                "Mozilla/5.0 (Linux; Android 10; K) Version/4.0 Chrome/139.0.0.0",
                "Android*Chrome/139",
                "Chrome 139 on Android",
            ),
            ("Mozilla/5.0 (iPhone) Version/17.4", "iPhone*Version/17", "Safari 17 on iPhone"),
            ("Mozilla/5.0 (\"]\n[allow]) Firefox/9", "Firefox/9", "Firefox 9"),
            ("python-requests\"<b>/2", "python-requests", "python-requests"),
            ("Mozilla/5.0 Chrome/\"", "", ""),
        ] {
            assert_eq!((&*agent(text.as_bytes()), &*agent_in_words(pattern)), (pattern, words));
        }
        assert_eq!(paths(b"/a1/\"/blame/x?action=raw&<b>"), ["/*/*/blame/", "/*?*action=raw"]);
        assert_eq!([exact("/*?*s"), exact("/w")].concat(), ["/*?s=", "/*&s=", "/w$", "/w?"]);
    }
}
