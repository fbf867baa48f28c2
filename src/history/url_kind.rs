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
    let mut depth = 0;
    while let Some(segment) = segments.next() {
        let is_last = segments.peek().is_none();
        // The last of several segments mostly names a thing, unless a query does that.
        let is_name = depth == MAX_SEGMENTS || (is_last && depth > 0 && query.is_empty());
        // Where no word comes before it, as on a blog, only the title tells pages apart.
        let is_post = is_last && kind.iter().all(|byte| b"/*".contains(byte)) && is_title(segment);
        kind.push(b'/');
        let is_shown = is_post || (!is_name && is_word(segment));
        kind.extend_from_slice(if is_shown { segment } else { b"*" });
        if depth == MAX_SEGMENTS {
            break;
        }
        depth += 1;
    }
    if depth == 0 {
        kind.push(b'/');
    }
    let pairs = query.split(|byte| b"?&;".contains(byte)).filter_map(|pair| {
        let action = pair.strip_prefix(b"action=").filter(|action| is_word(action));
        action
            .map(|_| pair)
            .or(pair.split(|byte| b"=[%".contains(byte)).next().filter(|key| is_word(key)))
    });
    for (index, key) in pairs.take(MAX_KEYS).enumerate() {
        kind.push(if index == 0 { b'?' } else { b'&' });
        kind.extend_from_slice(key);
    }
    kind
}

/// A title has several hyphens, and an id or a token has digits.
fn is_word(text: &[u8]) -> bool {
    (1..=MAX_WORD).contains(&text.len())
        && text.iter().all(|byte| byte.is_ascii_alphabetic() || b"-_.:".contains(byte))
        && text.iter().filter(|byte| b"-_".contains(byte)).count() < 2
}

/// Words in lower case, with at most a small number or a year among them.
fn is_title(text: &[u8]) -> bool {
    let parts = || text.split(|byte| b"-_.".contains(byte));
    let is_word = |part: &[u8]| part.len() <= MAX_WORD && part.iter().all(u8::is_ascii_lowercase);
    let is_number = |part: &[u8]| part.len() <= 4 && part.iter().all(u8::is_ascii_digit);
    let numbers = parts().filter(|part| !is_word(part)).count();
    text.len() <= MAX_TITLE
        && parts().all(|part| is_word(part) || is_number(part))
        && 2 * numbers < parts().count()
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
