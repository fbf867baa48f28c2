//! The small patterns that rules apply to headers, cookies and methods.

use std::str::FromStr;

use http::{HeaderName, Method};

use super::head::Request;
use crate::engine::text::Wildcards;

/// `Name`, or `Name: text` for a header that contains the text, without case and with `*`.
#[derive(Clone, Debug)]
pub struct HeaderPattern {
    pub name: HeaderName,
    value: Wildcards<()>,
}

impl FromStr for HeaderPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once(':').unwrap_or((text, ""));
        let pattern = format!("*{}", value.trim().to_ascii_lowercase());
        let value = Wildcards::new([(pattern.split('*').map(Vec::from).collect(), ())]);
        Ok(Self { name: header_name(name)?, value })
    }
}

impl HeaderPattern {
    pub fn matches(&self, request: &Request) -> bool {
        let mut values = request.headers.get_all(&self.name).into_iter();
        values.any(|value| self.value.best(&value.as_bytes().to_ascii_lowercase()).is_some())
    }
}

pub fn header_name(text: &str) -> Result<HeaderName, String> {
    text.trim()
        .parse()
        .map_err(|_| format!("`{text}` is not a header name\nwrite it like \"X-Api-Key\""))
}

/// `name` or `name=value`, with `*` in the name.
#[derive(Clone, Debug)]
pub struct CookiePattern {
    /// Ends in `=`, which no name holds.
    name: Wildcards<()>,
    value: Option<String>,
}

impl FromStr for CookiePattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) =
            text.split_once('=').map_or((text, None), |(name, value)| (name, Some(value)));
        if name.is_empty() || text.contains([';', ' ']) {
            return Err(format!(
                "`{text}` is not one cookie\nwrite \"session\", \"logged_in_*\" or \"beta=1\""
            ));
        }
        let name = Wildcards::new([(format!("{name}=").split('*').map(Vec::from).collect(), ())]);
        Ok(Self { name, value: value.map(str::to_owned) })
    }
}

impl CookiePattern {
    pub fn matches(&self, request: &Request) -> bool {
        request.cookies().any(|cookie| self.covers(cookie))
    }

    pub fn covers(&self, (name, value): (&[u8], &[u8])) -> bool {
        let named = self.name.best(&[name, b"="].concat()).is_some();
        named && self.value.as_ref().is_none_or(|wanted| wanted.as_bytes() == value)
    }
}

/// A method in any case.
#[derive(Clone, Debug)]
pub struct MethodName(pub Method);

impl FromStr for MethodName {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let method = text.to_ascii_uppercase().parse().map(Self);
        method
            .map_err(|_| format!("`{text}` is not a method\nlist each apart: [\"GET\", \"POST\"]"))
    }
}
