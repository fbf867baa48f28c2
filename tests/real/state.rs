//! One contract for both stores, and what only a shared one must do.

use std::net::SocketAddr;

use crate::support::*;

const RULES: &str = "[[rule]]\nname = 'api'\npaths = ['/api']\nlimit = '10/h'\nper = 'header:X-Key'\nshared = true\n\
                     [[rule]]\nname = 'quick'\npaths = ['/quick']\nlimit = '1/s'\nshared = true\n\
                     [[rule]]\nname = 'probes'\npaths = ['/.env']\nban = '1h'\n";

async fn instance(state: &str) -> Sidecar {
    let config = Sidecar::config(
        serve(site("User-agent: *\nCrawl-delay: 3600")).await,
        &format!("{RULES}[state]\ntimeout = '2s'\n{state}"),
    );
    let gate =
        Sidecar::serve(Folder::with(&[("crawlgate.toml", &config), ("password", "open sesame\n")]));
    if !state.is_empty() {
        gate.logs("Redis is connected").await;
    }
    gate
}

/// Whichever of the two is asked, they act as one gate.
async fn contract(gates: [SocketAddr; 2]) {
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
    get(CURL, "/.env").from("192.0.2.66").via(gates[0]).await;
    eventually("a ban holds", async || {
        get(CHROME, "/").from("192.0.2.66").via(gates[1]).await.status == 403
    })
    .await;
}

#[tokio::test]
async fn memory_keeps_the_contract() {
    let gate = instance("").await;
    contract([gate.address; 2]).await;
}

#[tokio::test]
async fn redis_keeps_the_contract_with_keys_that_are_few_versioned_and_expiring() {
    let (folder, address) = (Folder::with(&[]), free_address());
    let _redis = redis_server(&folder, address, &["--requirepass", "open sesame"]);
    let state = format!("redis = 'redis://{address}'\npassword_file = 'password'");
    let (one, two) = (instance(&state).await, instance(&state).await);
    contract([one.address, two.address]).await;
    assert_eq!(
        get(CHROME, "/").from("192.0.2.66").via(instance(&state).await.address).await.status,
        403
    );

    let port = address.port().to_string();
    let ask = |command: &[&str]| {
        folder.run("redis-cli", &[&["-p", &port, "-a", "open sesame"], command].concat()).out
    };
    let keys = ask(&["KEYS", "*"]);
    assert_eq!(keys.lines().count(), 3, "{keys}");
    for key in keys.lines() {
        assert!(
            key.starts_with("crawlgate:v1:")
                && ask(&["TTL", key]).trim().parse::<i64>().unwrap() > 0
        );
    }
    assert!(!ask(&["ZRANGE", "crawlgate:v1:budgets:chosen", "0", "-1"]).contains("secret"));

    let fill = "for n = 1, 200000 - redis.call('ZCARD', KEYS[1]) do redis.call('ZADD', KEYS[1], 9e15, n) end";
    ask(&["DEL", "crawlgate:v1:budgets:chosen"]);
    ask(&["EVAL", fill, "1", "crawlgate:v1:budgets:chosen"]);
    get(CURL, "/api").with("x-key", "invented").via(one.address).await;
    assert_eq!(ask(&["ZCARD", "crawlgate:v1:budgets:chosen"]).trim(), "200000");
}

#[tokio::test]
async fn a_frozen_or_dead_redis_costs_no_request_and_is_picked_up_again() {
    let (folder, address) = (Folder::with(&[]), free_address());
    let redis = redis_server(&folder, address, &[]);
    let state = format!("redis = 'redis://{address}'");
    let (one, two) = (instance(&state).await, instance(&state).await);
    assert_eq!(get(GPTBOT, "/").via(one.address).await.status, 200);
    redis.signal("STOP");
    for status in [200, 200, 429] {
        assert_eq!(get(GPTBOT, "/").via(one.address).await.status, status);
    }
    one.logs("counts in its own memory").await;
    get(CURL, "/.env").from("192.0.2.66").via(one.address).await;
    drop(redis);
    let _redis = redis_server(&folder, address, &[]);
    eventually("the ban is shared after all", async || {
        get(CHROME, "/").from("192.0.2.66").via(two.address).await.status == 403
    })
    .await;
    assert!(one.log().matches("Redis is connected").count() >= 2);
}

#[tokio::test]
async fn an_unban_reaches_every_instance() {
    let (folder, address) = (Folder::with(&[]), free_address());
    let _redis = redis_server(&folder, address, &[]);
    let state = format!("redis = 'redis://{address}'\n[admin]\nlisten = '127.0.0.1:0'");
    let (one, two) = (instance(&state).await, instance(&state).await);
    let status =
        async |gate: &Sidecar| get(CHROME, "/").from("192.0.2.66").via(gate.address).await.status;
    get(CURL, "/.env").from("192.0.2.66").via(one.address).await;
    eventually("the ban spreads", async || status(&two).await == 403).await;
    let unban = get(CURL, "/api/unban")
        .method("POST")
        .with("host", "localhost")
        .body(r#"{"address": "192.0.2.66"}"#);
    unban.via(announced(&two.folder, "dashboard on ").unwrap()).await;
    eventually("so does its lifting", async || status(&one).await == 200).await;
}

#[tokio::test]
async fn redis_over_tls() {
    let pair = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let (folder, port) = (
        Folder::with(&[("crt", &pair.cert.pem()), ("key", &pair.signing_key.serialize_pem())]),
        free_address().port().to_string(),
    );
    let options = [
        "--tls-port",
        &port,
        "--tls-cert-file",
        "crt",
        "--tls-key-file",
        "key",
        "--tls-auth-clients",
        "no",
    ];
    let _redis = redis_server(&folder, free_address(), &options);
    folder.write(
        "crawlgate.toml",
        Sidecar::config(free_address(), &format!("state.redis = 'rediss://localhost:{port}'")),
    );
    let mut command = folder.command(BINARY, &["serve", "--offline", "--listen", "127.0.0.1:0"]);
    command.env("SSL_CERT_FILE", folder.path("crt"));
    Sidecar::start(folder, command).logs("Redis is connected").await;
}
