//! Fetching and enforcing robots.txt.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::{Router, routing};

use crate::support::*;

async fn statuses(app: &Router, agent: &str, path: &str, count: usize) -> Vec<u16> {
    let mut statuses = Vec::new();
    for _ in 0..count {
        statuses.push(get(agent, path).to(app).await.status);
    }
    statuses
}

/// A window that opens and closes so many hours from now.
fn window(from: u64, to: u64) -> String {
    let hour = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() / 3600;
    format!("{:02}00-{:02}00", (hour + from) % 24, (hour + to) % 24)
}

#[tokio::test]
async fn a_refusal_names_the_line_and_never_reaches_the_site() {
    let seen = Seen::default();
    let reply = get(GPTBOT, "/private/a").to(&gate("").wrap(seen.watch(site(PRIVATE)))).await;
    assert_eq!((reply.status, reply.header("cache-control")), (403, "no-store"));
    assert_has(&reply.text, &["robots.txt line 2: Disallow: /private/"]);
    assert_eq!(seen.all(), ["/robots.txt"]);
}

#[tokio::test]
async fn groups_merge_and_tokens_fall_back() {
    let robots = "User-agent: *\nDisallow: /\n\nUser-agent: googlebot/2.1\nDisallow: /a\n\n\
                  User-agent: Quill Fetch\nDisallow: /q\n\nUser-agent: Googlebot\nDisallow: /b\n";
    let app = gated("", robots);
    for (agent, path, status) in [
        (GOOGLEBOT, "/a", 403),
        (GOOGLEBOT, "/b", 403),
        ("Googlebot-Image/1.0", "/c", 200),
        ("Applebot/0.1", "/b", 403),
        ("Applebot/0.1", "/c", 200),
        ("AdsBot-Google", "/a", 200),
        (BINGBOT, "/c", 403),
        ("AcmeSpider/1", "/c", 403),
        ("Quill Fetch/3 okhttp/4", "/q", 403),
        ("Quill/3", "/q", 200),
        (CURL, "/", 200),
        (CHROME, "/", 200),
    ] {
        assert_eq!(get(agent, path).to(&app).await.status, status, "{agent} {path}");
    }
    assert_eq!(get(BINGBOT, "/c").method("POST").to(&app).await.status, 200);
}

#[tokio::test]
async fn crawl_delay_is_one_budget_over_all_addresses_and_hosts() {
    let app = gated("", "User-agent: *\nCrawl-delay: 3600\n");
    assert_eq!(statuses(&app, GPTBOT, "/", 4).await, [200, 200, 200, 429]);
    let reply = get(GPTBOT, "/").from("192.0.2.77").with("host", "other.example").to(&app).await;
    assert!((3500..=3600).contains(&reply.header("retry-after").parse::<u32>().unwrap()));
    assert_eq!(get(GPTBOT, "/site.css?v=2").to(&app).await.status, 200);
    assert_eq!(get(GPTBOT, "/page?as=.css").to(&app).await.status, 429);
    assert_eq!(get("ClaudeBot/1.0", "/").to(&app).await.status, 200);
}

#[tokio::test]
async fn the_star_group_cannot_cost_a_site_its_ranking() {
    let app =
        gated("", &format!("User-agent: *\nCrawl-delay: 86400\nVisit-time: {}\n", window(3, 4)));
    assert_eq!(statuses(&app, GOOGLEBOT, "/", 5).await, [200; 5]);
    assert_eq!(statuses(&app, BINGBOT, "/", 3).await, [200; 3]);
    assert!(get(BINGBOT, "/").to(&app).await.header("retry-after").parse::<u32>().unwrap() <= 30);
    assert_eq!(
        get(BINGBOT, "/").from("192.0.2.1").to(&app).await.status,
        200,
        "a faker starved it"
    );
    let wait: u32 = get(GPTBOT, "/").to(&app).await.header("retry-after").parse().unwrap();
    assert!((7000..=10_800).contains(&wait), "{wait}");

    let named = gated("robots.burst = 1", "User-agent: Googlebot\nCrawl-delay: 600\n");
    assert_eq!(statuses(&named, GOOGLEBOT, "/", 2).await, [200, 429]);
}

#[tokio::test]
async fn a_request_rate_applies_only_in_its_window() {
    let robots = |window: String| {
        format!("User-agent: *\nRequest-rate: 1000/1s\nRequest-rate: 1/1h {window}\n")
    };
    assert_eq!(statuses(&gated("", &robots(window(23, 2))), GPTBOT, "/", 4).await[3], 429);
    let app = gated("", &robots(window(3, 4)));
    statuses(&app, GPTBOT, "/", 3).await;
    eventually("the fast rate applies", async || get(GPTBOT, "/").to(&app).await.status == 200)
        .await;
}

#[tokio::test]
async fn the_site_is_asked_with_the_visitors_host_and_nothing_else_of_theirs() {
    let by_host = async |headers: HeaderMap| {
        assert!(!headers.contains_key("cookie"));
        format!("User-agent: *\nDisallow: /{}\n", headers["host"].to_str().unwrap())
    };
    let routes = Router::new()
        .route("/robots.txt", routing::get(async || Redirect::permanent("/moved.txt")));
    let app = gate("").wrap(routes.route("/moved.txt", routing::get(by_host)).fallback(echo));
    let ask = |host| get(GPTBOT, "/a.example").with("host", host).with("cookie", "s=1").to(&app);
    assert_eq!((ask("a.example").await.status, ask("b.example").await.status), (403, 200));
}

#[tokio::test(start_paused = true)]
async fn a_failure_keeps_the_last_copy_and_a_401_403_or_404_lifts_it() {
    let (status, seen) = (Arc::new(AtomicU16::new(503)), Seen::default());
    let current = status.clone();
    let robots =
        async move || (StatusCode::from_u16(current.load(Ordering::SeqCst)).unwrap(), PRIVATE);
    let app = gate("")
        .wrap(seen.watch(Router::new().route("/robots.txt", routing::get(robots))).fallback(echo));
    for (answer, expected) in [
        (503, 200),
        (200, 403),
        (500, 403),
        (429, 403),
        (403, 200),
        (200, 403),
        (401, 200),
        (200, 403),
        (404, 200),
    ] {
        status.store(answer, Ordering::SeqCst);
        tokio::time::sleep(Duration::from_secs(61)).await;
        get(GPTBOT, "/private/a").to(&app).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
        assert_eq!(get(GPTBOT, "/private/a").to(&app).await.status, expected, "after {answer}");
    }
    assert_eq!(seen.all().len(), 9);
}

#[tokio::test(start_paused = true)]
async fn a_browser_never_waits_for_robots_txt() {
    let hang = routing::get(std::future::pending::<()>);
    let app = gate("").wrap(Router::new().route("/robots.txt", hang).fallback(echo));
    let start = tokio::time::Instant::now();
    assert_eq!(get(CHROME, "/").with("accept", "text/html").to(&app).await.status, 200);
    assert_eq!(start.elapsed(), Duration::ZERO);
    assert_eq!(get(GPTBOT, "/").to(&app).await.status, 200);
}

#[tokio::test]
async fn robots_txt_can_come_from_a_url_but_a_host_header_cannot_aim_it_inward() {
    let seen = Seen::default();
    let cdn =
        serve(seen.watch(Router::new().route("/site.example.txt", routing::get(async || PRIVATE))))
            .await;
    let app = gated(&format!("robots.url = 'http://{cdn}/{{host}}.txt'"), "");
    assert_eq!(get(GPTBOT, "/private/a").to(&app).await.status, 403);

    let url = format!("http://{{host}}:{}/inner", cdn.port());
    let app = crawlgate::Gate::builder().robots_url(url).build().unwrap().wrap(site(""));
    get("AcmeBot", "/").with("host", "127.0.0.1").to(&app).await;
    assert_eq!(seen.all(), ["/site.example.txt"]);
}

#[test]
fn files_as_sites_save_them_give_the_same_rules() {
    let utf16: Vec<u8> =
        format!("\u{feff}{PRIVATE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let long_line =
        format!("User-agent: *\nDisallow: /{}\nDisallow: /private/", "é".repeat(20_000));
    for file in [
        utf16,
        format!("\u{feff}{}", PRIVATE.replace('\n', "\r")).into_bytes(),
        b"# caf\xe9\r\nuseragent : * \r\n disalow /private/".to_vec(),
        long_line.into_bytes(),
    ] {
        let robots = crawlgate::Robots::parse(file);
        assert!(!robots.allows("a", "/private/x") && robots.allows("a", "/public"));
    }
}

#[test]
fn nothing_past_two_mebibytes_counts_not_even_half_a_rule() {
    let padding = "#".repeat((2 << 20) - PRIVATE.len() - "\nDisallow: /".len());
    let robots = crawlgate::Robots::parse(format!("{PRIVATE}{padding}\nDisallow: /late\n"));
    assert!(!robots.allows("a", "/private/x") && robots.allows("a", "/late"));
}

#[tokio::test]
async fn what_is_allowed_in_an_odd_spelling_is_allowed() {
    let app = gated("", "User-agent: *\nDisallow: /\nAllow: /a%2Fb$\nAllow: /img/https://");
    for (path, status) in
        [("/a%2Fb", 200), ("/img/https://x.example/a", 200), ("/img/https://../../secret", 403)]
    {
        assert_eq!(get(GOOGLEBOT, path).to(&app).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn neither_a_broken_host_nor_a_compressed_file_lifts_the_rules() {
    let mut file = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    std::io::Write::write_all(&mut file, PRIVATE.as_bytes()).unwrap();
    let stored = routing::get(([("content-encoding", "gzip")], file.finish().unwrap()));
    let app = gate("").wrap(Router::new().route("/robots.txt", stored).fallback(echo));
    for host in ["a.example", "a.example:99999", "1.2.3.999"] {
        assert_eq!(
            get(GPTBOT, "/private/a").with("host", host).to(&app).await.status,
            403,
            "{host}"
        );
    }
}

#[test]
fn a_configured_file_is_read_only_up_to_the_limit() {
    let folder =
        Folder::with(&[("crawlgate.toml", "robots.file = 'robots.txt'"), ("robots.txt", PRIVATE)]);
    // A hole, which takes no room on the disk and fits no memory.
    let file = std::fs::File::options().append(true).open(folder.path("robots.txt")).unwrap();
    file.set_len(1 << 39).unwrap();
    let checked = folder.crawlgate(&["check", "--offline"]);
    assert_has(&(checked.out + &checked.err), &["over 2 MiB; the rest is ignored"]);
    for options in [&[][..], &["--robots", "robots.txt"]] {
        let ran = folder.crawlgate(&[&["explain", "--ua", GPTBOT, "/private/a"], options].concat());
        assert_has(&ran.out, &["Disallow: /private/"]);
    }
}
