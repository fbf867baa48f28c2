//! Tables of optional keys, and readers for the values that need no place or spelling afterwards.

use std::fmt::Display;
use std::num::NonZeroU32;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error};

use super::text::Text;
use super::values::Span;
use crate::engine::time;

/// About 130,000 hashes: a fraction of a second, even on a phone.
pub const DIFFICULTY: u32 = 17;
const MAX_DIFFICULTY: u32 = 24;

/// Declares tables that refuse unknown keys. A key is `name: Type`, which starts out empty or false,
/// or `name: Type as "reader" = default`.
macro_rules! tables {
    (@default) => { Default::default() };
    (@default $value:expr) => { $value };
    ($($(#[$meta:meta])* $name:ident {
        $($(#[$about:meta])* $key:ident: $type:ty $(as $reader:literal = $default:expr)?,)*
    })*) => {$(
        #[derive(serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        $(#[$meta])*
        pub struct $name {
            $($(#[$about])* $(#[serde(deserialize_with = $reader)])? pub $key: $type,)*
        }

        impl Default for $name {
            fn default() -> Self {
                Self { $($key: tables!(@default $($default)?),)* }
            }
        }
    )*};
}
pub(super) use tables;

pub fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err: Display>>(from: D) -> Result<T, D::Error> {
    Ok(Text::deserialize(from)?.value)
}

pub fn span<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    parsed(from).map(|Span(span)| span)
}

pub fn span_or_zero<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    let text: String = parsed(from)?;
    let span = time::parse_span(&text).map_or_else(|| text.parse().map(|Span(span)| span), Ok);
    span.map_err(Error::custom)
}

/// A whole number above zero.
pub fn count<'de, D: Deserializer<'de>, T: TryFrom<u32, Error: Display>>(
    from: D,
) -> Result<T, D::Error> {
    NonZeroU32::deserialize(from)?.get().try_into().map_err(Error::custom)
}

pub fn megabytes<'de, D: Deserializer<'de>>(from: D) -> Result<u64, D::Error> {
    count(from).map(|count: u64| count << 20)
}

pub fn difficulty<'de, D: Deserializer<'de>>(from: D) -> Result<u32, D::Error> {
    match u32::deserialize(from)? {
        bits @ 1..=MAX_DIFFICULTY => Ok(bits),
        _ => Err(Error::custom(format!(
            "`difficulty` is in bits, from 1 to {MAX_DIFFICULTY}\neach one doubles the time; the default is {DIFFICULTY}"
        ))),
    }
}
