//! The W3C extended format of IIS and CloudFront, whose `#Fields` line names the columns.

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
        let (mut rest, mut fields, mut has_quotes) = (Some(line), Fields::default(), false);
        for column in &self.0 {
            let text = rest.ok_or(MISFIT)?;
            let in_quotes =
                quoted(text).filter(|(_, after)| after.is_empty() || after.starts_with(separator));
            has_quotes |= in_quotes.is_some() && column.is_some_and(|it| it.role == Role::Agent);
            let (value, after) = in_quotes.unwrap_or_else(|| {
                let (value, after) = text.split_at(text.find(separator).unwrap_or(text.len()));
                (value.into(), after)
            });
            rest = after.strip_prefix(separator);
            column.inspect(|&meaning| fields.add(meaning, value));
        }
        if !has_quotes {
            fields.unescape(separator == ' ');
        }
        rest.map_or_else(|| fields.record(false), |_| Err(MISFIT))
    }
}
