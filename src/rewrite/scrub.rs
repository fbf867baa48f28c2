//! Replacing addresses in a stream of bytes.
//!
//! It does not parse HTML, so text, attributes, comments and scripts are all covered, in any
//! ASCII-compatible charset, and all other bytes stay as they are.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use super::emails::{self, Kind};
use super::stream::Filter;
use super::units::{self, Units};

/// The most that is held back while waiting for a break.
const MAX_HELD: usize = 4 * emails::MAX_LENGTH * units::MAX_LENGTH;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Remove,
    /// Writes this on both sides of the `@`.
    Split(&'static str),
    /// Writes the `@` as `%40`.
    PercentEncode,
}

pub struct Scrubber {
    style: Style,
    held: Vec<u8>,
    started: bool,
    units: Units,
}

/// Whether no address or contact link can reach across this byte.
fn is_break(byte: &u8) -> bool {
    matches!(byte, b'<' | b'>' | b'\n' | b',' | b'{' | b'}')
}

impl Scrubber {
    pub fn new(style: Style) -> Self {
        Self { style, held: Vec::new(), started: false, units: Units::default() }
    }

    pub fn removing() -> Self {
        Self::new(Style::Remove)
    }

    /// Scrubs what is complete, and holds back what may go on in the next chunk.
    pub fn push(&mut self, chunk: &[u8], is_last: bool) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.held.len() + chunk.len());
        let mut held = std::mem::take(&mut self.held);
        let complete = if is_last {
            chunk.len()
        } else {
            chunk.iter().rposition(is_break).map_or(0, |at| at + 1)
        };
        if complete > 0 || is_last {
            let joined = chunk[..complete].iter().position(is_break).unwrap_or(complete);
            held.extend_from_slice(&chunk[..joined]);
            self.scrub(&held, &mut out);
            self.scrub(&chunk[joined..complete], &mut out);
            held.clear();
        }
        held.extend_from_slice(&chunk[complete..]);
        if held.len() > MAX_HELD {
            let done = self.scrub_start(&held, &mut out);
            held.drain(..done);
        }
        self.held = held;
        out
    }

    /// Looks closely only between the breaks around a possible `@` or link.
    fn scrub(&mut self, text: &[u8], out: &mut Vec<u8>) {
        let marks = memchr::memchr3_iter(b'@', b'&', b'%', text)
            .chain(memchr::memchr2_iter(b':', b'\\', text));
        let is_mark = |&at: &usize| match text[at] {
            b':' => at > 0 && matches!(text[at - 1] | 0x20, b'l' | b'o' | b';' | b'0'..=b'9'),
            _ => matches!(units::first(&text[at..]).0, b'@' | b':'),
        };
        let mut marks: Vec<_> = marks.filter(is_mark).collect();
        marks.sort_unstable();
        let mut done = 0;
        for mark in marks {
            if mark >= done {
                let start =
                    text[done..mark].iter().rposition(is_break).map_or(done, |at| done + at + 1);
                let end = text[mark..].iter().position(is_break).map_or(text.len(), |at| mark + at);
                out.extend_from_slice(&text[done..start]);
                let found = self.find(&text[start..end]);
                self.replace(&text[start..end], &found, out);
                done = end;
            }
        }
        out.extend_from_slice(&text[done..]);
    }

    /// For a long run without a break: scrubs as far as later bytes cannot matter.
    fn scrub_start(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let mut found = self.find(text);
        let chars = &self.units.chars;
        let latest = chars.len() - 2 * emails::MAX_LENGTH;
        // What precedes an address or a link bears on it, so the cut falls before a whole word.
        let apart = |&at: &usize| !emails::in_local_part(chars[at]) && !b"@ ".contains(&chars[at]);
        let mut cut = (latest - emails::MAX_LENGTH..latest).rfind(apart).unwrap_or(latest);
        found.retain(|(span, _)| span.start < cut);
        cut = found.last().map_or(cut, |(span, _)| span.end.max(cut));
        let done = self.units.offsets[cut];
        self.replace(&text[..done], &found, out);
        done
    }

    fn find(&mut self, text: &[u8]) -> Vec<(Range<usize>, Kind)> {
        self.units.read(text);
        emails::find(&self.units.chars, self.style == Style::Remove)
    }

    fn replace(&self, text: &[u8], found: &[(Range<usize>, Kind)], out: &mut Vec<u8>) {
        let mut done = 0;
        for (span, kind) in found {
            let (span, with) = match (self.style, *kind) {
                (_, Kind::Link) => (span.clone(), ["#", "", ""]),
                (Style::Remove, _) => (span.clone(), ["[email-removed]", "", ""]),
                (Style::Split(gap), Kind::Address(at)) => (at..at + 1, [gap, "&#64;", gap]),
                (Style::PercentEncode, Kind::Address(at)) => (at..at + 1, ["%40", "", ""]),
            };
            out.extend_from_slice(&text[done..self.units.offsets[span.start]]);
            out.extend(with.iter().flat_map(|part| part.bytes()));
            done = self.units.offsets[span.end];
        }
        out.extend_from_slice(&text[done..]);
    }
}

impl Filter for Scrubber {
    fn write(&mut self, chunk: Bytes) -> io::Result<Bytes> {
        if !self.started && !chunk.is_empty() {
            self.started = true;
            if matches!(chunk[..], [0xfe] | [0xff] | [0xfe, 0xff, ..] | [0xff, 0xfe, ..]) {
                return Err(io::Error::other("the page is in UTF-16"));
            }
        }
        Ok(self.push(&chunk, false).into())
    }

    fn finish(mut self) -> io::Result<Bytes> {
        Ok(self.push(&[], true).into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn removed(text: &str) -> String {
        String::from_utf8(Scrubber::removing().push(text.as_bytes(), true))
            .unwrap()
            .replace("[email-removed]", "_")
    }

    #[test]
    fn removes_addresses_however_they_are_spelled() {
        for (page, expected) in [
            ("Ask jo.doe+x@mail.example.co.uk. Thanks", "Ask _. Thanks"),
            ("<i title='a@163.com'><!-- b@x.example -->", "<i title='_'><!-- _ -->"),
            (
                "&#106;o&#x40;x&period;example &lt;a&commat;b.cz&gt; a&#0064b.cz a&amp;#64;b.cz",
                "_ &lt;_&gt; _ _",
            ),
            ("/share?to=jo%40x.example&n=1 %20a%2540b.cz", "/share?to=_&n=1 %20_"),
            (r#"{"a":"x\njo\u0040x.example\u003e"}"#, r#"{"a":"x\n_\u003e"}"#),
            ("連絡はjo@x.exampleまで jiří@příklad.cz", "連絡は_まで jiří_"),
            ("<a href=\"mailto:jo(at)x.example?cc=b@x.example\">", "<a href=\"#?cc=_\">"),
            ("<a href='TEL:+1 (555) 0100'><a href=tel:112 id=a>", "<a href='#'><a href=# id=a>"),
            ("<a href='&#109;ailto&#58;root'>", "<a href='#'>"),
        ] {
            assert_eq!(removed(page), expected);
        }
    }

    #[test]
    fn leaves_what_only_looks_like_one() {
        for text in [
            "logo@2x.png icon@1.5x.webp a@2x.a1b2c3.jpg bg@2x-300x200.jpg",
            "left-pad@1.3.0 @scope/pkg@2.0.0-beta.rc lib@1.2.min.js actions/checkout@v4.1",
            "@user@host.example https://host.example/@user.name git@host.example:a/b.git",
            "@media (x) { } \"@context\": 3@4.50 hotel: 5 'mailto:' + name \"mailto:?subject=hi\"",
        ] {
            assert_eq!(removed(text), text);
        }
    }
}
