//! What the site sees of a request after a challenge, in a real browser.

use std::net::SocketAddr;

use axum::extract::Request;
use axum::response::{AppendHeaders, Html, Redirect};
use axum::{Router, routing};

use crate::browser::Browser;
use crate::support::*;

/// Those that a browser passes by itself.
pub const STRENGTHS: [&str; 3] = ["redirect", "cookie", "work"];

pub fn rules() -> String {
    let rule = |strength| {
        format!(
            "[[rule]]\nname = '{strength}'\npaths = ['/{strength}/']\naction = 'challenge'\nstrength = '{strength}'\n"
        )
    };
    STRENGTHS.map(rule).concat() + &rule("click")
}

/// Its pages show what a defence against forged requests goes by.
pub fn witness() -> Router {
    let seen = async |request: Request| {
        let header = |name| request.headers().get(name).map_or("", |value| value.to_str().unwrap());
        let cookies = header("cookie");
        format!("seen: {} | {} | {cookies:?}", header("sec-fetch-site"), header("referer"))
    };
    let link = async |request: Request| {
        Html(format!(
            "<meta name=referrer content=origin><a href='{}'>go</a>",
            request.uri().query().unwrap()
        ))
    };
    let cookies =
        [("set-cookie", "strict=1; SameSite=Strict"), ("set-cookie", "lax=1; SameSite=Lax")];
    let moved =
        async || ([("set-cookie", "new=1; Path=/; SameSite=Lax")], Redirect::to("page?moved"));
    Router::new()
        .route("/sign-in", routing::get(async move || (AppendHeaders(cookies), "signed in")))
        .route("/link", routing::get(link))
        .route("/{folder}/moved", routing::get(moved))
        .fallback(seen)
}

/// Signs in afresh, then reaches the URL by a link on the page at `from`, or by typing it.
pub async fn arrive(browser: &Browser, root: &str, from: Option<&str>, target: &str) {
    browser.devtools("Network.clearBrowserCookies", serde_json::json!({})).await;
    browser.open(&format!("{root}/sign-in")).await;
    let Some(from) = from else { return browser.open(&format!("{root}{target}")).await };
    browser.open(&format!("{from}/link?{root}{target}")).await;
    browser.eval("document.links[0].click()").await;
}

pub async fn press_the_button(browser: &Browser) {
    browser.shows("Press the button").await;
    browser.press_by_keyboard().await;
}

pub fn elsewhere(site: SocketAddr) -> String {
    format!("http://other.example:{}", site.port())
}

#[tokio::test]
async fn the_site_sees_a_challenged_request_as_it_would_have_without_the_challenge() {
    let site = serve(witness()).await;
    let gate = Sidecar::before(site, &format!("challenge.difficulty = 6\n{}", rules()));
    let (browser, other) = (Browser::start(&[]).await, elsewhere(site));
    // Browsers send `Sec-Fetch-*` to loopback's address, but not to a name over plain HTTP.
    for root in [gate.url(""), format!("http://site.example:{}", gate.address.port())] {
        for (from, page) in [
            (Some(&*other), "page"),
            (Some(&other), "moved"),
            (Some(&root), "page"),
            (None, "page"),
        ] {
            let seen = async |folder| {
                arrive(&browser, &root, from, &format!("/{folder}/{page}")).await;
                if folder == "click" {
                    press_the_button(&browser).await;
                }
                browser.shows("seen:").await;
                browser.text().await
            };
            let plain = seen("open").await;
            assert_eq!(plain.contains("strict=1"), from != Some(&other), "{plain}");
            for strength in STRENGTHS.into_iter().chain(["click"]) {
                assert_eq!(seen(strength).await, plain, "{strength} {page} from {from:?}");
            }
        }
        // The site's own next link is itself again.
        arrive(&browser, &root, Some(&other), "/cookie/page").await;
        browser.shows("seen:").await;
        browser.eval("location.href = location.href").await;
        browser.shows("strict=1").await;
    }
}

#[tokio::test]
async fn forward_auth_waits_for_a_click_after_a_link_from_another_site() {
    let (site, auth, front) = (serve(witness()).await, free_address(), free_address());
    let config = format!(
        "trusted_proxies = ['127.0.0.1']\nrobots.file = 'robots.txt'\nchallenge.difficulty = 6\n\
         forward_auth = {{ listen = '{auth}', proxy = 'nginx' }}\n{}",
        rules()
    );
    let folder = Folder::with(&[("crawlgate.toml", &config), ("robots.txt", "")]);
    let _gate = folder.daemon(BINARY, &["serve", "--offline"], auth);
    let servers = include_str!("../../examples/forward-auth/nginx.conf")
        .replace("127.0.0.1:9090", &auth.to_string())
        .replace("127.0.0.1:3000", &site.to_string())
        .replace("listen 8000", &format!("listen {front}"));
    let _nginx = crate::programs::Nginx::start(Folder::with(&[]), front, &servers);
    let (browser, root) = (Browser::start(&[]).await, format!("http://{front}"));
    for strength in STRENGTHS {
        let target = format!("/{strength}/page");
        arrive(&browser, &root, Some(&elsewhere(site)), &target).await;
        // A redirect leaves the request as it was.
        if strength != "redirect" {
            browser.shows("One more step").await;
            browser.eval("document.links[0].click()").await;
        }
        browser.shows("seen:").await;
        for from in [None, Some(&*root)] {
            arrive(&browser, &root, from, &target).await;
            browser.shows("seen:").await;
        }
    }
    // The button is that click.
    arrive(&browser, &root, Some(&elsewhere(site)), "/click/page").await;
    press_the_button(&browser).await;
    browser.shows("seen:").await;
}
