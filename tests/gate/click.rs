//! The `click` strength.

use axum::Router;

use crate::support::*;

const CLICK: &str = "[[rule]]\nname = 'click'\npaths = ['/a']\naction = 'challenge'\nstrength = 'click'\n\
                     [[rule]]\nname = 'work'\naction = 'challenge'\nstrength = 'work'\n\
                     [challenge]\ndifficulty = 6";

fn watched() -> (Router, Seen) {
    let seen = Seen::default();
    let gate = crawlgate::Gate::builder().offline().toml(CLICK).robots_txt("").build().unwrap();
    (gate.wrap(seen.watch(site(""))), seen)
}

#[tokio::test]
async fn pressing_the_button_earns_the_strongest_pass() {
    let (app, seen) = watched();
    let worked = page_load("/b").to(&app).await.answer().to(&app).await;
    let page = page_load("/a\"?b").with("cookie", worked.cookie()).to(&app).await;
    assert_eq!((page.status, page.header("refresh")), (429, ""));
    assert_eq!(["<form", "<button", "<a "].map(|tag| page.text.matches(tag).count()), [1, 1, 0]);
    let admitted = page.answer().to(&app).await;
    assert_eq!((admitted.status, admitted.header("location")), (303, "/a%22?b"));
    for target in ["/a", "/b"] {
        assert_eq!(page_load(target).with("cookie", admitted.cookie()).to(&app).await.status, 200);
    }
    assert_eq!(seen.all(), ["/a", "/b"]);
}

#[tokio::test]
async fn following_the_forms_url_as_a_link_earns_nothing() {
    let (app, seen) = watched();
    let page = page_load("/a").to(&app).await;
    let url = page.attribute("action").unwrap();
    for url in [&url, &url.replace(".click", ""), &url.replace(".click", ".wait")] {
        let reply = page_load(url).with("cookie", page.cookie()).to(&app).await;
        assert_has(&reply.text, &["That did not work"]);
        assert_eq!(reply.cookie(), "");
    }
    assert!(seen.all().is_empty());
}

#[tokio::test]
async fn a_stale_button_leads_back_and_only_the_sites_own_posts_reach_it() {
    let (app, seen) = watched();
    let post = async |url| page_load(url).method("POST").to(&app).await;
    let stale = post("/a?b&crawlgate-pass=stale.click").await;
    assert_eq!((stale.status, stale.header("location"), stale.cookie()), (303, "/a?b", ""));
    post("/a?crawlgate-pass=stale").await;
    assert_eq!(seen.all(), ["/a?crawlgate-pass=stale"]);
}

#[tokio::test]
async fn without_cookies_the_page_opens_once_after_a_click_and_a_wait() {
    let (app, seen) = watched();
    let load = |target: &str| page_load(target).with("sec-fetch-site", "none");
    let action = load("/a").to(&app).await.attribute("action").unwrap();
    let page = page_load(&action).method("POST").to(&app).await;
    assert_has(&page.text, &["needs a cookie"]);
    let retry = page.header("refresh").strip_prefix("3; url=").unwrap();
    eventually("its turn", async || load(retry).to(&app).await.header("location") == "/a").await;
    for status in [200, 429] {
        assert_eq!(load("/a").to(&app).await.status, status);
    }
    assert_eq!(seen.all(), ["/a"]);
}
