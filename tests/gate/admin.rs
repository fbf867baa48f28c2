//! The dashboard, its metrics and who may see them.

use std::sync::{Arc, Mutex};

use crate::support::*;

const TOKEN: &str = "0123456789abcdef";

fn local(path: &str) -> Ask {
    get(CHROME, path).with("host", "localhost:8081").from("127.0.0.1")
}

#[tokio::test]
async fn other_sites_and_other_machines_are_kept_out() {
    let open = gate("").dashboard();
    assert_eq!(
        local("/api/overview").with("origin", "http://localhost:8081").to(&open).await.status,
        200
    );
    for intruder in [
        local("/api/overview").with("host", "rebound.example:8081"),
        local("/api/overview").with("sec-fetch-site", "cross-site"),
        local("/api/unban").method("POST").with("origin", "http://localhost:3000"),
        local("/api/unban").method("POST").with("origin", "null"),
        local("/metrics").from("192.0.2.1"),
        local("/").with("x-forwarded-for", "192.0.2.1"),
    ] {
        assert_eq!(intruder.to(&open).await.status, 403);
    }
    let locked = gate(&format!("[admin]\ntoken = '{TOKEN}'\nhosts = ['site.example']")).dashboard();
    for (path, authorization, status) in [
        ("/", "", 401),
        ("/metrics", "Bearer wrong", 401),
        ("/metrics", &format!("Bearer {TOKEN}"), 200),
        ("/", "Basic bWU6MDEyMzQ1Njc4OWFiY2RlZg==", 200),
        ("/healthz", "", 200),
        ("/readyz", "", 200),
    ] {
        assert_eq!(
            get(CHROME, path).with("authorization", authorization).to(&locked).await.status,
            status,
            "{path}"
        );
    }
    let exposed =
        Folder::with(&[("crawlgate.toml", "admin.listen = '0.0.0.0:8081'")]).crawlgate(&["check"]);
    assert!(exposed.code == 1 && exposed.err.contains("needs a token"));
}

#[tokio::test]
async fn a_mounted_dashboard_counts_with_bounded_labels_and_unbans() {
    let gate = gate("[[rule]]\nname = 'probes'\npaths = ['/.env']\nban = '1h'");
    let app = gate.wrap(site(PRIVATE)).nest("/gate", gate.dashboard());
    for ask in [get(GPTBOT, "/private/a"), get("InventedBot/1", "/"), get(CURL, "/.env")] {
        ask.to(&app).await;
    }
    let metrics = local("/gate/metrics").to(&app).await.text;
    assert_has(
        &metrics,
        &[
            r#"crawlgate_requests_total{class="ai",action="block",identity="unverified",mode="enforce"} 1"#,
            r#"crawlgate_robots_violations_total{crawler="GPTBot",class="ai"} 1"#,
            r#"crawlgate_sanctioned_addresses{kind="ban"} 1"#,
        ],
    );
    assert!(!metrics.contains("Invented"));
    let history = local("/gate/api/history?seconds=3600").to(&app).await.text;
    let history: serde_json::Value = serde_json::from_str(&history).unwrap();
    let broken = serde_json::json!({"name": "GPTBot", "line": 2, "text": "Disallow: /private/", "requests": 1});
    assert_eq!(history["violations"][0], broken);

    let explain = async |question: &'static str| {
        local("/gate/api/explain").method("POST").body(question).to(&app).await.text
    };
    let banned = explain(r#"{"url": "/", "ip": "203.0.113.9"}"#).await;
    assert_has(&banned, &[r#""action":"block""#, "probes", "http://site.example/"]);
    assert_has(&explain(r#"{"url": "/.env", "ip": "203.0.114.1"}"#).await, &["probes"]);
    for pasted in ["203.0.113.9", "(203.0.113.9),", "client:+203.0.113.9:4711."] {
        let found = local(&format!("/gate/api/find?text={pasted}")).to(&app).await.text;
        assert_has(&found, &[r#""address":"203.0.113.9""#, "probes"]);
    }
    for (search, count) in
        [("", 1), ("0.113", 1), ("%22Probes%22", 1), ("203.0.113.9/32,", 1), ("203.0.114.1", 0)]
    {
        let found = local(&format!("/gate/api/overview?ban={search}")).to(&app).await.text;
        assert_has(&found, &[&format!(r#""ban_count":{count},"#)]);
    }

    assert_eq!(get(CHROME, "/").to(&app).await.status, 403);
    local("/gate/api/unban").method("POST").body(r#"{"address": "203.0.113.9"}"#).to(&app).await;
    assert_eq!(get(CHROME, "/").to(&app).await.status, 200);
}

#[tokio::test]
async fn a_flood_of_refusals_is_capped_in_the_log_and_the_loss_is_counted() {
    let gate = Sidecar::before(
        free_address(),
        "block.classes = ['tool']\nadmin.listen = '127.0.0.1:0'\nlog.limit = '5/h'",
    );
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    for _ in 0..20 {
        get(CURL, "/").via(gate.address).await;
    }
    assert_has(
        &get(CURL, "/metrics").with("host", "localhost").via(admin).await.text,
        &["crawlgate_log_dropped_total 15"],
    );
    eventually("five are logged", async || gate.log().matches("[block] classes").count() == 5)
        .await;

    gate.folder.write("crawlgate.toml", "oops");
    eventually("the failed reload shows", async || {
        get(CURL, "/api/overview")
            .with("host", "localhost")
            .via(admin)
            .await
            .text
            .contains("was not applied")
    })
    .await;
    let health = |address: std::net::SocketAddr| {
        gate.folder.crawlgate(&["health", "--listen", &address.to_string()]).code
    };
    assert_eq!((health(gate.address), health(free_address())), (0, 1));
    gate.folder.write("crawlgate.toml", format!("admin.listen = '{admin}'"));
    assert_eq!(health(free_address()), 0);
}

#[tokio::test]
async fn layer_users_get_decisions_through_tracing() {
    struct Capture(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Capture {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let captured = Arc::new(Mutex::new(Vec::new()));
    let shared = captured.clone();
    tracing_subscriber::fmt().with_writer(move || Capture(shared.clone())).init();
    get("TracedBot/1", "/private/a").to(&gated("", PRIVATE)).await;
    assert_has(
        &String::from_utf8_lossy(&captured.lock().unwrap()),
        &["crawlgate::decision", "crawler=\"TracedBot\"", "line 2"],
    );
}

#[tokio::test]
async fn a_key_that_waits_for_a_restart_shows() {
    let config = |rest: &str| {
        Sidecar::config(
            free_address(),
            &format!("robots.file = 'robots.txt'\nadmin.listen = '127.0.0.1:0'\n{rest}"),
        )
    };
    let gate =
        Sidecar::serve(Folder::with(&[("crawlgate.toml", &config("")), ("robots.txt", PRIVATE)]));
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    let has = async |path, text| {
        get(CURL, path).with("host", "localhost").via(admin).await.text.contains(text)
    };
    gate.folder.write("crawlgate.toml", config("data_dir = 'elsewhere'"));
    eventually("the key shows", async || has("/api/overview", "Waiting for a restart").await).await;
}
