//! The dashboard in a real browser.

use std::time::Instant;

use fastrand::Rng;
use serde_json::json;

use crate::browser::Browser;
use crate::support::audience::{Visit, arrivals, bot, play, readers};
use crate::support::browsing::{EASY_WORK, Load, Skill};
use crate::support::siege::{calm_start, small_site, swarm, until_refused};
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
    fill(&browser, "ask-ip", "nonsense").await;
    region_shows(&browser, "answer", "\"nonsense\" is not an IP address").await;
    fill(&browser, "ask-ip", "203.0.113.200,").await;
    fill(&browser, "ask-method", "a b").await;
    region_shows(&browser, "answer", "is not a method").await;
    assert_eq!(browser.text().await.matches("Bad Request").count(), 0);
    fill(&browser, "ask-method", "post").await;
    region_shows(&browser, "answer", "POST http://").await;
    fill(&browser, "ask-method", "GET").await;

    // The focus stays while the counts change.
    let link = "document.querySelector('[aria-label^=\"GPTBot broke line 2\"]')";
    browser.eval(&format!("window.first = {link}, first.focus()")).await;
    eventually("a refresh", async || browser.eval("first.isConnected").await == false).await;
    assert_eq!(browser.eval(&format!("document.activeElement === {link}")).await, true);
    screenshots(&browser, "dashboard").await;
    browser.eval("document.getElementById('as-browser').click(), document.querySelector('#ask button').click()").await;
    region_shows(&browser, "answer", "class browser").await;

    get(HOSTILE, "/private/notes").via(demo.address).await;
    get(CURL, "/.env").from("198.19.0.66").via(demo.address).await;
    browser.shows(HOSTILE).await;
    browser.eval("filter.value = ' evilBOT, ', filter.dispatchEvent(new Event('input'))").await;
    assert_eq!(browser.eval("[recent.querySelectorAll('tbody tr').length, window.hacked, document.images.length]").await, json!([1, null, 0]));

    get(CURL, "/.env").from("198.19.0.67").via(demo.address).await;
    fill(&browser, "sought", "(198.19.0.67)").await;
    region_shows(&browser, "found", "is banned until").await;
    browser.eval("document.querySelector('#found button').click()").await;
    region_shows(&browser, "found", "no longer banned").await;
    assert_eq!(get(CHROME, "/").from("198.19.0.67").via(demo.address).await.status, 200);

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

fn gate_with_dashboard(site: std::net::SocketAddr) -> Sidecar {
    Sidecar::before(site, &format!("admin.listen = '127.0.0.1:0'\n{EASY_WORK}"))
}

/// Compares the first screen with what came of people's page loads, which were all in the last minute.
async fn assert_first_screen(
    browser: &Browser,
    gate: &Sidecar,
    (day, states): (&str, &[&str]),
    loads: &[Load],
) {
    open_dashboard(browser, gate).await;
    region_shows(browser, "tiles", "requests").await;
    browser.screenshot(&format!("{day}-phone"), 380, 800).await;
    browser.screenshot(day, 1200, 900).await;
    let state = browser.eval("document.querySelector('#verdict b').innerText").await;
    assert!(states.contains(&state.as_str().unwrap()), "{day}: {state}");
    let sentence = browser.eval("document.getElementById('people').innerText").await;
    let sentence = sentence.as_str().unwrap();
    let before = |words: &&str| match sentence.split_once(words) {
        Some((start, _)) => {
            let figure = start.split_whitespace().last().unwrap();
            figure.replace(['<', '>', '%', ','], "").parse().unwrap()
        }
        None => 0.0,
    };
    let all = loads.len() as f64;
    let share = |had: fn(&&Load) -> bool| 100.0 * loads.iter().filter(had).count() as f64 / all;
    for (fates, truth) in [
        (&["served", "made to wait"][..], share(|it| it.wait.is_some())),
        (&["turned away", "gone before", "failed by"], share(|it| it.wait.is_none())),
    ] {
        let shown: f64 = fates.iter().map(before).sum();
        assert!((shown - truth).abs() <= 5.0, "{truth:.0}% of {all} were {fates:?}: {sentence}");
    }
    let challenged = 100.0 * before(&" challenge") / all;
    let truth = share(|it| it.was_challenged);
    assert!((challenged - truth).abs() <= 5.0, "{truth:.0}% of {all} were challenged: {sentence}");
    assert!((before(&"page loads") / all - 1.0).abs() <= 0.25, "there were {all}: {sentence}");
    println!("{day}: {all} loads; {sentence}");
}

fn front_page(_: &mut Rng) -> String {
    "/".to_owned()
}

#[tokio::test]
async fn the_first_screen_raises_no_alarm_on_a_calm_day_or_a_good_one() {
    let (gate, browser) =
        (gate_with_dashboard(serve(small_site()).await), Browser::start(&[]).await);
    let mut loads = play(gate.address, Instant::now(), &readers(4.0, 0.0..7.0, front_page)).await;
    assert_first_screen(&browser, &gate, ("calm-day", &["Calm"]), &loads).await;
    let post = |_: &mut Rng| "/history/1".to_owned();
    loads.extend(play(gate.address, Instant::now(), &readers(40.0, 0.1..8.0, post)).await);
    assert_first_screen(&browser, &gate, ("good-day", &["Calm", "Busy"]), &loads).await;
    assert!(!browser.text().await.contains("swarm"));
}

#[tokio::test]
async fn the_first_screen_names_a_swarm_that_solves() {
    let (gate, browser) =
        (gate_with_dashboard(serve(small_site()).await), Browser::start(&[]).await);
    let (random, start, front) = (&mut Rng::with_seed(1), Instant::now(), gate.address);
    let times = arrivals(random, 40.0, 10.0..60.0);
    let visit = |at| Visit {
        at,
        visitor: bot(random, Skill::RunsScripts).into(),
        target: format!("/history/{}", random.u32(..)),
        referer: None,
    };
    let bots: Vec<_> = times.into_iter().map(visit).collect();
    tokio::spawn(async move { play(front, start, &bots).await });
    let loads = play(front, start, &readers(8.0, 0.0..35.0, front_page)).await;
    assert_first_screen(&browser, &gate, ("solving-swarm", &["Under siege"]), &loads).await;
    for text in ["Signature", "Chrome 139", "/history/", "[[rule]]", "by people"] {
        region_shows(&browser, "sieges", text).await;
    }
}

#[tokio::test]
async fn the_first_screen_says_that_the_site_is_dead() {
    let (gate, browser) = (gate_with_dashboard(free_address()), Browser::start(&[]).await);
    let (start, front) = (Instant::now(), gate.address);
    let loads = play(front, start, &readers(5.0, 0.0..8.0, front_page)).await;
    assert_first_screen(&browser, &gate, ("dead-site", &["Down"]), &loads).await;
}

/// Its picture is the README's.
#[tokio::test]
async fn the_demos_siege_shows_its_signature() {
    let ((demo, admin), browser) = (demo(), Browser::start(&[]).await);
    page_load("/swarm").method("POST").via(demo.address).await;
    browser.open(&format!("http://{admin}/")).await;
    region_shows(&browser, "state", "Under siege").await;
    // The picture is of a siege that has settled.
    tokio::time::sleep(std::time::Duration::from_secs(10)).await;
    for text in ["Signature", "Chrome 139 on Windows", "strength = \"click\"", "by people"] {
        region_shows(&browser, "sieges", text).await;
    }
    browser.screenshot("demo-siege", 1200, 900).await;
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
    get(GPTBOT, "/private/a").from("198.19.0.7").via(gate.address).await;
    calm_start(gate.address).await;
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

    let probes = "[[rule]]\nname = 'probes'\npaths = ['/.env']\nban = '1h'";
    folder.write("crawlgate.toml", format!("mode = 'observe'\n{config}\n{probes}"));
    folder.write("robots.txt", format!("# A new first line\n{PRIVATE}"));
    let gate = Sidecar::serve(folder);
    open_dashboard(&browser, &gate).await;
    region_shows(&browser, "state", "Calm").await;
    fill(&browser, "span", "604800").await;
    browser.devtools("Page.reload", json!({})).await;
    for (region, text) in [
        ("tiles", "last 7 days, as of"),
        ("tiles", "median wait"),
        ("shares", "swarms"),
        ("sieges", "11.0.0.0/16"),
        ("urls", "/history/"),
        ("clients", "GPTBot"),
    ] {
        region_shows(&browser, region, text).await;
    }
    // What was enforced before the mode changed still counts as enforced.
    assert!(!browser.text().await.contains("would have"));
    let first = "document.querySelector('#crawlers td').innerText";
    assert_eq!(browser.eval(first).await, "GPTBot\nline 2: Disallow: /private/ (1)");
    browser.eval("document.querySelector('#crawlers td button').click()").await;
    let marked =
        browser.eval("document.querySelector('#robots mark').closest('tr').innerText").await;
    assert_has(marked.as_str().unwrap(), &["3", "Disallow: /private/", "broken by GPTBot"]);
    browser.eval("document.querySelector('#crawlers th button').click()").await;
    assert_eq!(browser.eval(first).await, "AhrefsBot");

    get(CURL, "/.env").from("198.19.0.9").via(gate.address).await;
    for (asked, answer) in [
        ("198.19.0.9", "would be banned until"),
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
async fn a_mounted_page_counts_without_a_data_dir_and_bans_keep_their_rows() {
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
