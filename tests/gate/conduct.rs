//! Clients that become crawlers by what they do.

use axum::Router;
use axum::extract::Request;

use crate::support::*;

const UNKNOWN: &str = "Wren/2 (+https://wren.example/)";

/// Pages everywhere, but JSON under `/private/api/` and a feed at `/private/feed`.
fn gated_pages(config: &str) -> Router {
    let app = Router::new().fallback(async |request: Request| {
        let (kind, body) = match request.uri().path() {
            "/robots.txt" => ("text/plain", PRIVATE),
            "/private/feed" => ("application/rss+xml", "<rss/>"),
            path if path.starts_with("/private/api/") => ("application/json", "{}"),
            _ => ("text/html; charset=utf-8", "<p>ann@site.example</p>"),
        };
        ([("content-type", kind)], body)
    });
    gate(config).wrap(app)
}

/// How many of 45 requests are served before the first refusal.
async fn served(app: &Router, ask: impl Fn(u32) -> Ask) -> u32 {
    for n in 0..45 {
        if ask(n).to(app).await.status != 200 {
            return n;
        }
    }
    45
}

#[tokio::test]
async fn thirty_pages_bind_a_tool_or_a_posing_client_at_that_address() {
    let app = gated_pages("");
    for agent in [CURL, UNKNOWN, CHROME, "git/2.47.1"] {
        assert_eq!(served(&app, |n| get(agent, &format!("/private/{n}"))).await, 30, "{agent}");
        let refusal = get(agent, "/private/").to(&app).await;
        assert_has(&refusal.text, &["Disallow: /private/", "took 30 pages within 10 minutes"]);
        let open = get(agent, "/").to(&app).await;
        assert_eq!((open.status, open.text.contains("ann@")), (200, false));
        assert_eq!(get(agent, "/private/").from("192.0.2.1").to(&app).await.status, 200);
    }
    assert_eq!(page_load("/private/").to(&app).await.status, 200);
}

#[tokio::test]
async fn people_feeds_apis_packages_and_polls_never_count() {
    let asks: [fn(u32) -> Ask; 12] = [
        |n| get("Amazon CloudFront", &format!("/private/{n}")),
        |n| get(CURL, &format!("/private/status?_={n}")),
        |n| page_load(&format!("/private/{n}")).with("user-agent", UNKNOWN),
        |n| page_load(&format!("/private/{n}")),
        |n| get(UNKNOWN, &format!("/private/api/items?page={n}")),
        |_| get(UNKNOWN, "/private/status"),
        |n| get("pip/20.0", &format!("/private/simple/package-{n}/")),
        |n| get("Go-http-client/1.1", &format!("/private/module-{n}?go-get=1")),
        |n| get("AcmeFeeds/1.0", &format!("/private/{n}")),
        |n| get(CURL, &format!("/private/{n}")).with("authorization", "Bearer a"),
        |n| get(CURL, &format!("/private/{n}")).from("10.0.0.1"),
        // A browser behind a proxy that drops headers.
        |n| {
            get(CHROME, &format!("/private/{n}"))
                .with("accept", if n == 1 { "image/png" } else { "text/html" })
        },
    ];
    for (index, ask) in asks.into_iter().enumerate() {
        assert_eq!(served(&gated_pages(""), ask).await, 45, "{index}");
    }
    for config in ["robots.conduct = false", "mode = 'observe'"] {
        assert_eq!(served(&gated_pages(config), |n| get(CURL, &format!("/private/{n}"))).await, 45);
    }
}

#[tokio::test]
async fn cache_warmers_and_editors_browsers_get_what_people_get() {
    for agent in [
        "lscache_runner",
        "Mozilla/5.0 (iPhone) AppleWebKit/605.1.15 Mobile lscache_walker",
        "W3 Total Cache",
        "WP Fastest Cache Preload iPhone Mobile Bot",
        "Acme Cache Warmer Bot/1.0",
        "acme-preload-crawler",
        "URL/Emacs Emacs/30.1 (X11; x86_64-pc-linux-gnu)",
    ] {
        let app = gated_pages("");
        assert_eq!(served(&app, |n| get(agent, &format!("/private/{n}"))).await, 45, "{agent}");
        assert_has(&get(agent, "/").to(&app).await.text, &["ann@"]);
    }
}

#[tokio::test]
async fn an_uncatalogued_client_that_has_read_robots_txt_gets_no_disallowed_page() {
    let app = gated_pages("");
    for (agent, status) in [(UNKNOWN, 403), (CURL, 200)] {
        for target in ["/robots.txt", "/private/feed", "/private/api/1", "/open"] {
            assert_eq!(get(agent, target).to(&app).await.status, 200);
        }
        assert_eq!(get(agent, "/private/1").to(&app).await.status, status);
    }
    assert_has(&get(UNKNOWN, "/private/2").to(&app).await.text, &["read robots.txt and then"]);
}

#[test]
fn replay_applies_conduct_as_far_as_the_log_shows_it() {
    let line = |client, target: String, agent| {
        format!(
            "192.0.2.{client} - - [01/Jan/2026:00:00:00 +0000] \"GET {target} HTTP/1.1\" 200 5 \"-\" \"{agent}\"\n"
        )
    };
    let lines = (0..40).flat_map(|n| {
        let page = || format!("/private/{n}");
        [line(1, page(), CURL), line(2, page(), CHROME), line(3, format!("/private/api/{n}"), CURL)]
    });
    let folder = Folder::with(&[("log", &lines.collect::<String>()), ("robots.txt", PRIVATE)]);
    let ran = folder.crawlgate(&["replay", "--json", "--robots", "robots.txt", "log"]);
    let report: serde_json::Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(report["actions"]["block"], 10);
}

#[tokio::test]
async fn explain_asks_the_running_gate_and_leaves_no_trace() {
    let admin = free_address();
    let config = format!("admin = {{ listen = '{admin}', token = '0123456789abcdef' }}");
    let gate = Sidecar::before(serve(gated_pages("mode = 'observe'")).await, &config);
    let explain = |options: &[&str]| {
        let client = ["explain", "--ua", CURL, "--ip", "192.0.2.1", "http://site.example/private/"];
        let ran = gate.folder.crawlgate(&[&client, options].concat());
        ran.out + &ran.err
    };
    let ask =
        async |n| get(CURL, &format!("/private/{n}")).from("192.0.2.1").via(gate.address).await;
    get(GPTBOT, "/").via(gate.address).await;
    for n in 0..30 {
        if n == 29 {
            assert_has(&explain(&["--live"]), &["allow: the site answers"]);
        }
        assert_eq!(ask(n).await.status, 200);
    }
    assert_eq!(ask(30).await.status, 403);
    assert_has(&explain(&["--live"]), &["block: 403", "Disallow: /private/"]);
    assert_has(&explain(&["--live", "-X", "post"]), &["allow: the site answers"]);
    assert_has(&explain(&["--live", "-X", "a b"]), &["is not a method"]);
}
