//! The browsers whose requests are known well enough to be contradicted.

use compact_str::CompactString;
use serde::Deserialize;

use crate::engine::text::Words;

/// Major and minor.
pub type Version = (u16, u16);

/// `config/browsers.toml`, which explains the fields.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Browsers {
    pub transparent_proxies: Vec<String>,
    browser: Vec<Browser>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Browser {
    pub name: CompactString,
    word: String,
    followed_by: Vec<String>,
    since: Version,
    pub fetch_metadata: Version,
    pub no_hints_until: Option<Version>,
}

impl Browsers {
    /// The browser that a User-Agent names, if it is that browser's own and not too old.
    pub fn named_by(&self, words: &Words) -> Option<(&Browser, Version)> {
        let is_name = |&at: &usize| !words.get(at).first().is_some_and(u8::is_ascii_digit);
        let number = |at| str::from_utf8(words.get(at)).ok()?.parse().ok();
        self.browser.iter().find_map(|browser| {
            let follows = |&at: &usize| {
                browser.followed_by.iter().any(|word| word.as_bytes() == words.get(at))
            };
            let mut names = (0..words.len()).rev().filter(is_name).skip_while(follows);
            let at = names.next().filter(|&at| words.get(at) == browser.word.as_bytes())?;
            names.next().filter(|&at| words.get(at) == b"gecko")?;
            let version = (number(at + 1)?, number(at + 2).unwrap_or(0));
            (version >= browser.since).then_some((browser, version))
        })
    }
}
