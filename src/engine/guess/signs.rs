//! What single words of a User-Agent are signs of.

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
/// A trade that crawls, which proves nothing alone.
pub const TRADE: Signs = 1 << 7;
pub const FEED: Signs = 1 << 8;
pub const MONITOR: Signs = 1 << 9;
pub const PREVIEW: Signs = 1 << 10;
/// Some other errand that is run for a person.
pub const ERRAND: Signs = 1 << 11;
/// Has a browser's engine but no window where a challenge could pass.
pub const WINDOWLESS: Signs = 1 << 12;

/// `word` is in lower case.
#[inline]
pub fn of(word: &[u8]) -> Signs {
    if word.len() < 2 || word.len() < 5 && word[0].is_ascii_digit() && word[1].is_ascii_digit() {
        return 0;
    }
    exact(word).unwrap_or_else(|| of_stems(word))
}

#[inline]
fn exact(word: &[u8]) -> Option<Signs> {
    Some(match word {
        // Listed only to spare common browsers the search for stems.
        b"mozilla" | b"nt" | b"win64" | b"x64" | b"like" | b"linux" | b"x11" | b"x86"
        | b"intel" | b"mac" | b"os" | b"cpu" | b"rv" | b"version" | b"build" | b"edg" => 0,
        b"applewebkit" | b"gecko" | b"khtml" | b"msie" | b"trident" | b"presto" | b"opera"
        | b"firefox" | b"chrome" | b"safari" | b"konqueror" | b"lynx" | b"links" | b"elinks"
        | b"w3m" | b"dillo" | b"netsurf" | b"netfront" | b"ucbrowser" | b"ucweb" | b"browser"
        | b"midp" | b"hbbtv" | b"webkit" | b"goanna" | b"servo" | b"ladybird" | b"libweb"
        | b"amaya" | b"icab" | b"omniweb" | b"ibrowse" | b"mosaic" | b"netscape" | b"edbrowse"
        | b"chawan" | b"obigo" | b"teleca" | b"openwave" | b"docomo" | b"palmos" | b"antgalio"
        | b"cldc" | b"wap" | b"symbianos" | b"blackberry" => ENGINE,
        b"cfnetwork" | b"dalvik" | b"alamofire" | b"electron" | b"cordova" | b"capacitor" => APP,
        b"android" | b"iphone" | b"ipad" | b"ipod" | b"ios" | b"ipados" | b"tvos" | b"watchos"
        | b"mobile" | b"harmonyos" | b"openharmony" | b"kaios" | b"tizen" | b"webos" | b"web0s"
        | b"tv" | b"smarttv" | b"roku" | b"playstation" | b"xbox" | b"nintendo" | b"okhttp"
        | b"cronet" | b"dart" | b"exoplayerlib" | b"unityplayer" => DEVICE,
        b"windows" | b"macintosh" | b"macos" | b"darwin" => DESKTOP,
        b"headlesschrome" | b"phantomjs" | b"jsdom" | b"lightpanda" | b"thunderbird"
        | b"msoffice" => WINDOWLESS,
        b"compatible" => COMPATIBLE,
        b"ai" | b"llm" | b"bots" | b"robots" | b"disallow" | b"nlp" => TRADE,
        b"subscriber" | b"subscribers" | b"atom" => FEED,
        // Names and words that only look like a stem.
        b"cubot" | b"abbot" | b"cabot" | b"talbot" | b"sabot" | b"turbot" | b"skyscraper"
        | b"spiderman" | b"spidermonkey" | b"spideroak" | b"feedback" | b"buzzfeed" | b"seoul" => 0,
        _ => return None,
    })
}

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
    ("search", At::Any, TRADE),
    ("seeker", At::End, TRADE),
    ("finder", At::End, TRADE),
    ("index", At::Any, TRADE),
    ("seo", At::Edge, TRADE),
    ("sitemap", At::Any, TRADE),
    ("scan", At::Edge, TRADE),
    ("scanner", At::End, TRADE),
    ("survey", At::Any, TRADE),
    ("measure", At::Any, TRADE),
    ("analyz", At::Any, TRADE),
    ("analys", At::Any, TRADE),
    ("archiv", At::Any, TRADE),
    ("harvest", At::Any, TRADE),
    ("collector", At::End, TRADE),
    ("extractor", At::End, TRADE),
    ("grabber", At::End, TRADE),
    ("scrape", At::Any, TRADE),
    ("corpus", At::Any, TRADE),
    ("dataset", At::Any, TRADE),
    ("prospect", At::Any, TRADE),
    ("rss", At::Edge, FEED),
    ("rssbot", At::End, FEED),
    ("feed", At::Any, FEED),
    ("podcast", At::Any, FEED),
    ("podcatcher", At::Any, FEED),
    ("newsreader", At::Any, FEED),
    ("uptime", At::Any, MONITOR),
    ("downtime", At::Any, MONITOR),
    ("monit", At::Any, MONITOR),
    ("healthcheck", At::Any, MONITOR),
    ("heartbeat", At::Any, MONITOR),
    ("synthetic", At::Any, MONITOR),
    ("statusbot", At::End, MONITOR),
    ("pinger", At::End, MONITOR),
    ("preview", At::Any, PREVIEW),
    ("unfurl", At::Any, PREVIEW),
    ("opengraph", At::Any, PREVIEW),
    ("oembed", At::Any, PREVIEW),
    ("webhook", At::Any, ERRAND),
    ("reader", At::Any, ERRAND),
    ("check", At::Any, ERRAND),
    ("validat", At::Any, ERRAND),
    ("inspector", At::Any, ERRAND),
    ("status", At::Any, ERRAND),
    ("health", At::Any, ERRAND),
    ("alert", At::Any, ERRAND),
    ("ping", At::Start, ERRAND),
    ("cron", At::Start, ERRAND),
    ("favicon", At::Any, ERRAND),
    ("calendar", At::Any, ERRAND),
    ("bookmark", At::Any, ERRAND),
    ("proxy", At::End, ERRAND),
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
fn of_stems(word: &[u8]) -> Signs {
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
