//! General rules for User-Agents that the catalogue does not know. Doubt favours the client.

mod name;
mod signs;

use std::ops::Range;

pub use self::name::is_own_name;
pub use self::signs::is_generic;
use self::signs::{
    APP, BOT, COMPATIBLE, CRAWLS, DESKTOP, DEVICE, ENGINE, FEED, INDUSTRY, MONITOR, PREVIEW, Signs,
    TASK, UPTIME, WINDOWLESS,
};
use super::catalogue::is_comparison;
use super::class::Class;
use crate::engine::text::Words;

const SERVICE: Signs = FEED | MONITOR | PREVIEW;

#[derive(Debug, PartialEq)]
pub enum Guess {
    /// A crawler, under the name at these bytes of the User-Agent.
    Crawler {
        name: Range<usize>,
        /// The name itself says so, rather than the words around it.
        outright: bool,
        /// A robot's name in its mailbox, as in `acmebot@mail.example`.
        mailbox: Option<Range<usize>>,
    },
    Other(Class),
}

pub fn guess(words: &Words) -> Guess {
    // Nearly every request is a browser that says nothing else, and ends here.
    let seen = signs::of_each(words).try_fold(0, |seen, signs| {
        (signs & !(ENGINE | DEVICE | DESKTOP) == 0).then_some(seen | signs)
    });
    if seen.is_some_and(|seen| seen & ENGINE != 0) && !words.has_url() {
        return Guess::Other(Class::Browser);
    }
    Evidence::gather(words).conclude(words)
}

/// Whether a crawler's `name` here belongs to an app or a phone model that happens to share it.
pub fn is_app_or_device_name(words: &Words, name: &str) -> bool {
    let native = words.iter().any(|word| matches!(word, b"cfnetwork" | b"dalvik" | b"alamofire"));
    let is_model = |(index, word): (usize, &[u8])| {
        word.eq_ignore_ascii_case(name.as_bytes()) && names_device(words, index)
    };
    (native || words.iter().enumerate().any(is_model)) && !Evidence::gather(words).automated()
}

/// Whether it starts like a browser's, and goes on to a product that not every browser names.
pub fn names_app(words: &Words) -> bool {
    let is_product = |index: usize| {
        let before = words.before(index);
        words.after(index).starts_with(b"/")
            && memchr::memrchr2(b'(', b')', before).is_some_and(|at| before[at] == b')')
            && !is_generic(words.get(index))
    };
    // The last word of `Acmecloud-android/3` is generic, but the name is not.
    let starts_name = |index: usize| {
        words.after(index).starts_with(b"-") && words.after(index + 1).starts_with(b"/")
    };
    words.get(0) == b"mozilla"
        && (1..words.len()).any(|index| is_product(index) || starts_name(index))
}

/// Whether it runs on a person's device. Servers use some of the same libraries, so there a `name`
/// that opens the User-Agent is the program's own.
pub fn is_on_device(words: &Words, name: &str) -> bool {
    let found = Evidence::gather(words);
    let leads = Words::new(name.as_bytes()).get(0) == words.get(0);
    !found.automated() && (found.says(APP) || found.says(DEVICE) && !leads)
}

/// Whether a crawler says that it collects for AI, or names a maker of models. An AI search index does not count.
pub fn works_for_ai(words: &Words) -> bool {
    let tells = |(index, word)| match words.in_url(index) {
        true => signs::names_ai_maker(word) && words.after(index).starts_with(b"."),
        false => {
            (signs::names_ai(word) || signs::names_ai_maker(word)) && describes_sender(words, index)
        }
    };
    let searches = |(index, word): (usize, &[u8])| {
        !words.in_url(index)
            && (word.starts_with(b"search")
                || word.ends_with(b"searchbot") && !word.ends_with(b"researchbot"))
    };
    words.iter().enumerate().any(tells) && !words.iter().enumerate().any(searches)
}

#[derive(Default)]
struct Evidence {
    /// Signs outside URLs and e-mail addresses.
    said: Signs,
    /// Signs inside them.
    linked: Signs,
    contact: bool,
    /// The word that `compatible;` introduces, unless that is a browser.
    introduced: Option<usize>,
    /// The first word that says `bot` or `crawler`.
    declaring: Option<usize>,
    /// The first word that only implies it.
    implying: Option<usize>,
    /// The first word of a mailbox that is a robot's name.
    mailbox: Option<usize>,
    /// An industry is named ahead of a browser's User-Agent, where no toolbar writes.
    leads_with_industry: bool,
}

impl Evidence {
    #[inline(never)]
    fn gather(words: &Words) -> Self {
        let mut found = Self::default();
        for (index, mut signs) in signs::of_each(words).enumerate() {
            if words.in_url(index) {
                found.contact |= is_contact(words, index);
                signs = linked_signs(words, index, signs);
                found.linked |= signs;
                if signs & (CRAWLS | BOT) != 0
                    && in_mailbox(words, index)
                    && !is_generic(words.get(index))
                {
                    found.mailbox.get_or_insert(index);
                }
            } else {
                let telling = CRAWLS | BOT | INDUSTRY | SERVICE | TASK;
                if signs & telling != 0 && !describes_sender(words, index) {
                    continue;
                }
                found.said |= signs;
                found.leads_with_industry |=
                    signs & INDUSTRY != 0 && !found.says(ENGINE) && words.get(0) != b"mozilla";
                if signs == COMPATIBLE && introduces_robot(words, index) {
                    found.introduced.get_or_insert(index + 1);
                } else if signs & (CRAWLS | BOT) != 0 {
                    found.declaring.get_or_insert(index);
                }
            }
            if signs & (CRAWLS | BOT | INDUSTRY) != 0 {
                found.implying.get_or_insert(index);
            }
        }
        found
    }

    fn says(&self, signs: Signs) -> bool {
        self.said & signs != 0
    }

    fn links(&self, signs: Signs) -> bool {
        self.linked & signs != 0
    }

    /// Whether it introduces itself the way that unattended software does.
    fn automated(&self) -> bool {
        self.contact || self.introduced.is_some()
    }

    /// Whether `bot` or `spider` would most likely be part of an app's name.
    fn personal(&self) -> bool {
        let robotic = self.introduced.is_some()
            || self.links(CRAWLS | BOT)
            || self.contact && self.says(CRAWLS);
        let desktop_app = self.says(DESKTOP) && !self.says(ENGINE | CRAWLS) && !self.contact;
        self.says(APP) || !robotic && (self.says(DEVICE) || desktop_app)
    }

    fn crawls(&self) -> bool {
        if self.personal() || self.says(FEED | PREVIEW) {
            return false;
        }
        // Watching the press or prices takes a crawl, unlike watching whether a site is up.
        if self.says(MONITOR) {
            return self.says(BOT) && self.links(CRAWLS) && !self.says(UPTIME);
        }
        // A `CheckBot` runs a task; an `SEO-CheckBot` goes through the whole site.
        let task =
            (self.says(TASK) || self.links(TASK)) && !(self.says(BOT) && self.says(INDUSTRY));
        let serves = task && !self.links(CRAWLS) || self.links(SERVICE);
        // Toolbars put any word and URL into a browser's User-Agent, but never `compatible;`.
        let unattended = self.introduced.is_some()
            || self.contact && (self.leads_with_industry || !self.says(ENGINE));
        let implied = self.links(CRAWLS | BOT) || self.says(INDUSTRY) && unattended;
        self.says(CRAWLS) || !serves && (self.says(BOT) || implied)
    }

    fn conclude(&self, words: &Words) -> Guess {
        if let Some(index) = self.implying.filter(|_| self.crawls()) {
            let name = match self.declaring {
                Some(index) => name::around(words, index),
                None => name::product(words, self.introduced.unwrap_or(0), index),
            };
            let mailbox = self.mailbox.map(|index| name::around(words, index));
            return Guess::Crawler { name, outright: self.declaring.is_some(), mailbox };
        }
        let robot = self.automated() || self.declaring.is_some() && !self.personal();
        // A monitor that drives a browser could not pass a challenge; a podcast app's user can.
        let watching = self.says(MONITOR) && !self.says(DEVICE | APP);
        let browses = self.says(ENGINE)
            || self.says(DEVICE) && words.get(0) == b"mozilla" && !names_app(words);
        // A desktop feed reader fetches under the name of the engine that shows its articles.
        let subscribes = self.says(FEED) && !self.says(DEVICE) && names_app(words);
        if browses && !robot && !watching && !subscribes && !self.says(WINDOWLESS) {
            return Guess::Other(Class::Browser);
        }
        let service = if self.says(SERVICE) { self.said } else { self.linked };
        let classes = [(FEED, Class::Feed), (MONITOR, Class::Monitor), (PREVIEW, Class::Preview)];
        let class = classes.into_iter().find(|(sign, _)| service & sign != 0);
        Guess::Other(class.map_or(Class::Tool, |(_, class)| class))
    }
}

/// Whether the word is about the sender. It is not in `like Googlebot`, in a phone's model or in the `.ai` of a company's name.
fn describes_sender(words: &Words, index: usize) -> bool {
    let is_domain = words.get(index) == b"ai" && words.before(index).ends_with(b".");
    !(is_domain || is_comparison(words, index) || names_device(words, index))
}

/// Whether a robot's name follows: `(compatible; Acme/1.0)`, but not `(compatible; MSIE 9.0)` or a TV's `NetCast Compatible`.
fn introduces_robot(words: &Words, index: usize) -> bool {
    let listed = matches!(words.after(index).first(), Some(b';' | b','))
        || words.before(index).ends_with(b"(");
    let next = words.get(index + 1);
    listed && next != b"u" && signs::of(next) != ENGINE
}

/// Whether this word of an address shows it to be a real one, unlike an app's `ios@3.0`.
fn is_contact(words: &Words, index: usize) -> bool {
    let word = words.get(index);
    matches!(word, b"http" | b"https" | b"www")
        || words.before(index).ends_with(b"@") && word.iter().any(u8::is_ascii_alphabetic)
}

/// The signs of a word in a URL or an e-mail address. Only a page or mailbox counts, since any
/// site may be called `talkbot`.
fn linked_signs(words: &Words, index: usize, signs: Signs) -> Signs {
    let is_page = matches!(words.get(index), b"bots" | b"robots" | b"botinfo" | b"webmasters");
    let signs = if is_page { BOT } else { signs };
    if signs & (BOT | CRAWLS) == 0 {
        return signs & (SERVICE | TASK);
    }
    let address = words.before(index).rsplit(|byte| b" ;(,".contains(byte)).next();
    let in_path = address.is_some_and(|text| {
        let host = memchr::memmem::find(text, b"//").map_or(0, |at| at + 2);
        text[host..].contains(&b'/')
    });
    let named = in_path
        || in_mailbox(words, index)
        || matches!(words.get(index), b"crawler" | b"spider" | b"robot");
    signs & (SERVICE | TASK | if named { BOT | CRAWLS } else { 0 })
}

/// Whether the word is before the `@` of an e-mail address, with at most a `+tag` between.
fn in_mailbox(words: &Words, index: usize) -> bool {
    let after = words.after(index);
    after.starts_with(b"@") || after.starts_with(b"+") && words.after(index + 1).starts_with(b"@")
}

/// Whether the word is in the brackets that name Android, where a phone's model can be anything.
fn names_device(words: &Words, index: usize) -> bool {
    let before = words.before(index);
    let bracket = memchr::memrchr2(b'(', b')', before).filter(|&at| before[at] == b'(');
    bracket.is_some_and(|at| {
        let has = |text: &[u8]| before[at..].windows(text.len()).any(|window| window == text);
        has(b"android") && !has(b"compatible")
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const CHROME: &str = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";

    /// `~` stands for Chrome's usual ending.
    fn all_are(class: Class, agents: &[&str]) {
        for agent in agents {
            let words = Words::new(agent.replace('~', CHROME).as_bytes());
            assert_eq!(guess(&words), Guess::Other(class), "{agent}");
        }
    }

    #[test]
    fn crawlers_are_found_and_named() {
        for (agent, expected) in [
            ("AcmeBot/1.0", "AcmeBot"),
            ("Acme Web Spider 2", "Acme Web Spider"),
            ("acme-crawler2/0.1 (Windows NT 10.0)", "acme-crawler2"),
            ("CrawlMate/3", "CrawlMate"),
            ("Mozilla/5.0 (X11; Linux x86_64) ~ AcmeBot/1.0", "AcmeBot"),
            ("Mozilla/5.0 (Linux; Android 14; K) ~ (compatible; AcmeBot/1.0)", "AcmeBot"),
            ("Mozilla/5.0 (Linux; Android 14; compatible; AcmeBot/1.0) ~", "AcmeBot"),
            ("Mozilla/5.0 (compatible; Wren-Two/2.0; +https://wren.example/bot.html)", "Wren-Two"),
            ("Wren/2.0 (crawler@wren.example)", "Wren"),
            ("Mozilla/5.0 (compatible; WrenSearch/2.0)", "WrenSearch"),
            ("Wren/2.0 (research project; ada@uni.example)", "Wren"),
            ("seo-check-bot/1", "seo-check-bot"),
            ("PriceMonitorBot/3 (+https://wren.example/spider)", "PriceMonitorBot"),
            ("Wren/2.0 (spelling check; spiders+words@wren.example)", "Wren"),
            ("Wren-Survey/2 (https://uni.example/) Mozilla/5.0 (X11) ~", "Wren-Survey"),
        ] {
            let agent = agent.replace('~', CHROME);
            match guess(&Words::new(agent.as_bytes())) {
                Guess::Crawler { name, .. } => assert_eq!(&agent[name], expected),
                other => panic!("{agent}: {other:?}"),
            }
        }
    }

    #[test]
    fn browsers_of_all_kinds_are_browsers() {
        let agents = [
            "Mozilla/5.0 (Windows NT 10.0; Win64; x64) ~",
            "Mozilla/5.0 (Linux; Android 13; Rock Crawler X2) ~",
            "Mozilla/5.0 (Linux; Android 13; K; wv) ~ VacuumBot/4.2",
            "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) ~ SpiderSolitaire/9",
            "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) ~ (Fern ios@9.1.0)",
            "Mozilla/5.0 (iPhone; CPU iPhone OS 18_1 like Mac OS X) ~ BabyMonitor/2",
            "Mozilla/5.0 (Macintosh) StreamBot/2.1 Electron/33.0.0 ~",
            "Mozilla/5.0 (Web0S; Linux/SmartTV) ~ NetCast.TV Compatible (Acme, 55X, wired)",
            "Mozilla/5.0 (SMART-TV; Linux; Acme2014)",
            "Mozilla/4.0 (compatible; MSIE 8.0; Windows NT 6.1; AcmeSearch Toolbar)",
            "w3m/0.5.3",
        ];
        all_are(Class::Browser, &agents);
    }

    #[test]
    fn apps_and_tasks_are_tools() {
        let agents = [
            "",
            "Chirpbot/7 CFNetwork/1490.0.4 Darwin/23.2.0",
            "MowerBot/3.1 (iPhone; iOS 18.1; Scale/3.00)",
            "MowerBot/3.1 okhttp/4.12.0",
            "RenameBot/5.0 (Windows 11)",
            "Mozilla/5.0 (Android) Acmecloud-android/3.31.0",
            "Mozilla/5.0 (iOS) Acmecloud/6.1",
            "LinkCheckBot/1.0",
            "StatusCheckBot/1.0 (+https://wren.example/bot)",
            "AcmeSearch/1.0",
            "Wren (like AcmeBot)",
            "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Thunderbird/128.0",
        ];
        all_are(Class::Tool, &agents);
    }

    #[test]
    fn a_contact_alone_makes_no_crawler() {
        let agents = [
            "Mozilla/5.0 (compatible; Wren/2.0; +https://wren.example/about)",
            "Wren/2.0 (+https://talkbot.example/; ada@talkbot.example)",
            "Wren.ai/2.0 (+https://wren.example/search)",
            "Mozilla/4.0 (compatible; MSIE 8.0; AcmeSearch; http://toolbar.example/)",
        ];
        all_are(Class::Tool, &agents);
    }

    #[test]
    fn a_service_outranks_the_word_bot() {
        all_are(Class::Feed, &["AcmeFeedBot/1", "Acme RSS crawler", "AcmeBot/1 (12 subscribers)"]);
        all_are(Class::Feed, &["Mozilla/5.0 (X11; Linux x86_64) AcmeRSS/0.19 ~"]);
        let monitors = ["AcmeMonitorBot/1", "AcmeBot (+https://a.example/uptime)", "~ Synthetics"];
        all_are(Class::Monitor, &monitors);
        all_are(Class::Preview, &["AcmePreviewBot/1"]);
    }

    #[test]
    fn a_page_about_crawling_alone_makes_no_service_a_crawler() {
        all_are(Class::Feed, &["AcmeFeedBot/1 (+https://a.example/crawler)"]);
        all_are(Class::Preview, &["AcmePreviewBot/1 (crawler@a.example)"]);
        let monitors = [
            "AcmeMonitor/1 (+https://a.example/crawler)",
            "AcmeMonitorBot/1 (+https://a.example/bot)",
            "AcmeUptimeBot/1 (+https://a.example/crawler)",
        ];
        all_are(Class::Monitor, &monitors);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn any_bytes_give_a_name_inside_them(
            text in proptest::string::bytes_regex(
                "(?s-u)(bot|crawler|seo|android|compatible;|http://|[@/(). -]|.){0,400}"
            ).unwrap()
        ) {
            let words = Words::new(&text);
            is_app_or_device_name(&words, "bot");
            if let Guess::Crawler { name, .. } = guess(&words) {
                prop_assert!(text.get(name).is_some_and(|name| !name.is_empty()));
            }
        }
    }
}
