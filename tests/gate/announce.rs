//! Telling crawlers in robots.txt whom `[block]` refuses.

use axum::Router;
use axum::response::Redirect;
use axum::routing::get as route;
use crawlgate::Robots;

use crate::support::*;

const NO_AI: &str = "block.classes = ['ai']";

async fn served(app: &Router) -> String {
    let reply = get(GPTBOT, "/robots.txt").to(app).await;
    assert_eq!((reply.status, reply.header("content-type")), (200, "text/plain; charset=utf-8"));
    reply.text
}

/// By Google's own matcher.
fn allows(robots: &str, token: &str, path: &str) -> bool {
    let url = format!("http://site.example{path}");
    robotstxt::DefaultMatcher::default().one_agent_allowed_by_robots(robots, token, &url)
}

#[tokio::test]
async fn blocked_crawlers_are_told_whatever_the_site_wrote() {
    for robots in [
        "",
        PRIVATE,
        "User-agent: *",
        "User-agent: *\rCrawl-delay: 1\r",
        "User-agent: *\nContent-Signal: search=yes\n",
        "User-agent: GPTBot\nUser-agent: Googlebot\nAllow: /\nAllow: /docs/\nAllow: /a$\n",
    ] {
        let text = served(&gated(NO_AI, robots)).await;
        assert!(text.starts_with(robots));
        for path in ["/", "/docs/a", "/a"] {
            for token in ["GPTBot", "CCBot", "Google-Extended", "Applebot-Extended"] {
                assert!(!allows(&text, token, path), "{token} {path}\n{text}");
            }
            for token in ["Googlebot", "Applebot", "YandexBot", "ChatGPT-User", "AcmeBot"] {
                assert!(allows(&text, token, path), "{token} {path}\n{text}");
            }
        }
    }
}

#[tokio::test]
async fn every_way_of_having_a_file_or_none_is_amended() {
    let only = |answer| gate(NO_AI).wrap(Router::new().route("/robots.txt", answer));
    let utf16: Vec<u8> =
        format!("\u{feff}{PRIVATE}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let moved = Router::new()
        .route("/robots.txt", route(Redirect::permanent("/static/robots.txt")))
        .route("/static/robots.txt", route(PRIVATE));
    let fixed = crawlgate::Gate::builder().offline().toml(NO_AI).robots_txt(PRIVATE).build();
    for (app, start) in [
        (gate(NO_AI).wrap(Router::new()), "# Added"),
        (only(route("<!doctype html><html>")), "# Added"),
        (only(route(utf16)), PRIVATE),
        (only(route(PRIVATE.repeat(70_000))), PRIVATE),
        (gate(NO_AI).wrap(moved), PRIVATE),
        (fixed.unwrap().wrap(Router::new()), PRIVATE),
    ] {
        let text = served(&app).await;
        assert!(text.starts_with(start) && text.contains("User-agent: GPTBot\nDisallow: /\n"));
    }
    let failing = only(route(http::StatusCode::SERVICE_UNAVAILABLE));
    assert_eq!(get(GPTBOT, "/robots.txt").to(&failing).await.status, 503);
}

#[tokio::test]
async fn with_nothing_to_add_the_sites_answer_is_untouched() {
    for rest in
        ["", "block.agents = ['AcmeBot']", "block.classes = ['ai']\nrobots.announce = false"]
    {
        assert_eq!(get(GPTBOT, "/robots.txt").to(&gated(rest, PRIVATE)).await.text, PRIVATE);
        assert_eq!(
            get(GPTBOT, "/robots.txt").to(&gate(rest).wrap(Router::new())).await.status,
            404
        );
    }
}

#[tokio::test]
async fn no_name_is_announced_that_a_welcome_crawler_obeys() {
    let text = served(&gated("block.agents = ['Googlebot', 'Ahrefs*']", "")).await;
    let robots = Robots::parse(text);
    assert!(!robots.allows("AhrefsBot", "/"));
    // Applebot falls back to this name.
    assert!(robots.allows("Googlebot", "/"));
}

#[tokio::test]
async fn the_proxy_and_forward_auth_announce_and_the_sites_lines_keep_their_numbers() {
    let config = format!("{NO_AI}\n[forward_auth]\nlisten = '127.0.0.1:0'\nproxy = 'caddy'");
    let gate = Sidecar::before(serve(site(PRIVATE)).await, &config);
    let text = get(GPTBOT, "/robots.txt").via(gate.address).await.text;
    assert!(!allows(&text, "GPTBot", "/"));
    let auth = announced(&gate.folder, "forward-auth on ").unwrap();
    assert_eq!(get(GPTBOT, "/robots.txt").via(auth).await.text, text);
    let head = get(GPTBOT, "/robots.txt").method("HEAD").via(gate.address).await;
    assert_eq!((head.status, head.header("content-length")), (200, ""));
    assert_has(&get("AcmeBot/1", "/private/").via(gate.address).await.text, &["line 2: "]);
}

#[tokio::test]
async fn a_url_that_leads_back_through_a_gate_gives_the_sites_own_lines() {
    let public = serve(gated(NO_AI, PRIVATE)).await;
    let app = gated(&format!("robots.url = 'http://{public}/robots.txt'"), "");
    assert_eq!(get(GPTBOT, "/private/").to(&app).await.status, 403);
    assert_eq!(get(GPTBOT, "/").to(&app).await.status, 200);
}
