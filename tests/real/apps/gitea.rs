//! Gitea, with a repository, an issue and a wiki.

use super::recipes::{App, block};
use super::repository::{FILES, repository};
use super::site::FEED_READER;
use crate::gitea::{Instance, PASSWORD, REPOSITORY, USER};
use crate::support::*;

#[tokio::test]
async fn gitea_works_and_crawlers_keep_to_its_content() {
    let app = App { name: "gitea", address: free_address() };
    let settings =
        block("Gitea and Forgejo", "ini").replace("3000", &app.address.port().to_string());
    let gitea = Instance::install(app.address, &settings);
    let _server = gitea.listen().await;
    app.is_recognised();
    let site = app.behind_nginx().await;
    let at = |rest: &str| format!("{REPOSITORY}{rest}");

    let ((source, head), credentials) = (repository(), gitea.credentials());
    site.git(&source, &format!("push https://{credentials}@SITE{REPOSITORY}.git main v1"));
    eventually("Gitea shows the push", async || site.open(REPOSITORY).text.contains(&head)).await;
    let clone = Folder::with(&[]);
    site.git(&clone, &format!("clone https://SITE{REPOSITORY}.git ."));
    assert_eq!(clone.read("README.md"), "first\nsecond\n");

    let api = |rest: &str| format!("/api/v1/repos{REPOSITORY}{rest}");
    let post = |rest, json| site.program(CURL, &api(rest), &["-u", &credentials, "--json", json]);
    post("/issues", r#"{"title": "It breaks"}"#).shows("It breaks");
    post("/wiki/new", r#"{"title": "graph", "content_base64": "SGk="}"#).shows("graph");
    for agent in ["python-requests/2.32.3", "ReleaseBot/1.0"] {
        site.program(agent, &api("/git/commits/main"), &[]).shows(&head);
    }
    site.program(FEED_READER, &at(".rss"), &[]).shows("<rss");
    site.program(FEED_READER, &at("/rss/branch/main"), &[]).shows("Second");
    site.program("Go-http-client/1.1", &at("?go-get=1"), &[]).shows("go-import");
    for tool in [CURL, "Wget/1.21.3", "pip/24.0", "Go-http-client/1.1", "curl/8.4.0 Nix/2.18.1"] {
        site.program(tool, &at("/archive/v1.zip"), &[]).shows("project/README.md");
    }

    let pages =
        ["", "/issues", "/issues/1", "/pulls", "/releases", "/tags", "/wiki", "/wiki/graph"];
    let mut content = Vec::from(pages.map(at));
    content.extend(["/", "/bench", "/explore/repos", "/explore/repos?page=2&q="].map(String::from));
    content.extend(FILES.map(|file| at(&format!("/src/branch/main/{file}"))));
    content.extend(["/raw/branch/main/commit/main.c", "/src/tag/v1/commit/main.c"].map(at));
    site.serves_crawlers(&content);
    site.keeps_crawlers_off(
        &[
            &format!("/commit/{head}"),
            &format!("/commit/{head}.patch"),
            &format!("/src/commit/{head}/README.md"),
            &format!("/raw/commit/{head}/README.md"),
            &format!("/blame/commit/{head}/README.md"),
            "/blame/branch/main/README.md",
            "/commits/branch/main",
            "/compare/v1...main",
            "/archive/main.tar.gz",
            "/graph",
            "/rss/branch/main/README.md",
            "/issues?sort=oldest",
            "/activity",
            "/activity/contributors",
            "/find/branch/main",
            "/search?q=first",
            "/issues?q=&type=all&sort=oldest&state=open&labels=1",
            "/wiki/graph?action=_revision",
        ]
        .map(at),
    );

    let form = site.open("/user/login");
    assert!(!site.has_a_session());
    let login = [("user_name", USER), ("password", PASSWORD), ("remember", "on")];
    site.submit("/user/login", &[&login[..], &[("_csrf", &form.field("_csrf"))]].concat());
    assert!(site.has_a_session());
    let token = site.open(&at("/issues/new")).field("_csrf");
    site.submit(&at("/issues/new"), &[("_csrf", &token), ("title", "From a browser")]);
    site.open(&at("/issues/2")).shows("From a browser");

    app.follows_the_other_recipes(REPOSITORY, &at("/commits/branch/main")).await;
}
