//! The kind of a URL: its shape without the names and numbers in it, such as `/code/app/blame/*`.

use smallvec::SmallVec;

const MAX_SEGMENTS: usize = 3;
const MAX_KEYS: usize = 3;
const MAX_WORD: usize = 24;
const MAX_TITLE: usize = 80;

/// It is ASCII, and holds no value of the query but that of `action`.
pub fn url_kind(target: &[u8]) -> SmallVec<[u8; 96]> {
    let (path, query) = target.split_at(memchr::memchr(b'?', target).unwrap_or(target.len()));
    let mut kind = SmallVec::new();
    let mut segments =
        path.split(|&byte| byte == b'/').filter(|segment| !segment.is_empty()).peekable();
    let (mut depth, mut has_word) = (0, false);
    while let Some(segment) = segments.next().filter(|_| depth <= MAX_SEGMENTS) {
        let is_last = segments.peek().is_none();
        // The last of several segments mostly names a thing, unless a query does that.
        let is_name = depth == MAX_SEGMENTS || (is_last && depth > 0 && query.is_empty());
        // Where no word comes before it, as on a blog, only the title tells pages apart.
        let is_shown =
            (!is_name && is_word(segment)) || (is_last && !has_word && is_title(segment));
        kind.push(b'/');
        kind.extend_from_slice(if is_shown { segment } else { b"*" });
        (depth, has_word) = (depth + 1, has_word || is_shown);
    }
    if depth == 0 {
        kind.push(b'/');
    }
    let pairs = query.split(|byte| matches!(byte, b'?' | b'&' | b';')).filter_map(|pair| {
        let key = pair.split(|byte| matches!(byte, b'=' | b'[' | b'%')).next()?;
        let is_action = pair.strip_prefix(b"action=").is_some_and(is_word);
        is_word(key).then_some(if is_action { pair } else { key })
    });
    for (index, key) in pairs.take(MAX_KEYS).enumerate() {
        kind.push(if index == 0 { b'?' } else { b'&' });
        kind.extend_from_slice(key);
    }
    kind
}

/// A title has several hyphens, and an id or a token has digits.
fn is_word(text: &[u8]) -> bool {
    let hyphens = |count: u8, byte: &u8| match byte {
        b'-' | b'_' => (count == 0).then_some(1),
        b'a'..=b'z' | b'A'..=b'Z' | b'.' | b':' => Some(count),
        _ => None,
    };
    (1..=MAX_WORD).contains(&text.len()) && text.iter().try_fold(0, hyphens).is_some()
}

/// Words in lower case, with at most a small number or a year among them.
fn is_title(text: &[u8]) -> bool {
    let mut parts = text.split(|byte| matches!(byte, b'-' | b'_' | b'.'));
    let lead_of_words = |lead: i32, part: &[u8]| match part.len() {
        ..=MAX_WORD if part.iter().all(u8::is_ascii_lowercase) => Some(lead + 1),
        ..=4 if part.iter().all(u8::is_ascii_digit) => Some(lead - 1),
        _ => None,
    };
    text.len() <= MAX_TITLE && parts.try_fold(0, lead_of_words) > Some(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn names_numbers_and_values_go() {
        for (target, kind) in [
            ("/", "/"),
            ("/about/", "/about"),
            ("/how-to-bake-bread/", "/how-to-bake-bread"),
            ("/2026/01/02/10-kinds-of-bread.html", "/*/*/*/10-kinds-of-bread.html"),
            ("/blog/how-to-bake-bread", "/blog/*"),
            ("/3f2a-77c1-beef", "/*"),
            ("/1234", "/*"),
            ("/wiki/Bread", "/wiki/*"),
            ("/ann/app/blame/commit/0a1b/src/main.rs", "/ann/app/blame/*"),
            ("/2026/bread/comments", "/*/bread/*"),
            ("/w/index.php?title=Bread&action=history&k3y=1", "/w/index.php?title&action=history"),
            ("/shop/?filter_size[]=m&token=secret", "/shop?filter_size&token"),
        ] {
            assert_eq!(str::from_utf8(&super::url_kind(target.as_bytes())), Ok(kind));
        }
    }
}
