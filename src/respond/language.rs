//! The texts of the gate's pages, and which language a visitor gets.

use std::sync::LazyLock;

use http::HeaderValue;
use serde::{Deserialize, Deserializer};

macro_rules! files {
    ($($tag:literal)*) => {
        &[$(($tag, include_str!(concat!("../../config/languages/", $tag, ".toml")))),*]
    };
}

/// The first is the fallback.
const FILES: &[(&str, &str)] = files!(
    "en" "ar" "cs" "da" "de" "el" "es" "fa" "fi" "fr" "he" "hi" "hu" "id" "it" "ja" "ko"
    "nb" "nl" "pl" "pt" "ro" "ru" "sv" "th" "tr" "uk" "ur" "vi" "zh-Hans" "zh-Hant"
);
/// No browser lists more.
const MAX_RANGES: usize = 32;

#[allow(clippy::expect_used, reason = "a test serves every file")]
static LANGUAGES: LazyLock<Vec<Texts>> = LazyLock::new(|| {
    let parse = |&(tag, file)| Texts { tag, ..toml::from_str(file).expect("a built-in language") };
    FILES.iter().map(parse).collect()
});

/// A text that has been escaped for an element or a double-quoted attribute.
#[derive(Debug)]
pub struct Html(String);

/// A file of `config/languages`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Texts {
    #[serde(skip)]
    pub tag: &'static str,
    pub dir: Html,
    pub moment: Html,
    pub checking: Html,
    pub calculating: Html,
    pub needs_script: Html,
    pub needs_cookie: Html,
    pub allow_cookies: Html,
    pub busy: Html,
    pub retries: Html,
    pub confirm: Html,
    pub press: Html,
    pub failed: Html,
    pub proceed: Html,
    pub try_again: Html,
    pub refused: Html,
    pub blocked_page: Html,
    pub blocked_network: Html,
    pub blocked_browser: Html,
    pub banned: Html,
    pub too_many: Html,
    pub over_limit: Html,
    /// With `{}` for one of the `spans`.
    pub retry_in: Html,
    /// Two or more seconds, minutes, hours and days, with `{}` for the number.
    pub spans: [Html; 4],
    pub unsent: Html,
    pub unchecked: Html,
    pub check_first: Html,
    pub resend: Html,
    pub ready: Html,
    pub reference: Html,
    pub contact: Html,
    pub from_elsewhere: Html,
    pub checked: Html,
    pub if_file: Html,
    pub cookie_lost: Html,
}

impl Texts {
    /// The language with the highest weight in an Accept-Language, and of equals the first.
    pub fn accepted_by(header: Option<&HeaderValue>) -> &'static Self {
        let header =
            header.and_then(|line| str::from_utf8(line.as_bytes()).ok()).unwrap_or_default();
        let ranges = || header.split(',').take(MAX_RANGES).filter_map(weighed);
        // Refusing `de-CH` does not refuse German.
        let is_refused = |texts: &Self| {
            ranges().any(|(range, weight)| weight == 0.0 && range.eq_ignore_ascii_case(texts.tag))
        };
        let mut best = (&LANGUAGES[0], 0.0);
        for (range, weight) in ranges() {
            if weight > best.1 {
                let tag = tag_for(range);
                let mut named = LANGUAGES
                    .iter()
                    .filter(|texts| tag == "*" || tag.eq_ignore_ascii_case(texts.tag));
                best = named.find(|texts| !is_refused(texts)).map_or(best, |texts| (texts, weight));
            }
        }
        best.0
    }

    /// When to try again, rounded up. The number is never 1, which would need a singular.
    pub fn retry_after(&self, seconds: u64) -> String {
        let mut units = [1, 60, 3600, 86_400].into_iter().zip(&self.spans);
        let (unit, span) =
            units.rfind(|(unit, _)| seconds >= 2 * unit).unwrap_or((1, &self.spans[0]));
        let span = span.0.replace("{}", &seconds.div_ceil(unit).max(2).to_string());
        self.retry_in.0.replace("{}", &span)
    }
}

/// `de-CH;q=0.8` as a range and its weight; `None` if the weight is malformed.
fn weighed(item: &str) -> Option<(&str, f32)> {
    let Some((range, weight)) = item.split_once(';') else { return Some((item.trim(), 1.0)) };
    let weight = weight.trim().strip_prefix(['q', 'Q'])?.strip_prefix('=')?.parse().ok()?;
    (0.0..=1.0).contains(&weight).then_some((range.trim(), weight))
}

/// The name that a file for this range would have.
fn tag_for(range: &str) -> &str {
    let subtags = || range.split(['-', '_']);
    let language = subtags().next().unwrap_or_default();
    let is = |name: &str| language.eq_ignore_ascii_case(name);
    let has = |name: &str| subtags().any(|subtag| subtag.eq_ignore_ascii_case(name));
    if is("zh") {
        let is_traditional = !has("Hans") && ["Hant", "TW", "HK", "MO"].into_iter().any(has);
        return if is_traditional { "zh-Hant" } else { "zh-Hans" };
    }
    let aliases = [("no", "nb"), ("nn", "nb"), ("iw", "he"), ("in", "id")];
    aliases.into_iter().find(|(alias, _)| is(alias)).map_or(language, |(_, tag)| tag)
}

impl<'de> Deserialize<'de> for Html {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        Ok(Self(html_escape::encode_double_quoted_attribute(&text).into_owned()))
    }
}

impl std::fmt::Display for Html {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}
