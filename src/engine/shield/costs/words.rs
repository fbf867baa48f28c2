//! A URL as the words that its cost depends on.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;

/// Deeper segments name things, as in a repository's tree.
const MAX_SEGMENTS: usize = 6;
/// With their count, they fill a cache line.
const MAX_WORDS: usize = 15;
/// A longer value in a query names a thing, where a shorter one may name an action.
const MAX_VALUE: usize = 12;

/// Hashes of a URL's depth, segments, extension and query keys, and of its method.
#[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct UrlWords {
    hashes: [u32; MAX_WORDS],
    length: u8,
}

impl UrlWords {
    /// `site` tells apart the sites that share an upstream. `method` is empty for GET and HEAD.
    pub fn new(site: u64, method: &str, target: &[u8]) -> Self {
        let mut words = Self::default();
        let hasher = FixedState::with_seed(site);
        // The same text is another word in another place: at a depth, or in a part numbered from 10.
        let hash = |place: usize, text: &[u8]| hasher.hash_one((place as u8, text)) as u32;
        let (path, query) = split(target, b'?');
        words.push(site as u32);
        if !method.is_empty() {
            words.push(hash(10, method.as_bytes()));
        }
        let (mut depth, mut last) = (0, &[][..]);
        for segment in path.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty()) {
            if depth < MAX_SEGMENTS {
                words.push(hash(depth, without_number(segment)));
            }
            (depth, last) = (depth + 1, segment);
        }
        words.push(hash(11, &[depth.min(MAX_SEGMENTS) as u8, u8::from(query.is_empty())]));
        if let Some(dot) = last.iter().rposition(|&byte| byte == b'.') {
            words.push(hash(12, &last[dot..]));
        }
        for pair in
            query.split(|&byte| byte == b'&' || byte == b';').filter(|pair| !pair.is_empty())
        {
            let (key, value) = split(pair, b'=');
            if usize::from(words.length) + 2 >= MAX_WORDS {
                words.push(hash(13, b"more"));
                break;
            }
            words.push(hash(14, without_number(key)));
            if value.len() <= MAX_VALUE && value.iter().all(u8::is_ascii_alphabetic) {
                words.push(hash(15, pair));
            }
        }
        words
    }

    /// The first is the same for all URLs of a site.
    pub fn hashes(&self) -> &[u32] {
        &self.hashes[..usize::from(self.length).min(MAX_WORDS)]
    }

    /// A word that is repeated counts once, so that repeating it changes no cost.
    fn push(&mut self, hash: u32) {
        let hash = hash | 1;
        if usize::from(self.length) < MAX_WORDS && !self.hashes().contains(&hash) {
            self.hashes[usize::from(self.length)] = hash;
            self.length += 1;
        }
    }
}

fn split(text: &[u8], at: u8) -> (&[u8], &[u8]) {
    memchr::memchr(at, text).map_or((text, &[]), |index| (&text[..index], &text[index + 1..]))
}

/// What precedes the first digit; nothing if it is all hexadecimal, as a commit's name is.
fn without_number(text: &[u8]) -> &[u8] {
    match text.iter().position(u8::is_ascii_digit) {
        Some(_) if text.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-') => &[],
        Some(digit) => &text[..digit],
        None => text,
    }
}
