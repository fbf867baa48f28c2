//! What people are told of a refusal, what `always` lets by, and the renewal of passes.

use crate::challenges::signed_ago;
use crate::support::*;

const ALWAYS: &str = "shield.mode = 'always'\nchallenge.difficulty = 4";
const FORMS: &str = "challenge.difficulty = 4\n[[rule]]\nname = 'forms'\nmethods = ['POST']\n\
                     pass = false\naction = 'challenge'\nstrength = 'work'";

fn form(target: &str) -> Ask {
    page_load(target).method("POST").with("origin", "http://site.example").from("192.0.2.1")
}

fn part(destination: &str, mode: &str) -> Ask {
    let ask = fetch("/part").with("sec-fetch-site", "cross-site");
    ask.with("sec-fetch-dest", destination).with("sec-fetch-mode", mode)
}

#[tokio::test]
async fn always_challenges_page_loads_and_lets_by_what_cannot_answer() {
    let (app, weak) = (gated(ALWAYS, ""), gated("[[rule]]\nname = 'a'\naction = 'challenge'", ""));
    let weak = page_load("/").to(&weak).await.answer().to(&weak).await;
    let html =
        |agent: &str| get(agent, "/").with("accept", "text/html").with("accept-language", "en");
    let in_app = format!("{CHROME} AcmeChat/8.0");
    for ask in [
        page_load("/"),
        page_load("/").with("cookie", weak.cookie()),
        page_load("/").with("user-agent", &in_app),
        html(&in_app).with("upgrade-insecure-requests", "1"),
        html(&CHROME.replace("141", "49")),
        html("Lynx/2.9.0 libwww-FM/2.14"),
        get(CHROME, "/posing.css"),
    ] {
        let request = format!("{:?}", ask.request);
        assert!(ask.to(&app).await.attribute("data-bits").is_some(), "{request}");
    }
    let cloud = "Mozilla/5.0 (Android) Acmecloud-android/3.31.0";
    for ask in [
        form("/comment"),
        form("/saml").with("origin", "https://idp.example").with("sec-fetch-site", "cross-site"),
        part("manifest", "cors"),
        part("image", "no-cors"),
        part("iframe", "navigate").with("accept", "text/html"),
        part("empty", "cors"),
        part("empty", "cors").method("OPTIONS"),
        html(CHROME).with("origin", "http://other.example"),
        html(cloud),
        html(cloud).method("PROPFIND"),
        html(
            "Mozilla/5.0 (X11; Linux) AppleWebKit/602.1 (KHTML, like Gecko) AcmeRSS/0.19 Safari/602.1",
        ),
        html("Mozilla/5.0 (Windows NT 10.0; rv:115.0) Gecko/20100101 Firefox/115.0 Citekeeper/7.0"),
        html("Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 LinkProbe/2.1"),
        html("git/2.47.1"),
        html(GOOGLEBOT),
    ] {
        let request = format!("{:?}", ask.request);
        assert_eq!(ask.to(&app).await.status, 200, "{request}");
    }
}

#[tokio::test]
async fn a_refused_form_links_to_a_check_after_which_it_goes_through() {
    for (origin, sends_pass) in [("http://site.example", true), ("https://idp.example", false)] {
        let seen = Seen::default();
        let app = gate(FORMS).wrap(seen.watch(site("")));
        let send = || form("/comment?id=1").with("origin", origin);
        let refusal = send().to(&app).await;
        assert_has(&refusal.text, &["<h1>Your form was not sent", "without retyping", "_blank"]);
        let link = refusal.text.split_once("<a").unwrap().1.split('"').nth(3).unwrap();
        let open = || page_load(&link.replace("&amp;", "&")).from("192.0.2.1");
        let challenge = open().to(&app).await;
        assert_eq!(send().to(&app).await.status, 429);
        let pass = challenge.answer().to(&app).await;
        let ready = open().with("cookie", pass.cookie()).to(&app).await;
        assert_has(&ready.text, &["go back to the previous tab"]);
        assert!(seen.all().iter().all(|target| !target.starts_with("/comment")));
        assert_eq!(send().to(&app).await.status == 200, !sends_pass);
        assert_eq!(send().from("192.0.2.2").to(&app).await.status, 429);
        assert_eq!(send().with("cookie", pass.cookie()).to(&app).await.status, 200);
    }
}

#[tokio::test]
async fn the_link_for_a_form_is_no_way_to_a_weaker_challenge() {
    let link = || page_load("/a?crawlgate-form=foreign");
    assert_has(&link().to(&gated("", "")).await.text, &["GET /a?crawlgate-form=foreign"]);
    let both = format!(
        "{FORMS}\n[[rule]]\nname = 'b'\npaths = ['/b']\npass = false\naction = 'challenge'\nstrength = 'click'"
    );
    assert_has(&link().to(&gated(&both, "")).await.text, &["Press the button"]);
}

#[tokio::test]
async fn a_pass_in_use_is_renewed_on_a_page_that_no_cache_keeps() {
    let folder = Folder::with(&[("secret", "another secret entirely")]);
    let secret = format!("challenge.secret_file = {:?}", folder.path("secret"));
    let cached = || page("<p>", &[("cdn-cache-control", "max-age=60")]);
    let aged = |hours: i64| format!("crawlgate_pass={}", signed_ago(4, 1, hours * 3600));
    let is_untouched = |reply: Reply| {
        (reply.header("set-cookie"), reply.header("cache-control")) == ("", "public, max-age=60")
    };
    for config in [ALWAYS, FORMS] {
        let app = gate(&format!("{secret}\n{config}")).wrap(cached());
        let reply = page_load("/").with("cookie", &aged(7)).to(&app).await;
        assert_has(reply.header("set-cookie"), &["crawlgate_pass=", "Max-Age=43200", "HttpOnly"]);
        let caching = (reply.header("cache-control"), reply.header("cdn-cache-control"));
        assert_eq!((reply.status, caching), (200, ("no-store", "")));
        for ask in [
            page_load("/").with("cookie", reply.cookie()),
            page_load("/").with("cookie", &aged(5)),
            part("image", "no-cors").with("cookie", &aged(7)),
        ] {
            assert!(is_untouched(ask.to(&app).await), "{config}");
        }
        let late = form("/").with("cookie", &aged(13)).to(&app).await;
        assert_eq!(late.header("set-cookie"), "");
    }
    let calm = gate(&secret).wrap(cached());
    assert!(is_untouched(page_load("/").with("cookie", &aged(7)).to(&calm).await));
    let unchanged = axum::Router::new().fallback(axum::http::StatusCode::NOT_MODIFIED);
    let app = gate(&format!("{secret}\n{ALWAYS}")).wrap(unchanged);
    let reply = page_load("/").with("cookie", &aged(7)).to(&app).await;
    assert_eq!((reply.status, reply.header("set-cookie")), (304, ""));
}

#[tokio::test]
async fn a_person_is_told_what_happened_and_what_to_do_but_no_configuration() {
    let rule = |rest: &str| format!("[[rule]]\nname = 'secret-name'\n{rest}");
    let limit = |per: &str| rule(&format!("limit = '2/h'\nburst = 1\nper = '{per}'"));
    for (config, told) in [
        ("block.ips = ['192.0.2.1']".to_owned(), &["your network or region", "VPN"][..]),
        ("block.agents = ['AcmeChat']".to_owned(), &["your browser. Try another"]),
        (rule("paths = ['/a']\naction = 'block'"), &["closes this page to you"]),
        (rule("paths = ['/a']\nban = '3h'"), &["blocked for a while", "again in 3 hours"]),
        (limit("ip"), &["reached a limit", "again in 30 minutes"]),
        (limit("ip") + "\nban = '5d'", &["blocked for a while", "again in 5 days"]),
        (limit("site"), &["The site is busy", "again in 30 minutes"]),
    ] {
        let app = gated(&config, "");
        let person = || {
            let ask = page_load("/a").from("192.0.2.1").with("referer", "http://site.example/");
            ask.with("user-agent", &format!("{CHROME} AcmeChat/8.0"))
        };
        person().to(&app).await;
        let page = person().to(&app).await;
        let form = person().method("POST").to(&app).await;
        let script = person().with("sec-fetch-dest", "empty").with("sec-fetch-mode", "cors");
        let script = script.to(&app).await;
        assert_has(&form.text, &["<h1>Your form was not sent", "reload this page"]);
        assert!(page.text.contains("<h1>") && !script.text.contains('<'));
        for reply in [page, form, script] {
            assert_has(&reply.text, told);
            assert_has(&reply.text, &[reply.header("crawlgate-reference")]);
            for untold in ["Reason", "[block]", "secret-name", "owner", " s)"] {
                assert!(!reply.text.contains(untold), "{untold} in {}", reply.text);
            }
        }
    }
}

#[tokio::test]
async fn every_language_says_when_to_try_again_in_its_own_words() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/config/languages"));
    let tags: Vec<_> = files.unwrap().map(|file| file.unwrap().path().with_extension("")).collect();
    for (pace, count) in [("2/m", "30"), ("2/h", "30"), ("2/d", "12"), ("1/w", "7")] {
        let app = gated(&format!("[[rule]]\nname = 'a'\nlimit = '{pace}'\nburst = 1"), "");
        form("/").to(&app).await;
        for tag in tags.iter().map(|path| path.file_name().unwrap().to_str().unwrap()) {
            let reply = form("/").with("accept-language", tag).to(&app).await;
            let message = reply.text.split_once("<h1>").unwrap().1.split("<small>").next().unwrap();
            assert_eq!(reply.header("content-language"), tag);
            // The clock runs on, which shows only in seconds.
            let has_count = if pace == "2/m" {
                message.replace("h1", "").contains(char::is_numeric)
            } else {
                message.contains(count)
            };
            assert!(has_count && !message.contains('{'), "{message}");
            assert_eq!(message.contains("again"), tag == "en", "{message}");
        }
    }
}
