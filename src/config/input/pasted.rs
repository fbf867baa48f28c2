//! `[allow]` and `[block]` may be repeated in a file, which TOML forbids, so that what `why` prints can
//! be pasted anywhere.

use std::ops::Range;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// The text without its repeated tables, then each of those. All keep their places, for errors.
pub fn split(text: &str) -> Vec<String> {
    let mut parts = vec![text.to_owned()];
    while let Some(table) = repeated_table(&parts[0]) {
        parts.push(" ".repeat(table.start) + &parts[0][table.clone()]);
        parts[0].replace_range(table.clone(), &" ".repeat(table.len()));
    }
    parts
}

fn repeated_table(text: &str) -> Option<Range<usize>> {
    let error = DeTable::parse(text).err().filter(|error| error.message().contains("duplicate"))?;
    let start = text.get(..error.span()?.start)?.rfind('\n')? + 1;
    let mut lines = text[start..].split_inclusive('\n');
    let header = lines.next()?;
    let keys = lines.take_while(|line| !line.trim_start().starts_with('['));
    let end = start + header.len() + keys.map(str::len).sum::<usize>();
    matches!(header.split('#').next()?.trim(), "[allow]" | "[block]").then_some(start..end)
}

/// Parses what `split` gave, as one file.
pub fn join(parts: &[String]) -> Result<Spanned<DeTable<'_>>, toml::de::Error> {
    let mut table = DeTable::parse(&parts[0])?;
    for part in &parts[1..] {
        merge(table.get_mut(), DeTable::parse(part)?.into_inner(), Lists::AddUp);
    }
    Ok(table)
}

#[derive(Clone, Copy, PartialEq)]
pub enum Lists {
    AddUp,
    Replace,
}

/// Tables are merged, and plain values are replaced.
pub fn merge<'a>(base: &mut DeTable<'a>, more: DeTable<'a>, lists: Lists) {
    for (key, value) in more {
        let span = value.span();
        match (base.get_mut(&key).map(Spanned::get_mut), value.into_inner()) {
            (Some(DeValue::Table(base)), DeValue::Table(more)) => merge(base, more, lists),
            (Some(DeValue::Array(base)), DeValue::Array(more)) if lists == Lists::AddUp => {
                more.into_iter().for_each(|entry| base.push(entry))
            }
            (_, value) => drop(base.insert(key, Spanned::new(span, value))),
        }
    }
}
