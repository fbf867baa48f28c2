//! How common servers read a path. They differ on separators, doubled slashes and dot segments.

use percent_encoding::percent_decode;

/// One way to read a path, as a set of the flags below.
#[derive(Clone, Copy)]
pub struct Reading(u8);

/// `%2F` separates segments.
const ESCAPED_SLASH: u8 = 1;
/// `\` separates segments, and with `ESCAPED_SLASH` so does `%5C`.
const BACKSLASH: u8 = 1 << 1;
/// Doubled slashes count as one.
const MERGE: u8 = 1 << 2;
/// `.` and `..` are resolved.
const DOTS: u8 = 1 << 3;
/// So are `%2E` and `%2E%2E`.
const ANY_DOTS: u8 = DOTS | 1 << 4;
/// A segment ends at `;`.
const PARAMETERS: u8 = 1 << 5;
/// `//name` at the start is a host.
const AUTHORITY: u8 = 1 << 6;

/// Also Go's file server, and whatever decodes a path and then opens it as a file.
pub const NGINX: Reading = Reading(ESCAPED_SLASH | MERGE | ANY_DOTS);

pub const READINGS: [Reading; 12] = [
    // IIS.
    Reading(ESCAPED_SLASH | BACKSLASH | MERGE | ANY_DOTS),
    NGINX,
    // nginx with `merge_slashes off`.
    Reading(ESCAPED_SLASH | ANY_DOTS),
    // Apache.
    Reading(MERGE | ANY_DOTS),
    // RFC 3986.
    Reading(ANY_DOTS),
    // Go's ServeMux.
    Reading(MERGE | DOTS),
    // Tomcat, by default and with its lenient settings.
    Reading(PARAMETERS | MERGE | ANY_DOTS),
    Reading(PARAMETERS | ESCAPED_SLASH | BACKSLASH | MERGE | ANY_DOTS),
    // Node's URL, with the target appended to an origin or resolved against one.
    Reading(BACKSLASH | ANY_DOTS),
    Reading(AUTHORITY | BACKSLASH | ANY_DOTS),
    // Routers that resolve nothing.
    Reading(ESCAPED_SLASH),
    Reading(ESCAPED_SLASH | MERGE),
];

impl Reading {
    /// Whether it discards text other than dot segments.
    pub fn drops_text(self) -> bool {
        self.0 & (PARAMETERS | AUTHORITY) != 0
    }

    /// The path that results, with its segments still escaped.
    pub fn resolve(self, path: &[u8]) -> Vec<u8> {
        let mut segments = self.split(path);
        if self.has(AUTHORITY) && segments.first().is_some_and(|first| first.is_empty()) {
            let host = segments.iter().position(|segment| !segment.is_empty());
            segments.drain(..host.map_or(0, |host| host + 1));
        }
        let (mut kept, mut is_folder) = (Vec::new(), true);
        for (index, &segment) in segments.iter().enumerate() {
            let dots = self.dots(segment);
            let is_last = index + 1 == segments.len();
            is_folder = dots > 0 || (segment.is_empty() && (is_last || self.has(MERGE)));
            if dots == 2 {
                kept.pop();
            } else if !is_folder {
                kept.push(segment);
            }
        }
        kept.extend(is_folder.then_some(&b""[..]));
        kept.insert(0, b"");
        kept.join(&b'/')
    }

    fn has(self, flags: u8) -> bool {
        self.0 & flags == flags
    }

    /// The segments after the first separator.
    fn split(self, path: &[u8]) -> Vec<&[u8]> {
        let (mut segments, mut start, mut at) = (Vec::new(), 0, 0);
        while at < path.len() {
            let separator = match path[at..] {
                [b'/', ..] => 1,
                [b'\\', ..] if self.has(BACKSLASH) => 1,
                [b'%', b'2', b'f' | b'F', ..] if self.has(ESCAPED_SLASH) => 3,
                [b'%', b'5', b'c' | b'C', ..] if self.has(ESCAPED_SLASH | BACKSLASH) => 3,
                _ => 0,
            };
            if separator > 0 {
                segments.extend((at > 0).then(|| &path[start..at]));
                start = at + separator;
            }
            at += separator.max(1);
        }
        segments.push(&path[start..]);
        if self.has(PARAMETERS) {
            for segment in &mut segments {
                *segment = &segment[..memchr::memchr(b';', segment).unwrap_or(segment.len())];
            }
        }
        segments
    }

    /// 1 for `.`, 2 for `..`, and otherwise 0.
    fn dots(self, segment: &[u8]) -> usize {
        let is = |dots: &[u8]| {
            (self.has(DOTS) && segment == dots)
                || (self.has(ANY_DOTS) && percent_decode(segment).eq(dots.iter().copied()))
        };
        if is(b"..") { 2 } else { usize::from(is(b".")) }
    }
}

/// Whether the readings can differ on this path.
pub fn is_ambiguous(path: &[u8]) -> bool {
    (0..path.len()).any(|at| {
        matches!(
            path[at..],
            [b'\\' | b';', ..]
                | [b'/', b'/' | b'.', ..]
                | [b'%', b'2', b'e' | b'E' | b'f' | b'F', ..]
                | [b'%', b'5', b'c' | b'C', ..]
        )
    })
}
