//! The dashboard in a real browser.

use serde_json::json;

use crate::browser::Browser;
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
    browser.eval("document.getElementById('ask-url').value = '/private/x', document.querySelector('#ask button').click()").await;
    browser.shows("group `*`, line 2").await;
    screenshots(&browser, "dashboard").await;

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
