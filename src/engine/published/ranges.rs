//! Lists of address ranges, as people keep them and operators publish them.

use ipnet::IpNet;
use serde_json::Value;

use crate::engine::net::{IpSet, parse_range};

#[derive(Debug)]
pub struct Unreadable {
    pub line: usize,
    pub text: String,
    pub message: String,
}

impl From<&serde_json::Error> for Unreadable {
    fn from(error: &serde_json::Error) -> Self {
        let message = format!("unreadable JSON: {error}\ndownload the file again");
        Self { line: error.line(), text: String::new(), message }
    }
}

/// Reads JSON of any shape, or one address or range a line with `#`, `;` or `//` comments.
pub fn parse(bytes: &[u8], service: Option<&str>) -> Result<IpSet, Unreadable> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    if text.trim_start().starts_with(['{', '[']) {
        let mut ranges = Vec::new();
        for value in serde_json::Deserializer::from_str(&text).into_iter() {
            collect(&value.map_err(|error| Unreadable::from(&error))?, service, &mut ranges);
        }
        if ranges.is_empty() && text.contains(|c: char| c.is_ascii_digit()) {
            let message = "this JSON holds no address or range\nwrite each as a string, such as \"203.0.113.0/24\"".to_owned();
            return Err(Unreadable {
                line: 1,
                text: text.lines().next().unwrap_or_default().to_owned(),
                message,
            });
        }
        return Ok(ranges.into_iter().collect());
    }
    let lines = text.lines().flat_map(|line| line.split('\r'));
    let entries = (1..).zip(lines).filter_map(|(line, text)| {
        let entry = text.split(['#', ';']).next()?.split("//").next()?;
        let entry =
            entry.trim_matches(|c: char| c.is_whitespace() || matches!(c, ',' | '"' | '\u{feff}'));
        // An HTML page in a list's place would otherwise be quoted whole.
        let entry = &entry[..entry.floor_char_boundary(60)];
        let unreadable = |message| Unreadable { line, text: text.to_owned(), message };
        (!entry.is_empty()).then(|| parse_range(entry).map_err(unreadable))
    });
    entries.collect()
}

/// Collects every string that is a range, since operators name their fields differently.
fn collect(value: &Value, service: Option<&str>, ranges: &mut Vec<IpNet>) {
    match value {
        Value::String(text) => ranges.extend(parse_range(text)),
        Value::Array(items) => items.iter().for_each(|item| collect(item, service, ranges)),
        Value::Object(fields)
            if fields.get("service").zip(service).is_none_or(|(its, ours)| its == ours) =>
        {
            fields.values().for_each(|field| collect(field, service, ranges));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn takes_one_services_part_of_a_shared_list() {
        let list = br#"{"prefixes": [{"ip_prefix": "192.0.2.0/24", "service": "EC2"},
                                     {"ip_prefix": "198.51.100.0/24", "service": "EDGE"}]}"#;
        let ranges = super::parse(list, Some("EDGE")).unwrap();
        assert!(
            ranges.contains([198, 51, 100, 1].into()) && !ranges.contains([192, 0, 2, 1].into())
        );
    }
}
