//! What each site's robots.txt gains from `[trap]`, `app` and `[block]`.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use bytes::Bytes;

use crate::engine::agent::{Catalogue, Entry, Quirk};
use crate::engine::policy::{Block, Mode, RobotsSource, Sites, Trap};
use crate::engine::robots::{Amendments, Robots, leading_token};

/// Sites that are alike share their amendments, and the files that are compiled with them.
pub fn add(sites: &mut Sites, block: &Block, trap: Option<&Trap>, catalogue: &Catalogue) {
    let (mut made, mut compiled) = (HashMap::new(), HashMap::new());
    for (index, site) in std::iter::once(&mut sites.main).chain(&mut sites.others).enumerate() {
        let announces = site.announces && site.mode == Mode::Enforce;
        let own = site.block.as_ref().filter(|own| announces && own.goes_by_name());
        let kind = (site.app.as_ref().map(Arc::as_ptr), announces, own.map(|_| index));
        let amendments: &Arc<_> = made.entry(kind).or_insert_with(|| {
            let blocks: Vec<_> = own.into_iter().chain([block]).collect();
            Arc::new(Amendments {
                trap: trap.map(|trap| trap.path.clone()),
                routes: site.app.as_ref().map(|app| app.routes.clone()).unwrap_or_default(),
                not_crawlers: site
                    .app
                    .as_ref()
                    .map(|_| not_crawlers(catalogue))
                    .unwrap_or_default(),
                refused: if announces { refused(&blocks, catalogue) } else { Vec::new() },
            })
        });
        let mut served = |written: Bytes| -> Arc<Robots> {
            let file = compiled.entry((kind, written.clone()));
            file.or_insert_with(|| Arc::new(Robots::as_served(written, amendments))).clone()
        };
        if let RobotsSource::Fixed { robots, .. } = &mut site.robots {
            if !amendments.is_empty() {
                *robots = served(robots.written().clone());
            }
        } else if !amendments.routes.is_empty() {
            site.routes_alone = Some(served(Bytes::new()));
        }
        site.amendments = amendments.clone();
    }
}

fn not_crawlers(catalogue: &Catalogue) -> BTreeSet<String> {
    let tokens = |crawls: bool| -> BTreeSet<_> {
        let entries = catalogue.entries().iter().filter(|entry| entry.class.crawls() == crawls);
        entries.flat_map(|entry| &entry.tokens).collect()
    };
    tokens(false).difference(&tokens(true)).map(|token| (*token).clone()).collect()
}

/// Leaves out a name that a welcome crawler obeys too, as Applebot does `Googlebot`.
fn refused(blocks: &[&Block], catalogue: &Catalogue) -> Vec<String> {
    let (refused, welcome): (Vec<_>, Vec<_>) =
        catalogue.entries().iter().partition(|entry| refuses(blocks, entry));
    if refused.is_empty() {
        return Vec::new();
    }
    let mut taken: BTreeSet<&str> =
        welcome.iter().flat_map(|entry| &entry.tokens).map(String::as_str).collect();
    let reads_robots = |entry: &&Entry| entry.class.crawls() || !entry.has(Quirk::Library);
    let welcome = taken.clone();
    let name = |entry: &'_ Entry, token: &str| match entry.name.eq_ignore_ascii_case(token) {
        true => entry.name.to_string(),
        false => token.to_owned(),
    };
    let mut names = Vec::new();
    for entry in refused.into_iter().filter(reads_robots) {
        if let Some(token) = entry.tokens.first()
            && !welcome.contains(leading_token(token))
            && taken.insert(token)
        {
            names.push(name(entry, token));
        }
    }
    names
}

fn refuses(blocks: &[&Block], entry: &Entry) -> bool {
    let is_listed = |text: &str| Block::refuse(blocks, Some(entry), text);
    match &entry.agents[..] {
        [] => is_listed(&entry.name),
        agents => agents.iter().all(|agent| is_listed(agent)),
    }
}
