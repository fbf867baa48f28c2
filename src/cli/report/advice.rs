//! Lines worth adding to the blocklist and to robots.txt. Each is replayed through the engine, and is
//! given only if it refuses a request that gets through now. Search engines are never on them.

use indicatif::{DecimalBytes, HumanCount};
use serde::Serialize;

use super::findings::Row;
use crate::cli::{probe, runtime};
use crate::config::{Config, LoadOptions, Root};
use crate::engine::agent::{Agent, Class};
use crate::engine::decide::{judge, screen};
use crate::engine::policy::{Action, Policy, RobotsSource, Site};
use crate::engine::request::Request;
use crate::engine::robots::{Robots, is_generic};
use crate::engine::trace::Trace;
use crate::engine::visit::{Visit, conduct};

/// The rule names them too, since a tool's name is a crawler's only where it has crawled.
const UNWANTED: [&str; 3] = ["seo", "scanner", "crawler"];
/// Words of the URLs at which apps make stylesheets, scripts and images, as in `/w/load.php`.
const PART_WORDS: &str = "ajax asset bundle combo css font image img javascript js load min script \
    static style stylesheet thumb";
const MAX_LINES: usize = 8;
/// Worth a line: this many requests, and one in this many of all.
const MIN_REQUESTS: u64 = 10;
const MIN_SHARE: u64 = 500;

#[derive(Serialize)]
pub struct Advice {
    pub blocklist: String,
    pub robots_txt: String,
}

impl Advice {
    pub fn new(crawlers: &[Row], queries: &[Row], total: u64, config: &Config) -> Self {
        let matters = |requests: u64| requests >= MIN_REQUESTS.max(total / MIN_SHARE);
        // Names and paths come from clients, so only plain ones may end up in a pasted file.
        let is_plain = |text: &str| {
            text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b" ./_-".contains(&byte))
        };
        let cost = |requests: u64, bytes: u64| {
            format!("{} requests, {}", HumanCount(requests), DecimalBytes(bytes))
        };
        let (policy, sites) = (&config.policy, std::cell::LazyCell::new(|| with_robots(config)));
        let catalogue = &policy.catalogue;
        // Whether some site refuses the request only with these lines added to its robots.txt.
        let newly_refuses = |lines: &str, agent: &Agent, target: &str| {
            sites.iter().any(|(site, now)| {
                let then = [now.written(), &b"\n"[..], lines.as_bytes()].concat();
                let then = Robots::as_served(then.into(), &site.amendments);
                !refuses(policy, site, now, agent, target)
                    && refuses(policy, site, &then, agent, target)
            })
        };
        let heavy = |classes: &'static [&str]| {
            crawlers.iter().filter_map(move |row| {
                let (name, class, counts) = (row.label(0), row.label(1), &row.counts);
                let served = counts.requests - counts.stopped;
                // The gate fetches robots.txt under its own name.
                let is_fitting = classes.contains(&class)
                    && matters(served)
                    && is_plain(name)
                    && !name.eq_ignore_ascii_case("crawlgate");
                let (entry, class) = (catalogue.named(name), class.parse().ok()?);
                is_fitting.then(|| {
                    let agent = Agent { class, name: Some(name.into()), entry };
                    (name, agent, cost(served, counts.bytes - counts.stopped_bytes))
                })
            })
        };

        let is_served = |agent: &Agent| {
            sites.iter().any(|(site, robots)| !refuses(policy, site, robots, agent, "/"))
        };
        let unwanted = heavy(&UNWANTED)
            .filter(|(name, agent, _)| !is_generic(&name.to_lowercase()) && is_served(agent));
        let blocklist = block_rule(unwanted.take(MAX_LINES).collect()).unwrap_or_default();

        let groups = heavy(&["ai"]).filter_map(|(name, agent, cost)| {
            let token =
                agent.entry.and_then(|entry| entry.tokens.first()).map_or(name, |token| token);
            let lines = format!("User-agent: {token}  # {cost}\nDisallow: /\n\n");
            let robots = Robots::parse(lines.clone());
            let mut engines =
                catalogue.entries().iter().filter(|entry| entry.class.affects_ranking());
            let spares = engines.all(|entry| robots.for_tokens(&entry.tokens, true).is_empty());
            (spares && newly_refuses(&lines, &agent, "/")).then_some(lines)
        });
        let mut robots_txt: String = groups.take(MAX_LINES).collect();

        let anyone = Agent { class: Class::Crawler, name: Some("anyone".into()), entry: None };
        let paths = queries.iter().filter_map(|row| {
            let (path, counts) = (row.label(0), &row.counts);
            let line = format!("Disallow: {path}?  # {}\n", cost(counts.requests, counts.bytes));
            let is_worthy = matters(counts.requests)
                && is_plain(path)
                && !path.contains(' ')
                && is_only_page(path)
                && newly_refuses(&format!("User-agent: *\n{line}"), &anyone, &format!("{path}?a"));
            is_worthy.then_some(line)
        });
        let paths: String = paths.take(MAX_LINES).collect();
        if !paths.is_empty() {
            robots_txt += "# Crawled with a query. Keep a line only if those pages need not be found in search.\nUser-agent: *\n";
        }
        Self { blocklist, robots_txt: robots_txt + &paths }
    }
}

/// A rule, if it loads and blocks them all. Its name follows its content, so it can be pasted twice.
fn block_rule(unwanted: Vec<(&str, Agent, String)>) -> Option<String> {
    let names: Vec<_> = unwanted.iter().map(|(name, ..)| *name).collect();
    let id = names.first().map(|_| crate::engine::limit::scope(&names) as u32)?;
    let line = |(name, agent, cost): &(&str, Agent, String)| {
        format!("  {name:?},  # {}: {cost}\n", agent.class)
    };
    let lines: String = unwanted.iter().map(line).collect();
    let rule = format!(
        "[[rule]]\nname = \"unwanted-{id:08x}\"\naction = \"block\"\nclasses = {UNWANTED:?}\ncrawlers = [\n{lines}]\n"
    );
    let options =
        LoadOptions { root: Root::Text(rule.clone()), isolated: true, ..Default::default() };
    let (policy, robots) = (options.load().0.ok()?.policy, Robots::parse(""));
    let blocks = |agent| refuses(&policy, &policy.sites.main, &robots, agent, "/");
    unwanted.iter().all(|(_, agent, _)| blocks(agent)).then_some(rule)
}

/// Whether a search engine can render other pages without it. Apps also make stylesheets at `/`.
fn is_only_page(path: &str) -> bool {
    let is_of_part = |word: &str| {
        PART_WORDS.split(' ').any(|part| [word, word.trim_end_matches('s')].contains(&part))
    };
    let lower = path.to_ascii_lowercase();
    let mut words = lower.split(|letter: char| !letter.is_ascii_alphabetic());
    path != "/" && conduct::names_page(path) && !words.any(is_of_part)
}

/// Each site with its robots.txt as it is now. One that cannot be had is taken as empty.
fn with_robots(config: &Config) -> Vec<(&Site, Robots)> {
    let written = |site: &Site| match &site.robots {
        RobotsSource::Fixed { robots, .. } => Some(robots.written().clone()),
        _ if config.settings.isolated => None,
        _ => runtime().ok()?.block_on(probe::robots(config, site)).ok(),
    };
    let served =
        |site: &Site| Robots::as_served(written(site).unwrap_or_default(), &site.amendments);
    config.policy.sites.serving().map(|site| (site, served(site))).collect()
}

/// Whether the agent's request would be kept from the site, whatever its pace.
fn refuses(policy: &Policy, site: &Site, robots: &Robots, agent: &Agent, target: &str) -> bool {
    let request = Request { tls: true, ..probe::request(&site.name, target) };
    let (mut visit, trace) =
        (Visit::identify(policy, request, crate::clock::now()), &mut Trace::default());
    (visit.site, visit.robots, visit.agent) = (site, Some(robots), agent.clone());
    visit.words.read(agent.name.as_deref().unwrap_or_default().as_bytes());
    let ruling = screen(&visit, None, trace).or_else(|| judge(&visit, None, trace).ruling);
    ruling.is_some_and(|ruling| ruling.status.is_some() && ruling.action != Action::Limit)
}
