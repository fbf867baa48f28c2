//! Looking things up by host name.

use compact_str::CompactString;
use foldhash::HashMap;

use super::matchers::HostPattern;

/// An exact name wins over a wildcard, and a longer wildcard over a shorter.
#[derive(Debug)]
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
