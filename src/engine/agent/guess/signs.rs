//! What single words of a User-Agent are signs of.

use crate::engine::text::{Sketch, Word, Words, sketch};

/// A set of the signs below.
pub type Signs = u16;

/// A browser or its engine.
pub const ENGINE: Signs = 1;
/// A toolkit that only installed apps use.
pub const APP: Signs = 1 << 1;
/// A phone, TV or other personal device. Crawlers pose as these too.
pub const DEVICE: Signs = 1 << 2;
/// Windows or macOS.
pub const DESKTOP: Signs = 1 << 3;
/// The word `compatible`, wherever it stands.
pub const COMPATIBLE: Signs = 1 << 4;
/// Says that it crawls.
pub const CRAWLS: Signs = 1 << 5;
/// Says that it is a robot, as apps and services also do.
pub const BOT: Signs = 1 << 6;
/// An industry that crawls, which proves nothing alone.
pub const INDUSTRY: Signs = 1 << 7;
pub const FEED: Signs = 1 << 8;
pub const MONITOR: Signs = 1 << 9;
pub const PREVIEW: Signs = 1 << 10;
/// Some other task that is run for a person.
pub const TASK: Signs = 1 << 11;
/// Has a browser's engine but no window where a challenge could pass.
pub const WINDOWLESS: Signs = 1 << 12;
/// A monitor of whether a site is up, rather than of what it says.
pub const UPTIME: Signs = 1 << 13;

/// `word` is in lower case.
pub fn of(word: &[u8]) -> Signs {
    exact(word).unwrap_or_else(|| of_stems(word))
}

/// The signs of each word in turn.
pub fn of_each(words: &Words) -> impl Iterator<Item = Signs> {
    #[inline(always)]
    fn of_word(words: &Words, index: usize, word: Word) -> Signs {
        // No stem is shorter.
        let stems = || if word.span().len() < 3 { 0 } else { of_stems(words.get(index)) };
        by_sketch(word.sketch()).unwrap_or_else(stems)
    }
    words.sketched().iter().enumerate().map(|(index, &word)| of_word(words, index, word))
}

fn exact(word: &[u8]) -> Option<Signs> {
    by_sketch(sketch(word))
}

#[inline]
fn by_sketch(sketch: Sketch) -> Option<Signs> {
    let mut slot = first_slot(sketch);
    while SKETCHES.0[slot] != sketch {
        if SKETCHES.0[slot] == 0 {
            return None;
        }
        slot = (slot + 1) % SLOTS;
    }
    Some(SKETCHES.1[slot])
}

const SLOTS: usize = 512;

const fn first_slot(sketch: Sketch) -> usize {
    (sketch >> 44) as usize % SLOTS
}

/// `WHOLE_WORDS` as a hash table. A `HashMap` would hash every word again.
static SKETCHES: ([Sketch; SLOTS], [Signs; SLOTS]) = {
    let (mut table, mut rows) = (([0; SLOTS], [0; SLOTS]), WHOLE_WORDS);
    while let [(signs, words), rest @ ..] = rows {
        let (mut words, mut length) = (words.as_bytes(), 0);
        while !words.is_empty() {
            length += 1;
            if length == words.len() || words[length] == b' ' {
                let (word, after) = words.split_at(length);
                let mut slot = first_slot(sketch(word));
                while table.0[slot] != 0 {
                    slot = (slot + 1) % SLOTS;
                }
                (table.0[slot], table.1[slot]) = (sketch(word), *signs);
                (words, length) = (after.trim_ascii_start(), 0);
            }
        }
        rows = rest;
    }
    table
};

/// None is longer than the 16 bytes that a sketch covers.
const WHOLE_WORDS: &[(Signs, &str)] = &[
    // Listed only to spare common browsers the search for stems.
    (0, "mozilla nt win64 x64 like linux x11 x86 intel mac os cpu rv version build edg"),
    (
        ENGINE,
        "applewebkit gecko khtml msie trident presto opera firefox chrome safari konqueror lynx \
         links elinks w3m dillo netsurf netfront ucbrowser ucweb browser midp hbbtv webkit \
         goanna servo ladybird libweb amaya icab omniweb ibrowse mosaic netscape edbrowse \
         chawan obigo teleca openwave docomo palmos antgalio cldc wap symbianos blackberry \
         emacs offpunk retawq netrik mothra arachne",
    ),
    (APP, "cfnetwork dalvik alamofire electron cordova capacitor"),
    (
        DEVICE,
        "android iphone ipad ipod ios ipados tvos watchos mobile harmonyos openharmony kaios \
         tizen webos web0s tv smarttv roku playstation xbox nintendo okhttp cronet dart \
         exoplayerlib unityplayer",
    ),
    (DESKTOP, "windows macintosh macos darwin"),
    (WINDOWLESS, "headlesschrome phantomjs jsdom lightpanda thunderbird msoffice"),
    (COMPATIBLE, "compatible"),
    (INDUSTRY, "ai llm bots robots disallow nlp"),
    (FEED, "subscriber subscribers atom"),
    // Names and words that only look like a stem.
    (
        0,
        "cubot abbot cabot talbot sabot turbot skyscraper spiderman spidermonkey spideroak \
         feedback buzzfeed seoul",
    ),
];

/// Where in a word a stem counts.
#[derive(Clone, Copy)]
enum At {
    Start,
    /// Digits may follow.
    End,
    Edge,
    Any,
}

const STEMS: &[(&str, At, Signs)] = &[
    ("crawl", At::Any, CRAWLS),
    ("spider", At::Any, CRAWLS),
    ("spyder", At::End, BOT),
    ("scraper", At::Any, CRAWLS),
    ("scraping", At::Any, CRAWLS),
    ("scrapy", At::Start, CRAWLS),
    ("indexer", At::End, CRAWLS),
    ("searchengine", At::Any, CRAWLS),
    ("backlink", At::Any, CRAWLS),
    ("bot", At::End, BOT),
    ("roboter", At::End, BOT),
    ("search", At::Any, INDUSTRY),
    ("seeker", At::End, INDUSTRY),
    ("finder", At::End, INDUSTRY),
    ("index", At::Any, INDUSTRY),
    ("seo", At::Edge, INDUSTRY),
    ("sitemap", At::Any, INDUSTRY),
    ("scan", At::Edge, INDUSTRY),
    ("scanner", At::End, INDUSTRY),
    ("survey", At::Any, INDUSTRY),
    ("measure", At::Any, INDUSTRY),
    ("analyz", At::Any, INDUSTRY),
    ("analys", At::Any, INDUSTRY),
    ("archiv", At::Any, INDUSTRY),
    ("harvest", At::Any, INDUSTRY),
    ("collector", At::End, INDUSTRY),
    ("extractor", At::End, INDUSTRY),
    ("grabber", At::End, INDUSTRY),
    ("scrape", At::Any, INDUSTRY),
    ("corpus", At::Any, INDUSTRY),
    ("dataset", At::Any, INDUSTRY),
    ("prospect", At::Any, INDUSTRY),
    ("rss", At::Edge, FEED),
    ("rssbot", At::End, FEED),
    ("feed", At::Any, FEED),
    ("podcast", At::Any, FEED),
    ("podcatcher", At::Any, FEED),
    ("newsreader", At::Any, FEED),
    ("uptime", At::Any, MONITOR | UPTIME),
    ("downtime", At::Any, MONITOR | UPTIME),
    ("monit", At::Any, MONITOR),
    ("healthcheck", At::Any, MONITOR | UPTIME),
    ("heartbeat", At::Any, MONITOR | UPTIME),
    ("synthetic", At::Any, MONITOR | UPTIME),
    ("statusbot", At::End, MONITOR | UPTIME),
    ("pinger", At::End, MONITOR | UPTIME),
    // A cache warmer walks its owner's whole site, and must get what people get.
    ("cache", At::End, MONITOR | UPTIME),
    ("warmer", At::Any, MONITOR | UPTIME),
    ("warmup", At::Any, MONITOR | UPTIME),
    ("preload", At::Any, MONITOR | UPTIME),
    ("preview", At::Any, PREVIEW),
    ("unfurl", At::Any, PREVIEW),
    ("opengraph", At::Any, PREVIEW),
    ("oembed", At::Any, PREVIEW),
    ("webhook", At::Any, TASK),
    ("reader", At::Any, TASK),
    ("check", At::Any, TASK),
    ("validat", At::Any, TASK),
    ("inspector", At::Any, TASK),
    ("status", At::Any, TASK),
    ("health", At::Any, TASK),
    ("alert", At::Any, TASK),
    ("ping", At::Start, TASK),
    ("cron", At::Start, TASK),
    ("favicon", At::Any, TASK),
    ("calendar", At::Any, TASK),
    ("bookmark", At::Any, TASK),
    ("proxy", At::End, TASK),
];

/// For each of a stem's first three places, the stems (as bits) that have a given letter there.
static OPENINGS: [[u128; 32]; 3] = {
    let mut table = [[0; 32]; 3];
    let mut n = 0;
    while n < STEMS.len() * 3 {
        let (stem, place) = (n / 3, n % 3);
        table[place][STEMS[stem].0.as_bytes()[place] as usize % 32] |= 1 << stem;
        n += 1;
    }
    table
};

/// One pass over the word finds every stem.
#[inline(never)]
fn of_stems(word: &[u8]) -> Signs {
    if word.iter().all(u8::is_ascii_digit) {
        return 0;
    }
    let mut signs = 0;
    for (start, three) in word.windows(3).enumerate() {
        let with = |place: usize| OPENINGS[place][usize::from(three[place]) % 32];
        let mut candidates = with(0) & with(1) & with(2);
        while let Some(&(stem, at, sign)) = STEMS.get(candidates.trailing_zeros() as usize) {
            candidates &= candidates - 1;
            let Some(rest) = word[start..].strip_prefix(stem.as_bytes()) else { continue };
            let ends = || rest.iter().all(u8::is_ascii_digit);
            let counts = match at {
                At::Start => start == 0,
                At::End => ends(),
                At::Edge => start == 0 || ends(),
                At::Any => true,
            };
            signs |= if counts { sign } else { 0 };
        }
    }
    signs
}

pub fn names_ai(word: &[u8]) -> bool {
    is_robot_of("ai llm llms gpt genai", word)
}

/// Makers of models, and models, whose names are no everyday words.
pub fn names_ai_maker(word: &[u8]) -> bool {
    const MAKERS: &str = "openai chatgpt anthropic claude xai grok groq mistral cohere deepseek qwen \
        moonshot kimi zhipu chatglm baichuan minimax stepfun doubao hunyuan huggingface diffbot laion";
    is_robot_of(MAKERS, word)
}

/// Whether the word is one of the names, alone or as in `AcmeBot`.
fn is_robot_of(names: &str, word: &[u8]) -> bool {
    let mut rests = names.split(' ').filter_map(|name| word.strip_prefix(name.as_bytes()));
    rests.any(|rest| {
        let rest = rest.strip_prefix(b"ai").unwrap_or(rest);
        matches!(rest, b"" | b"bot" | b"crawler" | b"spider" | b"scraper")
    })
}

/// Words that browsers or crawlers in general carry, so that they name nobody.
pub fn is_generic(word: &[u8]) -> bool {
    exact(word) == Some(ENGINE)
        || word.iter().all(u8::is_ascii_digit)
        || word.len() < 2
        || matches!(
            word,
            b"mozilla"
                | b"compatible"
                | b"like"
                | b"version"
                | b"mobile"
                | b"windows"
                | b"nt"
                | b"win64"
                | b"x64"
                | b"x86"
                | b"wow64"
                | b"linux"
                | b"x11"
                | b"android"
                | b"macintosh"
                | b"mac"
                | b"os"
                | b"intel"
                | b"iphone"
                | b"ipad"
                | b"ios"
                | b"cpu"
                | b"edge"
                | b"edg"
                | b"rv"
                | b"en"
                | b"us"
                | b"darwin"
                | b"cfnetwork"
                | b"dalvik"
                | b"build"
                | b"http"
                | b"https"
                | b"www"
                | b"com"
                | b"org"
                | b"net"
                | b"web"
                | b"bot"
                | b"robot"
                | b"spider"
                | b"crawler"
                | b"agent"
                | b"user"
                | b"client"
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_whole_word_is_found_and_only_as_a_whole() {
        for (signs, words) in WHOLE_WORDS {
            for word in words.split(' ') {
                assert!(word.len() <= 16 && exact(word.as_bytes()) == Some(*signs), "{word}");
                assert_eq!(exact(format!("{word}q").as_bytes()), None, "{word}");
            }
        }
    }

    #[test]
    fn no_run_of_digits_hides_a_stem() {
        let words = Words::new(b"537 12bot 12345678901234567bot");
        assert_eq!(of_each(&words).collect::<Vec<_>>(), [0, BOT, BOT]);
    }
}
