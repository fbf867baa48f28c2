//! The W3C extended format of IIS and CloudFront, whose `#Fields` line names the columns.

use std::borrow::Cow;

use percent_encoding::percent_decode_str;

use super::fields::{Fields, Meaning, Role};
use super::values::quoted;
use crate::cli::replay::record::{Cause, Record};

const MISFIT: Cause = "it does not fit the #Fields line";

pub struct Columns(Vec<Option<Meaning>>);

impl Columns {
    pub fn declared_by(directive: &str) -> Option<Self> {
        let names = directive.strip_prefix("Fields:")?;
        Some(Self(names.split_whitespace().map(Meaning::of).collect()))
    }

    pub fn parse(&self, line: &str) -> Result<Record, Cause> {
        let separator = if line.contains('\t') { '\t' } else { ' ' };
        let (mut rest, mut fields) = (Some(line), Fields::default());
        for column in &self.0 {
            let text = rest.ok_or(MISFIT)?;
            let in_quotes =
                quoted(text).filter(|(_, after)| after.is_empty() || after.starts_with(separator));
            let is_quoted = in_quotes.is_some();
            let (value, after) = in_quotes.unwrap_or_else(|| {
                let (value, after) = text.split_at(text.find(separator).unwrap_or(text.len()));
                (value.into(), after)
            });
            rest = after.strip_prefix(separator);
            let Some(meaning) = *column else { continue };
            let value: Cow<str> = match (meaning.role, separator) {
                _ if is_quoted => value,
                // IIS writes a space as a plus, and CloudFront as %20.
                (Role::Agent | Role::Forwarded, ' ') => value.replace('+', " ").into(),
                (Role::Agent | Role::Forwarded, _) => {
                    percent_decode_str(&value).decode_utf8_lossy().into_owned().into()
                }
                _ => value,
            };
            fields.add(meaning, value);
        }
        rest.map_or_else(|| fields.record(false), |_| Err(MISFIT))
    }
}
