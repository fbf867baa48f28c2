//! The mechanism of app profiles, with a profile of the tests' own.

use axum::Router;
use crawlgate::{Gate, Robots};

use crate::support::*;

const PROFILE: &str = "name = 'forge'\ncostly = ['/*/blame/', '/*/archive/', '/*?']\n\
                       allow = ['/*?page=']\nprograms = ['/*/archive/', '/pkg/']";
const BOT: &str = "AcmeBot/1.0";

fn forge(rest: &str, site: Router) -> (Folder, Router) {
    let config = format!("app = 'forge.toml'\n{rest}");
    let folder = Folder::with(&[("forge.toml", PROFILE), ("crawlgate.toml", &config)]);
    let gate = Gate::builder().file(folder.path("crawlgate.toml")).offline().build().unwrap();
    (folder, gate.wrap(site))
}

#[tokio::test]
async fn the_routes_are_served_and_enforced_alike_and_open_nothing() {
    let cases: [(&str, &[&str], &[&str]); 8] = [
        ("", &["/r/src", "/r?page=2"], &["/r/blame/f", "/r?q=1"]),
        ("User-agent: AcmeBot\nAllow: /", &["/r/src"], &["/r/blame/f"]),
        ("User-agent: *\nAllow: /docs/blame/", &["/docs/blame/f"], &["/r/blame/f"]),
        ("User-agent: AcmeBot\nDisallow: /", &[], &["/r?page=2"]),
        ("User-agent: *\nDisallow: /\nAllow: /a", &["/a"], &["/r?page=2"]),
        ("User-agent: *\nDisallow: /s/\nAllow: /s/a", &["/s/a", "/r?page=2"], &["/s/?page=2"]),
        ("User-agent: *\nDisallow: /s/\nAllow: /s/$", &["/s/"], &["/s/?page=2", "/s/a/"]),
        ("User-agent: *\nRobot-version: 2.0\nDisallow: /s*", &["/r"], &["/s?page=2", "/r?q"]),
    ];
    for (robots, open, closed) in cases {
        let (_folder, app) = forge("", site(robots));
        let served = get(BOT, "/robots.txt").to(&app).await.text;
        assert!(served.starts_with(robots));
        for path in open.iter().chain(closed) {
            let (reply, is_open) = (get(BOT, path).to(&app).await, open.contains(path));
            assert_eq!(reply.status, if is_open { 200 } else { 403 }, "{path}\n{served}");
            assert_eq!(Robots::parse(served.clone()).allows("AcmeBot", path), is_open, "{path}");
            if let Some((_, cited)) = reply.text.split_once("robots.txt line ") {
                let (number, text) = cited.lines().next().unwrap().split_once(": ").unwrap();
                assert_eq!(served.lines().nth(number.parse::<usize>().unwrap() - 1), Some(text));
            }
        }
    }
}

#[tokio::test]
async fn a_group_for_a_client_that_does_not_crawl_gains_no_routes() {
    let (_folder, app) = forge("", site("User-agent: Twitterbot\nDisallow: /x"));
    for agent in ["Twitterbot/1.0", CURL, CHROME] {
        assert_eq!(get(agent, "/r/blame/f").to(&app).await.status, 200, "{agent}");
    }
}

#[tokio::test]
async fn what_programs_fetch_is_closed_only_to_crawlers_by_name() {
    let tight = "[[rule]]\nname = 'guard'\nlimit = '1/h'\nburst = 1\n\
                 [[rule]]\nname = 'crawler-pace'\nenabled = false";
    let (_folder, app) = forge(tight, page("<p>hi", &[]));
    assert_eq!(get(BOT, "/r/archive/a.zip").to(&app).await.status, 403);
    for n in 0..40 {
        assert_eq!(page_load("/r/archive/a.zip").to(&app).await.status, 200);
        get(CURL, &format!("/pkg/{n}")).to(&app).await;
    }
    assert_eq!(get(CURL, "/r/blame/f").to(&app).await.status, 200);
    page_load("/r/blame/f").to(&app).await;
    assert_ne!(page_load("/r/blame/f").to(&app).await.status, 200);

    for n in 0..40 {
        get(CURL, &format!("/page/{n}")).to(&app).await;
    }
    assert_has(&get(CURL, "/r/blame/f").to(&app).await.text, &["counts as a crawler"]);
    assert_eq!(get(CURL, "/r/archive/a.zip").to(&app).await.status, 200);
}

#[tokio::test]
async fn each_site_has_its_own_app_though_the_files_are_alike() {
    let sites =
        "[[site]]\nhosts = ['plain.example']\napp = 'none'\n[[site]]\nhosts = ['heir.example']";
    let (_folder, app) = forge(sites, site(PRIVATE));
    for (host, status) in [("heir.example", 403), ("plain.example", 200), ("other.example", 403)] {
        assert_eq!(get(BOT, "/r/blame/f").with("host", host).to(&app).await.status, status);
    }
    assert_eq!(get(BOT, "/robots.txt").with("host", "plain.example").to(&app).await.text, PRIVATE);
}

#[tokio::test]
async fn an_edit_of_the_profile_applies() {
    let (folder, app) = forge("", site(PRIVATE));
    assert_eq!(get(BOT, "/log/").to(&app).await.status, 200);
    folder.write("forge.toml", "costly = ['/log/']");
    eventually("the reload", async || get(BOT, "/log/").to(&app).await.status == 403).await;
}

#[test]
fn the_flag_takes_names_and_files_and_mistakes_are_located() {
    let folder = Folder::with(&[("forge.toml", PROFILE), ("bad.toml", "\ncostly = ['/a b']")]);
    let check = |app| folder.crawlgate(&["check", "--app", app]);
    for (app, name) in [("Forgejo", "gitea"), ("woocommerce", "wordpress"), ("cgit", "cgit")] {
        assert_has(&check(app).out, &[&format!("app: {name}")]);
    }
    assert_has(&check("gittea").err, &["did you mean `gitea`?", "mediawiki"]);
    assert_has(&check("bad.toml").err, &["bad.toml:2: ", "%20"]);
    let explain = ["explain", "--offline", "--app", "forge.toml", "--ua", BOT, "/r/blame/f"];
    assert_has(&folder.crawlgate(&explain).out, &["403", "Disallow: /*/blame/"]);
    folder.write("crawlgate.toml", "\napp = 'gone.toml'");
    assert_has(&folder.crawlgate(&["check"]).err, &["crawlgate.toml:2: cannot read"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn init_and_check_recognise_the_app() {
    let front = "<meta name=\"generator\" content=\"MediaWiki 1.43.1\">";
    let upstream = format!("http://{}", serve(page(front, &[])).await);
    let folder = Folder::with(&[]);
    assert_has(&folder.crawlgate(&["init", "--upstream", &upstream]).out, &["app = \"mediawiki\""]);
    assert_has(&folder.read("crawlgate.toml"), &[&upstream, "# app = \"mediawiki\""]);
    assert_has(&folder.crawlgate(&["check"]).out, &["set app = \"mediawiki\""]);

    let plain = format!("http://{}", serve(page("<p>hi", &[])).await);
    assert!(!Folder::with(&[]).crawlgate(&["init", "--upstream", &plain]).out.contains("app ="));
}
