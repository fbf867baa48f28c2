//! Months in one process, whose time of day libfaketime sets. Its monotonic clock is the real one.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::routing::{any, post};
use futures_util::future::join_all;
use http::StatusCode;
use jiff::{SignedDuration, Timestamp};
use tokio::time::sleep;

use crate::setup::{Browser, network, recorded, sidecar_under, size};
use crate::support::siege::{small_site, swarm};
use crate::support::store::stands;
use crate::support::*;

const CONFIG: &str = "
admin.listen = '127.0.0.1:0'
shield.sessions = ['login']
log = { format = 'json', limit = '1/s' }
rule = [
    { name = 'long-ban', paths = ['/.env'], ban = '12h' },
    { name = 'short-ban', paths = ['/.git'], ban = '1s' },
    { name = 'hourly', paths = ['/hourly'], limit = '1/h' },
    { name = 'daily', paths = ['/daily'], limit = '12/d', burst = 12 },
    { name = 'members', paths = ['/members'], action = 'challenge', strength = 'cookie' },
]";
/// Of an unused sign-in, and of the history's totals, in days.
const SIGN_IN_LIFE: u32 = 14;
const HISTORY_LIFE: u32 = 90;

/// The gate's time of day, as an offset in a file.
struct Clock {
    folder: Folder,
    hours: Cell<u32>,
}

impl Clock {
    fn set(&self, hours: u32) {
        self.hours.set(hours);
        self.folder.write("next", format!("+{hours}h"));
        std::fs::rename(self.folder.path("next"), self.folder.path("offset")).unwrap();
        // The gate looks once a millisecond.
        std::thread::sleep(Duration::from_millis(2));
    }

    fn now(&self) -> Timestamp {
        Timestamp::now() + SignedDuration::from_hours(self.hours.get().into())
    }

    /// The command that puts a program on this clock.
    fn wrapper(&self) -> [String; 5] {
        let library = glob::glob("/usr/lib/*/faketime/libfaketimeMT.so.1").unwrap().next();
        let library = library.expect(".ci/install installs libfaketime").unwrap();
        [
            "env".to_owned(),
            format!("LD_PRELOAD={}", library.display()),
            format!("FAKETIME_TIMESTAMP_FILE={}", self.folder.path("offset").display()),
            "FAKETIME_NO_CACHE=1".to_owned(),
            "FAKETIME_DONT_FAKE_MONOTONIC=1".to_owned(),
        ]
    }
}

struct World {
    gate: Sidecar,
    clock: Clock,
    is_site_down: Arc<AtomicBool>,
    /// The webhook's posts. It fails each first, third and so on.
    posts: Arc<Mutex<Vec<String>>>,
    sent: Cell<u64>,
}

pub async fn with_a_clock_that_steps_back() {
    // Sixteen bits of minutes, and 32 of milliseconds, wrap within 50 days.
    let (days, stride, setback_days, crowd) = size((400, 1, 40, 3_000), (120, 4, 40, 100));
    let world = World::start().await;
    let (regular, absent) = (world.sign_in(1).await, world.sign_in(2).await);
    world.write_history().await;
    let (member, mut setbacks, mut sent_by) =
        (world.browser("192.0.2.3"), 0, vec![(0, world.sent.get())]);
    for day in (stride..=days).step_by(stride as usize) {
        world.clock.set(day * 24);
        if day % setback_days == stride || day == days {
            // Requests that the shield had in doubt are dated when that ends, which is a stride later.
            let since = |age: u32| {
                let old = sent_by.iter().rfind(|&&(then, _)| then + age < day);
                world.sent.get() - old.map_or(0, |(_, sent)| *sent)
            };
            let kept = since(HISTORY_LIFE - 2)..=since(HISTORY_LIFE + 2 + stride);
            eventually("the history has its days whole, and no older ones", async || {
                world.recorded().await.is_some_and(|count| kept.contains(&count))
            })
            .await;
        }
        // What was spent, earned or imposed the day before has run out.
        assert_eq!(world.statuses(CURL, &["/hourly"; 2], "192.0.2.4").await, [200, 429]);
        assert_eq!(world.statuses(CURL, &["/", "/.env", "/"], "192.0.2.5").await, [200, 403, 403]);
        assert_eq!(world.statuses(GPTBOT, &["/"; 4], "192.0.2.6").await, [200, 200, 200, 429]);
        earn_pass(&member).await;
        assert!(world.trusts(&regular).await, "a sign-in is lost on day {day}");
        assert!(day <= SIGN_IN_LIFE || !world.trusts(&absent).await, "it is back on day {day}");
        world.newcomers(day * crowd, crowd).await;
        if day % setback_days == 0 {
            world.set_back(&member, &regular).await;
            setbacks += 1;
        }
        world.write_history().await;
        sent_by.push((day, world.sent.get()));
    }

    // The clock is still an hour behind.
    let sieges = || world.gate.log().matches("a siege has begun").count();
    let (before, _swarm) = (sieges(), swarm(world.gate.address, page_load));
    eventually("a swarm is proven", async || sieges() > before).await;
    assert_eq!(member.open("/").await.status, 200);

    let peak = world.gate.server.memory("VmHWM");
    println!(
        "{days} days, {} newcomers and {setbacks} steps back of an hour: all kept to its time, peak {peak:.0} MB",
        days / stride * crowd
    );
    assert!(peak <= 128.0);
}

async fn earn_pass(browser: &Browser<'_>) {
    let challenge = browser.open("/members").await;
    assert_eq!(challenge.status, 429);
    assert_eq!(browser.follow(challenge.answer()).await.status, 200);
}

impl World {
    async fn start() -> Self {
        let (is_site_down, posts) = (Arc::<AtomicBool>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (is_down, taken) = (is_site_down.clone(), posts.clone());
        let webhook = post(async move |body: String| {
            let mut posts = taken.lock().unwrap();
            posts.push(body);
            [StatusCode::NO_CONTENT, StatusCode::BAD_GATEWAY][posts.len() % 2]
        });
        let outage = from_fn(move |request: Request, next: Next| {
            let is_down = is_down.load(Relaxed);
            async move {
                match is_down {
                    true => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
                    false => next.run(request).await,
                }
            }
        });
        let login = async || [("set-cookie", format!("login={:032x}", fastrand::u128(..)))];
        let site = small_site()
            .route("/robots.txt", any(format!("{PRIVATE}Crawl-delay: 3600")))
            .route("/login", any(login))
            .layer(outage);
        let webhook = serve(Router::new().route("/", webhook)).await;
        let config = format!("notify.url = 'http://{webhook}/'{CONFIG}");
        let clock = Clock { folder: Folder::with(&[]), hours: 0.into() };
        clock.set(0);
        let wrapper = clock.wrapper();
        let gate =
            sidecar_under(&wrapper.each_ref().map(String::as_str), serve(site).await, &config);
        let world = Self { gate, clock, is_site_down, posts, sent: 0.into() };
        eventually("it has robots.txt", async || {
            world.statuses(GPTBOT, &["/private/"], "192.0.2.6").await == [403]
        })
        .await;
        world
    }

    fn browser(&self, address: &str) -> Browser<'_> {
        Browser::new(&self.gate, address, &self.sent)
    }

    async fn recorded(&self) -> Option<u64> {
        recorded(&self.gate, &self.clock.wrapper().each_ref().map(String::as_str)).await
    }

    /// A day here is shorter than the second between two writes, but a question brings one about.
    async fn write_history(&self) {
        let admin = announced(&self.gate.folder, "dashboard on ").unwrap();
        let question = get(CURL, "/api/history?seconds=60").with("host", "localhost");
        assert_eq!(question.via(admin).await.status, 200);
    }

    async fn statuses(&self, agent: &str, targets: &[&str], address: &str) -> Vec<u16> {
        let mut statuses = Vec::new();
        for target in targets {
            statuses.push(self.browser(address).send(get(agent, target)).await.status);
        }
        statuses
    }

    async fn sign_in(&self, number: u8) -> String {
        let browser = self.browser(&format!("192.0.2.{number}"));
        browser.send(fetch("/login").method("POST")).await.cookie().to_owned()
    }

    async fn trusts(&self, cookie: &str) -> bool {
        self.sent.update(|sent| sent + 1);
        stands(&self.gate, fetch("/").with("cookie", cookie).from("192.0.2.99"), "trusted").await
    }

    /// Each leaves a debt, a record, and a sign-in or a ban. In the full run they outnumber every table.
    async fn newcomers(&self, first: u32, count: u32) {
        const CONNECTIONS: u32 = 4;
        let visit = async |offset: u32| {
            let mut client = Client::connect(self.gate.address).await;
            for n in (first + offset..first + count).step_by(CONNECTIONS as usize) {
                let steps: &[_] = match n % 10 {
                    0 => &[("/.env", 403), ("/", 403)],
                    _ => &[("/hourly", 200), ("/hourly", 429), ("/login", 200)],
                };
                for &(target, status) in steps {
                    let reply = client.send(get(CURL, target).method("POST").from(&network(n)));
                    assert_eq!(reply.await.status, status, "{target} from {}", network(n));
                    self.sent.update(|sent| sent + 1);
                }
            }
        };
        join_all((0..CONNECTIONS).map(visit)).await;
    }

    /// What should last does, and what should end within seconds does not take an hour.
    async fn set_back(&self, member: &Browser<'_>, sign_in: &str) {
        let told = |event: &str| {
            self.posts.lock().unwrap().iter().filter(|post| post.contains(event)).count()
        };
        let (alarms, ends) = (told("site_down"), told("site_back"));
        let read_until = async |what, holds: &dyn Fn() -> bool| {
            eventually(what, async || {
                member.open("/").await;
                sleep(Duration::from_millis(100)).await;
                holds()
            })
            .await
        };
        assert_eq!(self.statuses(CURL, &["/daily"; 11], "192.0.2.7").await, [200; 11]);
        self.is_site_down.store(true, Relaxed);
        read_until("an alarm is tried", &|| told("site_down") > alarms).await;
        assert_eq!(self.statuses(CURL, &["/.git"], "192.0.2.8").await, [403]);

        self.clock.set(self.clock.hours.get() - 1);

        read_until("the alarm is tried again", &|| told("site_down") == alarms + 2).await;
        self.is_site_down.store(false, Relaxed);
        read_until("its end is told", &|| told("site_back") == ends + 2).await;
        eventually("a ban ends", async || self.statuses(CURL, &["/"], "192.0.2.8").await == [200])
            .await;
        assert_eq!(self.statuses(CURL, &["/"], "192.0.2.5").await, [403]);
        assert_eq!(self.statuses(CURL, &["/daily"; 2], "192.0.2.7").await, [200, 429]);
        assert_eq!(self.statuses(CURL, &["/hourly"], "192.0.2.4").await, [429]);
        assert_eq!(self.statuses(GPTBOT, &["/", "/private/"], "192.0.2.6").await, [429, 403]);
        assert_eq!(member.open("/members").await.status, 200);
        earn_pass(&self.browser("192.0.2.9")).await;
        assert!(self.trusts(sign_in).await && self.trusts(&self.sign_in(10).await).await);

        // The log's throttle runs on, and its times are the system's.
        let (target, since) = (format!("/private/{}", self.clock.hours.get()), self.clock.now());
        let line = || self.gate.log().lines().find(|line| line.contains(&target)).map(String::from);
        eventually("a refusal is logged", async || {
            self.statuses(GPTBOT, &[&target], "192.0.2.6").await == [403] && line().is_some()
        })
        .await;
        let entry: serde_json::Value = serde_json::from_str(&line().unwrap()).unwrap();
        let time: Timestamp = entry["time"].as_str().unwrap().parse().unwrap();
        assert!(time.duration_since(since).abs() < SignedDuration::from_mins(10), "{entry}");
    }
}
