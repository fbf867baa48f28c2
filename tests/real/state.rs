//! The store contract on Redis and Valkey, and what only a shared store must do.

use std::net::SocketAddr;

use crate::support::siege::{small_site, swarm};
use crate::support::store::{contract, instance, metrics, stands};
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
    assert_eq!(keys.lines().filter(|key| !key.contains(":v1:shield:")).count(), 4, "{keys}");
    assert_has(&keys, &["v1:budgets:named", "v1:budgets:chosen", "v1:log:ban", "v1:log:mark"]);
    for key in keys.lines() {
        assert!(ask(&["TTL", key]).trim().parse::<i64>().unwrap() > 0);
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

/// A Redis, and a site that gates can be put before.
struct Fleet {
    folder: Folder,
    redis: SocketAddr,
    site: SocketAddr,
    server: Option<Server>,
}

const SESSION: &str = "wiki_session=7bvtl0mqk2gsdpe9hu4nfrjoi1ac5863";

impl Fleet {
    async fn start() -> Self {
        let cookies = [("set-cookie", "wikiUserID=7"), ("set-cookie", SESSION)];
        let sign_in = axum::routing::get(async move || axum::response::AppendHeaders(cookies));
        let site = serve(small_site().route("/sign-in", sign_in)).await;
        let (folder, redis) = (Folder::with(&[]), free_address());
        Self { server: Some(redis_server(&folder, redis, &[])), folder, redis, site }
    }

    /// Gates with one secret are one site's.
    async fn gate(&self, secret: &str) -> Sidecar {
        let config = format!(
            "admin.listen = '127.0.0.1:0'\nshield.sessions = ['*UserID']\nrobots.file = 'robots.txt'\n\
             challenge.secret_file = 'secret'\nstate = {{ redis = 'redis://{}', timeout = '2s' }}",
            self.redis
        );
        let (config, secret) = (Sidecar::config(self.site, &config), secret.repeat(32));
        let files = [("crawlgate.toml", &*config), ("secret", &secret), ("robots.txt", "")];
        let gate = Sidecar::serve(Folder::with(&files));
        gate.logs("Redis is connected").await;
        gate
    }

    /// The answer's bytes, without the last line's end.
    fn ask(&self, command: &[&str]) -> Vec<u8> {
        let port = self.redis.port().to_string();
        let mut redis = self.folder.command("redis-cli", &[&["-p", &port], command].concat());
        redis.output().unwrap().stdout.strip_suffix(b"\n").unwrap().to_vec()
    }
}

async fn trusts(gate: &Sidecar, cookie: &str) -> bool {
    stands(gate, page_load("/").with("cookie", cookie).from("192.0.2.9"), "trusted").await
}

#[tokio::test]
async fn an_editor_signs_in_through_one_gate_and_the_others_know() {
    let mut fleet = Fleet::start().await;
    let (one, two) = (fleet.gate("a").await, fleet.gate("a").await);
    assert!(!trusts(&two, SESSION).await);
    fleet.server = None;
    one.logs("the shield cannot share through Redis").await;
    page_load("/sign-in").from("192.0.2.1").via(one.address).await;
    assert!(trusts(&one, SESSION).await);

    fleet.server = Some(redis_server(&fleet.folder, fleet.redis, &[]));
    for gate in [two, fleet.gate("a").await] {
        eventually("the sign-in is known", async || trusts(&gate, SESSION).await).await;
        assert!(!trusts(&gate, &format!("wikiUserID=7; {SESSION}0")).await);
    }
    let key = "crawlgate:v1:sign-ins";
    assert_eq!(fleet.ask(&["ZRANGE", key, "0", "-1"]).len(), 16, "one digest, and no cookie");
    assert!(fleet.ask(&["TTL", key]).starts_with(b"1209"));

    let fill = "local now = redis.call('TIME')[1] * 1e6 \
                for n = 1, 100000 do redis.call('ZADD', KEYS[1], now - 1e9 + n, n) end";
    fleet.ask(&["EVAL", fill, "1", key]);
    page_load("/sign-in").from("192.0.2.1").via(one.address).await;
    eventually("it is capped", async || fleet.ask(&["ZCARD", key]) == b"100000").await;
    let late = fleet.gate("a").await;
    eventually("a full set is read to its end", async || trusts(&late, SESSION).await).await;
}

#[tokio::test]
async fn a_new_replica_starts_warm_and_an_unrelated_site_does_not() {
    let fleet = Fleet::start().await;
    let (unrelated, first) = (fleet.gate("b").await, fleet.gate("a").await);
    let key = || String::from_utf8(fleet.ask(&["KEYS", "crawlgate:v1:shield:*"])).unwrap();
    eventually("what it has learned is published", async || {
        page_load("/history/1").from("192.0.2.1").via(first.address).await;
        !key().is_empty()
    })
    .await;
    first.stop();
    let learned = fleet.ask(&["HGET", &key(), "learned"]);

    let replica = fleet.gate("a").await;
    let has_shield = async |gate: &Sidecar| metrics(&gate.folder).await.contains("shield_siege{");
    eventually("the replica takes it", async || has_shield(&replica).await).await;
    assert!(!has_shield(&unrelated).await);
    let stored = std::fs::read(replica.stop().path("crawlgate-data/shield")).unwrap();
    assert!(learned.len() > 100 && stored.ends_with(&learned));
}

#[tokio::test]
async fn a_swarm_that_one_gate_proves_is_proven_for_the_other() {
    let fleet = Fleet::start().await;
    let (one, two) = (fleet.gate("a").await, fleet.gate("a").await);
    let _flood = swarm(one.address, page_load);
    let is_siege = |line: &str| line.starts_with("crawlgate_shield_siege{") && line.ends_with(" 1");
    one.logs("a siege has begun").await;
    eventually("the other knows", async || metrics(&two.folder).await.lines().any(is_siege)).await;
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
