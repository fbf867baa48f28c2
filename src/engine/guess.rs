//! General rules for User-Agents that the catalogue does not know. Doubt favours the client.

use std::ops::Range;

use super::catalogue::is_comparison;
use super::class::Class;
use super::words::Words;

/// A crawler's own name is cut to this many bytes.
const LONGEST_NAME: usize = 48;

#[derive(Debug, PartialEq)]
pub enum Guess {
    /// It declares itself a crawler, under the name at these bytes of the User-Agent.
    Crawler {
        name: Range<usize>,
    },
    Other(Class),
}

pub fn guess(words: &Words) -> Guess {
    let (mut declaring, mut service) = (None, None);
    let (mut browser, mut app, mut automated) = (false, false, false);
    for (index, word) in words.iter().enumerate() {
        if word[0].is_ascii_digit() && word.len() < 4 {
            continue;
        }
        if words.in_url(index) {
            automated = true;
        } else if is_browser_engine(word) {
            browser = true;
        } else if matches!(word, b"cfnetwork" | b"dalvik") {
            app = true;
        } else if word == b"compatible" {
            automated |= !is_browser_engine(words.get(index + 1)) && words.get(index + 1) != b"u";
        } else if let Some(class) = service_class(word) {
            service = service.or(Some(class));
        } else if declares_crawling(word)
            && !is_comparison(words, index)
            && !names_device(words, index)
        {
            declaring = declaring.or(Some(index));
        }
    }
    match (service, declaring) {
        (Some(class), _) if !browser || automated || declaring.is_some() => Guess::Other(class),
        (_, Some(index)) if !app => Guess::Crawler { name: name_around(words, index) },
        _ if browser && !automated => Guess::Other(Class::Browser),
        _ => Guess::Other(Class::Tool),
    }
}

fn is_browser_engine(word: &[u8]) -> bool {
    matches!(
        word,
        b"applewebkit"
            | b"gecko"
            | b"khtml"
            | b"msie"
            | b"trident"
            | b"presto"
            | b"opera"
            | b"firefox"
            | b"chrome"
            | b"safari"
            | b"konqueror"
            | b"lynx"
            | b"links"
            | b"elinks"
            | b"w3m"
            | b"dillo"
            | b"netsurf"
            | b"netfront"
            | b"ucbrowser"
            | b"ucweb"
            | b"browser"
            | b"midp"
            | b"hbbtv"
    )
}

fn service_class(word: &[u8]) -> Option<Class> {
    let has = |part: &[u8]| word.starts_with(part) || word.ends_with(part);
    if has(b"rss") || has(b"feed") || has(b"podcast") {
        Some(Class::Feed)
    } else if has(b"uptime") || has(b"monitor") || has(b"monitoring") || has(b"healthcheck") {
        Some(Class::Monitor)
    } else if has(b"preview") || has(b"unfurl") {
        Some(Class::Preview)
    } else if has(b"webhook") || has(b"webhooks") {
        Some(Class::Tool)
    } else {
        None
    }
}

fn declares_crawling(word: &[u8]) -> bool {
    let stem =
        &word[..word.iter().rposition(|byte| !byte.is_ascii_digit()).map_or(0, |last| last + 1)];
    let endings: [&[u8]; 6] = [b"bot", b"spider", b"crawler", b"crawl", b"scraper", b"indexer"];
    endings.iter().any(|ending| stem.ends_with(ending))
        && !matches!(stem, b"cubot" | b"abbot" | b"cabot" | b"talbot")
}

/// Phone makers call their models anything, inside the brackets that name Android.
fn names_device(words: &Words, index: usize) -> bool {
    let before = words.before(index);
    let bracket =
        before.iter().rposition(|byte| b"()".contains(byte)).filter(|&at| before[at] == b'(');
    bracket.is_some_and(|at| memchr::memmem::find(&before[at..], b"android").is_some())
}

/// The product name that holds the word: `Acme-Spider`, or `Acme Web Spider` for a bare `Spider`.
fn name_around(words: &Words, index: usize) -> Range<usize> {
    let bare = matches!(words.get(index), b"bot" | b"robot" | b"spider" | b"crawler" | b"scraper");
    let joined = |left: usize| {
        words.span(left + 1).start == words.span(left).end + 1
            && words.get(left).first().is_some_and(u8::is_ascii_alphabetic)
            && matches!(
                (words.after(left).first(), bare),
                (Some(b'-' | b'_' | b'.'), _) | (Some(b' '), true)
            )
    };
    let first = (0..index).rev().take(3).take_while(|&left| joined(left)).last().unwrap_or(index);
    let start = words.span(first).start;
    start..words.span(index).end.min(start + LONGEST_NAME)
}

/// Words that browsers or crawlers in general carry, so that they name nobody.
pub fn is_generic(word: &[u8]) -> bool {
    is_browser_engine(word)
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
