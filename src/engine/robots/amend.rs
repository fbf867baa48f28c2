//! Adding a rule to a site's robots.txt.

use super::file::is_html;
use super::{names, parse};

/// The file with the path disallowed in every group, and in a `*` group if it had none. The rule
/// comes first in each, for crawlers that take the first match rather than the longest.
pub fn disallow_everywhere(source: &[u8], path: &str) -> Vec<u8> {
    let source = if is_html(source) { &[] } else { source };
    let records = parse::records(source);
    let lacking = records
        .iter()
        .filter(|record| !record.rules.iter().any(|rule| rule.value.trim_end_matches('*') == path));
    let mut places = lacking
        .filter_map(|record| Some((record.agents.last()?.0.number, record.shell_patterns)))
        .peekable();
    let text = parse::decode(source);
    let mut amended = String::new();
    for (number, line) in (1..).zip(text.split_terminator('\n')) {
        amended.extend([line, "\n"]);
        if let Some((_, whole_url)) = places.next_if(|(after, _)| *after == number) {
            amended.extend(["Disallow: ", path, if whole_url { "*\n" } else { "\n" }]);
        }
    }
    if !records
        .iter()
        .flat_map(|record| &record.agents)
        .any(|(_, name)| names::without_version(name) == "*")
    {
        amended.extend(["\nUser-agent: *\nDisallow: ", path, "\n"]);
    }
    amended.into_bytes()
}
