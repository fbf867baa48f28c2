//! What a User-Agent says its sender is.

use compact_str::CompactString;

use super::catalogue::{Catalogue, Entry, Quirk};
use super::class::Class;
use super::guess::{Guess, guess};
use super::words::Words;

#[derive(Clone, Debug)]
pub struct Agent<'p> {
    pub class: Class,
    /// The catalogue's name, or the one that an uncatalogued crawler gives itself.
    pub name: Option<CompactString>,
    pub entry: Option<&'p Entry>,
}

impl<'p> Agent<'p> {
    /// `words` are those of `text`.
    pub fn identify(catalogue: &'p Catalogue, text: &[u8], words: &Words) -> Self {
        let entry = catalogue.find(words);
        if let Some(entry) = entry.filter(|entry| !entry.has(Quirk::Library)) {
            return Self::of(entry);
        }
        match (guess(words), entry) {
            (Guess::Crawler { name }, _) => {
                let name = CompactString::from_utf8_lossy(text.get(name).unwrap_or_default());
                // A kit under its own name (`Screaming Spider`) stays that kit.
                match entry.filter(|entry| entry.name.eq_ignore_ascii_case(&name)) {
                    Some(entry) => Self::of(entry),
                    None => Self { class: Class::Crawler, name: Some(name), entry: None },
                }
            }
            (Guess::Other(Class::Browser), Some(entry))
                if !entry.class.crawls() && !is_headless(words) =>
            {
                Self::unnamed(Class::Browser)
            }
            (Guess::Other(class @ (Class::Feed | Class::Monitor | Class::Preview)), _) => {
                Self::unnamed(class)
            }
            (_, Some(entry)) => Self::of(entry),
            (Guess::Other(class), None) => Self::unnamed(class),
        }
    }

    pub fn of(entry: &'p Entry) -> Self {
        Self { class: entry.class, name: Some(entry.name.clone()), entry: Some(entry) }
    }

    pub fn unnamed(class: Class) -> Self {
        Self { class, name: None, entry: None }
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.entry.is_some_and(|entry| entry.has(quirk))
    }

    /// Whether robots.txt's `*` group binds it where no group names it.
    pub fn bound_by_star(&self) -> bool {
        self.class.crawls() && !self.has(Quirk::IgnoresStar)
    }
}

fn is_headless(words: &Words) -> bool {
    words.iter().any(|word| matches!(word, b"headlesschrome" | b"phantomjs"))
}
