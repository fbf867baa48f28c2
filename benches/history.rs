//! The dashboard's queries on 90 days of a busy site's history: `cargo bench --bench history`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::time::{Instant, SystemTime};

use rusqlite::{Connection, params};
use support::*;

const DAY: i64 = 86_400;
/// Each step, how long it is kept, and twice the rows that a topic gets in it for free.
const STEPS: [(i64, i64, i64); 3] = [(60, DAY, 32), (3600, 9 * DAY, 96), (DAY, 90 * DAY, 192)];
const TOPICS: [&str; 8] =
    ["urls", "crawlers", "clients", "browsers", "unnamed", "violations", "impostors", "queries"];
const DECISIONS: i64 = 100_000;

/// One period's rows. Half of a topic's labels recur, and half are new.
fn add_period(file: &Connection, step: i64, time: i64, topics: &[&str], rows: i64) {
    let insert = "INSERT INTO totals VALUES (?, ?, ?, ?, ?, ?, ?7, ?7 * 9000, ?7 * 20000, ?7 / 3, ?7 * 100, 0, 0, '')";
    let mut insert = file.prepare_cached(insert).unwrap();
    let mut add = |topic: &str, [a, b, c]: [&str; 3], requests: i64| {
        insert.execute(params![step, time, topic, a, b, c, requests]).unwrap();
    };
    for action in ["allow", "block", "limit", "challenge"] {
        for (class, who) in [
            ("browser", "people"),
            ("browser", "swarms"),
            ("tool", "programs"),
            ("feed", "programs"),
            ("ai", "crawlers"),
            ("search", "crawlers"),
            ("seo", "crawlers"),
        ] {
            add("traffic", [action, class, who], 1000);
        }
    }
    for bucket in 1..=40 {
        add("waits", [&(bucket * 16).to_string(), "", ""], 100);
    }
    for topic in topics {
        for row in 0..rows {
            let label = format!("/a-label-of-some-length/{row}/{}", row % 2 * time);
            add(topic, [&label, "crawler", ""], 1 + 5000 / (row + 1));
        }
    }
}

fn fill(file: &mut Connection) {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() as i64;
    let file = file.transaction().unwrap();
    for (step, kept, rows) in STEPS {
        for time in (now - kept..now).step_by(step as usize) {
            add_period(&file, step, time - time % step, &TOPICS, rows);
        }
    }
    for start in (1..=50).map(|siege| now - siege * 150_000) {
        file.execute("INSERT INTO sieges VALUES (?1, ?1 + 7200, 1000000)", [start]).unwrap();
        add_period(&file, 0, start, &["urls", "networks", "agents"], 100);
    }
    for n in 0..DECISIONS {
        let client = format!("11.0.{}.{}", n / 250 % 10, n % 250);
        let entry = serde_json::json!({"action": "block", "client": client, "ua": CHROME, "path": format!("/a/{n}"), "reason": "[block] ips"});
        let values = params![n, now - n * 7 * DAY / DECISIONS, client, entry.to_string()];
        file.prepare_cached("INSERT INTO decisions VALUES (?, ?, ?, 0, ?)")
            .unwrap()
            .execute(values)
            .unwrap();
    }
    file.commit().unwrap();
}

#[tokio::main]
async fn main() {
    // The gate makes the file, so that it has the real schema.
    let config = Sidecar::config(free_address(), "admin.listen = '127.0.0.1:0'\ndata_dir = 'data'");
    let folder = Folder::with(&[("crawlgate.toml", &config)]);
    let folder = Sidecar::serve_with(&MEASURED, folder).stop();
    let path = folder.path("data/history.sqlite");
    fill(&mut Connection::open(&path).unwrap());
    println!("history.sqlite: {} MB", path.metadata().unwrap().len() >> 20);
    let gate = Sidecar::serve_with(&MEASURED, folder);
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    let spans = [600, 3600, 6 * 3600, DAY, 7 * DAY, 30 * DAY, 90 * DAY];
    let periods = spans.map(|seconds| (format!("history?seconds={seconds}"), "a-label"));
    let others = [
        ("find?text=11.0.3.7", "remedy"),
        ("find?text=000000000100", "remedy"),
        ("overview", "stored in data_dir"),
    ];
    let mut slowest = 0.0_f64;
    for (query, expected) in
        periods.into_iter().chain(others.map(|(query, expected)| (query.to_owned(), expected)))
    {
        let mut times = Vec::new();
        for _ in 0..5 {
            let start = Instant::now();
            let reply =
                get(CURL, &format!("/api/{query}")).with("host", "localhost").via(admin).await;
            times.push(start.elapsed().as_secs_f64() * 1000.0);
            assert_has(&reply.text, &[expected]);
        }
        times.sort_by(f64::total_cmp);
        println!("{query:<26} median {:>7.1} ms, worst {:>7.1} ms", times[2], times[4]);
        slowest = slowest.max(times[2]);
    }
    println!("slowest median: {slowest:.0} ms (target < 200)");
}
