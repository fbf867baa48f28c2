//! The contract that every store keeps: memory, Redis and Valkey.

use super::*;

const RULES: &str = "[[rule]]\nname = 'api'\npaths = ['/api']\nlimit = '10/h'\nper = 'header:X-Key'\nshared = true\n\
                     [[rule]]\nname = 'quick'\npaths = ['/quick']\nlimit = '1/s'\nshared = true\n\
                     [[rule]]\nname = 'probes'\npaths = ['/.env']\nban = '1h'\n\
                     [[rule]]\nname = 'greed'\npaths = ['/greed']\nlimit = '2/h'\nshared = true\nban = '1h'\n";

/// A gate with these keys in its `[state]`.
pub async fn instance(state: &str) -> Sidecar {
    let config = Sidecar::config(
        serve(site("User-agent: *\nCrawl-delay: 3600")).await,
        &format!("{RULES}[admin]\nlisten = '127.0.0.1:0'\n[state]\ntimeout = '2s'\n{state}"),
    );
    let gate =
        Sidecar::serve(Folder::with(&[("crawlgate.toml", &config), ("password", "open sesame\n")]));
    if !state.is_empty() {
        gate.logs("Redis is connected").await;
    }
    gate
}

/// The gate that runs in this folder must have a dashboard.
pub async fn metrics(folder: &Folder) -> String {
    let admin = announced(folder, "dashboard on ").unwrap();
    get(CURL, "/metrics").with("host", "localhost").via(admin).await.text
}

/// How many requests of this standing have been served.
pub async fn served_as(folder: &Folder, standing: &str) -> u64 {
    let series = format!("wait_seconds_count{{standing=\"{standing}\"}} ");
    let metrics = metrics(folder).await;
    let count = metrics.lines().find_map(|line| Some(line.split_once(&series)?.1));
    count.map_or(0, |count| count.parse().unwrap())
}

/// Whether the shield takes a request for one of this standing.
pub async fn stands(gate: &Sidecar, ask: Ask, standing: &str) -> bool {
    let before = served_as(&gate.folder, standing).await;
    ask.via(gate.address).await;
    served_as(&gate.folder, standing).await > before
}

/// Whichever of the two is asked, they act as one gate.
pub async fn contract(instances: [&Sidecar; 2]) {
    let gates = instances.map(|gate| gate.address);
    for (turn, status) in [200, 200, 200, 429, 429].into_iter().enumerate() {
        let reply = get(GPTBOT, "/").via(gates[turn % 2]).await;
        assert_eq!(reply.status, status);
        assert!(
            status == 200
                || (3500..=3600).contains(&reply.header("retry-after").parse::<u32>().unwrap())
        );
    }
    for key in ["secret-one", "secret-two"] {
        let replies = futures_util::future::join_all(
            (0..30).map(|n| get(CURL, "/api").with("x-key", key).via(gates[n % 2])),
        )
        .await;
        assert_eq!(replies.iter().filter(|reply| reply.status == 200).count(), 10);
    }
    assert_eq!(get(CURL, "/quick").via(gates[0]).await.status, 200);
    eventually("a budget refills", async || get(CURL, "/quick").via(gates[1]).await.status == 200)
        .await;

    let status = async |address, gate| get(CHROME, "/").from(address).via(gate).await.status;
    for address in ["192.0.2.66", "192.0.2.67"] {
        get(CURL, "/.env").from(address).via(gates[0]).await;
        eventually("a ban holds", async || status(address, gates[1]).await == 403).await;
    }
    let dashboard = announced(&instances[1].folder, "dashboard on ").unwrap();
    let admin = |path| get(CURL, path).with("host", "localhost");
    let listed = admin("/api/overview").via(dashboard).await.text;
    assert!(listed.contains(r#""address":"192.0.2.67""#), "{listed}");
    admin("/api/unban").method("POST").body(r#"{"address": "192.0.2.67"}"#).via(dashboard).await;
    eventually("a ban is lifted", async || status("192.0.2.67", gates[0]).await == 200).await;
    assert_eq!(status("192.0.2.66", gates[0]).await, 403);

    // Explain sees a budget that was spent elsewhere, and spends none.
    let greed = async |gate| get(CURL, "/greed").from("192.0.2.68").via(gate).await.status;
    let explain = async || {
        let question = r#"{"url": "http://site.example/greed", "ip": "192.0.2.68"}"#;
        admin("/api/explain").method("POST").body(question).via(dashboard).await.text
    };
    for _ in 0..2 {
        assert_has(&explain().await, &[r#""action":"allow""#]);
        assert_eq!(greed(gates[0]).await, 200);
    }
    assert_has(&explain().await, &[r#""action":"limit""#]);
    assert_eq!(status("192.0.2.68", gates[1]).await, 200);

    // An unban forgives the debt that led to the ban, but not the next.
    assert_eq!(greed(gates[0]).await, 429);
    eventually("the limit bans", async || status("192.0.2.68", gates[1]).await == 403).await;
    admin("/api/unban").method("POST").body(r#"{"address": "192.0.2.68"}"#).via(dashboard).await;
    eventually("its ban is lifted", async || status("192.0.2.68", gates[0]).await == 200).await;
    for status in [200, 200, 429, 403] {
        assert_eq!(greed(gates[0]).await, status);
    }
}
