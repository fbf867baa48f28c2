//! The top level of the configuration and each `[[site]]`, as sites.

use std::collections::HashMap;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use super::published::Loader;
use super::rules::{self, MergedRule, Stage};
use super::{apps, lists};
use crate::config::input::{RobotsOverride, Role, Source, site_tables, unreadable};
use crate::config::schema::{Error, Located, RobotsTable, SiteTable, WebUrl, value, values};
use crate::engine::limit::scope;
use crate::engine::net::Hosts;
use crate::engine::policy::{App, RobotsSource, ShieldSettings, Site, Sites};
use crate::engine::robots::{MAX_BYTES, Robots};

/// The default `[robots] burst`: enough for a redirect or two on the way to a page.
const ROBOTS_BURST: u32 = 3;

pub struct Compiler<'a, 'b> {
    pub loader: &'a mut Loader<'b>,
    pub has_geo: bool,
    /// The rules in force, as TOML.
    pub listing: String,
    /// By the folder and the value that name each, so that sites share them.
    pub apps: HashMap<(PathBuf, String), Option<Arc<App>>>,
}

impl Compiler<'_, '_> {
    pub fn compile(&mut self, sources: &[Source]) -> Result<Sites, Error> {
        let built_in = rules::built_in()?;
        let shared = rules::top_level(&built_in, sources)?;
        let main = self.main(&sources[0], &shared)?;

        let (mut others, mut by_host) = (Vec::new(), Hosts::default());
        for (source, table) in site_tables(sources) {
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
            if self.loader.options.role == Role::Layer && keys.upstream.is_some() {
                return fail(
                    "only the proxy can use a site's `upstream`\nremove it; the layer passes requests to the app",
                );
            }
            let mut merged = shared.clone();
            rules::merge(&mut merged, keys.rule.iter().map(|rule| (source, rule)), Stage::SiteOwn)?;
            others.push(self.site(source, keys, &main, &merged)?);
        }
        Ok(Sites { main, others, by_host })
    }

    /// The top level is a site that inherits the flags and the defaults.
    fn main(&mut self, source: &Source, merged: &[Rc<MergedRule>]) -> Result<Site, Error> {
        let (file, options) = (&source.keys, self.loader.options);
        let app = match &options.app {
            Some(flag) => apps::load(flag, Path::new(""), self.loader.watched, Error::new)?,
            None => None,
        };
        let sessions = app.as_ref().and_then(|app| app.sessions.clone());
        let base = Site {
            upstream: options.upstream.clone().map(Arc::new),
            app,
            shield: ShieldSettings { sessions, ..Default::default() },
            announces: true,
            robots_burst: ROBOTS_BURST,
            conduct: true,
            ..Site::default()
        };
        let keys = SiteTable {
            upstream: file.upstream.clone().filter(|_| options.upstream.is_none()),
            app: file.app.clone().filter(|_| options.app.is_none()),
            mode: file.mode.clone(),
            robots: file.robots.clone(),
            shield: file.shield.clone(),
            ..SiteTable::default()
        };
        self.site(source, &keys, &base, merged)
    }

    /// What `keys` leave unset comes from `base`.
    fn site(
        &mut self,
        source: &Source,
        keys: &SiteTable,
        base: &Site,
        merged: &[Rc<MergedRule>],
    ) -> Result<Site, Error> {
        let SiteTable { robots, shield, .. } = keys;
        let name = values(&keys.hosts).next().map(|host| host.0).unwrap_or_default();
        if !name.is_empty() {
            self.listing += &format!("# Site {name}: the top level's rules, and those below\n\n");
        }
        let upstream = value(&keys.upstream).map(|own| Arc::new(own.within(&source.folder)));
        let upstream = upstream.or(base.upstream.clone());
        let own_app = keys.app.as_ref().map(|key| self.app(source, key)).transpose()?;
        // A site that names its app inherits no sign-in cookies.
        let sessions = match &own_app {
            Some(app) => app.as_ref().and_then(|app| app.sessions.clone()),
            None => base.shield.sessions.clone(),
        };
        let block = |table| lists::block([(source, table)].into_iter(), self.has_geo, self.loader);
        let site = Site {
            block: keys.block.as_ref().map(block).transpose()?,
            allow: keys.allow.as_ref().map(|table| lists::allow([table].into_iter())),
            scope: scope(&[&name]),
            mode: self.loader.options.mode.or(value(&keys.mode)).unwrap_or(base.mode),
            robots: self.robots(source, robots)?.unwrap_or(base.robots.clone()),
            announces: robots.announce.unwrap_or(base.announces),
            robots_burst: robots.burst.map_or(base.robots_burst, NonZeroU32::get),
            page_rules: robots.meta.unwrap_or(base.page_rules),
            conduct: robots.conduct.unwrap_or(base.conduct),
            shield: ShieldSettings {
                mode: value(&shield.mode).unwrap_or(base.shield.mode),
                concurrency: shield.concurrency.map(NonZeroUsize::get).or(base.shield.concurrency),
                has_no_copies: shield.copies.map_or(base.shield.has_no_copies, |copies| !copies),
                sessions: shield.sessions.as_ref().map(|own| values(own).collect()).or(sessions),
                shared: self.loader.options.shield(upstream.as_deref()),
            },
            app: own_app.unwrap_or(base.app.clone()),
            name,
            upstream,
            ..Site::default()
        };
        self.with_rules(site, merged)
    }

    fn app(&mut self, source: &Source, key: &Located) -> Result<Option<Arc<App>>, Error> {
        let name = (source.folder.clone(), key.text.clone());
        if let Some(loaded) = self.apps.get(&name) {
            return Ok(loaded.clone());
        }
        let fail = |message| source.error(key.span(), message);
        let app = apps::load(&key.text, &source.folder, self.loader.watched, fail)?;
        Ok(self.apps.entry(name).or_insert(app).clone())
    }

    fn with_rules(&mut self, mut site: Site, merged: &[Rc<MergedRule>]) -> Result<Site, Error> {
        let Loader { options, watched, .. } = &mut *self.loader;
        for written in merged {
            if !written.is_shared() {
                self.listing += &(written.to_toml() + "\n");
            }
            let Some(rule) = written.for_site(&site.name, merged, options.role, watched)? else {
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
        let fixed = |name: String, written: Vec<u8>| RobotsSource::Fixed {
            name,
            robots: Robots::parse(written).into(),
        };
        let mut read = |path: &Path| match self.loader.watched.read_up_to(path, MAX_BYTES) {
            Ok(written) => Ok(fixed(path.display().to_string(), written)),
            Err(error) => Err(unreadable(path, &error)),
        };
        Ok(Some(match (&self.loader.options.robots, &table.file, value(&table.url)) {
            (Some(RobotsOverride::Url(url)), ..) => {
                RobotsSource::Url(url.parse::<WebUrl>().map_err(Error::new)?.0)
            }
            (Some(RobotsOverride::Text(text)), ..) => {
                fixed("given text".into(), text.clone().into())
            }
            (Some(RobotsOverride::File(path)), ..) => read(path).map_err(Error::new)?,
            (None, Some(file), url) => {
                let both = || Err("[robots] has both `file` and `url`\nkeep one".to_owned());
                let found = if url.is_some() { both() } else { read(&source.path(file)) };
                found.map_err(|fault| source.error(file.span(), fault))?
            }
            (None, None, url) => return Ok(url.map(|url| RobotsSource::Url(url.0))),
        }))
    }
}
