//! Replaying access logs.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

fn line(client: &str, second: u32, target: &str, agent: &str) -> String {
    format!(
        "{client} - - [01/Mar/2026:10:{:02}:{:02} +0100] \"GET {target} HTTP/1.1\" 200 1000 \"-\" \"{agent}\"\n",
        second / 60,
        second % 60
    )
}

fn replay(folder: &Folder, log: impl AsRef<[u8]>, options: &[&str]) -> Value {
    let ran = folder.crawlgate_reading(log, &[&["replay", "--json"], options].concat());
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{}", ran.err))
}

fn policy(config: &str, robots: &str) -> Folder {
    Folder::with(&[
        ("crawlgate.toml", &format!("robots.file = 'robots.txt'\n{config}")),
        ("robots.txt", robots),
    ])
}

#[test]
fn every_format_gives_the_same_request() {
    let plain = line("2001:db8::1", 0, "/private/a", r#"say \"hi\" \x22 GPTBot"#);
    let caddy = json!({"ts": 1772355600.5, "size": 1000, "request": {"remote_ip": "2001:db8::1", "method": "GET", "host": "a.example",
        "uri": "/private/a", "headers": {"User-Agent": [GPTBOT], "Cookie": []}}});
    let traefik = json!({"StartUTC": "2026-03-01T09:00:00.1Z", "ClientHost": "2001:db8::1", "RequestMethod": "GET", "RequestHost": "a.example",
        "RequestPath": "/private/a", "DownstreamContentSize": 1000, "request_User-Agent": GPTBOT});
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(plain.as_bytes()).unwrap();
    let texts = [
        format!("\u{feff}{}\r\n\r\n", plain.trim()),
        format!("a.example:443 {plain}"),
        format!("{} \"-\" 0.004", plain.trim()),
        caddy.to_string(),
        traefik.to_string(),
    ];
    for log in texts.map(String::into_bytes).into_iter().chain([gzip.finish().unwrap()]) {
        let report = replay(&policy("", PRIVATE), &log, &["-"]);
        assert_eq!(
            (&report["actions"], &report["unreadable"], &report["saved_bytes"]),
            (&json!({"block": 1}), &json!(0), &json!(1000))
        );
        assert_has(
            &report["violations"].to_string(),
            &["GPTBot", "line 2", "2001:db8::1 /private/a"],
        );
        assert_has(report["from"].as_str().unwrap(), &["2026-03-01T09:00:00"]);
    }
}

#[test]
fn pace_runs_on_the_logs_clock_across_files_in_any_order() {
    let folder = policy("", "User-agent: *\nCrawl-delay: 10");
    let crawl = |seconds: &mut dyn Iterator<Item = u32>| {
        seconds.map(|second| line("192.0.2.1", second, "/", GPTBOT)).collect::<String>()
    };
    folder.write("old.log", crawl(&mut (0..100).step_by(10)));
    folder.write("new.log", crawl(&mut (100..200).step_by(10)));
    assert_eq!(replay(&folder, "", &["new.log", "old.log"])["actions"], json!({"allow": 20}));
    let shuffled = replay(&folder, crawl(&mut [100, 0, 20, 40, 60].into_iter()), &["-"]);
    assert_eq!(
        (&shuffled["actions"], &shuffled["out_of_order"]),
        (&json!({"allow": 3, "limit": 2}), &json!(4))
    );
}

#[test]
fn unreadable_lines_are_counted_and_a_log_without_agents_says_so() {
    let (folder, good) = (policy("", ""), line("192.0.2.1", 0, "/", CURL));
    let log =
        format!("{good}nonsense\n{}\n{}\n{good}", &good[..good.len() - 4], "x".repeat(300_000));
    let report = replay(&folder, log, &["-"]);
    assert_eq!(
        (&report["requests"], &report["unreadable"], &report["unreadable_examples"][1]["place"]),
        (&json!(2), &json!(3), &json!("-:3"))
    );
    let ran = folder.crawlgate_reading(good.split(" \"-\"").next().unwrap(), &["replay", "-"]);
    assert!(ran.code == 1 && ran.err.contains("no User-Agent field"), "{}", ran.err);
}

#[test]
fn a_header_that_the_log_lacks_is_unknown_not_absent() {
    let folder = policy(
        "[[rule]]\nname = 'members'\npaths = ['/members']\nunless.cookies = ['session']\naction = 'block'",
        "",
    );
    let report = replay(
        &folder,
        line("192.0.2.1", 0, "/members", CHROME) + &line("192.0.2.1", 0, "/", CHROME),
        &["-"],
    );
    assert_eq!((&report["actions"], &report["uncertain"]), (&json!({"allow": 2}), &json!(1)));
}

#[tokio::test(flavor = "multi_thread")]
async fn it_uses_no_network_unless_asked() {
    let seen = Seen::default();
    let server =
        serve(seen.watch(site(PRIVATE).route("/list", axum::routing::get("203.0.113.9")))).await;
    let config = format!(
        "offline = true\nrobots.url = 'http://{server}/robots.txt'\nverify.ranges.GPTBot = 'http://{server}/list'"
    );
    let (folder, log) = (
        Folder::with(&[("crawlgate.toml", &config)]),
        line("203.0.113.9", 0, "/private/a", GPTBOT),
    );
    assert_has(&replay(&folder, &log, &["-"])["notes"].to_string(), &["No robots.txt was applied"]);
    assert!(seen.all().is_empty());
    let online = replay(&folder, &log, &["--online", "-"]);
    assert_eq!(
        (&online["actions"], &online["identities"]),
        (&json!({"block": 1}), &json!({"verified": 1}))
    );
}

#[test]
fn the_report_leads_with_people_shows_an_edit_and_ends_with_advice_that_works() {
    let folder = policy("block.ips = ['198.51.100.7']", "");
    folder.write("old.toml", "");
    let bots = (0..60)
        .map(|n| line("192.0.2.1", n, "/a", ["AhrefsBot/7.0", GPTBOT, GOOGLEBOT][n as usize % 3]));
    let log = bots.collect::<String>() + &line("198.51.100.7", 60, "/<script>\\x1b[31m", CHROME);
    let text = folder
        .crawlgate_reading(&log, &["replay", "--against", "old.toml", "--html", "r.html", "-"])
        .out;
    assert_eq!(text.lines().nth(2), Some("Browsers that would be refused"));
    assert!(!text.contains('\x1b') && !folder.read("r.html").contains("<script"));
    let report = replay(&folder, &log, &["--against", "old.toml", "-"]);
    assert_eq!(report["changes"].as_array().unwrap().len(), 1);
    assert_eq!(report["changes"][0]["after"], "block ([block] ips: 198.51.100.7)");

    let advised = policy(
        report["suggestions"]["blocklist"].as_str().unwrap(),
        report["suggestions"]["robots_txt"].as_str().unwrap(),
    );
    assert_eq!(replay(&advised, &log, &["-"])["actions"], json!({"allow": 21, "block": 40}));
}

#[tokio::test]
async fn the_decision_log_keeps_secrets_out_and_can_be_replayed() {
    for (format, observed) in [("text", "would block"), ("json", "\"enforced\":false")] {
        let config = format!(
            "mode = 'observe'\n[log]\ndecisions = 'all'\nformat = '{format}'\nfile = 'decisions.log'"
        );
        let gate = Sidecar::before(serve(site(PRIVATE)).await, &config);
        for ask in [
            get(GPTBOT, "/private/a?key=secret"),
            get("a=\"b\" c", "/").with("cookie", "s=secret").with("authorization", "secret"),
        ] {
            assert_eq!(ask.from("192.0.2.1").via(gate.address).await.status, 200);
        }
        eventually("both are logged", async || {
            gate.folder.read("decisions.log").lines().count() == 2
        })
        .await;
        let log = gate.folder.read("decisions.log");
        assert!(log.contains(observed) && !log.contains("secret"), "{log}");
        assert_eq!(
            replay(&policy("", PRIVATE), log, &["-"])["actions"],
            json!({"allow": 1, "block": 1})
        );
    }
}
