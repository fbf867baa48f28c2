//! The trap and bans.

use axum::Router;

use crate::support::*;

const TRAP: &str = "trap.path = '/old-index/'";
const BAN: &str = "[[rule]]\nname = 'probes'\npaths = ['/old-index/']\nban = '1h'";

#[tokio::test]
async fn every_group_warns_of_the_trap_and_pages_link_to_it() {
    let robots = "User-agent: a\r\nUser-agent: b\r\nAllow: /\r\n\r\nUser-agent: c\r\nDisallow: /c";
    let amended = format!(
        "{robots}\n\n# Added by crawlgate\nUser-agent: *\nUser-agent: a\nUser-agent: b\nUser-agent: c\n\
         Disallow: /old-index/\n\n# End of crawlgate's lines\n"
    );
    let from_text =
        crawlgate::Gate::builder().offline().toml(TRAP).robots_txt(robots).build().unwrap();
    for app in [gated(TRAP, robots), from_text.wrap(site(""))] {
        assert_eq!(get(GPTBOT, "/robots.txt").to(&app).await.text, amended);
        assert_has(&get("c/1", "/old-index/").to(&app).await.text, &["[trap]"]);
    }
    let without_file = get(GPTBOT, "/robots.txt").to(&gate(TRAP).wrap(Router::new())).await;
    assert_eq!(without_file.status, 200);
    assert_has(&without_file.text, &["User-agent: *\nDisallow: /old-index/\n"]);

    let app = gate(TRAP).wrap(page("<p>hi", &[]));
    let reply = page_load("/").to(&app).await;
    assert!(reply.text.starts_with("<p>hi<a href=\"/old-index/\""));
    assert_eq!(reply.header("cache-control"), "public, max-age=60");
    assert_eq!(page_load("/").with("sec-fetch-dest", "iframe").to(&app).await.text, "<p>hi");
}

#[tokio::test]
async fn a_marked_address_has_crawlers_blocked_and_page_loads_challenged_but_tools_pass() {
    let app = gated(TRAP, "");
    get(CHROME, "/old-index/").with("referer", "http://site.example/").to(&app).await;
    assert_eq!(get("AcmeSpider/1", "/").to(&app).await.status, 403);
    assert_eq!(get(CURL, "/").to(&app).await.status, 200);
    assert_eq!(page_load("/").from("192.0.2.1").to(&app).await.status, 200);
    let pass = page_load("/").to(&app).await.answer().to(&app).await;
    assert_eq!(page_load("/").with("cookie", pass.cookie()).to(&app).await.status, 200);
}

#[tokio::test]
async fn a_ban_blocks_the_address_outright() {
    let over_a_limit = format!("{BAN}\nlimit = '1/h'");
    for config in [BAN, &over_a_limit] {
        let app = gated(config, "");
        for _ in 0..2 {
            get(CURL, "/old-index/").from("2001:db8::1").to(&app).await;
        }
        assert_has(
            &get(CURL, "/").from("2001:db8::2").to(&app).await.text,
            &["banned by rule probes", "The ban ends in "],
        );
        assert_eq!(get(CURL, "/robots.txt").from("2001:db8::1").to(&app).await.status, 200);
        assert_eq!(page_load("/").to(&app).await.status, 200);
    }
}

#[tokio::test]
async fn nobody_can_frame_a_bystander() {
    for config in [TRAP, BAN] {
        let app = gated(config, "");
        let from_here = |ask: Ask| ask.with("referer", "http://site.example/forum");
        let load = || from_here(page_load("/old-index/")).with("sec-fetch-site", "same-origin");
        let on_http = |accept| {
            get(CHROME, "/old-index/").with("accept", accept).with("accept-language", "en")
        };
        for innocent in [
            get(GOOGLEBOT, "/old-index/"),
            get("Slackbot-LinkExpanding 1.0", "/old-index/"),
            load().with("sec-purpose", "prefetch"),
            load().with("sec-fetch-dest", "image"),
            load().with("sec-fetch-dest", "iframe"),
            load().with("sec-fetch-site", "cross-site"),
            load().with("sec-fetch-site", "none"),
            load().with("referer", "http://site.example/old-index/"),
            from_here(on_http("image/avif,image/*")),
            from_here(on_http("*/*")),
            on_http("text/html").with("referer", "http://evil.example/"),
            on_http("text/html"),
        ] {
            let label = format!("{config} {:?}", innocent.request);
            assert_eq!(innocent.to(&app).await.status, 403);
            assert_eq!(page_load("/").to(&app).await.status, 200, "{label}");
        }
        load().from("10.0.0.1").to(&app).await;
        assert_eq!(page_load("/").from("10.0.0.1").to(&app).await.status, 200);
        load().to(&app).await;
        assert_ne!(page_load("/").to(&app).await.status, 200);
    }
}
