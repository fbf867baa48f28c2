//! What the dashboard shows, as JSON.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use crate::clock;
use crate::engine::agent::Class;
use crate::engine::policy::{Action, RobotsSource, Site};
use crate::engine::robots::{Robots, decode};
use crate::events::entry::timestamp;
use crate::events::stats::{CrawlerCounts, CrawlerKey};
use crate::gate::Gate;

const MAX_CRAWLERS: usize = 200;
const MAX_BANS: usize = 200;
const MAX_FILES: usize = 20;
const MAX_LINES: usize = 5_000;

pub fn live(gate: &Gate) -> Value {
    let (stats, now, config) = (gate.stats(), clock::now(), gate.config());
    let catalogued = stats.catalogued.iter().map(|row| (row.key().clone(), row.value().clone()));
    let mut crawlers: Vec<(CrawlerKey, Arc<CrawlerCounts>)> =
        catalogued.chain(stats.uncatalogued.iter()).collect();
    crawlers.sort_by_cached_key(|(_, counts)| {
        std::cmp::Reverse(counts.identities.iter().map(|count| count.load(Relaxed)).sum::<u64>())
    });
    let crawler = |((name, class), counts): &(CrawlerKey, Arc<CrawlerCounts>)| {
        let operator =
            config.policy.catalogue.named(name).and_then(|entry| entry.operator.as_ref());
        json!({ "name": name, "class": class, "operator": operator, "counts": counts })
    };
    let mut bans = gate.0.state.in_force(now);
    bans.sort_by_key(|(_, term)| std::cmp::Reverse(term.until));
    let ban = |(subject, term): &(_, crate::state::Term)| json!({ "subject": subject, "rule": term.rule, "until": timestamp(term.until) });
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "modes": config.policy.sites.serving().map(|site| site.mode).collect::<std::collections::BTreeSet<_>>(),
        "sample": stats.has_samples.load(Relaxed),
        "classes": Class::ALL,
        "actions": Action::ALL,
        "history": stats.history(now),
        "crawlers": crawlers.iter().take(MAX_CRAWLERS).map(crawler).collect::<Vec<_>>(),
        "recent": stats.recent(),
        "ban_count": bans.len(),
        "bans": bans.iter().take(MAX_BANS).map(ban).collect::<Vec<_>>(),
        "sources": sources(gate),
    })
}

fn sources(gate: &Gate) -> Vec<Value> {
    let source = |name: &str, state: &str, detail: &str| json!({ "name": name, "state": state, "detail": detail });
    let (config, load) = (gate.config(), gate.0.last_load.lock().clone());
    let mut sources = vec![match &load.error {
        None => source("Configuration", "ok", &format!("loaded {:.0}", timestamp(load.at))),
        Some(error) => source(
            "Configuration",
            "failing",
            &format!("the edit of {:.0} was not applied\n{error}", timestamp(load.at)),
        ),
    }];
    for copy in gate.0.robots.all().iter().filter(|copy| copy.failure.is_some()).take(MAX_FILES) {
        let effect = if copy.robots.is_some() {
            "the last good copy stays"
        } else {
            "the site's copy stands in, if it has one"
        };
        sources.push(source(
            &format!("robots.txt {}", copy.host),
            "failing",
            &format!("{}; {effect}", copy.failure.as_deref().unwrap_or_default()),
        ));
    }
    sources.extend(gate.0.state.health().map(|health| match health {
        Ok(()) => source("Redis", "ok", "connected"),
        Err(failure) => source("Redis", "failing", &format!("{failure}; counting in memory")),
    }));
    let hints = &gate.0.events.hints;
    sources.push(match hints.untrusted_proxy.get().or(hints.no_address.get()) {
        Some(hint) => source("Client addresses", "failing", hint),
        None => source("Client addresses", "ok", "no sign of an untrusted proxy in front"),
    });
    sources.extend(hints.unknown_key.get().map(|hint| source("Passes", "notice", hint)));
    let mut unused = 0;
    for list in config.policy.published_lists() {
        let name = &list.label();
        let held = list.snapshot.load().as_ref().map(|snapshot| {
            let age = snapshot
                .fetched
                .map(|at| format!(", fetched {:.0}", timestamp(at)))
                .unwrap_or_default();
            format!("{} entries{age}", snapshot.content.len())
        });
        match (list.failure.load().as_deref().filter(|_| list.is_failing()), held) {
            (Some(failure), held) => sources.push(source(
                name,
                "failing",
                &format!("{failure}; {}", held.as_deref().unwrap_or("no copy")),
            )),
            (None, Some(held)) => sources.push(source(name, "ok", &held)),
            (None, None) => unused += 1,
        }
    }
    let why = if config.settings.offline {
        "not fetched, since the gate is offline"
    } else {
        "fetched when first needed"
    };
    sources.extend(
        (unused > 0).then(|| source(&format!("{unused} other published lists"), "idle", why)),
    );
    let dropped = gate.0.events.dropped.load(Relaxed);
    sources.extend(
        (dropped > 0)
            .then(|| source("Decision log", "notice", &format!("{dropped} lines dropped"))),
    );
    sources
}

/// Each distinct robots.txt in force, line by line.
pub fn robots(gate: &Gate) -> Vec<Value> {
    let (config, copies) = (gate.config(), gate.0.robots.all());
    let mut files: Vec<(&Site, String, Arc<Robots>)> = Vec::new();
    for site in config.policy.sites.all() {
        if let RobotsSource::Fixed { name, robots, .. } = &site.robots {
            files.push((site, format!("{} {name}", site.name).trim().to_owned(), robots.clone()));
        }
        for copy in copies.iter().filter(|copy| copy.site == site.scope) {
            let is_new = |robots: &&Arc<Robots>| {
                !files
                    .iter()
                    .any(|(its, _, known)| its.scope == site.scope && Arc::ptr_eq(known, robots))
            };
            let title =
                if copy.host.is_empty() { site.robots.to_string() } else { copy.host.clone() };
            let file =
                copy.robots.as_ref().filter(is_new).map(|robots| (site, title, robots.clone()));
            files.extend(file.filter(|_| files.len() < MAX_FILES));
        }
    }
    let describe = |(site, title, robots): &(&Site, String, Arc<Robots>)| {
        let text = decode(robots.source());
        let lines: Vec<_> = text.split_terminator('\n').take(MAX_LINES).collect();
        let mut hits = gate.stats().line_hits(site.scope);
        hits.retain(|(line, _)| {
            lines.get(line.number as usize - 1).is_some_and(|text| text.contains(&*line.text))
        });
        let hits: serde_json::Map<_, _> =
            hits.into_iter().map(|(line, hits)| (line.number.to_string(), hits.into())).collect();
        json!({ "title": title, "lines": lines, "hits": hits, "notes": robots.lint(&config.policy.catalogue) })
    };
    files.iter().map(describe).collect()
}
