//! An audience over weeks: visits from a real log or made-up ones, by day and night.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::rc::Rc;

use super::chance::{any, between, chance, often, spread, word};
use super::clients::{Client, HOST, Purpose, Request};
use super::clock::{DAY, HOUR, now, sleep};
use super::people::GOOGLEBOT;
use super::score::Figure;
use super::site::is_file;
use super::world::{World, part_of_page};
use crate::engine::shield::arrival::Privilege;

/// The real log's rate.
const REQUESTS_A_DAY: f64 = 2_900.0;
/// An afternoon has this much more than the mean, and a night this much less.
const DAILY_SWING: f64 = 0.7;
const WEEKEND: f64 = 0.6;
const RETURNING: f64 = 0.25;
const REMEMBERED_PEOPLE: usize = 2_000;
const RELEASE_INTERVAL: f64 = 28.0 * DAY;

struct View {
    target: String,
    referer_host: String,
    parts: Vec<String>,
}

/// What one client asks for within an hour.
struct Visit {
    /// Tells apart programs of one name.
    address: String,
    agent: String,
    views: Vec<View>,
}

impl Visit {
    fn is_program(&self) -> bool {
        let agent = self.agent.to_lowercase();
        let marks = ["bot", "spider", "crawl", "slurp", "feed", "http", "@"];
        !agent.starts_with("mozilla/") || marks.iter().any(|mark| agent.contains(mark))
    }
}

#[derive(Clone)]
pub struct Audience {
    /// In the combined format. Without one, visits are made up.
    pub log: Option<Rc<str>>,
    /// Times the real log's rate.
    pub scale: f64,
    /// It grows by this factor at the onset, for good.
    pub growth: f64,
}

impl Audience {
    pub fn start(&self, world: &Rc<World>) {
        let visits = self.log.as_deref().map_or_else(|| made_up(world), logged);
        let views = visits.iter().flat_map(|visit| &visit.views);
        let requests: usize = views.map(|view| 1 + view.parts.len()).sum();
        let rate = self.scale * REQUESTS_A_DAY / DAY * visits.len() as f64 / requests as f64;
        let mut programs = BTreeMap::new();
        let with_client = |visit: Visit| {
            let new = || {
                let is_google = visit.agent.contains("Googlebot");
                let privilege = if is_google { Privilege::Known } else { Privilege::None };
                Rc::new(Client { privilege, ..world.audience.program(&visit.agent) })
            };
            let name = (visit.address.clone(), visit.agent.clone());
            let program =
                visit.is_program().then(|| programs.entry(name).or_insert_with(new).clone());
            (Rc::new(visit), program)
        };
        let visits: Vec<_> = visits.into_iter().map(with_client).collect();
        let (growth, peak) = (self.growth, 1.0 + DAILY_SWING);
        let mut people: Vec<Client> = Vec::new();
        world.repeat(0.0, rate * growth * peak, move |world| {
            let (visit, program) = any(&visits);
            let grown = if now() < world.setting.calm { 1.0 / growth } else { 1.0 };
            if !chance(grown * if program.is_some() { 1.0 } else { liveliness() } / peak) {
                return;
            }
            if let Some(program) = program {
                return world.spawn(async move |world| fetch(world, &program, &visit).await);
            }
            let is_returning = !people.is_empty() && chance(RETURNING);
            if !is_returning {
                let person =
                    Client { agent: visit.agent.as_str().into(), ..world.audience.browser() };
                people.truncate(REMEMBERED_PEOPLE);
                people.push(person);
            }
            let index = fastrand::usize(..people.len());
            if !is_returning {
                let last = people.len() - 1;
                people.swap(index, last);
            }
            let person = world.welcome(updated(&people[index]));
            let figure = if is_returning { Figure::Regulars } else { Figure::Newcomers };
            world.spawn(async move |world| read(world, figure, &person, &visit).await);
        });
    }
}

/// How many people are about, as a share of a weekday's mean.
fn liveliness() -> f64 {
    let is_weekend = now() / DAY % 7.0 >= 5.0;
    let by_hour = 1.0 + DAILY_SWING * (TAU * (now() - 15.0 * HOUR) / DAY).cos();
    by_hour * if is_weekend { WEEKEND } else { 1.0 }
}

/// The person with today's version of their browser. A release reaches everyone within a week.
fn updated(person: &Client) -> Client {
    let lag = f64::from(person.address.octets()[3]) / 255.0 * 7.0 * DAY;
    let releases = ((now() - lag - 2.0 * DAY) / RELEASE_INTERVAL + 1.0) as u32;
    let agent = ["Chrome/", "Firefox/"].iter().find_map(|name| {
        let (before, after) = person.agent.split_once(name)?;
        let (major, rest) = after.split_once('.')?;
        Some(format!("{before}{name}{}.{rest}", major.parse::<u32>().ok()? + releases).into())
    });
    Client { agent: agent.unwrap_or_else(|| person.agent.clone()), ..person.clone() }
}

async fn read(world: &Rc<World>, figure: Figure, person: &Client, visit: &Visit) {
    for View { target, referer_host, parts } in &visit.views {
        if is_file(target) {
            let request = Request { referer_host, ..part_of_page(target) };
            world.call(Some(figure), person, request).await;
        } else if world.view(Some(figure), person, (target, referer_host), parts).await {
            sleep(15.0 * spread(1.0)).await;
        } else {
            return;
        }
    }
}

/// A crawler asks for one page right after another. Many feed readers come each quarter of an hour.
async fn fetch(world: &Rc<World>, program: &Client, visit: &Visit) {
    if visit.views[0].target.contains("flav=") && chance(0.3) {
        sleep(HOUR / 4.0 - now() % (HOUR / 4.0) + between(0.0, 60.0)).await;
    }
    for view in &visit.views {
        for target in [&view.target].into_iter().chain(&view.parts) {
            let request = Request::get(target, Purpose::Call, "");
            world.call(Some(Figure::Services), program, request).await;
            sleep(between(0.0, 1.0)).await;
        }
    }
}

/// The log's times are good only to the hour, and its networks are not the real ones.
fn logged(log: &str) -> Vec<Visit> {
    let mut visits = BTreeMap::new();
    for line in log.lines() {
        let fields: Vec<_> = line.split('"').collect();
        let [start, request, _, referer, _, agent, _] = fields[..] else { continue };
        let (address, time) = start.split_once(" - - [").unwrap();
        let target = request.split(' ').nth(1).unwrap().to_owned();
        let host = referer.split('/').nth(2).unwrap_or_default();
        let referer_host = if host.ends_with("semicomplete.com") { HOST } else { host }.into();
        let new = || Visit { address: address.into(), agent: agent.into(), views: Vec::new() };
        let views = &mut visits.entry((address, agent, &time[..14])).or_insert_with(new).views;
        match views.last_mut() {
            Some(page) if is_file(&target) && !is_file(&page.target) => page.parts.push(target),
            _ => views.push(View { target, referer_host, parts: Vec::new() }),
        }
    }
    assert!(visits.len() > 1_000, "the log has only {} visits", visits.len());
    visits.into_values().collect()
}

/// As in the real log, over half of the requests are for files, and a quarter are programs'.
fn made_up(world: &World) -> Vec<Visit> {
    let view = |target, from: &str, parts| View { target, referer_host: from.into(), parts };
    let program = |agent: &str, addresses: u8, views| Visit {
        address: fastrand::u8(..addresses).to_string(),
        agent: agent.into(),
        views,
    };
    let visit = |_| match fastrand::u8(..100) {
        ..25 => {
            let feed = often(&["/blog/tags/puppet?flav=rss20", "/?flav=rss20", "/?flav=atom"]);
            let agent = often(&["FreshRSS/1.27.0", "Tiny Tiny RSS/25.1", "Feedbin feed-id:7"]);
            program(agent, 10, vec![view(feed.into(), "", Vec::new())])
        }
        25..40 => {
            let agent = often(&[GOOGLEBOT, "archive.org_bot", "Baiduspider/2.0", "YandexBot/3.0"]);
            let page = |_| view(world.setting.site.page(chance(0.5)), "", Vec::new());
            program(agent, 3, (0..often(&[1, 1, 2, 3, 5, 10, 40])).map(page).collect())
        }
        _ => {
            let files = ["/reset.css", "/style.css", "/images/banner.png", "/favicon.ico"];
            let mut parts = files.map(String::from).to_vec();
            if chance(0.03) {
                parts.extend((0..40).map(|_| format!("/presentations/images/{}.png", word())));
            }
            let mut views =
                vec![view(world.server.wanted(), often(&world.audience.referers), parts)];
            while chance(0.3) {
                views.push(view(world.server.wanted(), HOST, Vec::new()));
            }
            Visit {
                address: String::new(),
                agent: often(&world.audience.browsers).to_string(),
                views,
            }
        }
    };
    (0..3_000).map(visit).collect()
}
