//! The cookies that a site's response sets, and which of them nobody could guess.

use http::{HeaderMap, HeaderValue, header};
use jiff::fmt::rfc2822::DateTimeParser;

use crate::engine::time::Moment;

/// A shorter value is a setting, such as a language, or a number, and names nobody.
const MIN_NAMING_BYTES: usize = 12;
/// 64 bits in hexadecimal.
const MIN_TOKEN_BYTES: usize = 16;
/// No word of a setting is this long.
const MAX_WORD_BYTES: usize = 24;
/// How often a token goes from a digit to a letter, or from a small letter to a capital.
const MIN_FLIPS: usize = 3;

/// A name and a value.
pub type Cookie<'a> = (&'a [u8], &'a [u8]);

/// Those that it sets to a value, and does not delete.
pub fn issued(response: &HeaderMap, now: Moment) -> impl Iterator<Item = Cookie<'_>> {
    response.get_all(header::SET_COOKIE).into_iter().filter_map(move |line| {
        let mut parts = line.as_bytes().split(|&byte| byte == b';');
        let (name, value) = pair(parts.next()?)?;
        let is_blank = matches!(value, b"" | b"\"\"" | b"0" | b"deleted");
        (!is_blank && !has_ended(parts.filter_map(pair), now)).then_some((name, value))
    })
}

/// Those of a request's `Cookie` lines.
pub fn sent(lines: &[HeaderValue]) -> impl Iterator<Item = Cookie<'_>> {
    lines.iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';')).filter_map(pair)
}

fn pair(text: &[u8]) -> Option<Cookie<'_>> {
    let equals = memchr::memchr(b'=', text)?;
    Some((text[..equals].trim_ascii(), text[equals + 1..].trim_ascii()))
}

/// As in a browser, `Max-Age` wins over `Expires`.
fn has_ended<'a>(attributes: impl Iterator<Item = Cookie<'a>> + Clone, now: Moment) -> bool {
    let find = |wanted: &[u8]| {
        let found = attributes.clone().find(|(name, _)| name.eq_ignore_ascii_case(wanted));
        str::from_utf8(found?.1).ok()
    };
    let left = find(b"max-age").and_then(|age| age.parse().ok()).or_else(|| {
        let date = find(b"expires")?.rsplit(',').next()?.replace('-', " ");
        let end = DateTimeParser::new().parse_timestamp(date.trim()).ok()?;
        Some(end.as_second() - now.seconds() as i64)
    });
    left.is_some_and(|seconds| seconds <= 0)
}

pub fn names_someone((_, value): &Cookie) -> bool {
    value.len() >= MIN_NAMING_BYTES
}

/// Whether frameworks name sessions so. A load balancer's token, which many share, has another name.
pub fn is_called_session((name, _): Cookie) -> bool {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase();
    name == "id" || ["sess", "sid", "auth"].iter().any(|word| name.contains(word))
}

/// Whether it holds a random token, as opposed to a setting, a time or a name.
pub fn is_secret((name, value): Cookie) -> bool {
    let is_token = |run: &[u8]| {
        let flips = |pair: &&[u8]| {
            (pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic())
                || (pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase())
        };
        run.len() >= MIN_TOKEN_BYTES
            && run.iter().any(u8::is_ascii_alphabetic)
            && (run.iter().all(|&byte| byte.is_ascii_hexdigit() || byte == b'-')
                || run
                    .split(|byte| !byte.is_ascii_alphanumeric())
                    .any(|word| word.len() > MAX_WORD_BYTES)
                || run.windows(2).filter(flips).count() >= MIN_FLIPS)
    };
    let mut runs = value.split(|byte| !byte.is_ascii_alphanumeric() && !b"-_+/".contains(byte));
    !holds_name(name) && runs.any(is_token)
}

/// For a cookie that the owner names: whether it is plainly a name, a word or a number.
pub fn is_plain((name, value): Cookie) -> bool {
    holds_name(name)
        || (value.len() <= MAX_WORD_BYTES && value.iter().all(u8::is_ascii_alphabetic))
        || (value.len() < MIN_TOKEN_BYTES && value.iter().all(u8::is_ascii_digit))
}

/// A user's name is public, whatever it looks like.
fn holds_name(name: &[u8]) -> bool {
    name.last_chunk::<4>().is_some_and(|end| end.eq_ignore_ascii_case(b"name"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deletion_issues_nothing() {
        let issues = |line: &'static str| {
            let response = HeaderMap::from_iter([(header::SET_COOKIE, line.parse().unwrap())]);
            issued(&response, Moment::from_seconds(1_800_000_000)).count() == 1
        };
        for line in [
            "id=",
            "id=deleted",
            "id=%20; Max-Age=0",
            "id=7; path=/; expires=Thu, 01-Jan-1970 00:00:01 GMT",
            "id=7; Expires=Sunday, 06-Nov-94 08:49:37 GMT",
        ] {
            assert!(!issues(line), "{line}");
        }
        for line in [
            "id=7",
            "id=7; Expires=Fri, 01 Jan 2100 00:00:00 GMT",
            "id=7; Expires=Thu, 01 Jan 1970 00:00:01 GMT; Max-Age=60",
            "id=7; Expires=soon",
        ] {
            assert!(issues(line), "{line}");
        }
    }

    #[test]
    fn tokens_are_secrets_and_settings_times_and_names_are_not() {
        let is_secret = |text: &str| is_secret(pair(text.as_bytes()).unwrap());
        for cookie in [
            "wiki_session=7bvtl0mqk2gsdpe9hu4nfrjoi1ac5863",
            "sessionid=qzkxvbnmwertyuplkjhgfdsazxcvbnmq",
            "token=0123456789abcdef",
            "id=550e8400-e29b-41d4-a716-446655440000",
            "sid=s%3AkD9_xQ2mVb7-LpZ0aTnE.c",
        ] {
            assert!(is_secret(cookie), "{cookie}");
        }
        for cookie in [
            "wikiUserID=1234567890123456789",
            "wikiUserName=McDonald2TheMaxOfKent",
            "user=Ada%20Augusta%20King%20Lovelace",
            "mail=ada.lovelace%40site.example",
            "theme=solarized-dark-2024",
            "wordpress_test_cookie=WP%20Cookie%20check",
            "seen=2027-01-02T08:00:00Z",
        ] {
            assert!(!is_secret(cookie), "{cookie}");
        }
    }
}
