//! What a User-Agent says its sender is.

use compact_str::CompactString;

use super::catalogue::{Catalogue, Entry, Quirk};
use super::class::Class;
use super::guess::{Guess, guess, is_app_or_device_name, is_on_device, works_for_ai};
use crate::engine::text::Words;

#[derive(Clone, Debug)]
pub struct Agent<'p> {
    pub class: Class,
    /// The catalogue's name, or the one that an uncatalogued crawler gives itself.
    pub name: Option<CompactString>,
    pub entry: Option<&'p Entry>,
}

impl<'p> Agent<'p> {
    /// Identifies the User-Agent `text`, given its `words`.
    pub fn identify(catalogue: &'p Catalogue, text: &[u8], words: &Words) -> Self {
        // An app or a phone may share a crawler's name, but hardly a harvester's.
        let entry = catalogue.find(words).filter(|entry| {
            let spared = entry.class.crawls() && entry.class != Class::Harvester;
            !(spared && is_app_or_device_name(words, &entry.name))
        });
        if let Some(entry) = entry.filter(|entry| !entry.has(Quirk::Library)) {
            return Self::of(entry);
        }
        match (guess(words), entry) {
            (Guess::Crawler { outright: false, .. }, Some(library)) if library.class.crawls() => {
                Self::of(library)
            }
            (Guess::Crawler { name, mailbox, .. }, _) => {
                let at = |span| CompactString::from_utf8_lossy(text.get(span).unwrap_or_default());
                let class = if works_for_ai(words) { Class::Ai } else { Class::Crawler };
                let crawler = |name| Self { class, name: Some(name), entry: None };
                let name = at(name);
                // A library under its own name (`Screaming Spider`) stays that library, unless its
                // mailbox names the robot that uses it.
                match entry.filter(|entry| entry.name.eq_ignore_ascii_case(&name)) {
                    Some(entry) => mailbox.map(at).map_or_else(|| Self::of(entry), crawler),
                    None => crawler(name),
                }
            }
            (Guess::Other(Class::Browser), Some(entry)) if !entry.class.crawls() => {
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

    /// Whether a `name` among its `words` may be that of a person's browser, app or device.
    pub fn is_personal(&self, words: &Words, name: &str) -> bool {
        self.class == Class::Browser || (!self.class.crawls() && is_on_device(words, name))
    }

    /// Whether robots.txt's `*` group binds it where no group names it.
    pub fn bound_by_star(&self) -> bool {
        self.class.crawls() && !self.has(Quirk::IgnoresStar)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identify(text: &str) -> (Class, Option<CompactString>) {
        let entry = |name, class, library: bool| {
            let mut entry = Entry::new(name, class);
            entry.quirks.extend(library.then_some(Quirk::Library));
            entry
        };
        let catalogue = Catalogue::new(vec![
            entry("Heron", Class::Seo, false),
            entry("MailRake", Class::Harvester, false),
            entry("keepkit", Class::Archive, true),
            entry("httplib", Class::Tool, true),
            entry("jsdom", Class::Tool, true),
        ]);
        let agent = Agent::identify(&catalogue, text.as_bytes(), &Words::new(text.as_bytes()));
        (agent.class, agent.name)
    }

    #[test]
    fn apps_and_phones_may_share_a_crawlers_name() {
        let phone = "Mozilla/5.0 (Linux; Android 14; Heron 5) AppleWebKit/537.36 Chrome/140.0";
        assert_eq!(identify(phone), (Class::Browser, None));
        assert_eq!(identify("Heron/88 CFNetwork/1490 Darwin/23.2.0"), (Class::Tool, None));
        for crawler in [
            "Heron/2.0",
            "Heron/2.0 (+https://heron.example) CFNetwork/1490",
            "Mozilla/5.0 (Linux; Android 14; K) Chrome/140.0 Heron/2.0",
            "Mozilla/5.0 (Linux; Android 14; compatible; Heron/2.0)",
        ] {
            assert_eq!(identify(crawler).0, Class::Seo, "{crawler}");
        }
        assert_eq!(identify("MailRake/3 CFNetwork/1490").0, Class::Harvester);
    }

    #[test]
    fn a_library_gives_way_to_what_is_built_on_it() {
        for (text, class, name) in [
            ("httplib/1.0", Class::Tool, Some("httplib")),
            ("AcmeBot/1.0 httplib/1.0", Class::Crawler, Some("AcmeBot")),
            ("httplib/1.0 (wrenbot7@mail.example)", Class::Crawler, Some("wrenbot7")),
            ("httplib/1.0 (ada@talkbot.example)", Class::Tool, Some("httplib")),
            ("httplib/1.0 (bot@wren.example)", Class::Tool, Some("httplib")),
            ("AcmeFeeds/1.0 httplib/1.0", Class::Feed, None),
            ("Lynx/2.9 httplib/1.0", Class::Browser, None),
            ("Mozilla/5.0 AppleWebKit/537.36 jsdom/24.0", Class::Tool, Some("jsdom")),
            ("Acme keepkit/3 (+https://acme.example/crawler)", Class::Archive, Some("keepkit")),
        ] {
            assert_eq!(identify(text), (class, name.map(Into::into)), "{text}");
        }
    }
}
