//! Compiling the tables that decisions depend on into a `Policy`, with a file for each table.

mod amendments;
pub mod apps;
mod catalogue;
mod challenge;
mod geo;
mod lists;
mod proxies;
mod published;
mod rules;
mod sites;

use std::sync::Arc;
use std::time::Duration;

use super::input::{LoadOptions, Source, Watched};
use super::process::settings::Settings;
use super::schema::{Error, value};
use crate::engine::policy::{Block, Policy, Trap};

/// The default `[trap] duration`.
const TRAP_SPAN: Duration = Duration::from_secs(3_600);

/// The policy, and its rules as TOML.
pub fn compile(
    options: &LoadOptions,
    settings: &Settings,
    sources: &[Source],
    watched: &mut Watched,
) -> Result<(Policy, String), Error> {
    let main = &sources[0];
    let geo = geo::compile(main, watched)?;
    let (offline, has_geo) = (settings.offline, !main.keys.geo.databases.is_empty());
    let loader = &mut published::Loader { options, watched, offline, files: Default::default() };
    let catalogue = catalogue::compile(sources, loader)?;
    let proxies = proxies::compile(sources, loader);
    let block = lists::block(sources.iter().map(|file| (file, &file.keys.block)), has_geo, loader)?;
    let trap = main.keys.trap.as_ref().map(|table| Trap {
        path: table.path.text.as_str().into(),
        span: value(&table.duration).map_or(TRAP_SPAN, |span| span.0),
    });
    let mut compiler =
        sites::Compiler { loader, has_geo, listing: String::new(), apps: Default::default() };
    let (mut sites, listing) = (compiler.compile(sources)?, compiler.listing);
    amendments::add(&mut sites, &block, trap.as_ref(), &catalogue);

    let blocks = sites.blocks().chain([&block]);
    let lists = blocks.flat_map(Block::published).chain(&proxies.published);
    let policy = Policy {
        address_lists: lists.filter(|list| list.name.contains("://")).cloned().collect(),
        challenges: Arc::new(challenge::compile(options, settings, main, watched)?),
        allow: lists::allow(sources.iter().map(|file| &file.keys.allow)),
        browsers: catalogue::browsers()?,
        contact: value(&main.keys.contact).map(Into::into),
        proxies,
        geo,
        trap,
        block,
        sites,
        catalogue,
    };
    Ok((policy, listing))
}
