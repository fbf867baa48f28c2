//! Putting the parts of a configuration together.

use std::sync::Arc;

use super::access::Access;
use super::feeds::Loader;
use super::files::Source;
use super::settings::{Listen, Settings};
use super::{Config, Error, Recipe, Role, Watched, catalogue, challenge, lists, proxies, sites};
use crate::engine::geo::Geo;
use crate::engine::policy::{Policy, RobotsSource, Site, Sites};
use crate::engine::upstream::Upstream;

pub fn compile(
    recipe: &Recipe,
    sources: &[Source],
    watched: &mut Watched,
) -> Result<Config, Error> {
    let main = &sources[0];
    let settings = Settings::new(recipe, main, watched)?;
    let geo = geo(main, watched)?;
    let loader = &mut Loader {
        registry: &recipe.feeds,
        watched,
        offline: settings.offline,
        isolated: settings.isolated,
    };
    let catalogue = catalogue::compile(sources, loader)?;
    let (proxies, block) = (proxies::compile(sources, loader), lists::block(sources, loader)?);
    let feeds =
        block.lists.iter().chain(&proxies.published).filter(|feed| feed.name.contains("://"));

    let trap = challenge::trap(main);
    let trap_path = trap.as_ref().map(|trap| &*trap.path);
    let mut compiler = sites::Compiler {
        recipe,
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
            standing_feeds: feeds.cloned().collect(),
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
    check_servable(sources, &config.policy.sites, recipe.role)?;
    check_no_loop(&config.settings.listen, &config.policy.sites)?;
    Ok(config)
}

fn check_no_loop(listen: &Listen, sites: &Sites) -> Result<(), Error> {
    let Listen::Tcp(address) = listen else { return Ok(()) };
    let is_the_gate = |upstream: &Upstream| {
        let Upstream::Tcp { host, port, .. } = upstream else { return false };
        let host = host
            .replace("localhost", "127.0.0.1")
            .trim_matches(['[', ']'])
            .parse::<std::net::IpAddr>();
        *port == address.port()
            && host.is_ok_and(|host| {
                host == address.ip() || (host.is_loopback() && address.ip().is_unspecified())
            })
    };
    if sites.all().any(|site| site.upstream.as_deref().is_some_and(is_the_gate)) {
        return Err(Error::new(format!(
            "`upstream` is the gate's own address, {address}, so requests would loop\ngive the gate another `listen`"
        )));
    }
    Ok(())
}

fn geo(main: &Source, watched: &mut Watched) -> Result<Geo, Error> {
    let open = |file| {
        maxminddb::Reader::from_source(main.read(file, watched)?).map_err(|error| {
            main.error(
                file.span(),
                format!(
                    "this is no MaxMind-format database ({error})\nname an unpacked .mmdb file"
                ),
            )
        })
    };
    main.keys.geo.databases.iter().map(open).collect::<Result<_, _>>().map(Geo)
}

/// Whether the servers that the configuration asks for would have what they need.
fn check_servable(sources: &[Source], sites: &Sites, role: Role) -> Result<(), Error> {
    let main = &sources[0];
    let trusts_nobody = sources.iter().all(|source| source.keys.trusted_proxies.is_empty());
    if main.keys.proxy_protocol && trusts_nobody {
        return Err(Error::new(
            "`proxy_protocol` is on, but no peer is trusted to speak it\nadd the load balancer to `trusted_proxies`",
        ));
    }
    let lacks = |lack: fn(&Site) -> bool| sites.serving().find(|site| lack(site)).map(Site::title);
    match &main.keys.forward_auth {
        Some(table) if trusts_nobody => {
            Err(main.error(table.span(), "forward-auth answers only trusted peers, and there are none\nadd trusted_proxies = [\"127.0.0.1\"] at the top"))
        }
        Some(table) => match lacks(|site| site.upstream.is_none() && matches!(site.robots, RobotsSource::Site)) {
            Some(site) => Err(main.error(table.span(), format!("forward-auth cannot ask {site} for its robots.txt\nset [robots] file or url"))),
            None => Ok(()),
        },
        None => match lacks(|site| site.upstream.is_none()).filter(|_| role == Role::Proxy) {
            Some(site) => Err(Error::new(format!(
                "there is nowhere to forward {site}'s requests to\nset `upstream` in the configuration, or pass --upstream http://127.0.0.1:3000"
            ))),
            None => Ok(()),
        },
    }
}
