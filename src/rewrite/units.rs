//! Reading a character however a page spells it: `@`, `&#64;`, `&commat;`, `%40`, `\u0040`.

/// Stands for any character outside ASCII.
pub const WIDE: u8 = 0x80;
/// No spelling that is recognised is longer.
pub const MAX_LENGTH: usize = 24;

const NAMED: [(&[u8], u8); 14] = [
    (b"commat;", b'@'),
    (b"period;", b'.'),
    (b"colon;", b':'),
    (b"lowbar;", b'_'),
    (b"UnderBar;", b'_'),
    (b"plus;", b'+'),
    (b"hyphen;", b'-'),
    (b"dash;", b'-'),
    (b"percnt;", b'%'),
    (b"quot;", b'"'),
    (b"apos;", b'\''),
    (b"lt;", b'<'),
    (b"gt;", b'>'),
    (b"nbsp;", b' '),
];

/// The first character of a text that is not empty, and how many bytes spell it.
pub fn first(text: &[u8]) -> (u8, usize) {
    let text = &text[..text.len().min(MAX_LENGTH)];
    let escaped = match text {
        [b'&', b'a', b'm', b'p', b';', rest @ ..] => {
            Some(entity(rest).map_or((b'&', 5), |(c, n)| (c, n + 5)))
        }
        [b'&', rest @ ..] => entity(rest).map(|(c, n)| (c, n + 1)),
        [b'%', b'2', b'5', rest @ ..] if let Some(c) = hex(rest, 2) => Some((c, 5)),
        [b'%', rest @ ..] => hex(rest, 2).map(|c| (c, 3)),
        [b'\\', b'u', rest @ ..] if let Some(c) = hex(rest, 4) => Some((c, 6)),
        [b'\\', b'x', rest @ ..] if let Some(c) = hex(rest, 2) => Some((c, 4)),
        // Taken whole, so that `\n` before an address keeps its `n`.
        [b'\\', b'n' | b'r' | b't', ..] => Some((b' ', 2)),
        [b'\\', c @ (b'\\' | b'"' | b'\'' | b'/' | b'@' | b'_'), ..] => Some((*c, 2)),
        _ => None,
    };
    escaped.unwrap_or((text[0].min(WIDE), 1))
}

fn entity(text: &[u8]) -> Option<(u8, usize)> {
    let (radix, skip) = match text {
        [b'#', b'x' | b'X', ..] => (16, 2),
        [b'#', ..] => (10, 1),
        _ => {
            return NAMED
                .iter()
                .find(|(name, _)| text.starts_with(name))
                .map(|(name, c)| (*c, name.len()));
        }
    };
    let end =
        skip + text[skip..].iter().take_while(|&&digit| char::from(digit).is_digit(radix)).count();
    let c = number(&text[skip..end], radix)?;
    Some((c, end + usize::from(text.get(end) == Some(&b';'))))
}

fn hex(text: &[u8], digits: usize) -> Option<u8> {
    number(text.get(..digits).filter(|digits| digits.iter().all(u8::is_ascii_hexdigit))?, 16)
}

fn number(digits: &[u8], radix: u32) -> Option<u8> {
    u32::from_str_radix(str::from_utf8(digits).ok()?, radix)
        .ok()
        .map(|code| code.min(WIDE.into()) as u8)
}

/// A text as characters, with where each starts.
#[derive(Default)]
pub struct Units {
    pub chars: Vec<u8>,
    /// One longer than `chars`: the last is the text's end.
    pub offsets: Vec<usize>,
}

impl Units {
    pub fn read(&mut self, text: &[u8]) {
        self.chars.clear();
        self.offsets.clear();
        let mut offset = 0;
        while let Some(&byte) = text.get(offset) {
            let (c, length) = if matches!(byte, b'&' | b'%' | b'\\') {
                first(&text[offset..])
            } else {
                (byte.min(WIDE), 1)
            };
            self.chars.push(c);
            self.offsets.push(offset);
            offset += length;
        }
        self.offsets.push(offset);
    }
}
