//! The dashboard in a real browser.

use serde_json::json;

use crate::browser::Browser;
use crate::support::siege::{small_site, swarm, until_refused};
use crate::support::*;

const HOSTILE: &str = "EvilBot <script>window.hacked=1</script><img src=x onerror=window.hacked=1>";

fn demo() -> (Sidecar, std::net::SocketAddr) {
    let folder = Folder::with(&[]);
    let command = folder.command(BINARY, &["demo", "--listen", "127.0.0.1:0"]);
    let demo = Sidecar::start(folder, command);
    let admin = announced(&demo.folder, "dashboard on ").unwrap();
    (demo, admin)
}

async fn screenshots(browser: &Browser, name: &str) {
    for (look, scheme, width, height) in
        [("", "light", 1200, 2000), ("-dark", "dark", 1200, 900), ("-phone", "light", 380, 1700)]
    {
        browser
            .devtools(
                "Emulation.setEmulatedMedia",
                json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]}),
            )
            .await;
        browser.screenshot(&format!("{name}{look}"), width, height).await;
    }
}

#[tokio::test]
async fn the_dashboard_updates_filters_explains_and_unbans() {
    let ((demo, admin), browser) = (demo(), Browser::start(&[]).await);
    browser.open(&format!("http://{admin}/")).await;
    for text in ["Sample traffic", "Googlebot", "no gate can enforce it"] {
        browser.shows(text).await;
    }
    region_shows(&browser, "tiles", "95% within").await;
    browser.eval("document.getElementById('ask-url').value = '/private/x', document.querySelector('#ask button').click()").await;
    browser.shows("group `*`, line 2").await;
    screenshots(&browser, "dashboard").await;
    browser.eval("document.getElementById('as-browser').click(), document.querySelector('#ask button').click()").await;
    region_shows(&browser, "answer", "class browser").await;

    get(HOSTILE, "/private/notes").via(demo.address).await;
    get(CURL, "/.env").from("198.19.0.66").via(demo.address).await;
    browser.shows(HOSTILE).await;
    browser.eval("filter.value = 'evilbot', filter.dispatchEvent(new Event('input'))").await;
    assert_eq!(browser.eval("[recent.querySelectorAll('tbody tr').length, window.hacked, document.images.length]").await, json!([1, null, 0]));

    let button = "document.querySelector('[aria-label=\"Unban 198.19.0.66\"]')";
    eventually("the ban shows", async || browser.eval(&format!("!!{button}")).await == true).await;
    browser.eval(&format!("live.checked = false, {button}.focus()")).await;
    browser
        .devtools(
            "Input.dispatchKeyEvent",
            json!({"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13}),
        )
        .await;
    eventually("the keyboard unbans", async || {
        get(CHROME, "/").from("198.19.0.66").via(demo.address).await.status == 200
    })
    .await;
}

async fn region_shows(browser: &Browser, id: &str, text: &str) {
    let holds = format!("document.getElementById('{id}').innerText.includes({})", json!(text));
    eventually(text, async || browser.eval(&holds).await == true).await;
}

async fn fill(browser: &Browser, id: &str, value: &str) {
    let field = format!("document.getElementById('{id}')");
    browser.eval(&format!("{field}.value = '{value}', {field}.dispatchEvent(new Event('input')), {field}.form?.requestSubmit()")).await;
}

async fn open_dashboard(browser: &Browser, gate: &Sidecar) {
    browser.open(&format!("http://{}/", announced(&gate.folder, "dashboard on ").unwrap())).await;
}

#[tokio::test]
async fn the_owners_three_questions_are_answered_after_a_siege_and_a_restart() {
    let rest = "admin.listen = '127.0.0.1:0'\nrobots.file = 'robots.txt'\nblock.classes = ['seo']";
    let config = Sidecar::config(serve(small_site()).await, rest);
    let gate =
        Sidecar::serve(Folder::with(&[("crawlgate.toml", &config), ("robots.txt", PRIVATE)]));
    let browser = Browser::start(&[]).await;
    for target in ["/", "/history/1", "/"] {
        page_load(target).from("192.0.2.1").via(gate.address).await;
        get(GPTBOT, target).from("198.19.0.7").via(gate.address).await;
    }
    let refusal = get("AhrefsBot/7.0", "/").from("198.19.0.8").via(gate.address).await;
    open_dashboard(&browser, &gate).await;
    region_shows(&browser, "state", "Calm").await;

    let flood = swarm(gate.address, page_load);
    until_refused(gate.address, page_load).await;
    region_shows(&browser, "state", "Under siege").await;
    region_shows(&browser, "sieges", "/history/").await;
    drop(flood);
    let folder = gate.stop();
    region_shows(&browser, "state", "Not answering").await;

    folder.write("crawlgate.toml", format!("mode = 'observe'\n{config}"));
    let gate = Sidecar::serve(folder);
    open_dashboard(&browser, &gate).await;
    region_shows(&browser, "state", "Calm").await;
    fill(&browser, "span", "604800").await;
    for (region, text) in [
        ("tiles", "last 7 days"),
        ("tiles", "people wait"),
        ("shares", "swarms"),
        ("sieges", "11.0.0.0/16"),
        ("sieges", "Chrome/141"),
        ("sieges", "challenge"),
        ("urls", "/history/"),
        ("clients", "GPTBot"),
    ] {
        region_shows(&browser, region, text).await;
    }
    // What was enforced before the mode changed still counts as enforced.
    assert!(!browser.text().await.contains("would have"));
    let first = "document.querySelector('#crawlers td').innerText";
    assert_eq!(browser.eval(first).await, "GPTBot");
    browser.eval("document.querySelector('#crawlers th button').click()").await;
    assert_eq!(browser.eval(first).await, "AhrefsBot");

    for (asked, answer) in [
        ("198.19.0.8", "[block] classes"),
        ("nonsense", "Give a reference"),
        (refusal.header("crawlgate-reference"), "except = [\"AhrefsBot\"]"),
    ] {
        fill(&browser, "sought", asked).await;
        region_shows(&browser, "found", answer).await;
    }
    screenshots(&browser, "siege").await;
}

#[tokio::test]
async fn without_a_history_the_page_counts_live_and_bans_keep_their_rows() {
    let gate = gate("[[rule]]\nname = 'probes'\npaths = ['/.env']\nban = '1h'");
    let app = gate.wrap(site(PRIVATE)).nest("/gate", gate.dashboard());
    let ban = async |n: u32| {
        get(CURL, "/.env").from(&format!("11.0.{}.{}", n / 100, n % 100)).to(&app).await
    };
    for n in 0..250 {
        ban(n).await;
    }
    get(GPTBOT, "/private/a").to(&app).await;
    let (address, browser) = (serve(app.clone()).await, Browser::start(&[]).await);
    browser.open(&format!("http://{address}/gate")).await;
    region_shows(&browser, "tiles", "251").await;
    region_shows(&browser, "crawlers", "GPTBot").await;
    let first = "document.querySelector('#bans td').innerText";
    let before = browser.eval(first).await;
    ban(250).await;
    region_shows(&browser, "bans", "11.0.2.50").await;
    assert_eq!(browser.eval(first).await, before);
    fill(&browser, "ban-filter", "11.0.0.0").await;
    eventually("the oldest ban is found", async || browser.eval(first).await == "11.0.0.0").await;
}

#[tokio::test]
async fn the_report_shows_client_text_as_text() {
    let line = |n: usize| {
        let (agent, path) = (
            [CHROME, CHROME, GPTBOT, GOOGLEBOT, "AhrefsBot/7.0", CHROME, CURL][n * n % 11 % 7],
            ["/", "/private/a", "/search?q=1"][n % 3],
        );
        format!(
            "192.0.2.{} - - [01/Mar/2026:10:{:02}:00 +0000] \"GET {path} HTTP/1.1\" 200 9000 \"-\" \"{agent}\"\n",
            n % 200,
            n.isqrt()
        )
    };
    let folder = Folder::with(&[
        ("log", &((0..3000).map(line).collect::<String>() + HOSTILE)),
        ("r.txt", PRIVATE),
    ]);
    assert_eq!(
        folder.crawlgate(&["replay", "--robots", "r.txt", "--html", "report.html", "log"]).code,
        0
    );
    let browser = Browser::start(&[]).await;
    browser.open(&format!("file://{}", folder.path("report.html").display())).await;
    browser.shows(HOSTILE).await;
    assert_eq!(
        browser.eval("[document.scripts.length, document.querySelectorAll('svg').length]").await,
        json!([0, 2])
    );
    screenshots(&browser, "report").await;
}

#[tokio::test]
async fn promtool_accepts_the_metrics() {
    let (demo, admin) = demo();
    let metrics = get(CURL, "/metrics").with("host", "localhost").via(admin).await.text;
    assert_has(&metrics, &["# TYPE crawlgate_requests_total counter"]);
    demo.folder.write("metrics", metrics);
    let ran = demo.folder.run("sh", &["-c", "promtool check metrics < metrics"]);
    assert_eq!(ran.code, 0, "{}", ran.err);
}
