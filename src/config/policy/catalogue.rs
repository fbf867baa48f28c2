//! The built-in catalogue, with the user's additions and changes.

use super::published::Loader;
use crate::config::input::Source;
use crate::config::schema::{CrawlerTable, Error, Located, value, values};
use crate::engine::agent::{Browsers, Catalogue, Entry, Evidence, Methods};
use crate::engine::published::Format;
use crate::engine::text::suggest;

const KEY_DIRECTORY: &str = "/.well-known/http-message-signatures-directory";

pub fn compile(sources: &[Source], loader: &mut Loader) -> Result<Catalogue, Error> {
    let built_in =
        Source::built_in("crawlers.toml", include_str!("../../../config/crawlers.toml"))?;
    let (mut entries, mut verified_as) = (Vec::<Entry>::new(), Vec::new());
    for source in std::iter::once(&built_in).chain(sources) {
        let is_built_in = std::ptr::eq(source, &built_in);
        for (name, table) in &source.keys.crawlers {
            let known = if is_built_in { None } else { position(&entries, name) };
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
            let table = table.get_ref();
            let mut entry = merged(entry, table);
            set_methods(&mut entry.methods, table, source, loader, is_built_in)?;
            verified_as.extend(table.verify_as.as_ref().map(|other| (name, source, other)));
            entries.push(entry);
        }
    }
    replace_lists(&mut entries, &sources[0], loader)?;
    // `verify_as` fills only what is empty, so going backwards lets the user's files win.
    for (name, source, other) in verified_as.into_iter().rev() {
        let shared = entries[require(&entries, &other.text, source, other)?].methods.clone();
        let index = require(&entries, name, source, other)?;
        let own = &mut entries[index].methods;
        if own.ranges.is_empty() {
            (own.ranges, own.ranges_only_prove) = (shared.ranges, shared.ranges_only_prove);
        }
        if own.dns.is_empty() {
            (own.dns, own.dns_only_proves) = (shared.dns, shared.dns_only_proves);
        }
    }
    Ok(Catalogue::new(entries))
}

pub fn browsers() -> Result<Browsers, Error> {
    toml::from_str(include_str!("../../../config/browsers.toml"))
        .map_err(|error| Error::new(format!("browsers.toml: {error}")))
}

/// The entry, with the keys that the table sets.
fn merged(entry: Entry, table: &CrawlerTable) -> Entry {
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

fn set_methods(
    methods: &mut Methods,
    table: &CrawlerTable,
    source: &Source,
    loader: &mut Loader,
    is_built_in: bool,
) -> Result<(), Error> {
    // What a table names is first-hand, unless the table says otherwise.
    methods.ranges_only_prove &= table.ranges.is_none();
    methods.dns_only_proves &= table.dns.is_none();
    if let Some(kinds) = &table.second_hand {
        methods.ranges_only_prove = values(kinds).any(|kind| kind == Evidence::Ranges);
        methods.dns_only_proves = values(kinds).any(|kind| kind == Evidence::Dns);
    }
    if let Some(lists) = &table.ranges {
        let list = |list: &Located| match is_built_in {
            true => Ok(loader.remote(&list.text, Format::Ranges, true)),
            false => loader.for_verification(source, list, Format::Ranges),
        };
        methods.ranges = lists.iter().map(list).collect::<Result<_, _>>()?;
    }
    if let Some(suffixes) = &table.dns {
        methods.dns = values(suffixes)
            .map(|suffix| suffix.trim_matches(['*', '.']).to_ascii_lowercase())
            .collect();
    }
    if let Some(origins) = &table.keys {
        let directory = |origin: String| {
            let list =
                loader.remote(&format!("{origin}{KEY_DIRECTORY}"), Format::Keys, is_built_in);
            (origin, list)
        };
        methods.keys = values(origins).map(|origin| directory(origin.0)).collect();
    }
    Ok(())
}

/// `[verify.ranges]` and `[verify.keys]`: a file or URL in place of the catalogue's.
fn replace_lists(entries: &mut [Entry], main: &Source, loader: &mut Loader) -> Result<(), Error> {
    for (name, list) in &main.keys.verify.ranges {
        let index = require(entries, name, main, list)?;
        let methods = &mut entries[index].methods;
        methods.ranges = vec![loader.for_verification(main, list, Format::Ranges)?];
        methods.ranges_only_prove = false;
    }
    for (name, keys) in &main.keys.verify.keys {
        let directories = &mut entries[require(entries, name, main, keys)?].methods.keys;
        let Some((_, list)) = directories.first_mut() else {
            let message = format!(
                "`{name}` has no key directory to replace\nadd keys = [\"https://...\"] to its [crawlers] entry"
            );
            return Err(main.error(keys.span(), message));
        };
        *list = loader.for_verification(main, keys, Format::Keys)?;
    }
    Ok(())
}

fn position(entries: &[Entry], name: &str) -> Option<usize> {
    entries.iter().position(|entry| entry.name.eq_ignore_ascii_case(name))
}

fn require(
    entries: &[Entry],
    name: &str,
    source: &Source,
    written: &Located,
) -> Result<usize, Error> {
    position(entries, name).ok_or_else(|| {
        let help = match suggest::closest(name, entries.iter().map(|entry| entry.name.as_str())) {
            Some(known) => format!("did you mean `{known}`?"),
            None => {
                "`crawlgate crawlers` lists the names; add your own under [crawlers]".to_owned()
            }
        };
        source.error(written.span(), format!("`{name}` is not in the catalogue\n{help}"))
    })
}
