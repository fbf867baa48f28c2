//! Challenges in real browsers.

use crate::browser::Browser;
use crate::programs::*;
use crate::provenance::{STRENGTHS, elsewhere, press_the_button, rules};
use crate::support::*;

fn challenged_site(config: &str) -> (Nginx, Sidecar) {
    let nginx = Nginx::site(&[
        ("www/redirect/index.html", "Past the redirect"),
        ("www/cookie/index.html", "Past the cookie"),
        ("www/work/index.html", "Past the work"),
        ("www/click/index.html", "Past the click"),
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
    // A refresh without a URL would never leave a page with a fragment.
    browser.open(&plain_http(gate.address, "/cookie/#part")).await;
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
async fn click_works_by_keyboard_also_without_scripts_or_cookies() {
    let (nginx, gate) = challenged_site("");
    for (blocked, fragment) in [(&[][..], "#part"), (&["javascript"], ""), (&["cookies"], "#part")]
    {
        let (browser, url) = (Browser::start(blocked).await, gate.url("/click/?q=a%20b&r"));
        browser.open(&format!("{url}#part")).await;
        browser.screenshot("challenge-click-phone", 320, 568).await;
        // What a screen reader is given.
        let tree = browser.devtools("Accessibility.getFullAXTree", serde_json::json!({})).await;
        let nodes = tree["nodes"].as_array().unwrap();
        for (role, name) in [("heading", "One more step"), ("button", "Continue")] {
            let found = nodes.iter().filter(|node| node["role"]["value"] == role);
            assert_eq!(found.map(|node| &node["name"]["value"]).collect::<Vec<_>>(), [name]);
        }
        press_the_button(&browser).await;
        browser.shows("Past the click").await;
        assert_eq!(browser.eval("location.href").await, format!("{url}{fragment}"));
    }
    let requests = nginx.requests_of("Chrome");
    assert_eq!(requests.iter().filter(|target| target.starts_with("/click/")).count(), 3);
}

#[tokio::test]
async fn after_a_click_the_site_may_redirect_to_another() {
    let away = elsewhere(serve(page("Far away", &[])).await);
    let moved = axum::routing::get(axum::response::Redirect::to(&away));
    let moved = axum::Router::new().route("/click/", moved);
    let (gate, browser) =
        (Sidecar::before(serve(moved).await, &rules()), Browser::start(&[]).await);
    browser.open(&gate.url("/click/")).await;
    press_the_button(&browser).await;
    browser.shows("Far away").await;
}

#[tokio::test]
async fn without_cookies_it_explains_and_waits_its_turn() {
    let (_nginx, gate) = challenged_site("");
    let browser = Browser::start(&["cookies"]).await;
    for strength in STRENGTHS {
        browser.open(&gate.url(&format!("/{strength}/#part"))).await;
        browser.shows("This page needs a cookie").await;
        browser.screenshot("challenge-no-cookies-phone", 360, 640).await;
        browser.shows(&format!("Past the {strength}")).await;
        assert_eq!(browser.eval("location.hash").await, "#part");
    }
}

#[tokio::test]
async fn after_turning_cookies_on_a_reload_earns_a_pass() {
    let gate = Sidecar::before(serve(site("")).await, &rules());
    let browser = Browser::start(&[]).await;
    for strength in STRENGTHS {
        let cookies = async |on: bool| {
            let setting = if on { "allow" } else { "block" };
            browser.open("chrome://settings/content/siteData").await;
            browser
                .eval(&format!(
                    "chrome.send('setDefaultValueForContentType', ['cookies', '{setting}'])"
                ))
                .await;
        };
        cookies(false).await;
        let url = gate.url(&format!("/{strength}/#part"));
        browser.open(&url).await;
        browser.shows("This page needs a cookie").await;
        let here = browser.eval("location.href").await;
        cookies(true).await;
        browser.open(here.as_str().unwrap()).await;
        browser.devtools("Page.reload", serde_json::json!({})).await;
        browser.shows("user-agent: ").await;
        assert_eq!(browser.eval("location.href").await, url);
        // Waiting opens the page too, but earns no pass.
        let cookies = browser.devtools("Network.getCookies", serde_json::json!({})).await;
        assert_has(&cookies.to_string(), &["crawlgate_pass"]);
        browser.devtools("Network.clearBrowserCookies", serde_json::json!({})).await;
    }
}

#[tokio::test]
async fn a_bookmark_with_a_left_over_answer_opens_the_page() {
    let (_nginx, gate) = challenged_site("");
    let browser = Browser::start(&[]).await;
    for strength in STRENGTHS {
        for url in [
            gate.url(&format!("/{strength}/?a")),
            plain_http(gate.address, &format!("/{strength}/?a")),
        ] {
            browser.open(&format!("{url}&crawlgate-pass=garbled#part")).await;
            browser.shows(&format!("Past the {strength}")).await;
            assert_eq!(browser.eval("location.href").await, format!("{url}#part"));
        }
    }
}

#[tokio::test]
async fn pages_fit_a_phone_in_either_direction_and_in_the_dark() {
    let (_nginx, gate) = challenged_site("");
    let browser = Browser::start(&[]).await;
    // No hash is good enough, so the page stays.
    let script = serde_json::json!({"source": "Math.clz32 = () => 0"});
    browser.devtools("Page.addScriptToEvaluateOnNewDocument", script).await;
    for (language, dir, scheme) in [("de", "ltr", "light"), ("ar", "rtl", "dark")] {
        let agent = serde_json::json!({"userAgent": CHROME, "acceptLanguage": language});
        browser.devtools("Emulation.setUserAgentOverride", agent).await;
        let media =
            serde_json::json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        browser.devtools("Emulation.setEmulatedMedia", media).await;
        browser.open(&gate.url("/work/")).await;
        let parts = "[document.dir, ...['h1', '[role=status]', 'progress[aria-label]']\
                     .map(part => document.querySelectorAll(`main ${part}`).length)]";
        assert_eq!(browser.eval(parts).await, serde_json::json!([dir, 1, 1, 1]));
        browser.screenshot(&format!("challenge-{language}-{scheme}"), 320, 568).await;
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
