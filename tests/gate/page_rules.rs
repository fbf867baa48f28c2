//! A page's own robots rules.

use crate::support::*;

const META: &str = "robots.meta = true";
const ASSISTANT: &str = "ChatGPT-User/1.0";

#[tokio::test]
async fn a_pages_own_rules_withhold_it_from_the_crawlers_they_address() {
    for (name, content, withheld, shown) in [
        ("ROBOTS", "NoIndex, follow", GPTBOT, GOOGLEBOT),
        ("robots", "none", "AcmeSpider/1", CHROME),
        ("robots", "noindex", "AhrefsBot/7", "AdsBot-Google"),
        ("gptbot", "noindex", GPTBOT, "CCBot/2.0"),
        ("robots", "max-image-preview: none, noarchive", "archive.org_bot", ASSISTANT),
        ("robots", "nosnippet", ASSISTANT, GPTBOT),
    ] {
        let html = format!(
            "<html><head><title>t</title><meta name='{name}' content='{content}'></head><body>SECRET"
        );
        let header = if name == "gptbot" {
            format!("otherbot: all, {name}: {content}")
        } else {
            content.to_owned()
        };
        for site in [
            page(html, &[]),
            page("SECRET", &[("x-robots-tag", &header), ("content-type", "application/pdf")]),
        ] {
            let app = gate(META).wrap(site.clone());
            let reply = get(withheld, "/").to(&app).await;
            assert!(reply.status == 403 && !reply.text.contains("SECRET"), "{content} {withheld}");
            assert_has(&get(shown, "/").to(&app).await.text, &["SECRET"]);
            assert_eq!(get(withheld, "/").to(&gate("").wrap(site)).await.status, 200);
        }
    }
}

#[tokio::test]
async fn a_withheld_page_is_logged_with_the_request_for_it() {
    let origin = serve(page("<meta name=robots content=noindex>", &[])).await;
    let gate = Sidecar::before(origin, &format!("log.format = 'json'\n{META}"));
    assert_eq!(get(GPTBOT, "/a/b?token=secret").via(gate.address).await.status, 403);
    gate.logs("withhold").await;
    let log = gate.log();
    let line = log.lines().find(|line| line.contains("withhold")).unwrap();
    let entry: serde_json::Value = serde_json::from_str(line).unwrap();
    let fields = ["method", "host", "path", "ua", "crawler"].map(|name| entry[name].as_str());
    assert_eq!(fields, ["GET", "site.example", "/a/b", GPTBOT, "GPTBot"].map(Some));
    assert_eq!(entry["status"], 403);
}

#[tokio::test]
async fn links_not_to_be_followed_lose_their_targets() {
    let links = "<a href=/a>a</a><a rel='noopener UGC' href=/b>b</a>";
    let text = async |site| get(GPTBOT, "/").to(&gate(META).wrap(site)).await.text;
    assert_eq!(text(page(links, &[])).await, "<a href=/a>a</a><a rel='noopener UGC'>b</a>");
    assert!(
        !text(page(format!("<meta name=robots content=nofollow>{links}"), &[]))
            .await
            .contains("href")
    );
    assert!(!text(page(links, &[("x-robots-tag", "nofollow")])).await.contains("href"));
}

#[tokio::test]
async fn revisit_after_binds_the_same_crawler_on_the_same_page() {
    let app = gate(META).wrap(page("<meta name=Revisit-After content='30 Days'><p>x", &[]));
    assert_eq!(get(GPTBOT, "/a").to(&app).await.status, 200);
    let again = get(GPTBOT, "/%61").from("192.0.2.1").to(&app).await;
    assert_eq!(
        (again.status, again.header("retry-after").parse::<u32>().unwrap().div_ceil(86_400)),
        (429, 30)
    );
    for ask in
        [get(GPTBOT, "/b"), get("CCBot/2.0", "/a"), get(GOOGLEBOT, "/a"), get(GOOGLEBOT, "/a")]
    {
        assert_eq!(ask.to(&app).await.status, 200);
    }
}
