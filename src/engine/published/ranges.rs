//! Lists of address ranges, as people keep them and operators publish them.

use std::fmt;

use ipnet::IpNet;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::address_lines;
use super::deny_lines::is_allow_word;
use super::lines::Unreadable;
use crate::engine::net::{IpSet, parse_span};

/// Reads JSON of any shape, or lines.
pub fn parse(text: &str, service: Option<&str>) -> Result<IpSet, Unreadable> {
    if !text.trim_start().starts_with(['{', '[']) {
        return address_lines::parse(text);
    }
    let mut ranges = Vec::new();
    let mut json = serde_json::Deserializer::from_str(text);
    // There may be a value a line.
    while json.end().is_err() {
        let collector = Collector { service, ranges: &mut ranges };
        collector.deserialize(&mut json)?;
    }
    if ranges.is_empty() && text.contains(|c: char| c.is_ascii_digit()) {
        let message = "this JSON holds no address or range\nwrite each as a string, such as \"203.0.113.0/24\"";
        return Err(Unreadable::new(1, text.lines().next().unwrap_or_default(), message));
    }
    Ok(ranges.into_iter().collect())
}

/// Collects every string that is a range, since operators name their fields differently. It keeps
/// nothing else, and gives whether the value is the name of `service`, or without one a word such as "allow".
struct Collector<'a> {
    service: Option<&'a str>,
    ranges: &'a mut Vec<IpNet>,
}

impl Collector<'_> {
    fn inner(&mut self) -> Collector<'_> {
        Collector { service: self.service, ranges: self.ranges }
    }
}

impl<'de> DeserializeSeed<'de> for Collector<'_> {
    type Value = bool;

    fn deserialize<D: Deserializer<'de>>(self, json: D) -> Result<bool, D::Error> {
        json.deserialize_any(self)
    }
}

macro_rules! ignore {
    ($($method:ident($($type:ty)?)),*) => {
        $(fn $method<E: de::Error>(self $(, _: $type)?) -> Result<bool, E> { Ok(false) })*
    };
}

impl<'de> Visitor<'de> for Collector<'_> {
    type Value = bool;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("JSON")
    }

    ignore!(visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64));

    fn visit_str<E: de::Error>(self, text: &str) -> Result<bool, E> {
        self.ranges
            .extend(parse_span(text).into_iter().flatten().filter(|range| range.prefix_len() > 0));
        Ok(self.service.map_or_else(|| is_allow_word(text), |service| service == text))
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<bool, A::Error> {
        while items.next_element_seed(self.inner())?.is_some() {}
        Ok(false)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<bool, A::Error> {
        let (start, mut is_anothers) = (self.ranges.len(), false);
        while let Some(key) = fields.next_key::<compact_str::CompactString>()? {
            let before = self.ranges.len();
            let is_named = fields.next_value_seed(self.inner())?;
            is_anothers |= match self.service {
                Some(_) => key == "service" && !is_named,
                None => is_named && ["mode", "action"].contains(&&*key),
            };
            if is_allow_word(&key) && key != "trusted" {
                self.ranges.truncate(before);
            }
        }
        if is_anothers {
            self.ranges.truncate(start);
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn takes_one_services_part_of_a_shared_list() {
        let list = r#"{"prefixes": [{"ip_prefix": "192.0.2.0/24", "service": "EC2"},
                                     {"ip_prefix": "198.51.100.0/24", "service": "EDGE"}]}"#;
        let ranges = super::parse(list, Some("EDGE")).unwrap();
        assert!(
            ranges.contains([198, 51, 100, 1].into()) && !ranges.contains([192, 0, 2, 1].into())
        );
    }

    #[test]
    fn nobody_is_blocked_by_a_port_a_condition_a_further_column_or_an_allowed_entry() {
        for list in [
            "ufw deny 203
ufw deny from 203.0.0.0/16 to any app OpenSSH
ufw deny from 192.0.2.1 to any port 80:443",
            "-A INPUT -s 203.0.0.0/16 -p tcp -m connlimit --connlimit-above 50 -j REJECT
-A INPUT -s 192.0.2.1 -j DROP",
            "ip,network,country
192.0.2.1,203.0.0.0/12,NL",
            r#"{"allow": ["203.0.113.9"], "deny": ["192.0.2.1"], "default": "0.0.0.0/0"}"#,
            r#"[{"mode": "whitelist", "value": "203.0.113.9"}, {"mode": "block", "value": "192.0.2.1"}]"#,
        ] {
            let ranges = super::parse(list, None).unwrap();
            assert!(
                ranges.contains([192, 0, 2, 1].into()) && !ranges.contains([203, 0, 113, 9].into()),
                "{list}"
            );
        }
        assert!(
            super::parse(
                "Blocked from 1 May to 1 June
5.1.2.3 91.4.5.6",
                None
            )
            .is_err()
        );
    }
}
