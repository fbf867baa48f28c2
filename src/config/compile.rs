//! Putting the parts of a configuration together.

use std::sync::Arc;

use super::access::Access;
use super::files::Source;
use super::published::Loader;
use super::settings::Settings;
use super::{Config, Error, LoadOptions, Watched, catalogue, challenge, lists, proxies, sites};
use crate::engine::policy::Policy;

pub fn compile(
    load_options: &LoadOptions,
    sources: &[Source],
    watched: &mut Watched,
) -> Result<Config, Error> {
    let main = &sources[0];
    let settings = Settings::new(load_options, main, watched)?;
    let geo = super::geo::compile(main, watched)?;
    let loader = &mut Loader {
        registry: &load_options.lists,
        watched,
        offline: settings.offline,
        isolated: settings.isolated,
    };
    let catalogue = catalogue::compile(sources, loader)?;
    let (proxies, block) = (proxies::compile(sources, loader), lists::block(sources, loader)?);
    let lists =
        block.lists.iter().chain(&proxies.published).filter(|list| list.name.contains("://"));

    let trap = super::trap::compile(main);
    let trap_path = trap.as_ref().map(|trap| &*trap.path);
    let mut compiler = sites::Compiler {
        load_options,
        watched,
        trap: trap_path,
        has_geo: !geo.0.is_empty(),
        listing: String::new(),
    };
    let sites = compiler.compile(sources)?;
    let rules = compiler.listing;

    let config = Config {
        access: Access::new(main, &settings, watched)?,
        settings,
        rules,
        warnings: super::warnings::collect(sources, &catalogue),
        #[cfg(feature = "cli")]
        certificates: super::certificates::Certificates::load(sources, watched)?,
        policy: Policy {
            address_lists: lists.cloned().collect(),
            challenges: Arc::new(challenge::challenges(main, watched)?),
            allow: lists::allow(sources),
            proxies,
            geo,
            trap,
            block,
            sites,
            catalogue,
        },
    };
    super::servable::check(sources, &config.policy.sites, load_options.role)?;
    super::servable::check_no_loop(&config.settings.listen, &config.policy.sites)?;
    Ok(config)
}
