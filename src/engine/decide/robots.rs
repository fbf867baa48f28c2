//! Holding a client to robots.txt.

use std::ops::ControlFlow::{self, Break, Continue};
use std::time::Duration;

use super::effects::PageCharge;
use super::plan::Cause;
use super::steps::Judge;
use super::{Reason, Ruling};
use crate::engine::agent::Quirk;
use crate::engine::limit::Quota;
use crate::engine::robots::{Author, Line, Section};
use crate::engine::visit::Visit;

/// The most that a `*` group delays a search engine.
const MAX_STAR_DELAY: Duration = Duration::from_secs(30);
/// The pace on a profile's routes for a client that is not known to crawl: enough for the searches of
/// a metasearch engine's users, and a fraction of one worker for the site.
const ROUTE_INTERVAL: Duration = Duration::from_secs(2);
const ROUTE_BURST: u32 = 20;
const UNCHARGED_EXTENSIONS: [&str; 8] = ["css", "js", "mjs", "woff", "woff2", "ttf", "otf", "eot"];

impl<'a> Judge<'a, '_> {
    pub(super) fn robots(&mut self) -> ControlFlow<Ruling> {
        let visit = self.visit;
        let section = visit.robots.map(|robots| robots.for_agent(&visit.agent, &visit.words));
        let Some(section) = section.filter(|section| !section.is_empty()) else {
            self.trace.note("robots.txt", || match section {
                None if visit.agent.class.crawls() => "no copy, so nothing is enforced",
                _ => "no group binds this client",
            });
            return Continue(());
        };
        if !visit.request.reads() {
            self.trace.note("robots.txt", || "its paths and hours bind only GET and HEAD");
            return if visit.agent.class.crawls() { self.pace(section) } else { Continue(()) };
        }
        let lines = section.up_to(visit.last_author());
        // The site's own refusal comes first, since the profile's lines may repeat it.
        let own = lines.up_to(Author::App).ruling(&visit.path);
        let is_profiles = visit.site.app.is_some() && own.is_none_or(|own| own.allows);
        let mut ruling = if is_profiles { lines.ruling(&visit.path) } else { own };
        self.trace.note("robots.txt", || {
            let line =
                ruling.map_or("no line matches".to_owned(), |ruling| ruling.line.to_string());
            format!("group `{}`, {line}", section.name.unwrap_or("*"))
        });
        if is_profiles
            && !visit.is_known_crawler()
            && let Some(route) = ruling.take_if(|ruling| !ruling.allows)
        {
            self.pace_route(route.line);
        }
        match ruling {
            // The client chooses `Accept`, so the site's answer has the last word.
            Some(ruling) if !ruling.allows && section.name.is_none() && visit.may_federate() => {
                self.trace.note("fediverse", || "only a fediverse document will be served");
                self.plan.effects().unless_fediverse = Some(ruling.line.clone());
                self.pace(section)
            }
            Some(ruling) if !ruling.allows => {
                Break(Ruling::block(Reason::Robots(ruling.line.clone())))
            }
            _ => match section.refused_use(visit.agent.class, &visit.path) {
                Some(line) => {
                    self.trace.note("signal", || format!("{line} refuses this class's purpose"));
                    Break(Ruling::block(Reason::Robots(line.clone())))
                }
                None => self.pace(section),
            },
        }
    }

    /// The owner did not write this line, so it refuses nobody on a guess.
    fn pace_route(&mut self, line: &'a Line) {
        let visit = self.visit;
        self.trace.note("app", || {
            format!("not a catalogued crawler, so it gets one such request in {ROUTE_INTERVAL:?}")
        });
        let name = visit.agent.name.as_deref().unwrap_or_default();
        // Another scope than that of robots.txt's own pace.
        let budget =
            visit.crawler_budget(!visit.site.scope, name, Quota::new(ROUTE_INTERVAL, ROUTE_BURST));
        self.plan.charge_with_network(budget, visit, Cause::Route(line));
    }

    fn pace(&mut self, section: Section<'a>) -> ControlFlow<Ruling> {
        let (visit, agent) = (self.visit, &self.visit.agent);
        // A forgotten line for `*` must not cost the site its ranking.
        let lenient = section.name.is_none() && agent.class.affects_ranking();
        if let Some((wait, line)) =
            section.closed_for(visit.time_of_day).filter(|_| !lenient && visit.request.reads())
        {
            return Break(Ruling::limit(wait, Reason::Robots(line.clone())));
        }
        let Some((interval, line)) = section.interval(visit.time_of_day) else {
            return Continue(());
        };
        if lenient && agent.has(Quirk::IgnoresDelay) {
            self.trace.note("pace", || format!("{line} does not apply to this request"));
            return Continue(());
        }
        let interval = if lenient { interval.min(MAX_STAR_DELAY) } else { interval };
        // A catalogued crawler goes by that name; another by the name that binds it.
        let catalogued = agent.entry.map(|entry| entry.name.as_str());
        let name = catalogued.or(section.name).or(agent.name.as_deref()).unwrap_or_default();
        let quota = Quota::new(interval, visit.site.robots_burst);
        let own = visit.crawler_budget(visit.site.scope, name, quota);
        // A name that robots.txt lists is not the client's invention.
        let network = visit.network_budget(&own).filter(|_| section.name.is_none());
        let budgets = network.into_iter().chain([own]);
        if names_render_asset(visit) {
            self.trace
                .note("pace", || format!("{line} applies only if this turns out to be a page"));
            self.plan.effects().page_charge =
                Some(PageCharge { budgets: budgets.collect(), line: line.clone() });
        } else {
            self.trace.note("pace", || format!("{line}; one request in {interval:?}"));
            budgets.for_each(|budget| self.plan.charge(budget, Cause::Robots(line)));
        }
        Continue(())
    }
}

/// Stylesheets, scripts and fonts, which a crawler needs in order to render a page that it was given.
fn names_render_asset(visit: &Visit) -> bool {
    let extension = visit.request.path().rsplit_once('.').map_or("", |(_, extension)| extension);
    visit.request.reads()
        && UNCHARGED_EXTENSIONS.iter().any(|known| known.eq_ignore_ascii_case(extension))
}
