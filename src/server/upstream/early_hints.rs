//! The links of 103 Early Hints. hyper cannot send a 103, so they go in the final response, where
//! browsers and CDNs act on them too.
//!
//! They are read from the bytes on their way in, since hyper's callback would cost every request
//! two allocations.

use http::{HeaderMap, HeaderValue, header};

/// The most that is read in search of hints.
const MAX_BYTES: usize = 16 << 10;
/// Links are added only up to this size of head. An nginx in front refuses one over 4 KiB.
const MAX_HEAD_BYTES: usize = 3 << 10;

/// The interim responses to one request, and perhaps more.
#[derive(Default)]
pub struct EarlyHints {
    text: Vec<u8>,
}

impl EarlyHints {
    /// Takes the next bytes of a response, and says whether more are wanted.
    pub fn read(&mut self, bytes: &[u8]) -> bool {
        if self.text.is_empty() && is_final(bytes) {
            return false;
        }
        self.text.extend(bytes.iter().take(MAX_BYTES - self.text.len()));
        self.text.len() < MAX_BYTES && !is_final(self.parse(|_| {}))
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Adds the links that the final response does not repeat.
    #[cold]
    pub fn add_to(&self, headers: &mut HeaderMap) {
        let line_bytes = |name: &str, value: &[u8]| name.len() + value.len() + 4;
        let mut size: usize =
            headers.iter().map(|(name, value)| line_bytes(name.as_str(), value.as_bytes())).sum();
        self.parse(|link| {
            let repeats =
                |line: &HeaderValue| memchr::memmem::find(line.as_bytes(), link).is_some();
            if size + line_bytes("link", link) <= MAX_HEAD_BYTES
                && !headers.get_all(header::LINK).iter().any(repeats)
                && let Ok(value) = HeaderValue::from_bytes(link)
            {
                size += line_bytes("link", link);
                headers.append(header::LINK, value);
            }
        });
    }

    /// Visits each `Link` of a 103, and returns what follows the whole interim responses.
    #[cold]
    fn parse(&self, mut on_link: impl FnMut(&[u8])) -> &[u8] {
        let mut rest = &self.text[..];
        while !is_final(rest) {
            let mut fields = [httparse::EMPTY_HEADER; 100];
            let mut head = httparse::Response::new(&mut fields);
            let Ok(httparse::Status::Complete(length)) = head.parse(rest) else { break };
            (head.headers.iter())
                .filter(|field| head.code == Some(103) && field.name.eq_ignore_ascii_case("link"))
                .for_each(|field| on_link(field.value));
            rest = &rest[length..];
        }
        rest
    }
}

/// Whether this starts a response after which no hint can come.
fn is_final(head: &[u8]) -> bool {
    matches!(head.get("HTTP/1.1 ".len()..), Some([b'2'..=b'9', ..] | [b'1', b'0', b'1', ..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hints_are_found_however_they_are_split_and_never_in_a_body() {
        let hint = |link| format!("HTTP/1.1 103 Early Hints\r\nLink: {link}\r\n\r\n");
        let text = hint("</a>") + "HTTP/1.1 200 OK\r\n\r\n" + &hint("</b>");
        for size in 1..text.len() {
            let (mut hints, mut headers) = (EarlyHints::default(), HeaderMap::new());
            assert!(!text.as_bytes().chunks(size).all(|bytes| hints.read(bytes)));
            hints.add_to(&mut headers);
            assert_eq!(Vec::from_iter(headers.values()), ["</a>"]);
        }
    }
}
