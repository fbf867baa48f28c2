//! Real visitors: a site's steady traffic, and the crowds that come on top of it.

use std::cell::RefCell;
use std::net::Ipv4Addr;
use std::rc::Rc;

use futures_util::future::join_all;

use super::chance::{any, between, chance, often};
use super::clients::{Client, HOST, Purpose, Request, browsers};
use super::clock::{now, sleep};
use super::score::Figure;
use super::world::{World, part_of_page};
use crate::engine::shield::arrival::Privilege;

pub const PARTS: [&str; 3] = ["/static/site.css", "/static/logo.png", "/api/notices"];
pub const GOOGLEBOT: &str =
    "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";
const SERVICES: [(&str, &str, &str); 5] = [
    ("git/2.47.1", "", "/team/repo1.git/info/refs?service=git-upload-pack"),
    ("FreshRSS/1.27.0 (Linux; https://freshrss.org)", "", "/team/repo1.atom"),
    ("python-requests/2.32.4", "", "/api/v1/repos/team/repo1/releases"),
    ("GitHub-Hookshot/044aadd", "POST", "/api/hooks/build"),
    ("Uptime-Kuma/2.0.2", "", "/"),
];
const CROWD: Option<Figure> = Some(Figure::Crowd);

/// The regulars, and the newcomers that are counted.
pub type Visitors = Rc<RefCell<Vec<Rc<Client>>>>;

/// At a `pace` of 1 there are 20 regulars, and 5 newcomers and 6.5 calls a second.
pub fn start_steady(world: &Rc<World>, pace: f64, visitors: Visitors) {
    let regulars = (0..(20.0 * pace).round() as usize).map(|_| start_regular(world));
    visitors.borrow_mut().extend(regulars);
    world.repeat(0.0, 5.0 * pace, move |world| {
        let client = Rc::new(person(world));
        visitors.borrow_mut().extend(client.is_counted.then(|| client.clone()));
        world.spawn(async move |world| browse(world, Figure::Newcomers, &client).await);
    });
    for (agent, method, target) in SERVICES {
        let client = world.audience.program(agent);
        world.repeat(0.0, pace, move |world| {
            call(world, Figure::Services, client.clone(), method, target.into());
        });
    }
    world.repeat(0.0, pace / 2.0, |world| {
        let (git, method, target) = SERVICES[0];
        call(world, Figure::Services, world.audience.program(git), method, target.into());
    });
    let google = Client::new(Ipv4Addr::new(192, 0, 2, 7), GOOGLEBOT.into());
    world.repeat(0.0, pace, move |world| {
        let google = Client { privilege: Privilege::Known, ..google.clone() };
        call(world, Figure::Services, google, "", world.setting.site.page(false));
    });
}

/// Reads on and on, and has the site's files in its cache.
fn start_regular(world: &Rc<World>) -> Rc<Client> {
    let regular = Rc::new(world.counted(world.audience.browser()));
    let client = regular.clone();
    world.spawn(async move |world| {
        let mut from = "";
        sleep(between(0.0, 3.0)).await;
        while world.is_running() {
            let page = (&*world.server.wanted(), from);
            world.view(Some(Figure::Regulars), &client, page, &PARTS[2..]).await;
            from = HOST;
            sleep(between(2.0, 6.0)).await;
        }
    });
    regular
}

fn person(world: &World) -> Client {
    world.welcome(world.audience.browser())
}

/// Most leave after one page.
async fn browse(world: &Rc<World>, figure: Figure, client: &Client) {
    let mut from = often(&world.audience.referers);
    while world.is_running()
        && world.view(Some(figure), client, (&world.server.wanted(), from), &PARTS).await
        && chance(0.35)
    {
        from = HOST;
        sleep(between(2.0, 6.0)).await;
    }
}

fn call(world: &Rc<World>, figure: Figure, client: Client, method: &'static str, target: String) {
    world.spawn(async move |world| {
        let request = Request { method, ..Request::get(&target, Purpose::Call, "") };
        world.call(Some(figure), &client, request).await;
    });
}

/// What each arrival of a crowd is.
#[derive(Clone, Copy, Debug)]
pub enum Act {
    Reader,
    /// All have one address and one browser.
    Pupil,
    /// Wants a costly page of its own.
    Buyer,
    /// Follows one link from a news site, and is no part of the usual audience.
    Fan,
    /// A fediverse server that fetches that link.
    Preview,
    App,
    /// A payment service that has never called before.
    Webhook,
    /// A page with 40 costly thumbnails.
    Gallery,
    /// The site takes four times as long from now on, and a visitor opens a long poll.
    SlowPoll,
    /// Twelve searches at once, which soon stop answering.
    DeadSearch,
    /// 200 runners fetch at once, and none tries again.
    Build,
    /// Reads a page, and opens 21 costly ones at once.
    Tabs,
    /// Reads a page, and sends 8 photos at once over a slow line.
    Uploads {
        is_signed_in: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum Crowd {
    /// Arrivals, in capacities of the site.
    Of(f64, Act),
    Once(Act),
}

impl Crowd {
    pub fn start(self, world: &Rc<World>, visitors: Visitors) {
        let (Self::Of(_, act) | Self::Once(act)) = self;
        let context = Rc::new((world.setting.site.page(true), visitors));
        let arrive = move |world: &Rc<World>| {
            let context = context.clone();
            world.spawn(async move |world| act.play(world, &context.0, &context.1).await);
        };
        match self {
            Self::Of(load, _) => {
                world.repeat(world.setting.calm, load * world.setting.site.capacity(), arrive);
            }
            Self::Once(_) => world.spawn(async move |world| {
                sleep(world.scored.start + between(0.1, 1.0)).await;
                arrive(world);
            }),
        }
    }
}

impl Act {
    async fn play(self, world: &Rc<World>, post: &str, visitors: &Visitors) {
        let (site, number) = (world.setting.site, fastrand::u32(..1_000_000));
        let program = |agent: &str, method, target| {
            call(world, Figure::Crowd, world.audience.program(agent), method, target);
        };
        match self {
            Self::Reader => browse(world, Figure::Crowd, &person(world)).await,
            Self::Pupil => {
                let (address, agent) = (Ipv4Addr::new(203, 0, 113, 50), browsers().swap_remove(0));
                browse(world, Figure::Crowd, &Client { address, agent, ..person(world) }).await;
            }
            Self::Buyer => {
                world.view(CROWD, &person(world), (&site.page(true), "mail.example"), &PARTS).await;
            }
            Self::Fan => {
                let (language, agent) = ("en-GB,en;q=0.9", any(&world.audience.browsers));
                let fan = Client { language, agent, ..person(world) };
                world.view(CROWD, &fan, (post, "news.example"), &PARTS).await;
            }
            Self::Preview => {
                let agent = format!("http.rb/5.2.0 (Mastodon/4.4.3; +https://m{number}.example/)");
                program(&agent, "", post.into());
            }
            Self::App => program("okhttp/4.12.0", "", format!("/api/report/{number}")),
            Self::Webhook => {
                program(
                    "Stripe/1.0 (+https://stripe.com/docs/webhooks)",
                    "POST",
                    "/api/pay".into(),
                );
            }
            Self::Gallery => {
                let thumbnail = |_| format!("/thumb/{}.png", fastrand::u32(..100_000));
                let thumbnails: Vec<_> = (0..40).map(thumbnail).collect();
                world.view(CROWD, &person(world), ("/", ""), &thumbnails).await;
            }
            Self::SlowPoll => {
                world.server.slowdown.set(4.0);
                let client = any(&visitors.borrow());
                world.call(CROWD, &client, part_of_page(&"/poll")).await;
            }
            Self::DeadSearch => {
                world.server.search_hangs.set(now() > world.setting.calm + 2.0);
                let client = &world.audience.browser();
                let search = async |_| {
                    world.load(client, &format!("/search?q={}", fastrand::f64()), "").await
                };
                join_all((0..12).map(search)).await;
            }
            Self::Build => {
                (0..200).for_each(|_| program("git/2.51.0", "POST", "/tool.git/report/".into()));
            }
            Self::Tabs => {
                let client = &person(world);
                world.view(CROWD, client, ("/", ""), &PARTS).await;
                sleep(between(2.0, 6.0)).await;
                let tab = async |_| {
                    world.view(CROWD, client, (&site.page(true), HOST), &PARTS[2..]).await
                };
                join_all((0..21).map(tab)).await;
            }
            Self::Uploads { is_signed_in } => {
                let privilege = if is_signed_in { Privilege::Trusted } else { Privilege::None };
                let editor = &Client { privilege, ..person(world) };
                world.view(CROWD, editor, ("/", ""), &PARTS).await;
                sleep(between(2.0, 6.0)).await;
                let photo = Request { method: "POST", ..part_of_page(&"/api/report/media") };
                let send =
                    |_| world.call(CROWD, editor, Request { upload: between(6.0, 14.0), ..photo });
                join_all((0..8).map(send)).await;
            }
        }
    }
}
