//! The mechanism of app profiles, with a profile of the tests' own, and the built-in ones.

use axum::Router;
use axum::response::Html;
use crawlgate::{Gate, Robots};
use serde_json::{Value, json};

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
        ("User-agent: GPTBot\nAllow: /", &["/r/src"], &["/r/blame/f"]),
        ("User-agent: *\nAllow: /docs/blame/", &["/docs/blame/f"], &["/r/blame/f"]),
        ("User-agent: GPTBot\nDisallow: /", &[], &["/r?page=2"]),
        ("User-agent: *\nDisallow: /\nAllow: /a", &["/a"], &["/r?page=2"]),
        ("User-agent: *\nDisallow: /s/\nAllow: /s/a", &["/s/a", "/r?page=2"], &["/s/?page=2"]),
        ("User-agent: *\nDisallow: /s/\nAllow: /s/$", &["/s/"], &["/s/?page=2", "/s/a/"]),
        ("User-agent: *\nRobot-version: 2.0\nDisallow: /s*", &["/r"], &["/s?page=2", "/r?q"]),
    ];
    for (robots, open, closed) in cases {
        let (_folder, app) = forge("", site(robots));
        let served = get(GPTBOT, "/robots.txt").to(&app).await.text;
        assert!(served.starts_with(robots));
        for path in open.iter().chain(closed) {
            let (reply, is_open) = (get(GPTBOT, path).to(&app).await, open.contains(path));
            assert_eq!(reply.status, if is_open { 200 } else { 403 }, "{path}\n{served}");
            assert_eq!(Robots::parse(served.clone()).allows("GPTBot", path), is_open, "{path}");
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
    assert_eq!(get(GPTBOT, "/r/archive/a.zip").to(&app).await.status, 403);
    for n in 0..40 {
        assert_eq!(page_load("/r/archive/a.zip").to(&app).await.status, 200);
        get(CURL, &format!("/pkg/{n}")).to(&app).await;
    }
    assert_eq!(get(CURL, "/r/blame/f").to(&app).await.status, 200);
    page_load("/r/blame/f").to(&app).await;
    assert_ne!(page_load("/r/blame/f").to(&app).await.status, 200);

    let (_folder, app) =
        forge("[[rule]]\nname = 'crawler-pace'\nenabled = false", page("<p>hi", &[]));
    for n in 0..40 {
        get(CURL, &format!("/page/{n}")).to(&app).await;
    }
    assert_eq!(statuses(&app, CURL, "/r/blame/f").await, [200, 429]);
    assert_eq!(statuses(&app, CURL, "/r/archive/a.zip").await, [200]);
}

/// The statuses that 50 quick requests get, each once.
async fn statuses(app: &Router, agent: &str, path: &str) -> Vec<u16> {
    let mut seen = std::collections::BTreeSet::new();
    for _ in 0..50 {
        seen.insert(get(agent, path).to(app).await.status);
    }
    seen.into_iter().collect()
}

#[tokio::test]
async fn a_guess_is_slowed_by_a_profile_and_refused_only_by_the_owner() {
    let unpaced = "[[rule]]\nname = 'crawler-pace'\nenabled = false";
    let (_folder, app) = forge(unpaced, site("User-agent: *\nDisallow: /s/"));
    assert_eq!(statuses(&app, BOT, "/r/archive/a.zip").await, [200]);
    assert_eq!(statuses(&app, BOT, "/r/blame/f?next=/r/archive/").await, [200, 429]);
    assert_eq!(statuses(&app, BOT, "/r/src").await, [200]);
    assert_eq!(statuses(&app, BOT, "/s/archive/a.zip").await, [403]);
    // A new name earns no new budget.
    let mut renamed = Vec::new();
    for n in 0..10 {
        renamed.push(get(&format!("Acme{n}Bot/1"), "/r/blame/f").to(&app).await.status);
    }
    assert!(renamed.contains(&429));
}

#[tokio::test]
async fn reading_robots_txt_does_not_close_a_profiles_routes_to_a_tool() {
    let (_folder, app) = forge("", page("<p>hi", &[]));
    for target in ["/robots.txt", "/r?q=1", "/r?q=2"] {
        assert_eq!(get("Wren/2", target).to(&app).await.status, 200, "{target}");
    }
}

/// The action and reason for each URL.
fn explain(app: &str, robots: &str, agent: &str, urls: &[&str]) -> Vec<(String, String)> {
    let input: String =
        urls.iter().map(|url| format!("{}\n", json!({ "ua": agent, "url": url }))).collect();
    let command = ["explain", "--offline", "--batch", "--app", app, "--robots", "r.txt"];
    let ran = Folder::with(&[("r.txt", robots)]).crawlgate_reading(input, &command);
    assert_eq!(ran.out.lines().count(), urls.len(), "{}", ran.err);
    let read = |line| {
        let answer: Value = serde_json::from_str(line).unwrap();
        ["action", "reason"].map(|key| answer[key].as_str().unwrap().to_owned()).into()
    };
    ran.out.lines().map(read).collect()
}

fn assert_all(action: &str, app: &str, robots: &str, agent: &str, urls: &[&str]) {
    for (url, (got, reason)) in urls.iter().zip(explain(app, robots, agent, urls)) {
        assert_eq!(got, action, "{agent} {url}: {reason}");
    }
}

#[test]
fn an_apps_programs_work_under_its_stock_file_but_not_past_the_owners_lines() {
    let stock = "User-agent: *\nDisallow: /api/\nDisallow: /*/*/releases/download\nDisallow: /*.rss$\n\
                 Disallow: /*/*/src/\nDisallow: /*q=*\nDisallow: /secret/";
    let programs = ["/api/v1/repos/search?q=a", "/o/r/releases/download/v1/a.zip", "/o/r.rss"];
    assert_all("allow", "forgejo", stock, BOT, &programs);
    assert_all("block", "forgejo", stock, GPTBOT, &programs);
    assert_all("block", "forgejo", stock, BOT, &["/o/r/src/branch/main/a", "/secret/r.rss"]);
    for own in ["User-agent: *\nDisallow: /api/", &stock.replace("agent: *", "agent: AcmeBot")] {
        assert_all("block", "forgejo", own, BOT, &["/api/v1/version"]);
    }
    let cgit = "User-agent: *\nDisallow: /*/snapshot/*\nDisallow: /*/blame/*\nAllow: /";
    assert_all("allow", "cgit", cgit, BOT, &["/r/snapshot/r-1.tar.gz"]);
}

#[tokio::test]
async fn padding_is_explained_and_never_cited() {
    let robots = "User-agent: *\nDisallow: /s/";
    let (_folder, app) = forge("", site(robots));
    let served = get(GPTBOT, "/robots.txt").to(&app).await.text;
    assert_has(served.split_once("**").unwrap().0, &["# The next group repeats", "asterisks"]);
    let cited = explain("gitea", robots, GPTBOT, &["/s/r/src/branch/main/a"]);
    assert_eq!(cited[0].1, "robots.txt line 2: Disallow: /s/");
}

#[test]
fn the_built_in_profiles_close_costly_routes_alone_at_the_root_and_under_a_sub_path() {
    let profiles = [
        (
            "gitea",
            "/o/r/archive/v1.zip /o/r/commit/abc1234 /o/r/commits/tag/v1 /o/r/pulls/1.patch \
             /o/r/pulls/1/commits /o/r/atom/branch/main/a.c /o/r/search/tag/v1?q=a /o/-/code?q=a \
             /explore/code?q=a /o/r/activity/monthly /o/r/pulls?sort=oldest /o/r/issues?milestone=3 \
             /o/r/issues?page=2&assignee=-1 /api/v1/repos/o/r/archive/main.zip",
            "/o/archive/issues/1 /o/archive/releases/tag/v1.0 /o/archive/src/branch/main/a.c \
             /o/commit/issues/1 /o/commits/wiki /o/blame/pulls/1 /o/compare/releases /o/find/issues \
             /o/activity/issues /o/r/wiki/raw/archive/a.png /o/r/raw/tag/v1/archive/a.zip \
             /o/-/packages/npm/graph /explore/repos?page=2&sort=recentupdate \
             /o/r/issues?page=2&q=&sort=&labels=&milestone=0&project=0&assignee=0&poster=0",
        ),
        (
            "cgit",
            "/r/stats/ /r.git/stats/lib /r/diff/a.c?h=v1 /r/rawdiff/?h=v1 /r/snapshot/r-1.tar.xz /r/blame/a.c",
            "/snapshot/tree/a.c /blame/ /blame/tree/a.c /stats/log/ /r/tree/stats /r/tree/diff/a.c?h=v1",
        ),
        (
            "mediawiki",
            "/api.php?action=parse&oldid=7 /api.php?action=compare&fromrev=1&torev=2 \
             /rest.php/v1/revision/7/html /rest.php/v1/page/A/history",
            "/api.php?action=query&meta=siteinfo /rest.php/v1/page/A /load.php?modules=site",
        ),
        (
            "wordpress",
            "/?s=a /?orderby=price",
            "/?rest_route=/wp/v2/posts&orderby=date /index.php?rest_route=%2Fwp%2Fv2%2Fposts&orderby=date",
        ),
    ];
    for (app, closed, open) in profiles {
        for (action, urls) in [("block", closed), ("allow", open)] {
            let urls: Vec<_> =
                urls.split(' ').flat_map(|url| [url.to_owned(), format!("/sub{url}")]).collect();
            assert_all(action, app, "", GPTBOT, &Vec::from_iter(urls.iter().map(String::as_str)));
        }
    }
    assert_all("allow", "mediawiki", "", BOT, &["/w/api.php?action=parse&oldid=7"]);
}

#[tokio::test]
async fn each_site_has_its_own_app_though_the_files_are_alike() {
    let sites =
        "[[site]]\nhosts = ['plain.example']\napp = 'none'\n[[site]]\nhosts = ['heir.example']";
    let (_folder, app) = forge(sites, site(PRIVATE));
    for (host, status) in [("heir.example", 403), ("plain.example", 200), ("other.example", 403)] {
        assert_eq!(get(GPTBOT, "/r/blame/f").with("host", host).to(&app).await.status, status);
    }
    assert_eq!(
        get(GPTBOT, "/robots.txt").with("host", "plain.example").to(&app).await.text,
        PRIVATE
    );
}

#[tokio::test]
async fn an_edit_of_the_profile_applies() {
    let (folder, app) = forge("", site(PRIVATE));
    assert_eq!(get(GPTBOT, "/log/").to(&app).await.status, 200);
    folder.write("forge.toml", "costly = ['/log/']");
    eventually("the reload", async || get(GPTBOT, "/log/").to(&app).await.status == 403).await;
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
    let explain = ["explain", "--offline", "--app", "forge.toml", "--ua", GPTBOT, "/r/blame/f"];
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
    assert_has(&folder.read("crawlgate.toml"), &[&upstream, "\napp = \"mediawiki\""]);
    assert_has(&folder.crawlgate(&["check"]).out, &["app: mediawiki"]);
    folder.write("crawlgate.toml", format!("upstream = '{upstream}'"));
    assert_has(&folder.crawlgate(&["check"]).out, &["set app = \"mediawiki\""]);

    let blog = Router::new().fallback(async || Html("<html><link href='/wp-content/a.css'>"));
    let with_file = blog.clone().route("/robots.txt", axum::routing::get(async || PRIVATE));
    for (blog, robots) in [(blog, None), (with_file, Some(PRIVATE))] {
        let folder = Folder::with(&[]);
        folder.crawlgate(&["init", "--upstream", &format!("http://{}", serve(blog).await)]);
        assert_eq!(std::fs::read_to_string(folder.path("robots.txt")).ok().as_deref(), robots);
    }

    let plain = format!("http://{}", serve(page("<p>hi", &[])).await);
    assert!(!Folder::with(&[]).crawlgate(&["init", "--upstream", &plain]).out.contains("app ="));
}
