//! The built-in catalogue, with the user's additions and changes.

use std::path::Path;
use std::sync::{Arc, LazyLock};

use super::Error;
use super::files::Source;
use super::schema::CrawlerTable;
use super::value::{value, values};
use crate::engine::catalogue::{Catalogue, Entry};

static BUILT_IN: LazyLock<Result<Arc<Catalogue>, Error>> = LazyLock::new(|| {
    let text = include_str!("../../config/crawlers.toml").to_owned();
    extend(Vec::new(), &[Source::parse("crawlers.toml", Path::new(""), text)?])
});

pub fn compile(sources: &[Source]) -> Result<Arc<Catalogue>, Error> {
    let built_in = BUILT_IN.clone()?;
    if sources.iter().all(|source| source.keys.crawlers.is_empty()) {
        return Ok(built_in);
    }
    extend(built_in.entries().to_vec(), sources)
}

fn extend(mut entries: Vec<Entry>, sources: &[Source]) -> Result<Arc<Catalogue>, Error> {
    for source in sources {
        for (name, table) in &source.keys.crawlers {
            let known = entries.iter().position(|entry| entry.name.eq_ignore_ascii_case(name));
            let entry = match (known, value(&table.get_ref().class)) {
                (Some(index), _) => entries.remove(index),
                (None, Some(class)) => Entry::new(name, class),
                (None, None) => {
                    let message = format!(
                        "`{name}` is new to the catalogue and has no class\nadd one, such as class = \"seo\""
                    );
                    return Err(source.error(table.span(), message));
                }
            };
            entries.push(changed(entry, table.get_ref()));
        }
    }
    Ok(Arc::new(Catalogue::new(entries)))
}

/// Only the keys that the table sets change.
fn changed(entry: Entry, table: &CrawlerTable) -> Entry {
    let tokens = table
        .tokens
        .as_ref()
        .map(|tokens| values(tokens).map(|token| token.to_ascii_lowercase()).collect());
    Entry {
        class: value(&table.class).unwrap_or(entry.class),
        operator: table.operator.clone().or(entry.operator),
        agents: table.agents.as_ref().map_or(entry.agents, |agents| values(agents).collect()),
        tokens: tokens.unwrap_or(entry.tokens),
        quirks: table.quirks.as_ref().map_or(entry.quirks, |quirks| values(quirks).collect()),
        ..entry
    }
}
