//! E-mail addresses, as a real crawler and a real browser get them.

use std::collections::BTreeSet;

use crate::browser::Browser;
use crate::programs::*;
use crate::support::*;

const VISIBLE: &str = "<meta charset=utf-8><p id=p>Pište: <a href='mailto:one@site.example?subject=Hi'>one@site.example</a></p>\
    <img alt='two@site.example' src='logo@2x.png'><!-- three@site.example --> four&#64;site.example <a href=more.html>more</a>";
const MORE: &str = r#"<script type="application/ld+json">{"email": "five@site.example"}</script>
    <a href="mailto:six%40site.example">mail</a> <input value="seven@site.example">"#;

fn addresses(text: &str) -> usize {
    let pattern = regex::Regex::new(r"[\w.+-]+@[\w-]+\.example").unwrap();
    pattern
        .find_iter(&html_escape::decode_html_entities(text))
        .map(|found| found.as_str())
        .collect::<BTreeSet<_>>()
        .len()
}

#[test]
fn a_harvest_finds_every_address_directly_and_none_through_the_gate() {
    let nginx = Nginx::site(&[("www/index.html", VISIBLE), ("www/more.html", MORE)]);
    let gate = Sidecar::before(nginx.address, "");
    let harvest = |url: &str| wget(url, "AcmeSpider/1.0", &[]).1.replace("%40", "@");
    assert_eq!(addresses(&harvest(&format!("http://{}/", nginx.address))), 7);
    let through_gate = harvest(&gate.url("/"));
    assert_eq!(addresses(&through_gate), 0);
    assert_has(&through_gate, &["logo@2x.png", "application/ld+json"]);
}

#[tokio::test]
async fn chromium_shows_an_obfuscated_address_and_its_link() {
    let nginx = Nginx::site(&[("www/index.html", VISIBLE)]);
    let gate = Sidecar::before(nginx.address, "[[rule]]\nname = 'hide'\nemails = 'obfuscate'");
    assert_eq!(addresses(&get(CHROME, "/").via(gate.address).await.text), 0);
    let browser = Browser::start(&[]).await;
    browser.open(&gate.url("/")).await;
    assert_eq!(browser.eval("p.innerText").await, "Pište: one@site.example");
    assert_eq!(
        browser.eval("decodeURIComponent(document.links[0].href)").await,
        "mailto:one@site.example?subject=Hi"
    );
}
