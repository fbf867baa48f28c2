//! Putting the parts of a configuration together.

use std::num::NonZeroU32;
use std::sync::Arc;

use super::feeds::Loader;
use super::files::{Source, unreadable};
use super::rules::{self, Draft, Stage};
use super::schema::RobotsTable;
use super::settings::Settings;
use super::value::{WebUrl, value};
use super::{
    Config, Error, Recipe, RobotsOverride, Role, Watched, catalogue, challenge, lists, proxies,
};
use crate::engine::budget::scope;
use crate::engine::geo::Geo;
use crate::engine::policy::{Mode, Policy, RobotsSource, Site};
use crate::engine::robots::Robots;

/// Enough for a redirect or two on the way to a page.
const ROBOTS_BURST: u32 = 3;

pub fn compile(
    recipe: &Recipe,
    sources: &[Source],
    watched: &mut Watched,
) -> Result<Config, Error> {
    let main = &sources[0];
    let settings = Settings::new(recipe, &main.keys);
    let geo = geo(main, watched)?;
    let loader = &mut Loader { registry: &recipe.feeds, watched, offline: settings.offline };
    let catalogue = catalogue::compile(sources, loader)?;
    let (proxies, block) = (proxies::compile(sources, loader), lists::block(sources, loader)?);
    let built_in = rules::built_in()?;
    let mut drafts = rules::built_in_drafts(&built_in)?;
    let own_rules =
        sources.iter().flat_map(|source| source.keys.rule.iter().map(move |rule| (source, rule)));
    rules::overlay(&mut drafts, own_rules)?;

    let trap = challenge::trap(main);
    let trap_path = trap.as_ref().map(|trap| &*trap.path);
    let mut site = Site {
        scope: scope(&[""]),
        mode: recipe.mode.or(value(&main.keys.mode)).unwrap_or(Mode::Enforce),
        upstream: recipe.upstream.clone().or(value(&main.keys.upstream)).map(Arc::new),
        robots: match &recipe.robots {
            Some(robots) => overridden_robots(robots, trap_path, watched)?,
            None => {
                robots(main, &main.keys.robots, trap_path, watched)?.unwrap_or(RobotsSource::Site)
            }
        },
        robots_burst: main.keys.robots.burst.map_or(ROBOTS_BURST, NonZeroU32::get),
        page_rules: main.keys.robots.meta.unwrap_or(false),
        flood: None,
        own_rules: Vec::new(),
        before_robots: Vec::new(),
        after_robots: Vec::new(),
        rules_read_robots: false,
    };
    add_rules(&mut site, "", &drafts, &geo, recipe.role, watched)?;
    if recipe.role == Role::Proxy && site.upstream.is_none() {
        return Err(Error::new(
            "there is no site to forward to\nset `upstream` in the configuration, or pass --upstream http://127.0.0.1:3000",
        ));
    }

    Ok(Config {
        settings,
        warnings: lists::warnings(sources, &catalogue),
        rules: drafts.iter().map(Draft::to_toml).collect::<Vec<_>>().join("\n"),
        policy: Policy {
            standing_feeds: block
                .lists
                .iter()
                .chain(&proxies.published)
                .filter(|feed| feed.name.contains("://"))
                .cloned()
                .collect(),
            proxies,
            geo,
            challenges: Arc::new(challenge::challenges(main, watched)?),
            trap,
            allow: lists::allow(sources),
            block,
            main: site,
            catalogue,
        },
    })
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

fn add_rules(
    site: &mut Site,
    site_name: &str,
    drafts: &[Draft],
    geo: &Geo,
    role: Role,
    watched: &mut Watched,
) -> Result<(), Error> {
    for draft in drafts {
        let Some(rule) = draft.compile(site_name, drafts, role, watched)? else { continue };
        if geo.0.is_empty() && (rule.asks("asns") || rule.asks("countries")) {
            return Err(draft.error(lists::NEEDS_DATABASE));
        }
        site.rules_read_robots |= rule.asks("disallowed") && !rule.challenges();
        match draft.stage {
            Stage::Flood => site.flood = Some(rule),
            Stage::Own => site.own_rules.push(rule),
            Stage::BeforeRobots => site.before_robots.push(rule),
            Stage::AfterRobots => site.after_robots.push(rule),
        }
    }
    Ok(())
}

fn robots(
    source: &Source,
    table: &RobotsTable,
    trap: Option<&str>,
    watched: &mut Watched,
) -> Result<Option<RobotsSource>, Error> {
    match (&table.file, value(&table.url)) {
        (Some(file), Some(_)) => {
            Err(source.error(file.span(), "[robots] has both `file` and `url`\nkeep one"))
        }
        (Some(file), None) => {
            Ok(Some(fixed(trap, source.path(file).display(), source.read(file, watched)?)))
        }
        (None, url) => Ok(url.map(|url| RobotsSource::Url(url.0))),
    }
}

fn overridden_robots(
    robots: &RobotsOverride,
    trap: Option<&str>,
    watched: &mut Watched,
) -> Result<RobotsSource, Error> {
    Ok(match robots {
        RobotsOverride::Text(text) => fixed(trap, "given text", text.clone().into_bytes()),
        RobotsOverride::Url(url) => RobotsSource::Url(url.parse::<WebUrl>().map_err(Error::new)?.0),
        RobotsOverride::File(path) => fixed(
            trap,
            path.display(),
            watched.read(path).map_err(|error| Error::new(unreadable(path, &error)))?,
        ),
    })
}

fn fixed(trap: Option<&str>, name: impl ToString, bytes: Vec<u8>) -> RobotsSource {
    let written = bytes::Bytes::from(bytes);
    RobotsSource::Fixed {
        name: name.to_string(),
        robots: Arc::new(Robots::as_served(written.clone(), trap)),
        written,
    }
}
