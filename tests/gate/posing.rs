//! Clients that name a browser and contradict it.

use crate::support::*;

const FIREFOX: &str = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
const WEB_VIEW: &str = "Mozilla/5.0 (Linux; Android 14; K; wv) AppleWebKit/537.36 (KHTML, like Gecko) Version/4.0 Chrome/141.0.0.0 Mobile Safari/537.36";
const SAMSUNG: &str = "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) SamsungBrowser/28.0 Chrome/130.0.0.0 Mobile Safari/537.36";
const PAGE: &str = "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8";
const LANGUAGE: &str = "Accept-Language: de";
const DOCUMENT: [&str; 3] = [LANGUAGE, "Sec-Fetch-Dest: document", "Sec-Fetch-Mode: navigate"];

fn safari(version: &str) -> String {
    format!(
        "Mozilla/5.0 (Macintosh) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/{version} Safari/605.1.15"
    )
}

/// What `explain` says is contradicted.
fn contradiction(scheme: &str, agent: &str, headers: &[&str]) -> Option<String> {
    let url = format!("{scheme}://site.example/");
    let mut arguments = vec!["explain", "--offline", "--ua", agent, &url];
    arguments.extend(headers.iter().flat_map(|header| ["-H", header]));
    let ran = Folder::with(&[]).crawlgate(&arguments);
    assert_has(&ran.out, &["decision       allow"]);
    ran.out.lines().find_map(|line| Some(line.strip_prefix("posing ")?.trim().to_owned()))
}

#[test]
fn explain_names_each_contradiction() {
    let hints =
        |version: u32| format!("Sec-CH-UA: \"Not/A\";v=\"8\", \"Chromium\";v=\"{version}\"");
    let (old, current) = (hints(110), hints(141));
    for (scheme, agent, headers, named) in [
        ("http", CHROME, vec![], "Chrome 141 names its languages"),
        ("http", FIREFOX, vec!["Accept-Language: *"], "Firefox 140 names its languages"),
        ("http", CHROME, vec![PAGE, LANGUAGE], "Upgrade-Insecure-Requests"),
        ("https", &safari("16.4"), vec![PAGE, LANGUAGE], "Safari 16 sends Sec-Fetch-Dest"),
        ("https", CHROME, vec![PAGE, LANGUAGE, "Via: 1.1 Caddy"], "Sec-Fetch-Dest"),
        ("https", CHROME, [&DOCUMENT[..], &["Accept: */*"]].concat(), "has text/html"),
        ("https", CHROME, [&DOCUMENT[..], &[PAGE, &old]].concat(), "version 110"),
        ("https", FIREFOX, [&DOCUMENT[..], &[PAGE, &current]].concat(), "no Sec-CH-UA"),
    ] {
        assert_has(&contradiction(scheme, agent, &headers).unwrap_or_default(), &[named]);
    }
}

#[test]
fn what_is_unknown_old_or_filtered_proves_nothing() {
    let (future, in_app) = (FIREFOX.replace("140", "300"), format!("{CHROME} Instagram 300.0"));
    for (agent, headers) in [
        (WEB_VIEW, vec![]),
        (SAMSUNG, vec![]),
        (&in_app, vec![]),
        (&CHROME.replace("141", "79"), vec![]),
        (&safari("16.3"), vec![PAGE, LANGUAGE]),
        (&future, [&DOCUMENT[..], &[PAGE, "Sec-CH-UA: \"Firefox\";v=\"300\""]].concat()),
        (CHROME, vec!["Via: 2.0 abc.cloudfront.net (CloudFront)"]),
        (CHROME, vec![LANGUAGE, "Sec-WebSocket-Version: 13"]),
        (CHROME, vec!["Range: bytes=100-"]),
    ] {
        assert_eq!(contradiction("https", agent, &headers), None, "{agent} {headers:?}");
    }
}

#[tokio::test]
async fn posing_refuses_nobody_but_the_site_the_log_and_rules_are_told() {
    let config = "log.decisions = 'all'\n[[rule]]\nname = 'a'\nposing = true\npaths = ['/a']\naction = 'block'\n\
                  [[rule]]\nname = 'b'\npaths = ['/b']\naction = 'challenge'";
    let gate = Sidecar::before(serve(site("")).await, config);
    let ask = async |ask: Ask| ask.via(gate.address).await;
    assert_has(&ask(get(CHROME, "/")).await.text, &["crawlgate-posing: true"]);
    assert!(!ask(page_load("/").with("crawlgate-posing", "true")).await.text.contains("posing"));
    gate.logs(" posing=true").await;
    assert_eq!(
        (ask(get(CHROME, "/a")).await.status, ask(page_load("/a")).await.status),
        (403, 200)
    );

    let image = || get(CHROME, "/b").with("accept", "image/png").with("sec-fetch-dest", "image");
    assert_eq!(ask(image()).await.status, 429);
    assert_eq!(ask(image().with("accept-language", "en")).await.status, 200);
}
