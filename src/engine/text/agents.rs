//! The `agents` lists of the configuration: whole words without case, with `*` as a wildcard.

use std::str::FromStr;

use super::{Phrases, Wildcards, Words, is_word_byte};

/// The words of common browsers. A name that matches would block most people.
const BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Linux; Android; iPhone; Macintosh) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141 Firefox/140 Mobile Safari/537.36 Edg/141 OPR/122 YaBrowser/25 SamsungBrowser/28 UCBrowser/17 QQBrowser/19 MQQBrowser/19 MicroMessenger/8 Language/zh_CN";
/// What search engines send besides their names.
const SEARCH_ENGINE: &str = "compatible; +http://www.google.com/bot.html +http://www.bing.com/";
/// What the names of tools that take a site's content end in, and those of browsers and devices do not.
const TAKERS: &str =
    "grabber harvester extractor collector scraper fetcher copier sucker ripper siphon";

#[derive(Clone, Debug)]
pub struct AgentPattern(pub String);

impl FromStr for AgentPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.bytes().any(is_word_byte) {
            return Err(format!(
                "`{text}` holds no name\ngive a word of the User-Agent, such as \"AcmeBot\" or \"Acme*\""
            ));
        }
        if text.contains(['|', '\\', '^']) || text.starts_with(".*") {
            return Err(format!(
                "`{text}` looks like a regular expression\nlist each name apart, with * as the only wildcard"
            ));
        }
        Ok(Self(text.to_owned()))
    }
}

impl AgentPattern {
    /// Whether the name itself says that it is no browser's or device's.
    pub fn names_taker(&self) -> bool {
        let ends_in = |word: &[u8]| TAKERS.split(' ').any(|end| word.ends_with(end.as_bytes()));
        Words::new(self.0.as_bytes()).iter().any(ends_in)
    }

    /// Whom it matches besides a bot, if it is too broad to block by.
    pub fn bystanders(&self) -> Option<&'static str> {
        // Few names get past this, which spares building a list for each.
        let name = self.0.to_ascii_lowercase();
        let first = name.split(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty())?;
        let matches = |agent: &str| {
            agent.to_ascii_lowercase().contains(first)
                && AgentList::from_iter([self.clone()])
                    .find(&Words::new(agent.as_bytes()))
                    .is_some()
        };
        let samples = [(BROWSER, "ordinary browsers"), (SEARCH_ENGINE, "search engines")];
        samples.into_iter().find(|(agent, _)| matches(agent)).map(|(_, who)| who)
    }
}

#[derive(Debug)]
pub struct AgentList {
    entries: Vec<AgentPattern>,
    plain: Phrases<usize>,
    wild: Wildcards<usize>,
}

impl AgentList {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// An entry that the User-Agent matches.
    pub fn find(&self, words: &Words) -> Option<&str> {
        let mut found = None;
        self.plain.find(words, |_, &index| found = Some(index));
        if found.is_none() && !self.wild.is_empty() {
            let mut text = vec![b' '];
            words.iter().for_each(|word| text.extend(word.iter().chain(b" ")));
            found = self.wild.best(&text);
        }
        found.map(|index| self.entries[index].0.as_str())
    }
}

impl FromIterator<AgentPattern> for AgentList {
    fn from_iter<I: IntoIterator<Item = AgentPattern>>(entries: I) -> Self {
        let entries: Vec<_> = entries.into_iter().collect();
        let (mut plain, mut wild) = (Phrases::default(), Vec::new());
        for (index, AgentPattern(entry)) in entries.iter().enumerate() {
            if entry.contains('*') {
                wild.push((spaced_pieces(entry), index));
            } else {
                plain.insert(entry, index);
            }
        }
        Self { entries, plain, wild: Wildcards::new(wild) }
    }
}

/// The pattern's pieces with one space at every word boundary, as `find` spells the User-Agent.
fn spaced_pieces(entry: &str) -> Vec<Vec<u8>> {
    let mut text = format!("* {} ", entry.to_ascii_lowercase()).into_bytes();
    text.iter_mut()
        .filter(|byte| **byte != b'*' && !is_word_byte(**byte))
        .for_each(|byte| *byte = b' ');
    text.dedup_by(|next, kept| *next == b' ' && *kept == b' ');
    text.split(|&byte| byte == b'*').map(<[u8]>::to_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_whole_words_and_wildcards() {
        let list: AgentList = ["LCC", "Page Muncher", "acme*", "*grabber"]
            .iter()
            .map(|e| e.parse().unwrap())
            .collect();
        let find = |agent: &str| list.find(&Words::new(agent.as_bytes()));
        assert_eq!(find("x (lcc/1)"), Some("LCC"));
        assert_eq!(find("Page-Muncher 4"), Some("Page Muncher"));
        assert_eq!(find("AcmeFetch/2"), Some("acme*"));
        assert_eq!(find("SiteGrabber"), Some("*grabber"));
        for agent in ["SLCC1", "Page/2 Muncher", "Macme", "Grabbers"] {
            assert_eq!(find(agent), None, "{agent}");
        }
    }
}
