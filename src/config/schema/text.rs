//! Values that are parsed as they are read, so that an error points at their line.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Range;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, Visitor};
use serde::{Serialize, Serializer};
use toml::Spanned;

/// A parsed value, with its place and its trimmed spelling, for messages and for `check` to print.
#[derive(Clone)]
pub struct Text<T> {
    pub text: String,
    pub value: T,
    span: Range<usize>,
}

pub type List<T> = Vec<Text<T>>;
/// Text that is not parsed, such as a file's name.
pub type Located = Text<String>;

impl<T> Text<T> {
    pub fn span(&self) -> Range<usize> {
        self.span.clone()
    }
}

fn parse<T: FromStr<Err: fmt::Display>, E: de::Error>(text: &str) -> Result<Text<T>, E> {
    let text = text.trim();
    Ok(Text { value: text.parse().map_err(E::custom)?, text: text.to_owned(), span: 0..0 })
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
        let placed = Spanned::<Unplaced<T>>::deserialize(deserializer)?;
        Ok(Self { span: placed.span(), ..placed.into_inner().0 })
    }
}

struct Unplaced<T>(Text<T>);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Unplaced<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(One(PhantomData)).map(Self)
    }
}

struct One<T>(PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for One<T> {
    type Value = Text<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("text in quotes")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Text<T>, E> {
        parse(text)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Text<T>, E> {
        parse(&number.to_string())
    }
}

/// A list that may also be one entry alone, or a table: `{ Accept = "a" }` is `["Accept: a"]`.
#[derive(Clone, Serialize)]
#[serde(bound = "")]
pub struct LooseList<T>(pub List<T>);

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for LooseList<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(Vec::new()))
    }
}

impl<'de, T: FromStr<Err: fmt::Display>> Visitor<'de> for LooseList<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a sequence of texts")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        Ok(Self(vec![parse(text)?]))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Self, A::Error> {
        Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Self)
    }

    fn visit_map<A: de::MapAccess<'de>>(mut self, mut table: A) -> Result<Self, A::Error> {
        while let Some((name, text)) = table.next_entry::<String, String>()? {
            self.0.push(parse(&format!("{name}: {text}"))?);
        }
        Ok(self)
    }
}
