//! The top level of the configuration and each `[[site]]`, as sites.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;

use bytes::Bytes;

use super::rules::{self, MergedRule, Stage};
use super::{apps, lists};
use crate::config::input::{LoadOptions, RobotsOverride, Role, Source, Watched, unreadable};
use crate::config::schema::{Error, RobotsTable, ShieldTable, SiteTable, WebUrl, value, values};
use crate::engine::limit::scope;
use crate::engine::net::Hosts;
use crate::engine::policy::{App, Mode, RobotsSource, ShieldSettings, Site, Sites};
use crate::engine::robots::{MAX_BYTES, Robots};

/// The default `[robots] burst`: enough for a redirect or two on the way to a page.
const ROBOTS_BURST: u32 = 3;

pub struct Compiler<'a> {
    pub options: &'a LoadOptions,
    pub watched: &'a mut Watched,
    pub has_geo: bool,
    /// The rules in force, as TOML.
    pub listing: String,
    /// By the folder and the value that name each, so that sites share them.
    pub apps: HashMap<(PathBuf, String), Option<Arc<App>>>,
}

impl Compiler<'_> {
    pub fn compile(&mut self, sources: &[Source]) -> Result<Sites, Error> {
        let built_in = rules::built_in()?;
        let shared = rules::top_level(&built_in, sources)?;
        let main = self.main(&sources[0], &shared)?;

        let (mut others, mut by_host) = (Vec::new(), Hosts::default());
        for (source, table) in sources
            .iter()
            .flat_map(|source| source.keys.site.iter().map(move |site| (source, site)))
        {
            let fail = |message: &str| Err(source.error(table.span(), message));
            let keys = table.get_ref();
            if keys.hosts.is_empty() {
                return fail("this site has no hosts\nadd hosts = [\"example.com\"]");
            }
            if let Some(taken) =
                values(&keys.hosts).find(|host| !by_host.insert(host, others.len()))
            {
                return fail(&format!("`{}` is listed twice\ngive each host to one site", taken.0));
            }
            if self.options.role == Role::Layer && keys.upstream.is_some() {
                return fail(
                    "only the proxy can use a site's `upstream`\nremove it; the layer passes requests to the app",
                );
            }
            let mut merged = shared.clone();
            rules::merge(&mut merged, keys.rule.iter().map(|rule| (source, rule)), Stage::SiteOwn)?;
            others.push(self.other(source, keys, &main, &merged)?);
        }
        Ok(Sites { main, others, by_host })
    }

    fn main(&mut self, source: &Source, merged: &[Rc<MergedRule>]) -> Result<Site, Error> {
        let (keys, options) = (&source.keys, self.options);
        let upstream = options
            .upstream
            .clone()
            .or(value(&keys.upstream).map(|upstream| upstream.within(&source.folder)));
        let app = match (&options.app, &keys.app) {
            (Some(flag), _) => apps::of_flag(flag, self.watched)?,
            (None, Some(key)) => apps::of_key(source, key, self.watched)?,
            (None, None) => None,
        };
        let site = Site {
            app,
            announces: keys.robots.announce.unwrap_or(true),
            mode: options.mode.or(value(&keys.mode)).unwrap_or(Mode::Enforce),
            upstream: upstream.map(Arc::new),
            robots: self.robots(source, &keys.robots)?.unwrap_or(RobotsSource::Site),
            robots_burst: keys.robots.burst.map_or(ROBOTS_BURST, NonZeroU32::get),
            page_rules: keys.robots.meta.unwrap_or(false),
            conduct: keys.robots.conduct.unwrap_or(true),
            ..Site::default()
        };
        let shield = self.shield(&site, &keys.shield, &site.shield, true);
        self.with_rules(Site { shield, ..site }, merged)
    }

    /// A `[[site]]`. It inherits what it leaves unset from the top level.
    fn other(
        &mut self,
        source: &Source,
        keys: &SiteTable,
        main: &Site,
        merged: &[Rc<MergedRule>],
    ) -> Result<Site, Error> {
        let name = values(&keys.hosts).next().map(|host| host.0).unwrap_or_default();
        self.listing += &format!("# Site {name}: the top level's rules, and those below\n\n");
        let app = match &keys.app {
            Some(key) => match self.apps.entry((source.folder.clone(), key.get_ref().text.clone()))
            {
                Entry::Occupied(loaded) => loaded.get().clone(),
                Entry::Vacant(place) => {
                    place.insert(apps::of_key(source, key, self.watched)?).clone()
                }
            },
            None => main.app.clone(),
        };
        let site = Site {
            name,
            app,
            announces: keys.robots.announce.unwrap_or(main.announces),
            mode: self.options.mode.or(value(&keys.mode)).unwrap_or(main.mode),
            upstream: value(&keys.upstream)
                .map(|upstream| Arc::new(upstream.within(&source.folder)))
                .or(main.upstream.clone()),
            robots: self.robots(source, &keys.robots)?.unwrap_or(main.robots.clone()),
            robots_burst: keys.robots.burst.map_or(main.robots_burst, NonZeroU32::get),
            page_rules: keys.robots.meta.unwrap_or(main.page_rules),
            conduct: keys.robots.conduct.unwrap_or(main.conduct),
            ..Site::default()
        };
        let shield = self.shield(&site, &keys.shield, &main.shield, keys.app.is_some());
        self.with_rules(Site { shield, ..site }, merged)
    }

    /// A site that names its app inherits no sign-in cookies.
    fn shield(
        &self,
        site: &Site,
        keys: &ShieldTable,
        base: &ShieldSettings,
        names_app: bool,
    ) -> ShieldSettings {
        let sessions = keys.sessions.as_ref().map(|names| values(names).collect());
        ShieldSettings {
            mode: value(&keys.mode).unwrap_or(base.mode),
            concurrency: keys.concurrency.map(NonZeroUsize::get).or(base.concurrency),
            has_no_copies: keys.copies.map_or(base.has_no_copies, |copies| !copies),
            sessions: sessions.or_else(|| match names_app {
                true => site.app.as_ref()?.sessions.clone(),
                false => base.sessions.clone(),
            }),
            shared: self.options.shields.of(site.upstream.as_deref()),
        }
    }

    fn with_rules(&mut self, mut site: Site, merged: &[Rc<MergedRule>]) -> Result<Site, Error> {
        site.scope = scope(&[&site.name]);
        for written in merged {
            if !written.is_shared() {
                self.listing += &(written.to_toml() + "\n");
            }
            let Some(rule) =
                written.for_site(&site.name, merged, self.options.role, self.watched)?
            else {
                continue;
            };
            if !self.has_geo && (rule.asks("asns") || rule.asks("countries")) {
                return Err(written.error(lists::NEEDS_DATABASE));
            }
            site.rules_read_robots |= rule.asks("disallowed") && !rule.challenges();
            site.after_robots.extend(written.pace_for_claims(&site.name).map(Arc::new));
            match written.stage {
                Stage::Flood => site.flood = Some(rule),
                Stage::SiteOwn | Stage::Own => site.own_rules.push(rule),
                Stage::BeforeRobots => site.before_robots.push(rule),
                Stage::AfterRobots => site.after_robots.push(rule),
            }
        }
        Ok(site)
    }

    fn robots(
        &mut self,
        source: &Source,
        table: &RobotsTable,
    ) -> Result<Option<RobotsSource>, Error> {
        let (name, written): (String, Bytes) =
            match (&self.options.robots, &table.file, value(&table.url)) {
                (Some(RobotsOverride::Url(url)), ..) => {
                    return Ok(Some(RobotsSource::Url(
                        url.parse::<WebUrl>().map_err(Error::new)?.0,
                    )));
                }
                (Some(RobotsOverride::Text(text)), ..) => {
                    ("given text".to_owned(), text.clone().into())
                }
                (Some(RobotsOverride::File(path)), ..) => {
                    let bytes = self
                        .watched
                        .read_up_to(path, MAX_BYTES)
                        .map_err(|error| Error::new(unreadable(path, &error)))?;
                    (path.display().to_string(), bytes.into())
                }
                (None, Some(file), Some(_)) => {
                    return Err(
                        source.error(file.span(), "[robots] has both `file` and `url`\nkeep one")
                    );
                }
                (None, Some(file), None) => {
                    let path = source.path(file);
                    let bytes = (self.watched.read_up_to(&path, MAX_BYTES))
                        .map_err(|error| source.error(file.span(), unreadable(&path, &error)))?;
                    (path.display().to_string(), bytes.into())
                }
                (None, None, url) => return Ok(url.map(|url| RobotsSource::Url(url.0))),
            };
        Ok(Some(RobotsSource::Fixed { name, robots: Robots::parse(written).into() }))
    }
}
