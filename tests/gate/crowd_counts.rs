//! What the log, the metrics, the history and `replay` say of a crowd that copies served.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use axum::extract::Request;
use axum::middleware::map_request;
use futures_util::future::join_all;
use serde_json::Value;

use crate::support::*;

/// Crowds come to a slow page until one is served wholly from copies. Gives every reply, and the gate's own fetches.
async fn crowded(format: &str) -> (Sidecar, Vec<Reply>, usize) {
    let fetches = Arc::new(AtomicUsize::new(0));
    let counted = fetches.clone();
    let slow = map_request(move |request: Request| {
        let is_own = request.headers().get("x-real-ip").is_some_and(|ip| ip == "192.88.99.1");
        counted.fetch_add(is_own.into(), SeqCst);
        async {
            tokio::time::sleep(Duration::from_millis(200)).await;
            request
        }
    });
    let config = format!(
        "admin.listen = '127.0.0.1:0'\n\
         log = {{ decisions = 'all', format = '{format}', file = 'decisions.log' }}"
    );
    let gate = Sidecar::before(serve(page("the post", &[]).layer(slow)).await, &config);
    let mut replies = Vec::new();
    for crowd in 0.. {
        assert!(crowd < 30, "no crowd was served from copies");
        let ask = |n| page_load("/post").from(&format!("11.{n}.{crowd}.1")).via(gate.address);
        replies.extend(ends(join_all((0..50).map(ask))).await);
        if replies.iter().rev().take(50).all(is_copy) {
            break;
        }
    }
    (gate, replies, fetches.load(SeqCst))
}

fn is_copy(reply: &Reply) -> bool {
    reply.headers.contains_key("age")
}

fn json(ran: Ran) -> Value {
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{}", ran.err))
}

#[tokio::test]
async fn the_log_marks_copies_and_charges_each_once_and_replay_counts_them() {
    for (format, mark) in [("text", " copy=true"), ("json", "\"copy\":true")] {
        let (gate, replies, fetches) = crowded(format).await;
        let copies = replies.iter().filter(|reply| is_copy(reply)).count();
        let marked = || gate.folder.read("decisions.log").matches(mark).count();
        eventually("each copy is logged", async || marked() == copies).await;
        let log = gate.folder.read("decisions.log");
        let is_charged = |line: &&str| line.contains("site_ms") && !line.contains("_ms\":null");
        let charged = log.lines().filter(|line| line.contains(mark)).filter(is_charged).count();
        assert!((1..=fetches).contains(&charged), "{charged} charged for {fetches} fetches");

        let replay = || json(gate.folder.crawlgate(&["replay", "--json", "decisions.log"]));
        assert_eq!(replay()["from_copies"], copies);
        gate.folder.write("crawlgate.toml", "block.ips = ['11.0.0.0/8']");
        assert_eq!(replay()["from_copies"], 0);
    }
}

#[tokio::test]
async fn the_metrics_and_the_history_count_copies_and_peoples_waits_include_them() {
    let (gate, replies, fetches) = crowded("text").await;
    let copies = replies.iter().filter(|reply| is_copy(reply)).count();
    let pages = replies.iter().filter(|reply| reply.status == 200).count();
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    let ask = async |target| get(CURL, target).with("host", "localhost").via(admin).await.text;
    let served = format!("crawlgate_copies_served_total {copies}\n");
    eventually(&served, async || ask("/metrics").await.contains(&served)).await;
    let metrics = ask("/metrics").await;
    let timed =
        |line: &str| line.strip_prefix("crawlgate_site_response_seconds_count ")?.parse().ok();
    let timed: usize = metrics.lines().find_map(timed).unwrap();
    assert!((1..=fetches).contains(&(timed - (pages - copies))), "{timed} were timed");
    let shown = format!("\"from_copies\":{copies}");
    eventually(&shown, async || ask("/api/history?seconds=3600").await.contains(&shown)).await;

    let folder = gate.stop();
    assert_eq!(json(folder.crawlgate(&["report", "--json"]))["from_copies"], copies);
    let text = folder.crawlgate(&["report", "--html", "report.html"]).out;
    assert_has(&text, &[&format!("served from copies: {copies} requests")]);
    assert_has(&folder.read("report.html"), &[&format!("{copies}</b><span>served from copies")]);
    let store = rusqlite::Connection::open(folder.path("crawlgate-data/history.sqlite")).unwrap();
    let waits = "SELECT sum(requests) FROM totals WHERE topic = 'waits' AND step = 60";
    assert_eq!(store.query_row(waits, [], |row| row.get::<_, i64>(0)).unwrap(), pages as i64);
}
