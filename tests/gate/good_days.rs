//! The shield under its defaults, from outside: odd days on which it must do nothing, and swarms
//! under which the site's own visitors must still be served.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Path, Request};
use axum::response::Html;
use fastrand::Rng;
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, sleep_until, timeout};

use crate::support::audience::*;
use crate::support::browsing::{EASY_WORK, Load, PATIENCE, Skill, Visitor};
use crate::support::*;

/// Seconds of usual traffic before anything happens, which outlast the shield's warming up.
const CALM: f64 = 7.0;
const END: f64 = 15.0;

/// They go on working after their client has left.
#[derive(Clone)]
struct Workers(Arc<Semaphore>, Duration);

impl Workers {
    fn new(count: usize, milliseconds: u64) -> Self {
        Self(Arc::new(Semaphore::new(count)), Duration::from_millis(milliseconds))
    }

    async fn page(self) -> &'static str {
        let work = tokio::spawn(async move {
            let _worker = self.0.acquire().await.unwrap();
            sleep(self.1).await;
        });
        work.await.unwrap();
        "<link rel='stylesheet' href='https://cdn.example/site.css'><p>The page"
    }

    fn site(self) -> Router {
        Router::new().fallback(async move |request: Request| {
            to_bytes(request.into_body(), usize::MAX).await.unwrap();
            Html(self.page().await)
        })
    }
}

/// A gate that has just started before a site.
struct Day {
    gate: Sidecar,
    admin: SocketAddr,
    start: Instant,
}

impl Day {
    async fn of(site: Router) -> Self {
        let site = serve(site.route("/robots.txt", axum::routing::get(PRIVATE))).await;
        let gate = Sidecar::before(site, &format!("admin.listen = '127.0.0.1:0'\n{EASY_WORK}"));
        let admin = || announced(&gate.folder, "dashboard on ");
        eventually("the dashboard listens", async || admin().is_some()).await;
        Self { admin: admin().unwrap(), gate, start: Instant::now() }
    }

    async fn until(&self, seconds: f64) {
        sleep_until((self.start + Duration::from_secs_f64(seconds)).into()).await;
    }

    async fn play(&self, visits: Vec<Visit>) -> Vec<Load> {
        play(self.gate.address, self.start, &visits).await
    }

    /// Three readers a second, but for a lull after the calm, in which no answer shows the site to be well.
    async fn usual(&self) -> Vec<Load> {
        let mut visits = readers(3.0, 0.0..END, |random| format!("/posts/{}", popular(random, 30)));
        visits.retain(|visit| !(CALM - 0.5..CALM + 2.0).contains(&visit.at));
        self.play(visits).await
    }

    /// The usual readers notice nothing of the event, and the owner is told of no siege.
    async fn stays_good<T>(&self, event: impl Future<Output = T>) -> T {
        let watch = async {
            self.until(CALM).await;
            while self.start.elapsed().as_secs_f64() < END {
                let metrics = get(CURL, "/metrics").with("host", "localhost").via(self.admin).await;
                let mut lines = metrics.text.lines();
                let siege = lines.find(|line| line.starts_with("crawlgate_shield_siege")).unwrap();
                assert!(siege.ends_with(" 0"), "{siege}\n{}", self.gate.log());
                sleep(Duration::from_millis(250)).await;
            }
        };
        let (usual, outcome, ()) = tokio::join!(self.usual(), event, watch);
        assert_undisturbed(&usual);
        assert!(!self.gate.log().contains("siege"), "{}", self.gate.log());
        outcome
    }
}

/// One person opens these at once.
fn tabs(at: f64, targets: impl Iterator<Item = String>) -> Vec<Visit> {
    let visitor = Arc::new(person(&mut Rng::with_seed(1)));
    let referer = Some("/posts/0".to_owned());
    targets
        .map(|target| Visit { at, visitor: visitor.clone(), target, referer: referer.clone() })
        .collect()
}

/// Sixty new pages a second, each from a new address.
fn crawl(client: impl Fn(&mut Rng) -> Visitor) -> Vec<Visit> {
    let random = &mut Rng::with_seed(2);
    let times = arrivals(random, 60.0, CALM..END).into_iter().enumerate();
    let visit = |(n, at)| Visit {
        at,
        visitor: client(random).into(),
        target: format!("/history/{n}"),
        referer: None,
    };
    times.map(visit).collect()
}

#[tokio::test]
async fn a_popular_post_whose_files_come_from_a_cdn_is_served_to_all() {
    let day = Day::of(Workers::new(8, 100).site()).await;
    let crowd = readers(30.0, CALM..END, |_| "/posts/popular".to_owned());
    assert_undisturbed(&day.stays_good(day.play(crowd)).await);
}

#[tokio::test]
async fn twelve_tabs_of_a_route_that_hangs_leave_the_other_pages_served() {
    let workers = Workers::new(4, 100);
    let site = workers.clone().site();
    let report = axum::routing::get(async move |Path(id): Path<u32>| {
        if id >= 100 {
            std::future::pending::<()>().await;
        }
        Html(workers.page().await)
    });
    let day = Day::of(site.route("/reports/{id}", report)).await;
    let working = readers(2.0, 1.0..CALM - 1.0, |random| format!("/reports/{}", random.u32(..100)));
    let hanging = tabs(CALM, (100..112).map(|n| format!("/reports/{n}")));
    let (working, hanging) = tokio::join!(day.play(working), day.stays_good(day.play(hanging)));
    assert_undisturbed(&working);
    assert!(hanging.iter().all(|tab| tab.wait.is_none()));
}

#[tokio::test]
async fn eight_slow_uploads_are_no_siege() {
    const PIECES: usize = 24;
    static PIECE: [u8; 20_000] = [0; _];
    let day = Day::of(Workers::new(4, 50).site()).await;
    let upload = async |at, pause| {
        day.until(at).await;
        let photo = stream::iter(0..PIECES).then(move |_| async move {
            sleep(Duration::from_millis(pause)).await;
            Ok::<_, Infallible>(&PIECE[..])
        });
        let ask = fetch("/media").method("POST").with("content-type", "image/jpeg");
        let ask = ask.with("content-length", &(PIECES * PIECE.len()).to_string());
        ask.body(Body::from_stream(photo)).from("24.1.2.4").via(day.gate.address).await.status
    };
    // Quick ones have shown the gate what an upload takes.
    let quick = (1..5).map(|second| upload(f64::from(second), 5));
    let slow = (0..8).map(|_| upload(CALM, 250));
    assert_eq!(day.stays_good(join_all(quick.chain(slow))).await, [200; 12]);
}

#[tokio::test]
async fn a_person_who_opens_21_disallowed_pages_at_once_is_not_challenged() {
    let day = Day::of(Workers::new(4, 20).site()).await;
    let tabs = day.stays_good(day.play(tabs(CALM, (0..21).map(|n| format!("/private/{n}"))))).await;
    assert_undisturbed(&tabs);
    assert!(!tabs.iter().any(|tab| tab.was_challenged));
}

#[tokio::test]
async fn a_site_that_sends_its_head_first_and_then_works_is_protected() {
    let workers = Workers::new(2, 200);
    let day = Day::of(Router::new().fallback(async move || {
        let page =
            stream::once(std::future::ready("<!doctype html>")).chain(stream::once(workers.page()));
        Html(Body::from_stream(page.map(Ok::<_, Infallible>)))
    }))
    .await;
    let (people, _) =
        tokio::join!(day.usual(), day.play(crawl(|random| bot(random, Skill::Fetches))));
    let served = people.iter().filter(|load| load.wait.is_some()).count();
    assert!(served * 100 >= people.len() * 95, "{served} of {} were served", people.len());
}

#[tokio::test]
async fn webhooks_arrive_while_python_tools_crawl() {
    let day = Day::of(Workers::new(2, 200).site()).await;
    let tool = |random: &mut Rng| {
        let agents =
            ["python-requests/2.32.3", "python-httpx/0.28.1", "Python/3.12 aiohttp/3.11.11"];
        let headers = [("user-agent", random.choice(agents).unwrap()), ("accept", "*/*")];
        let headers = headers.map(|(name, value)| (name, value.to_owned()));
        Visitor::new(bot_address(random), Skill::Fetches, headers.into())
    };
    // The gate has seen none before the crawl, and none is sent twice.
    let webhook = async |n: u8| {
        day.until(CALM + 3.0 + f64::from(n) / 3.0).await;
        let ask = get("Stripe/1.0 (+https://stripe.com/docs/webhooks)", "/webhooks/payments");
        let ask = ask.method("POST").with("content-type", "application/json").body("{}");
        let reply = timeout(PATIENCE, ask.from(&format!("54.187.{n}.2")).via(day.gate.address));
        reply.await.ok().map(|reply| reply.status)
    };
    let (webhooks, _, _) =
        tokio::join!(join_all((0..12).map(webhook)), day.usual(), day.play(crawl(tool)));
    assert_eq!(webhooks, [Some(200); 12]);
}
