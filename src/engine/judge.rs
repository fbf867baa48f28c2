//! The order of a decision.
//!
//! [`admit`] and [`screen`] need only the request, so they come before any lookup. [`judge`] runs
//! once the caller has added what it could find out.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use compact_str::ToCompactString;

use super::budget::Budget;
use super::catalogue::Quirk;
use super::effects::Effects;
use super::page_rules::Reader;
use super::plan::{Cause, Plan};
use super::policy::RobotsSource;
use super::rate::Quota;
use super::robots::Section;
use super::rule::Rule;
use super::time::Moment;
use super::trace::Trace;
use super::verdict::{Outcome, Reason};
use super::visit::Visit;

/// The most that a `*` group delays a search engine.
const LONGEST_STAR_DELAY: Duration = Duration::from_secs(30);
const UNCHARGED_EXTENSIONS: [&str; 8] = ["css", "js", "mjs", "woff", "woff2", "ttf", "otf", "eot"];

type Ruling = (Outcome, Reason);

/// `[allow]`, then `flood`.
pub fn admit<'a>(visit: &'a Visit, trace: &mut Trace) -> Plan<'a> {
    let allow = &visit.policy.allow;
    let entry = if visit.comes_from(&allow.ips) {
        Some("[allow] ips")
    } else {
        (!allow.paths.is_empty() && allow.paths.exempts(&visit.path)).then_some("[allow] paths")
    };
    trace.note("[allow]", || entry.unwrap_or("no entry matches"));
    let mut judge = Judge { visit, trace, plan: Plan::default() };
    judge.plan.ruling = match entry {
        Some(entry) => Some((pass_or_robots(visit), Reason::Fixed(entry))),
        None => judge.rules(visit.site.flood.as_slice()).break_value(),
    };
    judge.plan
}

/// What is always open, then `[block]`.
pub fn screen(visit: &Visit, trace: &mut Trace) -> Option<Ruling> {
    if visit.asks_for_robots() {
        return Some((pass_or_robots(visit), Reason::Fixed("/robots.txt is open to all")));
    }
    let acme = |spelling: &[u8]| spelling.starts_with(b"/.well-known/acme-challenge/");
    if visit.request.reads() && visit.path.spellings().all(acme) && !visit.path.has_dot_segments() {
        return Some((Outcome::Pass, Reason::Fixed("ACME challenges are open to all")));
    }
    let listed = listed(visit);
    trace.note("[block]", || {
        listed.as_ref().map_or("no entry matches".to_owned(), Reason::to_string)
    });
    listed.map(|reason| (Outcome::Block, reason))
}

/// The user's rules, then the built-in ones around robots.txt.
pub fn judge<'a>(
    visit: &'a Visit,
    effects: Option<Box<Effects>>,
    now: Moment,
    trace: &mut Trace,
) -> Plan<'a> {
    let mut judge = Judge { visit, trace, plan: Plan::default() };
    judge.plan.effects = effects;
    if let Break(ruling) = judge.all_steps(now) {
        judge.plan.ruling = Some(ruling);
    } else if visit.site.page_rules
        && visit.request.reads()
        && let Some(reader) = Reader::new(&visit.agent)
    {
        judge.trace.note("page rules", || "the page's own robots rules will bind this client");
        let effects = judge.plan.effects();
        (effects.reader, effects.selective_pages) = (Some(reader), true);
    }
    judge.plan
}

fn pass_or_robots(visit: &Visit) -> Outcome {
    match &visit.site.robots {
        RobotsSource::Fixed { robots, .. } if visit.asks_for_robots() => {
            Outcome::Robots(robots.clone())
        }
        _ => Outcome::Pass,
    }
}

fn listed(visit: &Visit) -> Option<Reason> {
    let (block, class) = (&visit.policy.block, visit.agent.class);
    if block.classes.contains(&class) {
        return Some(Reason::Listed("classes", class.as_str().into()));
    }
    if let Some(entry) = block.agents.find(&visit.words) {
        return Some(Reason::Listed("agents", entry.into()));
    }
    let address = visit.client.address?;
    if block.ips.contains(address) {
        return Some(Reason::Listed("ips", address.to_compact_string()));
    }
    if let Some(list) = block.lists.iter().find(|list| list.lists(address)) {
        // A URL may hold a token, and the client reads this reason.
        let public_name = list.name.split('?').next().and_then(|name| name.rsplit('/').next());
        return Some(Reason::Listed("ip_files", public_name.unwrap_or_default().into()));
    }
    let geo = &visit.policy.geo;
    if !block.asns.is_empty()
        && let Some(asn) = geo.asn(address).filter(|asn| block.asns.contains(asn))
    {
        return Some(Reason::Listed("asns", asn.0.to_compact_string()));
    }
    let country = (!block.countries.is_empty()).then(|| geo.country(address))??;
    block
        .countries
        .contains(&country)
        .then(|| Reason::Listed("countries", country.to_compact_string()))
}

struct Judge<'a, 't> {
    visit: &'a Visit<'a>,
    trace: &'t mut Trace,
    plan: Plan<'a>,
}

impl<'a> Judge<'a, '_> {
    fn all_steps(&mut self, now: Moment) -> ControlFlow<Ruling> {
        let site = self.visit.site;
        self.rules(&site.own_rules)?;
        self.rules(&site.before_robots)?;
        self.robots(now)?;
        self.rules(&site.after_robots)
    }

    fn rules(&mut self, rules: &'a [Rule]) -> ControlFlow<Ruling> {
        for rule in rules {
            if let Some(key) = rule.mismatch(self.visit) {
                self.trace.note(&rule.name, || format!("does not match ({key})"));
                continue;
            }
            self.trace.note(&rule.name, || rule.describe_match());
            self.add_effects(rule);
            if let Some(limit) = &rule.limit {
                self.plan.charge(Budget::of_limit(limit, self.visit), Cause::Rule(rule, limit));
            }
            let Some(action) = &rule.action else { continue };
            let reason = Reason::Rule(rule.name.clone());
            let outcome = match action {
                Outcome::Decoy { .. } => {
                    Outcome::Decoy { with_links: rule.covers_other_queries(self.visit) }
                }
                // These give the site's content, so the built-in steps still apply.
                Outcome::Route(_) | Outcome::Markdown => {
                    let effects = self.plan.effects();
                    effects.markdown |= matches!(action, Outcome::Markdown);
                    effects.selective_pages |= rule.selective;
                    effects.selective_headers |=
                        rule.selective && matches!(action, Outcome::Route(_));
                    self.plan.ruling.get_or_insert((action.clone(), reason));
                    return Continue(());
                }
                other => other.clone(),
            };
            return Break((outcome, reason));
        }
        Continue(())
    }

    fn add_effects(&mut self, rule: &Rule) {
        if rule.emails.is_some() {
            let effects = self.plan.effects();
            effects.emails = effects.emails.max(rule.emails);
            effects.selective_pages |= rule.selective;
        }
        if let Some(tag) = &rule.robots_tag {
            let effects = self.plan.effects();
            effects.robots_tags.push(tag.clone());
            effects.selective_headers |= rule.selective;
        }
    }

    fn robots(&mut self, now: Moment) -> ControlFlow<Ruling> {
        let visit = self.visit;
        let section = visit.robots.map(|robots| robots.for_agent(&visit.agent, &visit.words));
        let Some(section) = section.filter(|section| !section.is_empty() && visit.request.reads())
        else {
            self.trace.note("robots.txt", || match section {
                _ if !visit.request.reads() => "binds only GET and HEAD",
                None if visit.agent.class.crawls() => "no copy, so nothing is enforced",
                _ => "no group binds this client",
            });
            return Continue(());
        };
        let ruling = section.ruling(&visit.path);
        self.trace.note("robots.txt", || {
            let line =
                ruling.map_or("no line matches".to_owned(), |ruling| ruling.line.to_string());
            format!("group `{}`, {line}", section.name.unwrap_or("*"))
        });
        match ruling {
            Some(ruling) if !ruling.allows => {
                Break((Outcome::Block, Reason::Robots(ruling.line.clone())))
            }
            _ => self.pace(section, now),
        }
    }

    fn pace(&mut self, section: Section<'a>, now: Moment) -> ControlFlow<Ruling> {
        let (visit, agent) = (self.visit, &self.visit.agent);
        // A forgotten line for `*` must not cost the site its ranking.
        let lenient = section.name.is_none() && agent.class.affects_ranking();
        if let Some((wait, line)) = section.closed_for(now).filter(|_| !lenient) {
            return Break((Outcome::Limit(wait), Reason::Robots(line.clone())));
        }
        let Some((interval, line)) = section.interval(now) else { return Continue(()) };
        if (lenient && agent.has(Quirk::IgnoresDelay)) || is_page_furniture(visit) {
            self.trace.note("pace", || format!("{line} does not apply to this request"));
            return Continue(());
        }
        let interval = if lenient { interval.min(LONGEST_STAR_DELAY) } else { interval };
        self.trace.note("pace", || format!("{line}; one request in {interval:?}"));
        // A catalogued crawler goes by that name; another by the name that binds it.
        let catalogued = agent.entry.map(|entry| entry.name.as_str());
        let name = catalogued.or(section.name).or(agent.name.as_deref()).unwrap_or_default();
        let quota = Quota::new(interval, visit.site.robots_burst);
        self.plan
            .charge(Budget::of_crawler(visit.site.scope, name, quota, visit), Cause::Robots(line));
        Continue(())
    }
}

/// Stylesheets, scripts and fonts, which a crawler needs in order to render the page it paid for.
fn is_page_furniture(visit: &Visit) -> bool {
    let extension = visit.request.path().rsplit_once('.').map_or("", |(_, extension)| extension);
    UNCHARGED_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}
