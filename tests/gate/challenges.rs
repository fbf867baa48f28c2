//! The guard, challenges and passes.

use axum::Router;
use base64::Engine;
use ring::hmac;

use crate::support::*;

const ALWAYS: &str = "[[rule]]\nname = 'always'\naction = 'challenge'\n";

/// A guard whose budget does not refill during a test.
fn guarded(config: &str, burst: u32) -> Router {
    let guard = format!(
        "challenge.difficulty = 6\n{config}\n[[rule]]\nname = 'guard'\nlimit = '1/d'\nburst = {burst}"
    );
    crawlgate::Gate::builder()
        .offline()
        .toml(guard)
        .robots_txt(PRIVATE)
        .build()
        .unwrap()
        .wrap(site(""))
}

/// An instance whose secret no other shares.
fn with_own_secret(config: &str) -> Router {
    let folder = Folder::with(&[("secret", "another secret entirely")]);
    guarded(&format!("challenge.secret_file = {:?}\n{config}", folder.path("secret")), 1)
}

async fn flooded(config: &str) -> Router {
    let app = guarded(config, 1);
    page_load("/private/").from("192.0.2.250").to(&app).await;
    app
}

async fn earn_pass(app: &Router, challenge: Reply) -> String {
    challenge.answer().to(app).await.cookie().to_owned()
}

#[tokio::test]
async fn nobody_sees_anything_until_the_budget_is_gone_and_a_greedy_address_is_challenged_alone() {
    let app = guarded("", 10);
    let mut statuses = Vec::new();
    for client in [1; 12].into_iter().chain(2..=10) {
        let reply = page_load("/private/a").from(&format!("192.0.2.{client}")).to(&app).await;
        assert_eq!(reply.cookie().is_empty(), reply.status == 200);
        statuses.push(reply.status);
    }
    assert_eq!(statuses, [&[200; 2][..], &[429; 10], &[200; 8], &[429]].concat());
}

#[tokio::test]
async fn the_guard_is_off_until_a_rule_names_it() {
    let (named, site) = (
        "[[rule]]\nname = 'guard'\n",
        "[[site]]\nhosts = ['site.example']\n[[site.rule]]\nname = 'guard'\n",
    );
    for (config, is_on) in [
        (String::new(), false),
        (named.to_owned(), true),
        (format!("{named}enabled = false"), false),
        (site.to_owned(), true),
        (site.replace("site.example", "other.example"), false),
        (format!("{named}enabled = false\n{site}"), false),
    ] {
        let gate = crawlgate::Gate::builder().offline().robots_txt(PRIVATE);
        let app = gate.toml(format!("shield.mode = 'off'\nrobots.conduct = false\n{config}"));
        let app = app.build().unwrap().wrap(crate::support::site(""));
        let mut challenged = 0;
        for _ in 0..200 {
            let reply = page_load("/private/").from("192.0.2.1").to(&app).await;
            challenged += u32::from(reply.status != 200);
        }
        assert_eq!(challenged > 0, is_on, "{config}");
    }
}

#[tokio::test]
async fn only_page_loads_are_challenged() {
    let app = flooded("trusted_proxies = ['10.0.0.1']").await;
    let (load, bare) = (
        || page_load("/private/a"),
        |agent: &str| get(agent, "/private/a").with("accept-language", "en"),
    );
    let over_https = |ask: Ask| ask.from("10.0.0.1").with("x-forwarded-proto", "https");
    for spared in [
        page_load("/open"),
        load().method("POST"),
        load().method("HEAD"),
        load().with("sec-fetch-dest", "iframe"),
        load().with("sec-fetch-dest", "style"),
        load().with("sec-fetch-dest", "empty").with("sec-fetch-mode", "cors"),
        over_https(bare(CHROME)).with("upgrade", "websocket").with("sec-websocket-version", "13"),
        over_https(bare(&CHROME.replace("141", "49"))),
        bare(CHROME).with("accept", "*/*"),
        bare("git/2.47.1").with("accept", "text/html"),
    ] {
        let label = format!("{:?}", spared.request);
        assert_eq!(spared.to(&app).await.status, 200, "{label}");
    }
    for challenged in [
        load(),
        // Passed on by a service worker.
        load().with("sec-fetch-dest", "empty"),
        bare("Lynx/2.9.0").with("accept", "text/html, text/plain"),
        over_https(bare(CHROME)),
    ] {
        assert_has(&challenged.to(&app).await.text, &["One moment"]);
    }
    let claimed = bare("AdsBot-Google").to(&app).await;
    assert_eq!(
        (claimed.status, claimed.header("content-type")),
        (429, "text/plain; charset=utf-8")
    );
}

#[tokio::test]
async fn a_verified_crawler_is_never_held_back() {
    let folder = Folder::with(&[("ads.txt", "203.0.113.9")]);
    let app =
        flooded(&format!("verify.ranges.AdsBot-Google = {:?}\n{ALWAYS}", folder.path("ads.txt")))
            .await;
    assert_eq!(
        get("AdsBot-Google", "/private/a").with("accept", "text/html").to(&app).await.status,
        200
    );
}

#[tokio::test]
async fn a_pass_follows_the_browser_and_has_one_budget_however_often_it_is_earned() {
    let app = flooded("challenge.pass_limit = '1/d'\nchallenge.pass_burst = 3").await;
    let challenge = page_load("/private/a?x=1&y=%2F").to(&app).await;
    assert_eq!((challenge.status, challenge.header("cache-control")), (429, "no-store"));
    let admitted = challenge.answer().to(&app).await;
    assert_eq!((admitted.status, admitted.header("location")), (303, "/private/a?x=1&y=%2F"));
    assert_eq!(challenge.answer().from("192.0.2.9").to(&app).await.cookie(), admitted.cookie());

    let with_pass = || page_load("/private/b").with("cookie", admitted.cookie());
    for stolen in [
        with_pass().with("host", "other.example"),
        with_pass().with("user-agent", &CHROME.replace("141", "142")),
    ] {
        assert_has(&stolen.to(&app).await.text, &["One moment"]);
    }
    for (network, status) in [(1, 200), (2, 200), (3, 200), (4, 429)] {
        assert_eq!(
            with_pass().from(&format!("198.51.100.{network}")).to(&app).await.status,
            status
        );
    }
}

#[tokio::test]
async fn past_the_budget_for_new_passes_the_guard_asks_for_work() {
    let app = flooded("challenge.new_pass_limit = '1/d'\nchallenge.new_pass_burst = 1").await;
    let visit = async |cookie: &str| page_load("/private/").with("cookie", cookie).to(&app).await;
    assert_eq!(visit(&earn_pass(&app, visit("").await).await).await.status, 200);
    let harder = visit(&earn_pass(&app, visit("").await).await).await;
    assert_has(&harder.text, &["short calculation"]);
    assert_eq!(visit(&earn_pass(&app, harder).await).await.status, 200);
}

#[tokio::test]
async fn a_forged_or_too_easy_answer_earns_nothing_and_does_not_loop() {
    let app = guarded(&format!("{ALWAYS}strength = 'work'"), 1);
    let challenge = page_load("/").to(&app).await;
    let good = challenge.worked(6);
    let ticket = good.split(['=', '.']).nth(1).unwrap();
    for url in [challenge.worked(5), good.replace(ticket, &ticket.replace(&ticket[40..44], "AAAA"))]
    {
        let reply = page_load(&url).with("cookie", challenge.cookie()).to(&app).await;
        assert_eq!((reply.status, reply.cookie(), reply.header("refresh")), (429, "", ""));
    }
    let weaker = guarded(ALWAYS, 1);
    for cookie in [
        format!("crawlgate_pass={ticket}"),
        earn_pass(&weaker, page_load("/").to(&weaker).await).await,
    ] {
        assert_eq!(page_load("/").with("cookie", &cookie).to(&app).await.status, 429);
    }
    let without_cookies = page_load(&good).to(&app).await;
    assert_has(&without_cookies.text, &["needs a cookie"]);
}

#[tokio::test]
async fn many_passes_do_not_add_up_to_many_budgets() {
    let app = flooded("challenge.pass_limit = '1/d'\nchallenge.pass_burst = 3").await;
    let mut served = 0;
    for client in 1..=5 {
        let visit = || page_load("/private/").from(&format!("192.0.2.{client}"));
        let pass = earn_pass(&app, visit().to(&app).await).await;
        for _ in 0..3 {
            let reply = visit().with("cookie", &pass).to(&app).await;
            assert!(reply.status == 200 || reply.text.contains("short calculation"));
            served += u32::from(reply.status == 200);
        }
    }
    assert_eq!(served, 3);
}

#[tokio::test]
async fn a_browser_without_cookies_waits_and_then_gets_its_page_once() {
    let app = guarded(&format!("{ALWAYS}strength = 'redirect'"), 1);
    let load = |target: &str| page_load(target).with("sec-fetch-site", "none");
    let challenge = load("/a?b").to(&app).await;
    assert_eq!(challenge.status, 307);
    let page = load(challenge.header("location")).to(&app).await;
    let retry = page.header("refresh").strip_prefix("3; url=").unwrap();
    assert_has(&load(retry).to(&app).await.text, &["needs a cookie"]);
    eventually("its turn", async || load(retry).to(&app).await.header("location") == "/a?b").await;
    let others = [load("/other"), load("/a?b").from("192.0.2.77")];
    for (ask, status) in
        others.into_iter().chain([load("/a?b"), load("/a?b")]).zip([307, 307, 200, 307])
    {
        assert_eq!(ask.to(&app).await.status, status);
    }
}

#[tokio::test]
async fn no_url_can_redirect_off_the_site_or_add_markup() {
    let app = guarded(ALWAYS, 1);
    for (target, location) in [
        ("//evil.example/", "/.//evil.example/"),
        ("/\\evil.example", "/%5Cevil.example"),
        ("/\"x{{state}}?", "/%22x{{state}}?"),
    ] {
        let challenge = page_load(target).to(&app).await;
        assert!(!challenge.text.contains("\"x") && !challenge.text.contains("\"//evil"));
        assert_eq!(
            challenge.answer().to(&app).await.header("location").trim_start_matches("/."),
            location.trim_start_matches("/.")
        );
        assert!(challenge.header("refresh").starts_with(&format!("0; url={location}")));
    }
}

#[tokio::test]
async fn passes_expire_and_are_shared_through_a_secret_file() {
    let config =
        format!("challenge.secret_file = 'secret'\nchallenge.page = 'page.html'\n{ALWAYS}");
    let upstream = serve(site("")).await;
    let replica = |secret| {
        let files = [
            ("crawlgate.toml", &*Sidecar::config(upstream, &config)),
            ("secret", secret),
            ("page.html", "{{{lang}}} {{dir}} {{title}}, {{state}}! {{other}} {{challenge}}"),
        ];
        Sidecar::serve(Folder::with(&files))
    };
    let (first, second, stranger) = (
        replica("0123456789abcdef"),
        replica("\u{feff}0123456789abcdef\r\n"),
        replica("another secret entirely"),
    );
    let challenge = page_load("/").via(first.address).await;
    assert_has(&challenge.text, &["{en} ltr One moment, cookie! {{other}} <meta"]);
    let pass = challenge.answer().via(second.address).await.cookie().to_owned();
    assert_eq!(page_load("/").with("cookie", &pass).via(first.address).await.status, 200);
    assert_eq!(page_load("/").with("cookie", &pass).via(stranger.address).await.status, 429);
    stranger.logs("secret_file").await;

    let after = |minutes, target: &str, cookie: &str| {
        let at = (jiff::Timestamp::now() + jiff::SignedDuration::from_mins(minutes)).to_string();
        let (cookie, url) = (format!("Cookie: {cookie}"), format!("http://site.example{target}"));
        first
            .folder
            .crawlgate(&[
                "explain",
                "--offline",
                "--robots",
                "secret",
                "--at",
                &at,
                "--ua",
                CHROME,
                "-H",
                "Accept: text/html",
                "-H",
                &cookie,
                &url,
            ])
            .out
    };
    assert_has(&after(700, "/", &pass), &["allow: the site answers"]);
    assert_has(&after(740, "/", &pass), &["challenge: 429"]);
    assert_has(
        &after(11, &challenge.answer().request.uri().to_string(), challenge.cookie()),
        &["wrong or too old"],
    );
}

/// All the cookies that a reply sets and does not remove.
fn jar(reply: &Reply) -> String {
    let lines = reply.headers.get_all("set-cookie").into_iter().map(|line| line.to_str().unwrap());
    let kept = lines.filter(|line| !line.contains("Max-Age=0"));
    kept.map(|line| line.split(';').next().unwrap()).collect::<Vec<_>>().join("; ")
}

#[tokio::test]
async fn a_challenge_does_not_make_another_sites_request_look_like_the_sites_own() {
    let app = guarded(ALWAYS, 1);
    let from = |ask: Ask, site, referer, cookies: &str| {
        ask.with("sec-fetch-site", site).with("referer", referer).with("cookie", cookies)
    };
    let from_our_page = |ask, after: &Reply| {
        let cookies = format!("lax=1; strict=1; {}", jar(after));
        from(ask, "same-origin", "http://site.example/a?b", &cookies)
    };
    let challenge =
        from(page_load("/a?b"), "cross-site", "https://other.example/", "lax=1").to(&app).await;
    let admitted = from_our_page(challenge.answer(), &challenge).to(&app).await;
    assert_eq!(admitted.header("location"), "/a?b");
    let seen = from_our_page(page_load("/a?b"), &admitted).to(&app).await;
    assert_has(
        &seen.text,
        &["site: cross-site", "referer: https://other.example/\n", "cookie: lax=1\n"],
    );
    assert!(!seen.text.contains("strict") && seen.header("set-cookie").contains("Max-Age=0"));
    assert_has(
        &from_our_page(page_load("/elsewhere"), &admitted).to(&app).await.text,
        &["strict=1"],
    );

    // Nor does an answer that is taken for a left-over one.
    let garbled = challenge.header("refresh").strip_prefix("0; url=").unwrap().to_owned() + "x";
    let sent_back = from_our_page(page_load(&garbled), &challenge).to(&app).await;
    assert_eq!(sent_back.header("location"), "/a?b");
    let cookies = format!("strict=1; {}; {}", admitted.cookie(), jar(&sent_back));
    let seen =
        from(page_load("/a?b"), "same-origin", "http://site.example/a?b", &cookies).to(&app).await;
    assert!(seen.text.contains("site: cross-site") && !seen.text.contains("strict"), "{seen:?}");

    // An answer that another site made for itself, and hands to a victim, raises no trust.
    let own = from(page_load("/a?b"), "same-origin", "http://site.example/", "").to(&app).await;
    let forged = from(own.answer(), "cross-site", "https://other.example/", &jar(&challenge));
    assert!(!jar(&forged.to(&app).await).contains("crawlgate_from"));
}

#[tokio::test]
async fn over_plain_http_a_url_cannot_claim_to_come_from_the_site_itself() {
    let app = guarded(ALWAYS, 1);
    let load = |target: &str, cookies: &str| {
        get(CHROME, target).with("accept", "text/html").with("cookie", cookies)
    };
    // `AQA` says `same-origin`.
    let ask = load("/a?crawlgate-from=AQA&crawlgate-pass=bad", "")
        .with("referer", "http://site.example/a");
    assert_has(&ask.to(&app).await.text, &["One more step"]);
}

#[tokio::test]
async fn a_left_over_answer_leads_to_the_page_and_earns_nothing() {
    let app = guarded(ALWAYS, 1);
    let url = async |app| page_load("/a?b").to(app).await.answer().request.uri().to_string();
    let (own, stranger) = (url(&app).await, with_own_secret(ALWAYS));
    let (foreign, other_browser) = (url(&stranger).await, CHROME.replace("141", "142"));
    let probe = page_load("/a?b").to(&app).await;
    for url in
        [&own, &foreign, &own[..own.len() - 9], "/a?b&crawlgate-pass=", "/a?b&crawlgate-pass=%22."]
    {
        for (site, cookie) in [("none", ""), ("cross-site", ""), ("none", probe.cookie())] {
            let ask =
                page_load(url).with("user-agent", &other_browser).with("sec-fetch-site", site);
            let reply = ask.with("cookie", cookie).to(&app).await;
            assert_eq!((reply.status, reply.header("location"), reply.cookie()), (303, "/a?b", ""));
        }
    }
    let over_plain_http = get(&other_browser, &own).with("accept", "text/html").to(&app).await;
    assert_eq!((over_plain_http.header("location"), over_plain_http.cookie()), ("/a?b", ""));
}

#[tokio::test]
async fn instances_that_share_no_secret_do_not_send_a_browser_round_in_circles() {
    for strength in ["redirect", "cookie", "work", "click"] {
        let config = format!("{ALWAYS}strength = '{strength}'");
        let (first, second) = (guarded(&config, 1), with_own_secret(&config));
        let challenge = page_load("/").to(&first).await;
        let (url, site) = match challenge.header("location") {
            "" => (challenge.answer().request.uri().to_string(), "same-origin"),
            location => (location.to_owned(), "none"),
        };
        for cookie in [challenge.cookie(), ""] {
            let ask = page_load(&url).with("sec-fetch-site", site).with("cookie", cookie);
            let reply =
                ask.method(if strength == "click" { "POST" } else { "GET" }).to(&second).await;
            assert_has(&reply.text, &["That did not work"]);
            assert_eq!(reply.header("refresh"), "");
        }
    }
}

#[tokio::test]
async fn pages_come_in_the_language_that_the_browser_likes_best() {
    let app = guarded(ALWAYS, 1);
    for (accepted, language) in [
        ("", "en"),
        ("xx, *;q=0.5", "en"),
        ("de-CH", "de"),
        ("PT-br,en;q=0.9", "pt"),
        ("en;q=0.3, xx, fr ; Q=0.8, es;q=0.8", "fr"),
        ("de;q=0", "en"),
        ("de-AT, de;q=0, it;q=0.1", "it"),
        ("de-CH;q=0, de", "de"),
        ("de;q=NaN, fr;q=7, ;, pl;q=0.2", "pl"),
        ("zh", "zh-Hans"),
        ("zh-TW,zh;q=0.9", "zh-Hant"),
        ("zh-HK", "zh-Hant"),
        ("zh-Hans-HK", "zh-Hans"),
        ("no", "nb"),
        ("nb-NO", "nb"),
    ] {
        let page = page_load("/").with("accept-language", accepted).to(&app).await;
        assert_eq!(page.header("content-language"), language, "{accepted}");
    }
}

#[tokio::test]
async fn every_language_file_has_every_key_and_is_served() {
    let app = guarded(ALWAYS, 1);
    let english: toml::Table = include_str!("../../config/languages/en.toml").parse().unwrap();
    for file in std::fs::read_dir("config/languages").unwrap() {
        let path = file.unwrap().path();
        let (tag, text) =
            (path.file_stem().unwrap().to_str().unwrap(), std::fs::read_to_string(&path).unwrap());
        let texts: toml::Table = text.parse().unwrap();
        assert!(texts.keys().eq(english.keys()), "{tag}");
        assert!(texts.values().all(|text| text.as_str() != Some("")), "{tag}");
        assert!(tag == "en" || text.contains("Model-translated"), "{tag}");
        let dir = if ["ar", "fa", "he", "ur"].contains(&tag) { "rtl" } else { "ltr" };
        let page = page_load("/").with("accept-language", tag).to(&app).await;
        let title = format!("<title>{}</title>", texts["moment"].as_str().unwrap());
        assert_has(&page.text, &[&format!("<html lang=\"{tag}\" dir=\"{dir}\">"), &title]);
    }
}

#[tokio::test]
async fn the_site_gets_every_cookie_but_ours_as_it_was_sent() {
    let (app, proxy) = (gated("", ""), Sidecar::before(serve(site("")).await, ""));
    for (sent, expected) in [
        (&["crawlgate_pass=x"][..], &[][..]),
        (&["crawlgate_probe=x; crawlgate_from_1f=y;"], &[]),
        (&["crawlgate_pass=x; a=1"], &["a=1"]),
        (&["a=\"1 2\";b;  c = 3; crawlgate_pass=x;d=="], &["a=\"1 2\";b;  c = 3;d=="]),
        (&["a=1", "crawlgate_pass=x", "b=2; crawlgate_probe=y"], &["a=1", "b=2"]),
        (&["crawlgate_theme=1;a=crawlgate_pass=x"], &["crawlgate_theme=1;a=crawlgate_pass=x"]),
    ] {
        let ask = || {
            let mut ask = fetch("/");
            for line in sent {
                ask.request.headers_mut().append("cookie", line.parse().unwrap());
            }
            ask
        };
        for reply in [ask().to(&app).await, ask().via(proxy.address).await] {
            let lines = reply.text.lines().filter_map(|line| line.strip_prefix("cookie: "));
            let lines: Vec<_> = lines.collect();
            assert_eq!((reply.status, lines.is_empty()), (200, expected.is_empty()), "{sent:?}");
            assert_eq!(lines.join("; "), expected.join("; "));
        }
    }
}

/// A token of version 1, as `with_own_secret` would sign it now.
fn signed(code: u8, id: u64) -> String {
    signed_ago(code, id, 0)
}

pub fn signed_ago(code: u8, id: u64, seconds: i64) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, b"another secret entirely");
    let (key_id, now) = (hmac::sign(&key, b"key id"), jiff::Timestamp::now().as_second() - seconds);
    let body = [&[1, code], &key_id.as_ref()[..4], &id.to_be_bytes(), &now.to_be_bytes()].concat();
    let tag = hmac::sign(&key, &[&body, &b"site.example\n"[..], CHROME.as_bytes()].concat());
    base64::engine::general_purpose::URL_SAFE_NO_PAD.encode([&body, tag.as_ref()].concat())
}

#[tokio::test]
async fn passes_in_browsers_keep_their_strength() {
    // The codes of a redirect, provisional, cookie, work and click pass.
    let codes = [6, 2, 3, 4, 8];
    for (strength, weakest) in [("redirect", 0), ("cookie", 1), ("work", 3), ("click", 4)] {
        let app = with_own_secret(&format!("{ALWAYS}strength = '{strength}'"));
        for (rank, code) in codes.into_iter().enumerate() {
            let pass = format!("crawlgate_pass={}", signed(code, 1));
            let reply = page_load("/").with("cookie", &pass).to(&app).await;
            assert_eq!(reply.status == 200, rank >= weakest, "{code} for {strength}");
        }
    }
}

#[tokio::test]
async fn a_trial_refuses_nobody() {
    let (app, trial) = (with_own_secret(""), 0xc7a1 << 48 | 5);
    for (code, method, suffix) in [(5, "GET", ".r"), (0, "GET", ""), (7, "POST", ".click")] {
        let answer = async |id, cookie| {
            let url = format!("/a?crawlgate-pass={}{suffix}", signed(code, id));
            page_load(&url).method(method).with("cookie", cookie).to(&app).await
        };
        assert_has(&answer(5, "").await.text, &["needs a cookie"]);
        let back = answer(trial, "").await;
        assert_eq!((back.status, back.header("location"), back.cookie()), (303, "/a", ""));
        assert_has(answer(trial, "crawlgate_probe=1").await.cookie(), &["crawlgate_pass="]);
    }
}

#[tokio::test]
async fn a_download_link_is_no_page_load() {
    let app = guarded(ALWAYS, 1);
    let saving = fetch("/a.pdf").with("sec-fetch-dest", "empty").with("sec-fetch-mode", "navigate");
    assert_eq!(saving.to(&app).await.status, 200);
    let firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0";
    for (agent, target, referer, status) in [
        (firefox, "/a.pdf", "http://site.example/", 200),
        (firefox, "/a.pdf", "http://other.example/", 429),
        (firefox, "/a.html", "http://site.example/", 429),
        (CHROME, "/a.pdf", "http://site.example/", 429),
    ] {
        let ask = page_load(target).with("user-agent", agent).with("referer", referer);
        assert_eq!(ask.to(&app).await.status, status, "{agent} {target} {referer}");
    }
}

#[tokio::test]
async fn no_url_makes_a_head_too_large_for_nginx_or_an_answer_too_long() {
    let cookies: String = (0..128).map(|n| format!("c{n}=1; ")).collect();
    let referer = format!("https://other.example/{:x<570}", "");
    for strength in ["redirect", "cookie", "work", "click"] {
        let app = guarded(&format!("{ALWAYS}strength = '{strength}'"), 1);
        for length in (1000..8177).step_by(97).chain([1940, 8177]) {
            let target =
                format!("/?{}", "%C4".repeat(length)[..length - 2].trim_end_matches(['%', 'C']));
            let load =
                |target: &str| page_load(target).with("referer", &referer).with("cookie", &cookies);
            let challenge = load(&target).with("sec-fetch-site", "cross-site").to(&app).await;
            let (answer, site) = match challenge.header("location") {
                "" if matches!(strength, "work" | "click") => (challenge.answer(), "same-origin"),
                "" => (load(&link_of(&challenge)), "same-origin"),
                location => (load(location), "cross-site"),
            };
            assert!(answer.request.uri().to_string().len() <= 8176, "{strength} {length}");
            let answer = answer
                .with("sec-fetch-site", site)
                .with("cookie", &(cookies.clone() + &jar(&challenge)));
            let admitted = answer.to(&app).await;
            assert_has(admitted.cookie(), &["crawlgate_pass="]);
            assert!(admitted.header("location") == target || link_of(&admitted) == target);
            for Reply { headers, .. } in [challenge, admitted] {
                let head: usize =
                    headers.iter().map(|(name, value)| name.as_str().len() + value.len() + 4).sum();
                assert!(head < 4000, "{strength} {length}: {head}");
            }
        }
    }
}

fn link_of(page: &Reply) -> String {
    page.attribute("id=\"crawlgate\" href").unwrap()
}

#[tokio::test]
async fn tabs_that_are_challenged_at_once_each_keep_their_referer() {
    for strength in ["cookie", "work", "click"] {
        let (app, mut tabs) = (guarded(&format!("{ALWAYS}strength = '{strength}'"), 1), Vec::new());
        for tab in 0..5 {
            let ask =
                page_load(&format!("/{tab}")).with("referer", &format!("https://{tab}.example/"));
            tabs.push(ask.with("sec-fetch-site", "cross-site").to(&app).await);
        }
        // A later cookie replaces one of its name.
        let sent: Vec<_> = tabs.iter().map(jar).collect();
        let pairs =
            sent.iter().flat_map(|jar| jar.split("; ")).map(|one| (one.split('=').next(), one));
        let cookies =
            Vec::from_iter(std::collections::BTreeMap::from_iter(pairs).into_values()).join("; ");
        for (tab, challenge) in tabs.iter().enumerate() {
            let send = |ask: Ask, cookies: &str| {
                ask.with("sec-fetch-site", "same-origin").with("cookie", cookies)
            };
            let admitted = send(challenge.answer(), &cookies).to(&app).await;
            let seen = send(page_load(&format!("/{tab}")), &jar(&admitted)).to(&app).await;
            assert_has(&seen.text, &[&format!("referer: https://{tab}.example/")]);
        }
    }
}

#[tokio::test]
async fn the_referers_of_tabs_that_were_left_do_not_pile_up() {
    let (app, mut held) = (guarded(ALWAYS, 1), Vec::<String>::new());
    for tab in 0..40 {
        let ask = page_load(&format!("/{tab}"))
            .with("referer", &format!("https://a.example/{:x<500}", ""));
        let reply = ask.with("cookie", &held.join("; ")).to(&app).await;
        for line in reply.headers.get_all("set-cookie").iter().map(|line| line.to_str().unwrap()) {
            held.retain(|one| one.split('=').next() != line.split('=').next());
            held.extend(
                line.split(';').next().filter(|_| !line.contains("Max-Age=0")).map(str::to_owned),
            );
        }
        assert!(held.concat().len() < 4096);
    }
}

#[tokio::test]
async fn a_client_that_only_asks_again_gains_nothing() {
    let app = guarded(&format!("{ALWAYS}strength = 'redirect'"), 1);
    let mut statuses = Vec::new();
    for _ in 0..20 {
        statuses.push(
            page_load("/a")
                .with("referer", "http://site.example/a?crawlgate-pass=x.wait")
                .to(&app)
                .await
                .status,
        );
    }
    assert_eq!(statuses, [&[307; 3][..], &[429; 17]].concat());
}
