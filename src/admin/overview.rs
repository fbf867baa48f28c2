//! What the dashboard shows, as JSON.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Value, json};

use crate::clock;
use crate::engine::net::networks::host_prefix;
use crate::engine::policy::{Action, RobotsSource, Site};
use crate::engine::robots::{Robots, decode};
use crate::engine::shield::Status;
use crate::events::entry::timestamp;
use crate::gate::Gate;

/// The dashboard shows the bans that end last.
const MAX_BANS: usize = 200;
/// Fetched robots.txt files that are shown, and the lines of each.
const MAX_FILES: usize = 20;
const MAX_LINES: usize = 5_000;

/// `ban` is part of an address or of a rule's name, and narrows the bans.
pub fn live(gate: &Gate, ban: &str) -> Value {
    let (stats, now, config) = (gate.stats(), clock::now(), gate.config());
    let mut bans = gate.0.state.in_force(now);
    let address = super::address_in(ban).map(|address| host_prefix(address.to_canonical()));
    let sought = ban.to_lowercase();
    bans.retain(|(subject, term)| match address {
        Some(address) => subject.address == address,
        None => super::words(&sought).all(|word| {
            term.rule.to_lowercase().contains(word) || subject.address.to_string().contains(word)
        }),
    });
    bans.sort_by_key(|(subject, term)| (std::cmp::Reverse(term.until), subject.address));
    let ban = |(subject, term): &(_, crate::engine::policy::Term)| json!({ "subject": subject, "rule": term.rule, "until": timestamp(clock::shown_at(term.until)) });
    let shield = |(name, status): (String, Status)| json!({ "name": name, "state": status.state, "siege": status.is_siege, "strained": status.is_short_of_room, "waiting": status.waiting });
    let (totals_kept, decisions_kept) = seconds_kept(gate);
    json!({
        "version": env!("CARGO_PKG_VERSION"),
        "modes": config.policy.sites.serving().map(|site| site.mode).collect::<std::collections::BTreeSet<_>>(),
        "sample": stats.has_samples.load(Relaxed),
        "actions": Action::ALL,
        "shields": gate.shields().into_iter().map(shield).collect::<Vec<_>>(),
        "people_now": stats.people(now),
        "totals_kept": totals_kept,
        "decisions_kept": decisions_kept,
        "recent": stats.recent(),
        "ban_count": bans.len(),
        "bans": bans.iter().take(MAX_BANS).map(ban).collect::<Vec<_>>(),
        "sources": sources(gate),
    })
}

/// How long the history keeps totals and decisions.
#[cfg_attr(not(feature = "history"), allow(unused_variables))]
fn seconds_kept(gate: &Gate) -> (u64, u64) {
    #[cfg(feature = "history")]
    if let Some(history) = gate.0.history.get() {
        return (history.keep.totals.as_secs(), history.keep.clients.as_secs());
    }
    (0, 0)
}

fn sources(gate: &Gate) -> Vec<Value> {
    let source = |name: &str, state: &str, detail: &str| json!({ "name": name, "state": state, "detail": detail });
    let (config, load) = (gate.config(), gate.0.last_load.lock().clone());
    let mut sources = vec![match &load.error {
        None => source(
            "Configuration",
            "ok",
            &format!("loaded {:.0}", timestamp(clock::shown_at(load.at))),
        ),
        Some(error) => source(
            "Configuration",
            "failing",
            &format!(
                "the edit of {:.0} was not applied\n{error}",
                timestamp(clock::shown_at(load.at))
            ),
        ),
    }];
    if !config.waiting.is_empty() {
        let keys = config.waiting.join(", ");
        sources.push(source("Waiting for a restart", "notice", &format!("changed: {keys}")));
    }
    #[cfg(feature = "history")]
    sources.extend(gate.0.history.get().map(|history| {
        match (&*history.failure.lock(), gate.0.data_dir.get()) {
            (Some(failure), _) => {
                source("History", "failing", &format!("{failure}; what is new waits in memory"))
            }
            (None, None) => source(
                "History",
                "notice",
                "in memory, so a restart forgets it; it needs a writable data_dir",
            ),
            (None, Some(_)) => source("History", "ok", "stored in data_dir"),
        }
    }));
    for (name, status) in gate.0.certificates.lock().iter() {
        let state =
            if status.is_failing { "failing" } else { status.expires.map_or("idle", |_| "ok") };
        sources.push(source(&format!("Certificate {name}"), state, &status.text));
    }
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
    for hint in [&hints.dropped_query, &hints.dropped_cookies] {
        sources.extend(hint.get().map(|hint| source("Challenges", "notice", hint)));
    }
    let mut unused = 0;
    for list in config.policy.published_lists() {
        let name = &list.label();
        let held = list.snapshot.load().as_ref().map(|snapshot| {
            let age = snapshot
                .fetched
                .map(|at| format!(", fetched {:.0}", timestamp(clock::shown_at(at))))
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
    let describe = |(_, title, robots): &(&Site, String, Arc<Robots>)| {
        let text = decode(robots.source());
        let lines: Vec<_> = text.split_terminator('\n').take(MAX_LINES).collect();
        json!({ "title": title, "lines": lines, "notes": robots.lint(&config.policy.catalogue) })
    };
    files.iter().map(describe).collect()
}
