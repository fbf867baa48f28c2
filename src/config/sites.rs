//! The top level of the configuration and each `[[site]]`, as sites.

use std::num::NonZeroU32;
use std::sync::Arc;

use bytes::Bytes;

use super::files::{Source, unreadable};
use super::rules::{self, Draft, Stage};
use super::schema::{RobotsTable, SiteTable};
use super::value::{WebUrl, value, values};
use super::{Error, LoadOptions, RobotsOverride, Role, Watched, lists};
use crate::engine::limit::scope;
use crate::engine::net::Hosts;
use crate::engine::policy::{Mode, RobotsSource, Site, Sites};
use crate::engine::robots::Robots;

/// Enough for a redirect or two on the way to a page.
const ROBOTS_BURST: u32 = 3;

pub struct Compiler<'a> {
    pub load_options: &'a LoadOptions,
    pub watched: &'a mut Watched,
    pub trap: Option<&'a str>,
    pub has_geo: bool,
    /// The rules in force, as TOML.
    pub listing: String,
}

impl Compiler<'_> {
    pub fn compile(&mut self, sources: &[Source]) -> Result<Sites, Error> {
        let built_in = rules::built_in()?;
        let mut shared = rules::built_in_drafts(&built_in)?;
        let own_rules = sources
            .iter()
            .flat_map(|source| source.keys.rule.iter().map(move |rule| (source, rule)));
        rules::overlay(&mut shared, own_rules, Stage::Own)?;
        let main = self.main(&sources[0], &shared)?;

        let (mut others, mut by_host) = (Vec::new(), Hosts::default());
        for (source, table) in sources
            .iter()
            .flat_map(|source| source.keys.site.iter().map(move |site| (source, site)))
        {
            let wrong = |message: &str| Err(source.error(table.span(), message));
            let keys = table.get_ref();
            if keys.hosts.is_empty() {
                return wrong("this site has no hosts\nadd hosts = [\"example.com\"]");
            }
            if let Some(taken) =
                values(&keys.hosts).find(|host| !by_host.insert(host, others.len()))
            {
                return wrong(&format!(
                    "`{}` is listed twice\ngive each host to one site",
                    taken.0
                ));
            }
            if self.load_options.role == Role::Layer && keys.upstream.is_some() {
                return wrong(
                    "only the proxy can use a site's `upstream`\nremove it; the layer passes requests to the app",
                );
            }
            let mut drafts = shared.clone();
            rules::overlay(
                &mut drafts,
                keys.rule.iter().map(|rule| (source, rule)),
                Stage::SiteOwn,
            )?;
            others.push(self.other(source, keys, &main, &drafts)?);
        }
        Ok(Sites { main, others, by_host })
    }

    fn main(&mut self, source: &Source, drafts: &[Draft]) -> Result<Site, Error> {
        let (keys, load_options) = (&source.keys, self.load_options);
        let upstream = load_options
            .upstream
            .clone()
            .or(value(&keys.upstream).map(|upstream| upstream.within(&source.folder)));
        let site = Site {
            mode: load_options.mode.or(value(&keys.mode)).unwrap_or(Mode::Enforce),
            upstream: upstream.map(Arc::new),
            robots: self.robots(source, &keys.robots)?.unwrap_or(RobotsSource::Site),
            robots_burst: keys.robots.burst.map_or(ROBOTS_BURST, NonZeroU32::get),
            page_rules: keys.robots.meta.unwrap_or(false),
            ..Site::default()
        };
        self.with_rules(site, drafts)
    }

    /// What a `[[site]]` leaves unset is as at the top level.
    fn other(
        &mut self,
        source: &Source,
        keys: &SiteTable,
        main: &Site,
        drafts: &[Draft],
    ) -> Result<Site, Error> {
        let name = values(&keys.hosts).next().map(|host| host.0).unwrap_or_default();
        self.listing += &format!("# Site {name}\n\n");
        let site = Site {
            name,
            mode: self.load_options.mode.or(value(&keys.mode)).unwrap_or(main.mode),
            upstream: value(&keys.upstream)
                .map(|upstream| Arc::new(upstream.within(&source.folder)))
                .or(main.upstream.clone()),
            robots: self.robots(source, &keys.robots)?.unwrap_or(main.robots.clone()),
            robots_burst: keys.robots.burst.map_or(main.robots_burst, NonZeroU32::get),
            page_rules: keys.robots.meta.unwrap_or(main.page_rules),
            ..Site::default()
        };
        self.with_rules(site, drafts)
    }

    fn with_rules(&mut self, mut site: Site, drafts: &[Draft]) -> Result<Site, Error> {
        site.scope = scope(&[&site.name]);
        for draft in drafts {
            self.listing += &(draft.to_toml() + "\n");
            let Some(rule) =
                draft.compile(&site.name, drafts, self.load_options.role, self.watched)?
            else {
                continue;
            };
            if !self.has_geo && (rule.asks("asns") || rule.asks("countries")) {
                return Err(draft.error(lists::NEEDS_DATABASE));
            }
            site.rules_read_robots |= rule.asks("disallowed") && !rule.challenges();
            match draft.stage {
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
            match (&self.load_options.robots, &table.file, value(&table.url)) {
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
                        .read(path)
                        .map_err(|error| Error::new(unreadable(path, &error)))?;
                    (path.display().to_string(), bytes.into())
                }
                (None, Some(file), Some(_)) => {
                    return Err(
                        source.error(file.span(), "[robots] has both `file` and `url`\nkeep one")
                    );
                }
                (None, Some(file), None) => (
                    source.path(file).display().to_string(),
                    source.read(file, self.watched)?.into(),
                ),
                (None, None, url) => return Ok(url.map(|url| RobotsSource::Url(url.0))),
            };
        let robots = Arc::new(Robots::as_served(written.clone(), self.trap));
        Ok(Some(RobotsSource::Fixed { name, robots, written }))
    }
}
