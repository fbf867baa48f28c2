//! The history, references, `why` and `report`.

use std::net::SocketAddr;

use serde_json::Value;

use crate::support::siege::{calm_start, small_site, swarm};
use crate::support::*;

const FILE: &str = "crawlgate-data/history.sqlite";
const CONFIG: &str = "contact = 'owner@site.example'\nblock.ips = ['198.51.100.0/24', '11.0.0.0/8']\nblock.classes = ['seo']";

async fn start(config: &str) -> Sidecar {
    Sidecar::before(serve(site(PRIVATE)).await, &format!("{CONFIG}\n{config}"))
}

fn report(folder: &Folder) -> Value {
    serde_json::from_str(&folder.crawlgate(&["report", "--json"]).out).unwrap_or_default()
}

async fn has_stored(folder: &Folder, requests: u64) {
    eventually("the requests are stored", async || report(folder)["requests"] == requests).await;
}

async fn visit(gate: SocketAddr, count: usize) {
    for n in 0..count {
        assert_eq!(
            page_load(&format!("/wiki/Page{n}")).from("192.0.2.1").via(gate).await.status,
            200
        );
    }
}

#[tokio::test]
async fn a_refused_person_gets_a_page_whose_reference_leads_to_the_line_that_lets_them_in() {
    let gate = start("").await;
    let person = || page_load("/a?token=secret").from("198.51.100.7").with("accept-language", "de");
    let refusal = person().via(gate.address).await;
    let reference = refusal.header("crawlgate-reference");
    assert_eq!((refusal.status, reference.len()), (403, 12));
    assert_has(
        &refusal.text,
        &["<html lang=\"de\"", reference, "mailto:owner@site.example", "Ihrem Netzwerk"],
    );
    gate.logs(reference).await;
    let bot = get("AhrefsBot/7.0", "/").from("192.0.2.9").via(gate.address).await;
    assert_has(&bot.text, &[bot.header("crawlgate-reference"), "Contact: owner@site.example"]);
    has_stored(&gate.folder, 2).await;

    let folder = gate.stop();
    assert_has(
        &folder.crawlgate(&["why", bot.header("crawlgate-reference")]).out,
        &["except = [\"AhrefsBot\"]"],
    );
    let why = folder.crawlgate(&["why", &reference.to_lowercase()]);
    assert_has(&why.out, &["198.51.100.7", "[block] ips", "path       /a\n"]);
    for pasted in [
        "198.51.100.7",
        "Chrome/139.0.0.0 client=198.51.100.7",
        "IP:198.51.100.7:4711.",
        &format!("Reference:{reference}, says the notification."),
        &format!("\"reference\":\"{reference}\","),
    ] {
        assert_eq!(folder.crawlgate(&["why", pasted]).out, why.out, "{pasted}");
    }
    assert_eq!(
        (folder.crawlgate(&["why", "192.0.2.200"]).code, folder.crawlgate(&["why", "?"]).code),
        (1, 2)
    );
    assert!(
        !String::from_utf8_lossy(&std::fs::read(folder.path(FILE)).unwrap()).contains("secret")
    );

    let lines = &why.out[why.out.find("\n# ").unwrap()..];
    folder.write("crawlgate.toml", folder.read("crawlgate.toml") + lines);
    assert_eq!(person().via(Sidecar::serve(folder).address).await.status, 200);
}

#[tokio::test]
async fn in_a_flood_the_totals_stay_exact_and_a_persons_one_refusal_is_kept() {
    let gate = start("log.decisions = 'off'").await;
    let (mut client, mut references) = (Client::connect(gate.address).await, Vec::new());
    for n in 0..6000 {
        let address = format!("11.{}.{}.1", n / 250, n % 250);
        let ask = match n {
            5000 => page_load("/").from(&address),
            ..2500 => get(&format!("Invented{n}Bot/1 (AI)"), &format!("/{n}")).from(&address),
            _ => get(&format!("Invented{n}Bot/1"), &format!("/{n}")).from(&address),
        };
        references.push(client.send(ask).await.header("crawlgate-reference").to_owned());
    }
    let folder = gate.stop();
    let report = report(&folder);
    let crawlers = report["crawlers"].as_array().unwrap();
    assert_eq!(report["actions"]["block"], 6000);
    assert_eq!(crawlers.iter().map(|row| row["requests"].as_u64().unwrap()).sum::<u64>(), 5999);
    assert!(crawlers.len() < 1000);
    assert_has(&folder.crawlgate(&["why", &references[5000]]).out, &["class      browser"]);
    let store = rusqlite::Connection::open(folder.path(FILE)).unwrap();
    let kept: i64 =
        store.query_row("SELECT count(*) FROM decisions", [], |row| row.get(0)).unwrap();
    assert!(kept < 5000, "{kept}");
}

#[tokio::test]
async fn a_kill_a_locked_file_and_a_second_process_lose_nothing_that_was_stored() {
    let mut gate = start("").await;
    visit(gate.address, 3).await;
    has_stored(&gate.folder, 3).await;
    gate.server.0.kill().unwrap();
    gate.server.0.wait().unwrap();

    let gate = Sidecar::serve(gate.folder);
    let data_dir = format!("data_dir = {:?}", gate.folder.path("crawlgate-data"));
    let (second, lock) =
        (start(&data_dir).await, rusqlite::Connection::open(gate.folder.path(FILE)).unwrap());
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    visit(gate.address, 4).await;
    visit(second.address, 5).await;
    gate.logs("waits in memory").await;
    drop(lock);
    has_stored(&gate.folder, 12).await;

    let text = gate.folder.crawlgate(&["report", "--since", "1h", "--html", "report.html"]).out;
    assert_has(&text, &["12 requests", "of people's pages came within", "/wiki/*"]);
    assert_has(&gate.folder.read("report.html"), &["What the gate did", "/wiki/*"]);
    assert_has(
        &gate.folder.crawlgate(&["report", "--html", "crawlgate.toml"]).err,
        &["which is no report"],
    );
}

#[tokio::test]
async fn a_damaged_file_is_set_aside_and_what_can_be_read_of_it_is_kept() {
    let gate = start("").await;
    visit(gate.address, 3).await;
    let folder = gate.stop();
    // The last page is an index of the decisions.
    let mut bytes = std::fs::read(folder.path(FILE)).unwrap();
    bytes.iter_mut().rev().take(4096).for_each(|byte| *byte = 0xff);
    folder.write(FILE, bytes);
    let gate = Sidecar::serve(folder);
    visit(gate.address, 1).await;
    gate.logs("history.sqlite is damaged").await;
    has_stored(&gate.folder, 4).await;

    let folder = gate.stop();
    folder.write(FILE, "nonsense ".repeat(100));
    let gate = Sidecar::serve(folder);
    visit(gate.address, 1).await;
    has_stored(&gate.folder, 1).await;
}

#[tokio::test]
async fn a_deleted_file_is_made_again_and_a_loss_at_a_stop_is_logged() {
    let gate = start("").await;
    let second = start(&format!("data_dir = {:?}", gate.folder.path("crawlgate-data"))).await;
    visit(gate.address, 1).await;
    visit(second.address, 1).await;
    has_stored(&gate.folder, 2).await;
    std::fs::remove_file(gate.folder.path(FILE)).unwrap();
    for gate in [&gate, &second] {
        gate.logs("history.sqlite was deleted").await;
        visit(gate.address, 2).await;
    }
    has_stored(&gate.folder, 4).await;

    let lock = rusqlite::Connection::open(gate.folder.path(FILE)).unwrap();
    lock.execute_batch("BEGIN IMMEDIATE").unwrap();
    visit(gate.address, 3).await;
    assert_has(&gate.stop().read("gate.err"), &["the history of 3 requests is lost", "locked"]);
}

#[tokio::test]
async fn report_and_why_name_what_is_wrong_with_the_file() {
    let folder = start("").await.stop();
    let whole = std::fs::read(folder.path(FILE)).unwrap();
    let garbled = [&whole[..4096], &vec![0xff; whole.len() - 4096]].concat();
    for (bytes, cause) in [
        (&[][..], "it is empty"),
        (&[b'x'; 900], "it is damaged"),
        (&whole[..5000], "it is damaged"),
        (&garbled, "it is damaged"),
    ] {
        folder.write(FILE, bytes);
        for command in [&["report"][..], &["why", "192.0.2.1"]] {
            let error = folder.crawlgate(command).err;
            assert!(error.contains(cause) && !error.contains("(-c)"), "{error}");
        }
    }
    std::fs::remove_file(folder.path(FILE)).unwrap();
    assert_has(&folder.crawlgate(&["report"]).err, &["No such file", "(-c)"]);
}

#[tokio::test]
async fn a_file_that_is_pruned_by_age_shrinks_to_its_cap() {
    let folder = start("history.megabytes = 1").await.stop();
    stored_with_schema_1(&folder, 1, 10_000).execute("UPDATE decisions SET time = 1", []).unwrap();
    let size = |folder: &Folder| folder.path(FILE).metadata().unwrap().len();
    assert!(size(&folder) > 4 << 20);
    let gate = Sidecar::serve(folder);
    eventually("it shrinks", async || size(&gate.folder) <= 1 << 20).await;
    has_stored(&gate.folder, 10).await;
}

/// A file of schema 1 with `days` of totals and `decisions` from today.
fn stored_with_schema_1(folder: &Folder, days: i64, decisions: i64) -> rusqlite::Connection {
    std::fs::remove_file(folder.path(FILE)).unwrap();
    let store = rusqlite::Connection::open(folder.path(FILE)).unwrap();
    let rows = format!(
        "PRAGMA auto_vacuum = INCREMENTAL; {} PRAGMA user_version = 1;
         WITH RECURSIVE day(n) AS (SELECT 0 UNION SELECT n + 1 FROM day WHERE n + 1 < {days})
         INSERT INTO totals SELECT 86400, (unixepoch() / 86400 - n) * 86400, 'traffic', 'allow', 'ai', 'crawlers', 10, 0, 0, 0, 0, 0, 0, '' FROM day;
         WITH RECURSIVE one(n) AS (SELECT 0 UNION SELECT n + 1 FROM one WHERE n < {decisions})
         INSERT INTO decisions SELECT n, unixepoch() - 100 + n / 1000, '192.0.2.1', n > 0, json_object('ua', hex(zeroblob(200))) FROM one;",
        include_str!("../../src/history/schema-1.sql")
    );
    store.execute_batch(&rows).unwrap();
    store
}

#[tokio::test]
async fn the_reports_chart_draws_today_at_the_end_of_its_span() {
    let gate = start("").await;
    visit(gate.address, 3).await;
    let folder = gate.stop();
    folder.crawlgate(&["report", "--since", "7d", "--html", "week.html"]);
    let page = folder.read("week.html");
    let number = |after: &str| -> f64 {
        page.split_once(after).unwrap().1.split(' ').next().unwrap().parse().unwrap()
    };
    let place = number("<rect class=allow x=") / number("class=chart viewBox=\"0 0 ");
    assert!((6.0 / 7.0..1.0).contains(&place), "{place}");
}

#[tokio::test]
async fn schema_1_opens_whole_within_its_retention_and_size_and_a_later_one_is_left_alone() {
    let folder = start("history = { keep = '30d', megabytes = 1 }").await.stop();
    stored_with_schema_1(&folder, 100, 10_000);
    let folder = Sidecar::serve(folder).stop();
    let all = folder.crawlgate(&["report", "--json", "--since", "365d"]).out;
    assert_eq!(serde_json::from_str::<Value>(&all).unwrap()["requests"], 310);
    assert!(folder.path(FILE).metadata().unwrap().len() <= 1 << 20);
    assert_eq!(folder.crawlgate(&["why", "000000000000"]).code, 0);

    stored_with_schema_1(&folder, 1, 0).pragma_update(None, "user_version", 99).unwrap();
    let before = std::fs::read(folder.path(FILE)).unwrap();
    let gate = Sidecar::serve(folder);
    visit(gate.address, 1).await;
    gate.logs("a later version").await;
    assert_eq!(std::fs::read(gate.stop().path(FILE)).unwrap(), before);
}

#[tokio::test]
async fn with_keep_clients_at_zero_no_address_is_stored() {
    let gate = start("history.keep_clients = 0").await;
    for client in ["198.51.100.7", "192.0.2.9"] {
        get(CURL, "/").from(client).via(gate.address).await;
    }
    let folder = gate.stop();
    let stored = String::from_utf8_lossy(&std::fs::read(folder.path(FILE)).unwrap()).into_owned();
    assert_eq!(report(&folder)["requests"], 2);
    assert!(!stored.contains("198.51.100.7") && !stored.contains("192.0.2.9"));
}

/// Floods a gate that has seen a calm day, until its history has a siege of 200 requests.
async fn report_of_a_siege(config: &str) -> Value {
    let gate = Sidecar::before(serve(small_site()).await, config);
    calm_start(gate.address).await;
    let mut flood = swarm(gate.address, page_load);
    for round in 0.. {
        let report = report(&gate.folder);
        if report["sieges"][0]["requests"].as_u64() > Some(200) {
            break;
        }
        assert!(round < 30, "no siege is reported: {report}");
        page_load("/").from(&format!("192.0.2.{round}")).via(gate.address).await;
        tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    }
    flood.shutdown().await;
    report(&gate.folder)
}

#[tokio::test(flavor = "multi_thread")]
async fn a_swarm_is_not_counted_as_people_whether_the_shield_or_a_rule_stops_it() {
    let (shielded, blocked) =
        tokio::join!(report_of_a_siege(""), report_of_a_siege("block.ips = ['11.0.0.0/8']"));
    // The readers answer no challenge, so only under the rule are they sure to be told from the swarm.
    assert!(blocked["sieges"][0]["people"]["served"].as_u64() > Some(0));
    for report in [shielded, blocked] {
        let requests = |who: &str| report["who"][who]["requests"].as_u64().unwrap();
        assert!(requests("swarms") > 2 * requests("people"), "{}", report["who"]);
        assert_eq!(report["sieges"][0]["networks"][0]["network"], "11.0.0.0/16");
        // Every page of that site has eight bytes.
        let saved = ["saved_bytes", "saved_requests"].map(|key| report[key].as_u64().unwrap());
        assert!((1..=8 * saved[1]).contains(&saved[0]), "{saved:?}");
        assert_eq!(report["estimated"], serde_json::json!(["saved_bytes", "who"]));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_siege_tells_how_its_people_fared_and_leaves_the_swarm_out() {
    let broken = axum::routing::get(async || http::StatusCode::INTERNAL_SERVER_ERROR);
    let gate = Sidecar::before(serve(small_site().route("/broken", broken)).await, "");
    calm_start(gate.address).await;
    let mut flood = swarm(gate.address, page_load);
    gate.logs("a siege has begun").await;
    let mut statuses = Vec::new();
    for n in 0..40 {
        let ask = page_load(if n % 8 == 0 { "/broken" } else { "/" });
        statuses.push(ask.from(&format!("192.0.2.{}", 100 + n)).via(gate.address).await.status);
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
    }
    flood.shutdown().await;
    let report = report(&gate.stop());
    let siege = &report["sieges"][0];
    let told = |fate: &str| siege["people"][fate].as_u64().unwrap();
    let truth = |status: u16| statuses.iter().filter(|&&it| it == status).count() as u64;
    assert!(truth(200) >= 30 && truth(500) >= 3, "{statuses:?}");
    assert_eq!((told("failed"), told("turned_away")), (truth(500), 0), "{siege}");
    // At most five in a hundred of the swarm's requests pass for people's.
    let (served, swarm) = (told("served") + told("waited"), siege["requests"].as_u64().unwrap());
    let all = served + told("gone") + told("challenged");
    assert!(swarm > 300 && served >= truth(200), "{siege}");
    assert!(all <= 40 - truth(500) + swarm / 20, "{siege}");
}

#[test]
fn replay_shows_a_swarm_and_its_suggestion_can_be_pasted() {
    let line = |n: usize| {
        let (second, client) = (10 + n / 100, format!("11.{}.{}.1", n / 250, n % 250));
        let agent = ["AhrefsBot/7.0", "crawlgate/0.1 (bot)"].get(n % 100).unwrap_or(&CHROME);
        format!(
            "{client} - - [01/Jan/2026:00:00:{second:02} +0000] \"GET /code/blame/{n} HTTP/1.1\" 200 5 \"-\" \"{agent}\"\n"
        )
    };
    let calm = format!(
        "11.0.0.2 - - [01/Jan/2026:00:00:00 +0000] \"GET / HTTP/1.1\" 200 5 \"-\" \"{CHROME}\"\n"
    );
    let folder = Folder::with(&[("log", &(calm + &(0..3000).map(line).collect::<String>()))]);
    folder.crawlgate(&["init"]);
    let report: Value =
        serde_json::from_str(&folder.crawlgate(&["replay", "--json", "log"]).out).unwrap();
    assert_eq!(report["sieges"][0]["urls"][0]["url"], "/code/blame/*");
    assert!(report["sieges"][0]["stopped"].as_u64() > Some(1000), "{}", report["sieges"]);
    let paste = report["suggestions"]["blocklist"].as_str().unwrap();
    assert!(!paste.contains("crawlgate"));
    folder.write("blocklist.toml", folder.read("blocklist.toml") + paste);
    assert_has(
        &folder.crawlgate(&["explain", "--offline", "--ua", "AhrefsBot/7.0", "/"]).out,
        &["block: 403"],
    );
}

#[tokio::test]
async fn why_finds_every_reference_that_the_log_shows_of_a_flood() {
    let gate = start("log = { format = 'json', file = 'decisions.log' }").await;
    for _ in 0..400 {
        get(CURL, "/").from("198.51.100.7").via(gate.address).await;
    }
    let folder = gate.stop();
    let log = folder.read("decisions.log");
    let store = rusqlite::Connection::open(folder.path(FILE)).unwrap();
    let kept = store.query_row("SELECT count(*) FROM decisions", [], |row| row.get(0));
    assert_eq!((log.lines().count(), kept.unwrap()), (400, 400));
    let last: Value = serde_json::from_str(log.lines().last().unwrap()).unwrap();
    let why = folder.crawlgate(&["why", last["reference"].as_str().unwrap()]).out;
    assert_has(&why, &["[block] ips"]);

    let remedy = &why[why.find("\n# ").unwrap()..];
    folder.write("crawlgate.toml", folder.read("crawlgate.toml") + remedy + remedy);
    let ran =
        folder.crawlgate(&["explain", "--offline", "--ua", CURL, "--ip", "198.51.100.7", "/"]);
    assert_has(&(ran.out + &ran.err), &["reason         [allow] ips"]);
}
