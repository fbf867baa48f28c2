//! Host name patterns, and a map keyed by them.

use std::str::FromStr;

use compact_str::CompactString;
use foldhash::HashMap;

/// `example.com`, or `*.example.com` for any name below it.
#[derive(Clone, Debug, PartialEq)]
pub struct HostPattern(pub String);

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (wildcard, name) = text.strip_prefix("*.").map_or(("", text), |name| ("*.", name));
        match url::Host::parse(name.trim_end_matches('.')) {
            Ok(host) if !name.contains('*') => Ok(Self(format!("{wildcard}{host}"))),
            _ => Err(format!(
                "`{text}` is not a host name\nwrite \"example.com\" or \"*.example.com\", without scheme or port"
            )),
        }
    }
}

impl HostPattern {
    pub fn matches(&self, host: &str) -> bool {
        let Some(suffix) = self.0.strip_prefix('*') else {
            return host.eq_ignore_ascii_case(&self.0);
        };
        let tail = host.len().checked_sub(suffix.len()).and_then(|start| host.get(start..));
        tail.is_some_and(|tail| tail.eq_ignore_ascii_case(suffix))
    }
}

/// An exact name wins over a wildcard, and a longer wildcard over a shorter.
#[derive(Clone, Debug)]
pub struct Hosts<T>(HashMap<String, T>);

impl<T> Default for Hosts<T> {
    fn default() -> Self {
        Self(HashMap::default())
    }
}

impl<T> Hosts<T> {
    /// False if the pattern was there already.
    pub fn insert(&mut self, pattern: &HostPattern, value: T) -> bool {
        self.0.insert(pattern.0.trim_start_matches('*').to_owned(), value).is_none()
    }

    /// Also says whether the name itself is listed, rather than matched by a wildcard.
    pub fn find(&self, host: &str) -> Option<(&T, bool)> {
        if self.0.is_empty() || host.starts_with('.') || host.len() > 253 {
            return None;
        }
        let mut host = CompactString::from(host);
        host.make_ascii_lowercase();
        let by_wildcard = || {
            host.match_indices('.').find_map(|(dot, _)| Some((self.0.get(&host[dot..])?, false)))
        };
        self.0.get(host.as_str()).map(|value| (value, true)).or_else(by_wildcard)
    }
}
