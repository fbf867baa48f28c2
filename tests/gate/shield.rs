//! The shield, through the layer, the sidecar and forward-auth. The engine's simulation has its outcomes.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::Request;
use axum::response::IntoResponse;
use axum::{Extension, Router};
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use crate::support::siege::{calm_start, small_site, swarm, until_refused};
use crate::support::*;

const SESSION: &str = "session=0123456789abcdef";

/// A site that holds `/held` until it is given a permit.
fn holding_site(seen: &Seen) -> (Router, Arc<Semaphore>) {
    let permits = Arc::new(Semaphore::new(0));
    let held = permits.clone();
    let app = Router::new().fallback(async move |request: Request| {
        match request.uri().path() {
            "/held" => held.acquire().await.unwrap().forget(),
            "/sign-in" => return [("set-cookie", format!("{SESSION}; Path=/"))].into_response(),
            "/account" => return Extension(crawlgate::SignedIn).into_response(),
            "/welcome" => {
                return (Extension(crawlgate::SignedIn), [("set-cookie", SESSION)]).into_response();
            }
            _ => {}
        }
        ().into_response()
    });
    (seen.watch(app), permits)
}

fn with_admin(site: SocketAddr, config: &str) -> (Sidecar, SocketAddr) {
    let config = format!("admin.listen = '127.0.0.1:0'\nrobots.file = 'robots.txt'\n{config}");
    let files = [("crawlgate.toml", &*Sidecar::config(site, &config)), ("robots.txt", "")];
    let gate = Sidecar::serve(Folder::with(&files));
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    (gate, admin)
}

async fn metrics(admin: SocketAddr) -> String {
    get(CURL, "/metrics").with("host", "localhost").via(admin).await.text
}

async fn gauge_is(admin: SocketAddr, name: &str, value: u32) {
    let is_it = |line: &str| {
        line.starts_with(&format!("crawlgate_shield_{name}{{"))
            && line.ends_with(&format!(" {value}"))
    };
    eventually(name, async || metrics(admin).await.lines().any(is_it)).await;
}

#[tokio::test]
async fn a_swarm_is_challenged_unseen_while_the_front_page_stays_open_and_the_log_marks_the_siege()
{
    let (gate, admin) = with_admin(serve(small_site()).await, "");
    calm_start(gate.address).await;
    let flood = swarm(gate.address, page_load);
    gauge_is(admin, "siege", 1).await;
    let challenge = until_refused(gate.address, page_load).await;
    assert_eq!(challenge.status, 307);
    let next = page_load(challenge.header("location")).with("cookie", challenge.cookie());
    let admitted = next.via(gate.address).await;
    let again = || page_load(admitted.header("location")).with("cookie", admitted.cookie());
    // The site may still be working off what it took before the swarm was noticed.
    let is_served = async || again().from("192.0.2.2").via(gate.address).await.status == 200;
    eventually("the pass opens the page", is_served).await;
    let front = page_load("/").from("192.0.2.3").via(gate.address).await;
    assert_eq!((front.status, front.cookie()), (200, ""));
    let series = ["wait_seconds_count{standing=\"new\"}", "crawlgate_site_response_seconds_sum"];
    assert_has(&metrics(admin).await, &series);

    drop(flood);
    // A siege outlasts the swarm's pauses.
    tokio::time::sleep(Duration::from_secs(25)).await;
    gate.logs("the siege has ended").await;
    assert_eq!(gate.log().matches("a siege has begun").count(), 1);
    assert_has(&gate.log(), &["[shield] a swarm: page loads beyond the usual"]);
    let report = gate.folder.crawlgate(&["report", "--html", "report.html"]).out;
    for text in [report, gate.folder.read("report.html")] {
        assert_has(&text, &["Each swarm's signature", "[[rule]]", "strength = \"redirect\""]);
    }
}

#[tokio::test]
async fn stalled_uploads_do_not_hold_every_place() {
    let (gate, admin) = with_admin(serve(site("")).await, "shield.concurrency = 2");
    let mut uploads = Vec::new();
    for _ in 0..2 {
        let mut upload = tokio::net::TcpStream::connect(gate.address).await.unwrap();
        let head = "POST /form HTTP/1.1\r\nHost: site.example\r\nContent-Length: 9\r\n\r\na";
        upload.write_all(head.as_bytes()).await.unwrap();
        uploads.push(upload);
    }
    gauge_is(admin, "in_flight", 2).await;
    assert_eq!(page_load("/").from("192.0.2.1").via(gate.address).await.status, 200);
    gauge_is(admin, "in_flight", 0).await;
}

#[tokio::test]
async fn a_swarm_of_programs_gets_429_with_the_measurement() {
    let (gate, _) = with_admin(serve(small_site()).await, "");
    let git = |target: &str| get("git/2.47.1", target);
    let _flood = swarm(gate.address, git);
    let refusal = until_refused(gate.address, git).await;
    assert_eq!((refusal.status, refusal.header("retry-after")), (429, "3"));
    assert_has(&refusal.text, &["Reason: [shield] a crawl: ", " workers"]);
}

#[tokio::test]
async fn observe_mode_reports_a_siege_and_holds_nobody_back() {
    let (gate, admin) =
        with_admin(serve(small_site()).await, "mode = 'observe'\nshield.concurrency = 1");
    calm_start(gate.address).await;
    let _flood = swarm(gate.address, page_load);
    gate.logs("a siege has begun").await;
    gauge_is(admin, "queue", 0).await;
    assert_eq!(page_load("/").from("192.0.2.3").via(gate.address).await.status, 200);
    assert!(!gate.log().contains("Z challenge "));
}

#[tokio::test]
async fn forward_auth_challenges_a_swarm_on_allowed_pages_by_its_rate() {
    let auth = free_address();
    let config = format!(
        "trusted_proxies = ['127.0.0.1']\nrobots.file = 'robots.txt'\n\
         forward_auth = {{ listen = '{auth}', proxy = 'caddy' }}"
    );
    let folder = Folder::with(&[("crawlgate.toml", &config), ("robots.txt", "")]);
    assert_has(&folder.crawlgate(&["check"]).out, &["shield: forward-auth sees no responses"]);
    let _gate = folder.daemon(BINARY, &["serve", "--offline"], auth);
    ends(async {
        for n in 0.. {
            let ask = page_load("/").with("x-forwarded-method", "GET");
            let ask = ask.with("x-forwarded-uri", &format!("/history/{n}"));
            match ask.from(&format!("11.{}.{}.1", n / 250 % 250, n % 250)).via(auth).await.status {
                204 => tokio::time::sleep(Duration::from_millis(2)).await,
                status => return assert_eq!(status, 307),
            }
        }
    })
    .await;
}

#[tokio::test]
async fn the_queue_serves_the_signed_in_first_and_forgets_who_has_left() {
    let seen = Seen::default();
    let (site, permits) = holding_site(&seen);
    let (gate, admin) =
        with_admin(serve(site).await, "shield = { concurrency = 1, sessions = ['session'] }");
    page_load("/sign-in").from("192.0.2.1").via(gate.address).await;
    let mut requests = JoinSet::new();
    requests.spawn(page_load("/held").from("192.0.2.2").via(gate.address));
    gauge_is(admin, "in_flight", 1).await;

    let mut leaver = tokio::net::TcpStream::connect(gate.address).await.unwrap();
    leaver.write_all(b"GET /left HTTP/1.1\r\nHost: site.example\r\n\r\n").await.unwrap();
    gauge_is(admin, "queue", 1).await;
    drop(leaver);
    gauge_is(admin, "queue", 0).await;

    let invented = page_load("/invented").with("cookie", "session=fedcba9876543210");
    requests.spawn(invented.from("192.0.2.3").via(gate.address));
    gauge_is(admin, "queue", 1).await;
    requests
        .spawn(page_load("/issued").with("cookie", SESSION).from("192.0.2.4").via(gate.address));
    gauge_is(admin, "queue", 2).await;
    permits.add_permits(1);
    assert!(requests.join_all().await.iter().all(|reply| reply.status == 200));
    assert_eq!(seen.all(), ["/sign-in", "/held", "/issued", "/invented"]);
}

#[tokio::test]
async fn in_the_layer_the_apps_word_puts_a_client_first() {
    let seen = Seen::default();
    let (site, permits) = holding_site(&seen);
    let gate = crawlgate::Gate::builder().offline().toml("shield.concurrency = 1").robots_txt("");
    let app = gate.build().unwrap().wrap(site);
    page_load("/account").from("192.0.2.1").to(&app).await;
    let mut marked = page_load("/marked").from("192.0.2.4");
    marked.request.extensions_mut().insert(crawlgate::SignedIn);
    // They are polled in this order, so each has its place before the next arrives.
    tokio::join!(
        biased;
        page_load("/held").from("192.0.2.2").to(&app),
        page_load("/stranger").from("192.0.2.3").to(&app),
        page_load("/remembered").from("192.0.2.1").to(&app),
        marked.to(&app),
        async { permits.add_permits(1) },
    );
    assert_eq!(seen.all().last().unwrap(), "/stranger");
}

#[tokio::test]
async fn the_apps_word_follows_the_session_cookie_to_another_address() {
    const OTHER: &str = "tracker=00112233445566778899aabb";
    let sent = format!("theme=solarized-dark; {OTHER}; {SESSION}");
    for (path, sent, sessions, is_no_proof) in [
        ("/account", &*sent, "", "theme=solarized-dark"),
        ("/account", &*sent, "", OTHER),
        ("/account", &*sent, "'session'", OTHER),
        ("/welcome", "", "", "session=fedcba9876543210"),
    ] {
        let seen = Seen::default();
        let (site, permits) = holding_site(&seen);
        let config = format!("shield = {{ concurrency = 1, sessions = [{sessions}] }}");
        let gate = crawlgate::Gate::builder().offline().toml(&config).robots_txt("");
        let app = gate.build().unwrap().wrap(site);
        page_load(path).with("cookie", sent).from("192.0.2.1").to(&app).await;
        tokio::join!(
            biased;
            page_load("/held").from("192.0.2.2").to(&app),
            page_load("/before").with("cookie", is_no_proof).from("192.0.2.3").to(&app),
            page_load("/moved").with("cookie", SESSION).from("198.51.100.1").to(&app),
            page_load("/after").with("cookie", is_no_proof).from("192.0.2.4").to(&app),
            async { permits.add_permits(1) },
        );
        assert_eq!(seen.all()[..3], [path, "/held", "/moved"], "{config}");
    }
}

#[tokio::test]
async fn a_request_that_waits_or_is_refused_takes_none_of_the_inner_services_capacity() {
    use tower::{ServiceBuilder, ServiceExt, limit::GlobalConcurrencyLimitLayer};

    let (site, permits) = holding_site(&Seen::default());
    let capacity = Arc::new(Semaphore::new(3));
    let gate = crawlgate::Gate::builder().offline().toml("shield.concurrency = 1");
    let gate = gate.robots_txt("User-agent: GPTBot\nDisallow: /").build().unwrap();
    let limit = GlobalConcurrencyLimitLayer::with_semaphore(capacity.clone());
    let stack = ServiceBuilder::new().layer(gate.layer().unwrap()).layer(limit).service(site);
    let status = async |ask: Ask| stack.clone().oneshot(ask.request).await.unwrap().status();
    let (held, waiting, ()) = tokio::join!(
        biased;
        status(page_load("/held").from("192.0.2.1")),
        status(page_load("/waiting").from("192.0.2.2")),
        async {
            let _rest = capacity.try_acquire_many(2).expect("only the one at the site holds a permit");
            assert_eq!(capacity.available_permits(), 0);
            assert_eq!(ends(status(get(GPTBOT, "/"))).await, 403);
            permits.add_permits(1);
        },
    );
    assert_eq!([held, waiting], [200, 200]);
}

#[tokio::test]
async fn a_page_load_whose_turn_does_not_come_gets_a_page_that_tries_again() {
    let (site, _permits) = holding_site(&Seen::default());
    let (gate, admin) = with_admin(serve(site).await, "shield.concurrency = 1");
    let _held = tokio::spawn(page_load("/held").from("192.0.2.2").via(gate.address));
    gauge_is(admin, "in_flight", 1).await;
    let busy = ends(page_load("/a?b").from("192.0.2.3").via(gate.address)).await;
    assert_eq!((busy.status, busy.header("retry-after")), (429, "3"));
    assert!(busy.header("refresh").starts_with("3; url=/a?b&"));
    assert_has(&busy.text, &["The site is busy"]);
    gate.logs("the site has room for 1 such").await;
}

#[tokio::test]
async fn a_rule_asks_a_pass_of_whatever_claims_to_be_a_browser() {
    let rule = "[[rule]]\nname = 'strict'\npass = false\naction = 'challenge'\nstrength = 'work'";
    let weak = gated("[[rule]]\nname = 'weak'\naction = 'challenge'", "");
    let weak = page_load("/").to(&weak).await.answer().to(&weak).await;
    let app = gated(&format!("challenge.difficulty = 4\n{rule}"), "");
    let pass = page_load("/").to(&app).await.answer().to(&app).await;
    for (cookie, status) in [("", 429), (weak.cookie(), 429), (pass.cookie(), 200)] {
        for ask in [
            page_load("/"),
            page_load("/").method("POST"),
            page_load("/").with("sec-fetch-dest", "image"),
            get(CHROME, "/a.css").with("accept", "*/*"),
            get(CHROME, "/").with("upgrade", "websocket"),
        ] {
            assert_eq!(ask.with("cookie", cookie).to(&app).await.status, status);
        }
    }
    assert_eq!(get(&CHROME.replace("141", "49"), "/").to(&app).await.status, 429);
    for agent in ["git/2.47.1", "Miniflux/2.2", CURL, GOOGLEBOT] {
        assert_eq!(get(agent, "/").to(&app).await.status, 200, "{agent}");
    }
}

#[tokio::test]
async fn the_demo_starts_a_swarm() {
    let folder = Folder::with(&[]);
    let command = folder.command(BINARY, &["demo", "--listen", "127.0.0.1:0"]);
    let demo = Sidecar::start(folder, command);
    assert_eq!(page_load("/swarm").method("POST").via(demo.address).await.status, 303);
    demo.logs("[shield] a swarm: ").await;
    assert_eq!(page_load("/articles").via(demo.address).await.status, 200);
}
