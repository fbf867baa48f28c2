//! What single words of a User-Agent are signs of.

use std::sync::LazyLock;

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
    exact(word).unwrap_or_else(|| LEXICON.of_stems(word))
}

/// The signs of each word in turn.
pub fn of_each(words: &Words) -> impl Iterator<Item = Signs> {
    #[inline(always)]
    fn of_word(lexicon: &Lexicon, words: &Words, index: usize, word: Word) -> Signs {
        // No stem is shorter.
        let stems = || if word.span().len() < 3 { 0 } else { lexicon.of_stems(words.get(index)) };
        lexicon.of_whole(word.sketch()).unwrap_or_else(stems)
    }
    let lexicon = &*LEXICON;
    words.sketched().iter().enumerate().map(|(index, &word)| of_word(lexicon, words, index, word))
}

fn exact(word: &[u8]) -> Option<Signs> {
    LEXICON.of_whole(sketch(word))
}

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

/// A star stands for any letters. Digits may follow a stem that must end its word.
const STEMS: &[(Signs, &str)] = &[
    (CRAWLS, "*crawl* *spider* *scraper* *scraping* scrapy* *indexer *searchengine* *backlink*"),
    (BOT, "*spyder *bot *roboter"),
    (
        INDUSTRY,
        "*search* *seeker *finder *index* seo* *seo *sitemap* scan* *scan *scanner *survey* \
         *measure* *analyz* *analys* *archiv* *harvest* *collector *extractor *grabber *scrape* \
         *corpus* *dataset* *prospect*",
    ),
    (FEED, "rss* *rss *rssbot *feed* *podcast* *podcatcher* *newsreader*"),
    (
        MONITOR | UPTIME,
        "*uptime* *downtime* *healthcheck* *heartbeat* *synthetic* *statusbot *pinger",
    ),
    (MONITOR, "*monit*"),
    // A cache warmer walks its owner's whole site, and must get what people get.
    (MONITOR | UPTIME, "*cache *warmer* *warmup* *preload*"),
    (PREVIEW, "*preview* *unfurl* *opengraph* *oembed*"),
    (
        TASK,
        "*webhook* *reader* *check* *validat* *inspector* *status* *health* *alert* ping* cron* \
         *favicon* *calendar* *bookmark* *proxy",
    ),
];

/// Besides the names of engines.
const GENERIC: &str = "mozilla compatible like version mobile windows nt win64 x64 x86 wow64 linux x11 android \
    macintosh mac os intel iphone ipad ios cpu edge edg rv en us darwin cfnetwork dalvik \
    build http https www com org net web bot robot spider crawler agent user client";

static LEXICON: LazyLock<Lexicon> = LazyLock::new(Lexicon::new);
const SLOTS: usize = 512;

/// The tables above, indexed.
struct Lexicon {
    /// A hash table by sketch, with 0 in a free slot. A `HashMap` would hash every word again.
    whole: [(Sketch, Signs); SLOTS],
    /// Each with whether letters may come before it, and after it.
    stems: Vec<(&'static [u8], bool, bool, Signs)>,
    /// For each of a stem's first three places, the stems (as bits) that have a given letter there.
    openings: [[u128; 32]; 3],
    generic: foldhash::HashSet<&'static [u8]>,
}

impl Lexicon {
    fn new() -> Self {
        let each =
            |&(signs, words): &(_, &'static str)| words.split(' ').map(move |word| (word, signs));
        let generic = GENERIC.split(' ').map(str::as_bytes).collect();
        let mut new =
            Self { whole: [(0, 0); _], stems: Vec::new(), openings: [[0; _]; _], generic };
        for (word, signs) in WHOLE_WORDS.iter().flat_map(each) {
            let sketch = sketch(word.as_bytes());
            new.whole[new.slot(sketch)] = (sketch, signs);
        }
        for (index, (pattern, signs)) in STEMS.iter().flat_map(each).enumerate() {
            let stem = pattern.trim_matches('*').as_bytes();
            new.stems.push((stem, pattern.starts_with('*'), pattern.ends_with('*'), signs));
            for (place, letter) in new.openings.iter_mut().zip(stem) {
                place[usize::from(letter % 32)] |= 1 << index;
            }
        }
        new
    }

    /// The slot that holds the sketch, or else a free one.
    #[inline]
    fn slot(&self, sketch: Sketch) -> usize {
        let mut slot = (sketch >> 44) as usize % SLOTS;
        while self.whole[slot].0 != sketch && self.whole[slot].0 != 0 {
            slot = (slot + 1) % SLOTS;
        }
        slot
    }

    #[inline]
    fn of_whole(&self, sketch: Sketch) -> Option<Signs> {
        let (held, signs) = self.whole[self.slot(sketch)];
        (held == sketch).then_some(signs)
    }

    /// One pass over the word finds every stem.
    #[inline(never)]
    fn of_stems(&self, word: &[u8]) -> Signs {
        if word.iter().all(u8::is_ascii_digit) {
            return 0;
        }
        let mut signs = 0;
        for (start, three) in word.windows(3).enumerate() {
            let with = |place: usize| self.openings[place][usize::from(three[place]) % 32];
            let mut candidates = with(0) & with(1) & with(2);
            while let Some(&(stem, may_follow, may_go_on, sign)) =
                self.stems.get(candidates.trailing_zeros() as usize)
            {
                candidates &= candidates - 1;
                let Some(rest) = word[start..].strip_prefix(stem) else { continue };
                if (may_follow || start == 0) && (may_go_on || rest.iter().all(u8::is_ascii_digit))
                {
                    signs |= sign;
                }
            }
        }
        signs
    }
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
        || LEXICON.generic.contains(word)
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
