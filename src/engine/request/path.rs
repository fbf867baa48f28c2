//! The spellings of a path: as sent, and as a server may understand it.

use percent_encoding::{percent_decode, percent_encode_byte};
use smallvec::SmallVec;

use super::readings::{NGINX, READINGS, Reading, is_ambiguous};

/// Ends every spelling, so that a pattern's `$` is one more literal byte. No spelling holds it
/// elsewhere, because control characters are escaped.
pub const END: u8 = b'\n';

pub type Spelling = SmallVec<[u8; 128]>;

#[derive(Debug)]
pub struct Path {
    /// The target with its escapes in canonical form.
    pub raw: Spelling,
    /// What common servers make of the target, where that differs.
    pub readings: Vec<Spelling>,
}

impl Path {
    pub fn new(target: &str) -> Self {
        if is_plain(target.as_bytes()) {
            let mut raw = Spelling::from_slice(target.as_bytes());
            raw.push(END);
            return Self { raw, readings: Vec::new() };
        }
        Self::of_unusual(target, |_| true)
    }

    /// With only the readings that keep all of its text, as the aliases of a pattern must.
    pub fn of_pattern(pattern: &str) -> Self {
        Self::of_unusual(pattern, |reading| !reading.drops_text())
    }

    #[inline(never)]
    fn of_unusual(target: &str, wanted: fn(&Reading) -> bool) -> Self {
        let mut raw = Spelling::new();
        push_canonical(&mut raw, target.as_bytes());
        raw.push(END);
        let mut path = Self { raw, readings: Vec::new() };
        path.read(target, wanted);
        if let Some((before_fragment, _)) = target.split_once('#') {
            path.read(before_fragment, wanted);
        }
        path
    }

    fn read(&mut self, target: &str, wanted: fn(&Reading) -> bool) {
        let (path, query) = target.as_bytes().split_at(target.find('?').unwrap_or(target.len()));
        if !is_ambiguous(path) {
            return self.add(path, query);
        }
        let mut seen = Vec::new();
        for resolved in READINGS.into_iter().filter(wanted).map(|reading| reading.resolve(path)) {
            if !seen.contains(&resolved) {
                self.add(&resolved, query);
                // One server may hand its result to another, or to the file system.
                self.add(&NGINX.resolve(&resolved), query);
                seen.push(resolved);
            }
        }
    }

    /// Adds a resolved path, decoded but for what would change its structure.
    fn add(&mut self, path: &[u8], query: &[u8]) {
        let mut spelling = Spelling::new();
        for (index, segment) in path.split(|&byte| byte == b'/').enumerate() {
            spelling.extend((index > 0).then_some(b'/'));
            for byte in percent_decode(segment) {
                if KINDS[usize::from(byte)] & RESPELLED != 0 || b"/?#".contains(&byte) {
                    spelling.extend_from_slice(percent_encode_byte(byte).as_bytes());
                } else {
                    spelling.push(byte);
                }
            }
        }
        push_canonical(&mut spelling, query);
        spelling.push(END);
        if spelling != self.raw && !self.readings.contains(&spelling) {
            self.readings.push(spelling);
        }
    }

    /// One spelling to stand for all that name the same page.
    pub fn normal(&self) -> &[u8] {
        self.readings.first().unwrap_or(&self.raw)
    }

    pub fn spellings(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&self.raw).chain(&self.readings).map(|spelling| &spelling[..])
    }

    /// Whether any server could read a `.` or `..` segment here, however often it decodes.
    pub fn has_dot_segments(&self) -> bool {
        let end = memchr::memchr2(b'?', END, &self.raw).unwrap_or(self.raw.len());
        let mut path = self.raw[..end].to_vec();
        for _ in 0..4 {
            let decoded: Vec<u8> = percent_decode(&path).collect();
            if decoded == path {
                // Servlet containers drop `;parameters`, which makes `..;` a dot segment.
                let mut pieces = path.split(|byte| matches!(byte, b'/' | b'\\' | b';'));
                return pieces.any(|piece| matches!(piece, b"." | b".."));
            }
            path = decoded;
        }
        true
    }
}

/// Whether the path's ending says that it is something other than a page.
pub fn names_asset(path: &str) -> bool {
    const FILES: [&str; 17] = [
        "xml",
        "plain",
        "pdf",
        "zip",
        "gzip",
        "x-gzip",
        "x-tar",
        "x-xz",
        "x-bzip2",
        "x-7z-compressed",
        "octet-stream",
        "css",
        "javascript",
        "wasm",
        "json",
        "csv",
        "font-woff",
    ];
    mime_guess::from_path(path).first().is_some_and(|kind| {
        matches!(kind.type_(), mime::IMAGE | mime::AUDIO | mime::VIDEO | mime::FONT)
            || FILES.contains(&kind.subtype().as_str())
    })
}

/// RFC 9309's form for comparing: unreserved characters decoded, unsafe ones encoded, upper-case
/// hex. `*` and `$` are decoded too, so that `%2A` in a rule meets a literal star.
pub fn push_canonical(out: &mut Spelling, mut text: &[u8]) {
    loop {
        let plain = text.iter().position(|&byte| KINDS[usize::from(byte)] & RESPELLED != 0);
        let (plain, rest) = text.split_at(plain.unwrap_or(text.len()));
        out.extend_from_slice(plain);
        let Some(&first) = rest.first() else { return };
        let escaped = percent_decode(&rest[..rest.len().min(3)]).next().filter(|_| is_escape(rest));
        let byte = escaped.unwrap_or(first);
        if byte.is_ascii_alphanumeric() || b"-._~*$".contains(&byte) {
            out.push(byte);
        } else {
            out.extend_from_slice(percent_encode_byte(byte).as_bytes());
        }
        text = &rest[if escaped.is_some() { 3 } else { 1 }..];
    }
}

/// Whether the target has only one spelling, its own.
fn is_plain(target: &[u8]) -> bool {
    let (mut seen, mut telling) = (0, RESPELLED | CUTS);
    for &byte in target {
        let kind = KINDS[usize::from(byte)];
        seen |= kind & telling;
        telling = kind >> 1 | RESPELLED | CUTS;
    }
    seen == 0
}

const RESPELLED: u8 = 1;
const ODD_AFTER_SLASH: u8 = 2;
const SLASH: u8 = ODD_AFTER_SLASH << 1;
/// Some servers drop what follows.
const CUTS: u8 = 16;

static KINDS: [u8; 256] = {
    let mut table = [RESPELLED; 256];
    let mut byte = b'!';
    while byte <= b'~' {
        table[byte as usize] = match byte {
            b'%' | b'"' | b'<' | b'>' | b'\\' | b'^' | b'`' | b'{' | b'|' | b'}' => RESPELLED,
            b'/' => SLASH | ODD_AFTER_SLASH,
            b'.' => ODD_AFTER_SLASH,
            b';' | b'#' => CUTS,
            _ => 0,
        };
        byte += 1;
    }
    table
};

fn is_escape(text: &[u8]) -> bool {
    matches!(text, [b'%', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spellings(target: &str) -> Vec<String> {
        let path = Path::new(target);
        path.spellings().map(|s| String::from_utf8_lossy(s).trim_end().to_owned()).collect()
    }

    #[test]
    fn escapes_have_one_form() {
        assert_eq!(spellings("/%70%c4%8d/č 100%"), ["/p%C4%8D/%C4%8D%20100%25"]);
        assert_eq!(spellings("/a?b=//c/../%2f"), ["/a?b=//c/../%2F"]);
    }

    #[test]
    fn the_normal_spelling_is_what_a_server_would_open() {
        assert_eq!(spellings("//a/./b/%2e%2e/c%2fd/?q")[..2], ["//a/./b/../c%2Fd/?q", "/a/c/d/?q"]);
        assert_eq!(spellings("/../.."), ["/../..", "/"]);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_short_way_gives_the_same_spellings(target in "/[a/.?%2e;#\\\\ é]{0,6}") {
            assert!(Path::new(&target).spellings().eq(Path::of_unusual(&target, |_| true).spellings()));
        }
    }

    #[test]
    fn finds_dot_segments_however_escaped() {
        for target in ["/a/..", "/a/..%2fb", "/a/%252e%252e/b", "/a/..;/b", "/a\\..\\b"] {
            assert!(Path::new(target).has_dot_segments(), "{target}");
        }
        assert!(!Path::new("/.well-known/a..b?x=/../").has_dot_segments());
    }
}
