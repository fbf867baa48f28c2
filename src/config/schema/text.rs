//! Values that are parsed as they are read, so that an error points at their line.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};

use crate::engine::request::HeaderPattern;

/// A parsed value, with its trimmed spelling for messages and for `check` to print.
#[derive(Clone)]
pub struct Text<T> {
    pub text: String,
    pub value: T,
}

pub type List<T> = Vec<Text<T>>;
/// Text with its place in the file, such as a file's name.
pub type Located = toml::Spanned<Text<String>>;

impl<T: FromStr> Text<T> {
    fn new(text: &str) -> Result<Self, T::Err> {
        let text = text.trim();
        Ok(Self { value: text.parse()?, text: text.to_owned() })
    }
}

pub fn values<'a, T: Clone + 'a>(
    texts: impl IntoIterator<Item = &'a Text<T>>,
) -> impl Iterator<Item = T> {
    texts.into_iter().map(|text| text.value.clone())
}

pub fn value<T: Clone>(text: &Option<Text<T>>) -> Option<T> {
    values(text).next()
}

impl<T> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Parser<T>(PhantomData<T>);

        impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Parser<T> {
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

        deserializer.deserialize_any(Parser(PhantomData))
    }
}

/// A list, whose brackets may be left out around one entry.
#[derive(Clone, Serialize)]
#[serde(bound = "")]
pub struct OneOrList<T>(pub List<T>);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for OneOrList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(serde::Deserialize)]
        #[serde(untagged, expecting = "expected text in quotes, or a list of such")]
        enum Written {
            One(String),
            List(Vec<String>),
        }

        let texts = match Written::deserialize(deserializer)? {
            Written::One(text) => vec![text],
            Written::List(texts) => texts,
        };
        texts
            .iter()
            .map(|text| Text::new(text).map_err(de::Error::custom))
            .collect::<Result<_, _>>()
            .map(Self)
    }
}

/// `["Accept: text/markdown"]`, or the same as a table: `{ Accept = "text/markdown" }`.
#[derive(Clone, Serialize)]
pub struct Headers(pub Vec<Text<HeaderPattern>>);

impl<'de> Deserialize<'de> for Headers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ListOrTable;

        impl<'de> Visitor<'de> for ListOrTable {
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

        deserializer.deserialize_any(ListOrTable)
    }
}
