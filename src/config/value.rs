//! Values that are checked as they are read, so that an error points at their line.

use std::fmt;
use std::marker::PhantomData;
use std::net::SocketAddr;
use std::str::FromStr;
use std::time::Duration;

use ipnet::IpNet;
use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use crate::engine::net::parse_range;
use crate::engine::request::HeaderPattern;
use crate::engine::time;

/// Text, trimmed, that is known to parse as `T`. It keeps its spelling for `check` to print.
pub struct Text<T> {
    pub text: String,
    parsed: PhantomData<T>,
}

impl<T: FromStr> Text<T> {
    fn new(text: &str) -> Result<Self, T::Err> {
        let text = text.trim();
        text.parse::<T>().map(|_| Self { text: text.to_owned(), parsed: PhantomData })
    }
}

/// The values of some texts: of a list, or of an `Option`.
pub fn values<'a, T: FromStr + 'a>(
    texts: impl IntoIterator<Item = &'a Text<T>>,
) -> impl Iterator<Item = T> {
    texts.into_iter().filter_map(|text| text.text.parse().ok())
}

pub fn value<T: FromStr>(text: &Option<Text<T>>) -> Option<T> {
    values(text).next()
}

impl<T> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Checker<T>(PhantomData<T>);

        impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Checker<T> {
            type Value = Text<T>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text in quotes")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
                Text::new(text).map_err(E::custom)
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self::Value, E> {
                self.visit_str(&number.to_string())
            }
        }

        deserializer.deserialize_any(Checker(PhantomData))
    }
}

/// `["Accept: text/markdown"]`, or the same as a table: `{ Accept = "text/markdown" }`.
#[derive(Serialize)]
pub struct Headers(pub Vec<Text<HeaderPattern>>);

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> Visitor<'de> for Either {
            type Value = Headers;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a sequence of \"Name: text\"")
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Headers, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Headers)
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut table: A) -> Result<Headers, A::Error> {
                let mut patterns = Vec::new();
                while let Some((name, text)) = table.next_entry::<String, String>()? {
                    patterns
                        .push(Text::new(&format!("{name}: {text}")).map_err(de::Error::custom)?);
                }
                Ok(Headers(patterns))
            }
        }

        deserializer.deserialize_any(Either)
    }
}

pub struct Range(pub IpNet);

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse_range(text).map(Self)
    }
}

pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = time::parse_span(text).filter(|span| !span.is_zero()).map(Self);
        span.ok_or_else(|| {
            format!(
                "`{text}` is not a span of time\nwrite it like \"30s\", \"15m\", \"1h\" or \"7d\""
            )
        })
    }
}

/// A URL that this build can fetch. It may hold `{host}`.
pub struct WebUrl(pub String);

impl FromStr for WebUrl {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match url::Url::parse(&text.replace("{host}", "host")).as_ref().map(url::Url::scheme) {
            Ok("https") if !cfg!(feature = "https") => Err(format!(
                "this build cannot fetch `{text}`\nturn on crawlgate's `https` feature"
            )),
            Ok("http" | "https") => Ok(Self(text.to_owned())),
            _ => Err(format!("`{text}` is not a URL\nstart it with https:// or http://")),
        }
    }
}

/// Scheme, host and port of a URL.
pub struct WebOrigin(pub String);

impl FromStr for WebOrigin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let origin =
            url::Url::parse(text).map(|url| url.origin()).ok().filter(url::Origin::is_tuple);
        let origin = origin.ok_or_else(|| {
            format!("`{text}` is not an origin\nwrite it like \"https://agent.example\"")
        });
        origin.map(|origin| Self(origin.ascii_serialization()))
    }
}

pub struct NameServer(pub SocketAddr);

impl FromStr for NameServer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let address =
            text.parse().or_else(|_| text.parse().map(|address| SocketAddr::new(address, 53)));
        address.map(Self).map_err(|_| {
            format!("`{text}` is not a DNS server's address\nwrite it like \"127.0.0.1:53\"")
        })
    }
}
