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
    let mut sources = Vec::new();
    let mut add = |name: &str, state: &str, detail: &str| {
        sources.push(json!({ "name": name, "state": state, "detail": detail }));
    };
    let time = |at| format!("{:.0}", timestamp(clock::shown_at(at)));
    let (config, load) = (gate.config(), gate.0.last_load.lock().clone());
    let (state, detail) = match &load.error {
        None => ("ok", format!("loaded {}", time(load.at))),
        Some(error) => {
            ("failing", format!("the edit of {} was not applied\n{error}", time(load.at)))
        }
    };
    add("Configuration", state, &detail);
    if !config.waiting.is_empty() {
        add("Waiting for a restart", "notice", &format!("changed: {}", config.waiting.join(", ")));
    }
    #[cfg(feature = "history")]
    if let Some(history) = gate.0.history.get() {
        let in_memory = "in memory, so a restart forgets it; it needs a writable data_dir";
        match (&*history.failure.lock(), gate.0.data_dir.get()) {
            (Some(why), _) => {
                add("History", "failing", &format!("{why}; what is new waits in memory"))
            }
            (None, None) => add("History", "notice", in_memory),
            (None, Some(_)) => add("History", "ok", "stored in data_dir"),
        }
    }
    for (name, status) in gate.0.certificates.lock().iter() {
        let state =
            if status.is_failing { "failing" } else { status.expires.map_or("idle", |_| "ok") };
        add(&format!("Certificate {name}"), state, &status.text);
    }
    for copy in gate.0.robots.all().iter().filter(|copy| copy.failure.is_some()).take(MAX_FILES) {
        let effect = match copy.robots {
            Some(_) => "the last good copy stays",
            None => "the site's copy stands in, if it has one",
        };
        let failure = copy.failure.as_deref().unwrap_or_default();
        add(&format!("robots.txt {}", copy.host), "failing", &format!("{failure}; {effect}"));
    }
    match gate.0.state.health() {
        Some(Ok(())) => add("Redis", "ok", "connected"),
        Some(Err(failure)) => add("Redis", "failing", &format!("{failure}; counting in memory")),
        None => {}
    }
    let hints = &gate.0.events.hints;
    match hints.untrusted_proxy.get().or(hints.no_address.get()) {
        Some(hint) => add("Client addresses", "failing", hint),
        None => add("Client addresses", "ok", "no sign of an untrusted proxy in front"),
    }
    hints.unknown_key.get().inspect(|hint| add("Passes", "notice", hint));
    hints.dropped_query.get().inspect(|hint| add("Challenges", "notice", hint));
    hints.dropped_cookies.get().inspect(|hint| add("Challenges", "notice", hint));
    let mut unused = 0;
    for list in config.policy.published_lists() {
        let held = list.snapshot.load().as_ref().map(|snapshot| {
            let age = snapshot.fetched.map(|at| format!(", fetched {}", time(at)));
            format!("{} entries{}", snapshot.content.len(), age.unwrap_or_default())
        });
        match (list.failure.load().as_deref().filter(|_| list.is_failing()), held.as_deref()) {
            (Some(why), held) => {
                add(&list.label(), "failing", &format!("{why}; {}", held.unwrap_or("no copy")))
            }
            (None, Some(held)) => add(&list.label(), "ok", held),
            (None, None) => unused += 1,
        }
    }
    if unused > 0 {
        let why = match config.settings.offline {
            true => "not fetched, since the gate is offline",
            false => "fetched when first needed",
        };
        add(&format!("{unused} other published lists"), "idle", why);
    }
    if let dropped @ 1.. = gate.0.events.dropped.load(Relaxed) {
        add("Decision log", "notice", &format!("{dropped} lines dropped"));
    }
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
            let Some(robots) = copy.robots.as_ref().filter(|_| files.len() < MAX_FILES) else {
                continue;
            };
            if !files.iter().any(|it| it.0.scope == site.scope && Arc::ptr_eq(&it.2, robots)) {
                let title =
                    if copy.host.is_empty() { site.robots.to_string() } else { copy.host.clone() };
                files.push((site, title, robots.clone()));
            }
        }
    }
    let describe = |(_, title, robots): &(&Site, String, Arc<Robots>)| {
        let text = decode(robots.source());
        let lines: Vec<_> = text.split_terminator('\n').take(MAX_LINES).collect();
        json!({ "title": title, "lines": lines, "notes": robots.lint(&config.policy.catalogue) })
    };
    files.iter().map(describe).collect()
}
