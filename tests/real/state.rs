//! The store contract on Redis and Valkey, and what only a shared store must do.

use crate::support::store::{contract, instance};
use crate::support::*;

#[tokio::test]
async fn redis_keeps_the_contract() {
    keeps_the_contract_with_few_versioned_expiring_keys("redis-server").await;
}

#[tokio::test]
async fn valkey_keeps_the_contract() {
    keeps_the_contract_with_few_versioned_expiring_keys("valkey-server").await;
}

async fn keeps_the_contract_with_few_versioned_expiring_keys(program: &str) {
    let (folder, address) = (Folder::with(&[]), free_address());
    let _redis = store_server(program, &folder, address, &["--requirepass", "open sesame"]);
    let state = format!("redis = 'redis://{address}'\npassword_file = 'password'");
    let (one, two) = (instance(&state).await, instance(&state).await);
    contract([&one, &two]).await;
    assert_eq!(
        get(CHROME, "/").from("192.0.2.66").via(instance(&state).await.address).await.status,
        403
    );

    let port = address.port().to_string();
    let ask = |command: &[&str]| {
        folder.run("redis-cli", &[&["-p", &port, "-a", "open sesame"], command].concat()).out
    };
    let keys = ask(&["KEYS", "*"]);
    assert_eq!(keys.lines().count(), 4, "{keys}");
    for key in ["budgets:named", "budgets:chosen", "log:ban", "log:mark"] {
        assert!(ask(&["TTL", &format!("crawlgate:v1:{key}")]).trim().parse::<i64>().unwrap() > 0);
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
