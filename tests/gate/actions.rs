//! Rules that give other content.

use crate::support::*;

fn rule(keys: &str) -> String {
    format!("[[rule]]\nname = 'mine'\nclasses = ['ai']\n{keys}\n")
}

#[tokio::test]
async fn serve_and_redirect_answer_in_the_sites_place() {
    let folder = Folder::with(&[
        ("teaser.html", "<h1>Žluť</h1>"),
        ("gate.toml", &rule("action = 'serve'\nfile = 'teaser.html'")),
    ]);
    let app = crawlgate::Gate::builder()
        .file(folder.path("gate.toml"))
        .offline()
        .build()
        .unwrap()
        .wrap(site(PRIVATE));
    let reply = get(GPTBOT, "/private/a").to(&app).await;
    assert_eq!((reply.status, reply.text.as_str()), (200, "<h1>Žluť</h1>"));
    assert_eq!(
        (reply.header("content-type"), reply.header("cache-control")),
        ("text/html; charset=utf-8", "no-store")
    );

    let app = gated(
        &rule("action = 'serve'\ntext = '{}'\nstatus = 402\ncontent_type = 'application/json'"),
        "",
    );
    let reply = get(GPTBOT, "/").to(&app).await;
    assert_eq!((reply.status, reply.header("content-type")), (402, "application/json"));

    let app =
        gated(&rule("action = 'redirect'\nto = 'https://mirror.example{path}'\nstatus = 307"), "");
    let reply = get(GPTBOT, "/a?b=c").to(&app).await;
    assert_eq!((reply.status, reply.header("location")), (307, "https://mirror.example/a?b=c"));
}

#[test]
fn incomplete_actions_and_a_route_in_the_layer_are_refused_at_load() {
    for (keys, message) in [
        ("action = 'route'\nupstream = 'http://127.0.0.1:1'", "only the proxy"),
        ("action = 'serve'", "`file` or a `text`"),
        ("action = 'serve'\nfile = 'gone.html'", "cannot read"),
        ("action = 'redirect'\nto = 'mirror.example'", "no URL or path"),
        ("action = 'block'\ntext = 'no'", "does not use"),
    ] {
        assert_has(
            &crawlgate::Gate::builder().toml(rule(keys)).build().unwrap_err().to_string(),
            &[message],
        );
    }
}

#[tokio::test]
async fn route_uses_another_upstream_under_the_sites_robots_txt() {
    let mirror = serve(page("mirror a@b.example", &[("cdn-cache-control", "max-age=60")])).await;
    let gate = Sidecar::before(
        serve(site(PRIVATE)).await,
        &rule(&format!("action = 'route'\nupstream = 'http://{mirror}'")),
    );
    let reply = get("Bytespider", "/a").via(gate.address).await;
    assert_eq!(reply.text, "mirror [email-removed]");
    assert_eq!(
        (reply.header("cache-control"), reply.header("cdn-cache-control")),
        ("no-store", "")
    );
    assert_eq!(get("Bytespider", "/private/a").via(gate.address).await.status, 403);
    assert_has(&get(GPTBOT, "/a").via(gate.address).await.text, &["GET /a"]);
}

#[tokio::test]
async fn decoys_are_stable_self_contained_and_harmless() {
    let seen = Seen::default();
    let app =
        gate(&rule("paths = ['/maze', '/exact$']\naction = 'decoy'")).wrap(seen.watch(site("")));
    let first = get(GPTBOT, "/maze/%3Cscript%3E'").to(&app).await;
    assert_eq!(first.text, get(GPTBOT, "/maze/%3Cscript%3E'").to(&app).await.text);
    assert_eq!(first.header("x-robots-tag"), "noindex");
    assert!(!first.text.contains("script"));
    assert!(regex::Regex::new(r"@\w+\.example\.(com|org|net)<").unwrap().is_match(&first.text));
    let links: Vec<_> =
        first.text.split("href=\"").skip(1).map(|rest| rest.split('"').next().unwrap()).collect();
    assert!(links.len() >= 4);
    for link in links {
        let next = get(GPTBOT, &format!("/maze/x{link}")).to(&app).await.text;
        assert!(link.starts_with('?') && next.contains("Further reading") && next != first.text);
    }
    assert!(!get(GPTBOT, "/exact").to(&app).await.text.contains("href"));
    assert_eq!(seen.all(), ["/robots.txt"]);
}

const MARKDOWN: &str =
    "[[rule]]\nname = 'md'\nheaders = ['Accept: text/markdown']\naction = 'markdown'";

async fn as_markdown(agent: &str, site: axum::Router) -> Reply {
    get(agent, "/").with("accept", "text/markdown").to(&gate(MARKDOWN).wrap(site)).await
}

#[tokio::test]
async fn markdown_is_the_page_as_a_text_browser_sees_it() {
    let html = b"<meta charset=windows-1250><style>p{}</style><h1>\xc8aj</h1><script>x()</script>\
                 <ul><li><a href=/a>One</a><li>jo<b></b>@x.example</ul>";
    let reply = as_markdown(CURL, page(&html[..], &[])).await;
    assert_eq!(reply.text, "# Čaj\n\n- [One](/a)\n- jo@x.example\n");
    assert_eq!(
        (reply.header("content-type"), reply.header("cache-control")),
        ("text/markdown; charset=utf-8", "no-store")
    );
    assert_has(&as_markdown(GPTBOT, page(&html[..], &[])).await.text, &["- [email-removed]"]);
    assert_eq!(
        as_markdown(CURL, page("{}", &[("content-type", "application/json")])).await.text,
        "{}"
    );
}

#[tokio::test]
async fn markdown_reads_only_a_few_pages_at_once() {
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
    static READING: AtomicUsize = AtomicUsize::new(0);
    static MOST: AtomicUsize = AtomicUsize::new(0);
    let slow_page = async || {
        MOST.fetch_max(READING.fetch_add(1, SeqCst) + 1, SeqCst);
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        READING.fetch_sub(1, SeqCst);
        Ok::<_, std::io::Error>("<h1>Slow</h1>")
    };
    let page = axum::routing::get(async move || {
        axum::response::Html(axum::body::Body::from_stream(futures_util::stream::once(slow_page())))
    });
    let app = gate(MARKDOWN).wrap(axum::Router::new().route("/", page));
    let replies = (0..25).map(|_| get(CURL, "/").with("accept", "text/markdown").to(&app));
    for reply in futures_util::future::join_all(replies).await {
        assert_eq!(reply.text, "# Slow\n");
    }
    assert!(MOST.load(SeqCst) <= 16, "{MOST:?}");
}

#[tokio::test]
async fn markdown_refuses_what_is_past_its_limits() {
    assert_eq!(as_markdown(CURL, page("<div>".repeat(120) + "deep", &[])).await.text, "deep\n");
    for (html, limit) in [
        ("<div>".repeat(200), "128 deep"),
        ("<div>".repeat(300_000), "128 deep"),
        ("x".repeat(3 << 20), "2 MiB"),
    ] {
        let reply = as_markdown(CURL, page(html, &[])).await;
        assert_eq!(reply.status, 406);
        assert_has(&reply.text, &[limit]);
    }
}

#[tokio::test]
async fn only_edits_made_for_everyone_keep_the_sites_caching() {
    let config = "[[rule]]\nname = 'all'\npaths = ['/all']\nrobots_tag = 'noindex'\nemails = 'obfuscate'\n\
                  [[rule]]\nname = 'some'\ncrawlers = ['Googlebot']\nrobots_tag = 'nosnippet'";
    let app = gate(config).wrap(page("hi", &[]));
    for (agent, path, tag, caching) in [
        (CHROME, "/all", "noindex", "public, max-age=60"),
        (CHROME, "/", "", "public, max-age=60"),
        (GOOGLEBOT, "/", "nosnippet", "no-store"),
        (GPTBOT, "/all", "noindex", "no-store"),
    ] {
        let reply = get(agent, path).to(&app).await;
        assert_eq!(
            (reply.header("x-robots-tag"), reply.header("cache-control")),
            (tag, caching),
            "{agent} {path}"
        );
    }
}

#[tokio::test]
async fn a_redirect_within_the_site_does_not_loop() {
    for to in ["/for-bots", "/bots{path}", "/bots?from={path}"] {
        let app = gated(&rule(&format!("action = 'redirect'\nto = '{to}'")), "");
        let location = get(GPTBOT, "/botsy").to(&app).await.header("location").to_owned();
        assert_eq!(get(GPTBOT, &location).to(&app).await.status, 200, "{to}");
    }
}
