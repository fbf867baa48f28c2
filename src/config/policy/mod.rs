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
mod trap;

use std::sync::Arc;

use super::input::{LoadOptions, Source, Watched};
use super::process::settings::Settings;
use super::schema::{Error, value};
use crate::engine::policy::{Block, Policy};

/// The policy, and its rules as TOML.
pub fn compile(
    options: &LoadOptions,
    settings: &Settings,
    sources: &[Source],
    watched: &mut Watched,
) -> Result<(Policy, String), Error> {
    let main = &sources[0];
    let geo = geo::compile(main, watched)?;
    let Settings { offline, isolated, .. } = *settings;
    let loader = &mut published::Loader {
        registry: &options.lists,
        watched,
        offline,
        isolated,
        files: Default::default(),
    };
    let catalogue = catalogue::compile(sources, loader)?;
    let proxies = proxies::compile(sources, loader);
    let (allow, block) = lists::top_level(sources, loader)?;

    let trap = trap::compile(main);
    let mut compiler = sites::Compiler {
        options,
        watched: loader.watched,
        has_geo: !geo.0.is_empty(),
        listing: String::new(),
        apps: Default::default(),
    };
    let (mut sites, listing) = (compiler.compile(sources)?, compiler.listing);
    lists::add_to_sites(&mut sites.others, sources, loader)?;
    amendments::add(&mut sites, &block, trap.as_ref(), &catalogue);

    let blocks = sites.all().filter_map(|site| site.block.as_ref()).chain([&block]);
    let lists = blocks.flat_map(Block::published).chain(&proxies.published);
    let policy = Policy {
        address_lists: lists.filter(|list| list.name.contains("://")).cloned().collect(),
        challenges: Arc::new(challenge::compile(options, settings, main, watched)?),
        allow,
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
