//! Refusals and forms in a real browser.

use axum::response::Html;
use axum::{Router, routing};
use serde_json::json;

use crate::browser::Browser;
use crate::provenance::elsewhere;
use crate::support::*;

/// `/form?URL` posts there, and `/sent` shows what it was sent.
fn site_with_form() -> Router {
    let form = async |uri: axum::http::Uri| {
        let to = uri.query().unwrap().to_owned();
        Html(format!(
            "<form method=post action='{to}'><input name=text><button>Send</button></form>"
        ))
    };
    Router::new()
        .route("/form", routing::get(form))
        .route("/sent", routing::post(async |body: String| format!("received {body}")))
}

async fn send_form(browser: &Browser, from: &str, to: &str) {
    browser.open(&format!("{from}/form?{to}/sent")).await;
    browser.shows("Send").await;
    browser.eval("[document.forms[0].text.value = 'typed', document.forms[0].submit()]").await;
}

async fn screenshots(browser: &Browser, name: &str) {
    browser.screenshot(&format!("refusal-{name}"), 1100, 600).await;
    browser.screenshot(&format!("refusal-{name}-phone"), 360, 640).await;
}

#[tokio::test]
async fn a_refused_form_is_sent_again_as_its_page_says_without_retyping() {
    let site = serve(site_with_form()).await;
    let rule = "challenge.difficulty = 6\ncontact = 'help@site.example'\n[[rule]]\nname = 'forms'\n\
                methods = ['POST']\npass = false\naction = 'challenge'\nstrength = 'work'";
    for blocked in [&[][..], &["javascript"], &["cookies"]] {
        let browser = Browser::start(blocked).await;
        // Browsers send `Sec-Fetch-*` to loopback, as over HTTPS, but not to a name.
        for (host, is_foreign) in
            [("site.example", false), ("127.0.0.1", true), ("site.example", true)]
        {
            // There it takes one more click, which the tests of provenance cover.
            if blocked == ["cookies"] && host == "site.example" {
                continue;
            }
            let gate = Sidecar::before(site, rule);
            let root = format!("http://{host}:{}", gate.address.port());
            send_form(&browser, &if is_foreign { elsewhere(site) } else { root.clone() }, &root)
                .await;
            browser.shows("Your form was not sent").await;
            if blocked.is_empty() && !is_foreign {
                screenshots(&browser, "form").await;
            }
            browser.press_by_keyboard().await;
            gate.logs("the form can be sent again").await;
            browser.devtools("Page.reload", json!({})).await;
            browser.shows("received text=typed").await;
            if blocked.is_empty() && !is_foreign {
                browser.open(&format!("{root}/sent?crawlgate-form=own")).await;
                screenshots(&browser, "ready").await;
            }
        }
    }
}

#[tokio::test]
async fn under_always_a_form_arrives_from_another_site_and_without_a_pass() {
    let site = serve(site_with_form()).await;
    let gate = Sidecar::before(site, "shield.mode = 'always'");
    let browser = Browser::start(&[]).await;
    for host in ["site.example", "127.0.0.1"] {
        let root = format!("http://{host}:{}", gate.address.port());
        send_form(&browser, &elsewhere(site), &root).await;
        browser.shows("received text=typed").await;
    }
}

#[tokio::test]
async fn refusals_fit_a_phone_in_either_direction_of_writing() {
    let config = "contact = 'help@site.example'\n[[rule]]\nname = 'a'\npaths = ['/closed']\naction = 'block'\n\
                  [[rule]]\nname = 'b'\npaths = ['/slow']\nlimit = '2/h'\nburst = 1";
    let gate = Sidecar::before(serve(site("")).await, config);
    let browser = Browser::start(&[]).await;
    browser.open(&gate.url("/slow")).await;
    for (language, path, text) in [
        ("en", "closed", "closes this page"),
        ("de", "slow", "30 Minuten"),
        ("he", "slow", "30 דקות"),
    ] {
        let agent = json!({"userAgent": CHROME, "acceptLanguage": language});
        browser.devtools("Network.setUserAgentOverride", agent).await;
        browser.open(&gate.url(&format!("/{path}"))).await;
        browser.shows(text).await;
        screenshots(&browser, language).await;
    }
}
