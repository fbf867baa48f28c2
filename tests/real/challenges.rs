//! Challenges in real browsers.

use crate::browser::Browser;
use crate::programs::*;
use crate::provenance::{STRENGTHS, rules};
use crate::support::*;

fn challenged_site(config: &str) -> (Nginx, Sidecar) {
    let nginx = Nginx::site(&[
        ("www/redirect/index.html", "Past the redirect"),
        ("www/cookie/index.html", "Past the cookie"),
        ("www/work/index.html", "Past the work"),
    ]);
    let gate = Sidecar::before(nginx.address, &format!("{config}\n{}", rules()));
    (nginx, gate)
}

/// A name rather than an address, since browsers treat loopback as if it were HTTPS.
fn plain_http(address: std::net::SocketAddr, target: &str) -> String {
    format!("http://site.example:{}{target}", address.port())
}

#[tokio::test]
async fn chromium_passes_each_strength_and_lands_on_the_exact_url() {
    let (_nginx, gate) = challenged_site("");
    let (browser, address) = (Browser::start(&[]).await, free_address());
    let strict =
        "add_header Content-Security-Policy \"default-src 'none'; script-src 'self'\" always;";
    let proxy = format!(
        "server {{ listen {address}; location / {{ proxy_pass http://{}; {strict} }} }}",
        gate.address
    );
    let _strict_proxy = Nginx::start(Folder::with(&[]), address, &proxy);
    for (address, fragment) in [(gate.address, "#part"), (address, "")] {
        browser.devtools("Network.clearBrowserCookies", serde_json::json!({})).await;
        for strength in STRENGTHS {
            let url = plain_http(address, &format!("/{strength}/?q=a%20b&r=%C4%8D{fragment}"));
            browser.open(&url).await;
            browser.shows(&format!("Past the {strength}")).await;
            assert_eq!(browser.eval("location.href").await, url);
            assert_eq!(browser.eval("isSecureContext").await, false);
        }
    }
    assert_eq!(gate.log().matches(" challenge status=429").count(), 4);
}

#[tokio::test]
async fn without_javascript_cookie_passes_and_work_waits_its_turn() {
    let (_nginx, gate) = challenged_site("");
    let browser = Browser::start(&["javascript"]).await;
    browser.open(&plain_http(gate.address, "/cookie/")).await;
    browser.shows("Past the cookie").await;
    browser.open(&plain_http(gate.address, "/redirect/#part")).await;
    browser.shows("Past the redirect").await;
    assert_eq!(browser.eval("location.hash").await, "#part");
    browser.open(&plain_http(gate.address, "/work/")).await;
    browser.shows("That needs JavaScript").await;
    browser.screenshot("challenge-no-script-phone", 360, 640).await;
    browser.shows("Past the work").await;
}

#[tokio::test]
async fn without_cookies_it_explains_and_waits_its_turn() {
    let (_nginx, gate) = challenged_site("");
    let browser = Browser::start(&["cookies"]).await;
    for strength in STRENGTHS {
        browser.open(&gate.url(&format!("/{strength}/"))).await;
        browser.shows("This page needs a cookie").await;
        browser.screenshot("challenge-no-cookies-phone", 360, 640).await;
        browser.shows(&format!("Past the {strength}")).await;
    }
}

#[test]
fn lynx_passes_the_cookie_challenge() {
    let (nginx, gate) = challenged_site("");
    // Follow the page's only link, and quit.
    gate.folder.write("keys", "key ^J\nkey Q\n");
    let arguments = [
        "-accept_all_cookies",
        "-nopause",
        "-term=vt100",
        "-cmd_script=keys",
        &gate.url("/cookie/?a=1"),
    ];
    assert_has(&gate.folder.run("lynx", &arguments).out, &["One moment", "Past the cookie"]);
    assert_eq!(nginx.requests_of("Lynx"), ["/cookie/?a=1"]);
}

#[tokio::test]
async fn only_a_wget_that_ignores_robots_txt_falls_into_the_trap() {
    let nginx = Nginx::site(&[
        ("www/index.html", "<a href=a.html>a</a>"),
        ("www/a.html", "A"),
        ("www/robots.txt", PRIVATE),
    ]);
    let gate = Sidecar::before(nginx.address, "trap.path = '/old-index/'");
    for (client, robots, status) in
        [("192.0.2.1", "robots=on", 200), ("192.0.2.2", "robots=off", 429)]
    {
        let (log, _) = wget(
            &gate.url("/"),
            CHROME,
            &["-e", robots, &format!("--header=X-Forwarded-For: {client}")],
        );
        assert_eq!(log.contains("/old-index/"), status == 429);
        assert_eq!(page_load("/").from(client).via(gate.address).await.status, status);
    }
    let browser = Browser::start(&[]).await;
    browser.open(&gate.url("/")).await;
    assert_eq!(
        browser.eval("[...document.links].map(link => link.checkVisibility())").await,
        serde_json::json!([true, false])
    );
}
