//! Checks against other people's data, in the folder that `CRAWLGATE_DATA` names.

mod support;

use std::path::PathBuf;

use serde_json::{Value, json};
use support::*;

fn data(name: &str) -> PathBuf {
    PathBuf::from(std::env::var_os("CRAWLGATE_DATA").expect("CRAWLGATE_DATA names the data folder"))
        .join(name)
}

#[tokio::test]
async fn every_published_shape_of_list_proves_its_addresses() {
    let files: Vec<_> =
        std::fs::read_dir(data("ip-ranges")).unwrap().map(|file| file.unwrap().path()).collect();
    assert!(files.len() > 5);
    for file in files {
        let list = std::fs::read_to_string(&file).unwrap();
        let ranges: Vec<ipnet::IpNet> =
            list.split(['"', '\n']).filter_map(|text| text.trim().parse().ok()).collect();
        let server = serve(axum::Router::new().fallback(async || list)).await;
        let config = format!("mode = 'observe'\nverify.ranges.GPTBot = 'http://{server}/'");
        let app = gate(&config).wrap(
            axum::Router::new().fallback(async |v: crawlgate::Verdict| v.identity().to_string()),
        );
        for range in [ranges[0], ranges[ranges.len() - 1]] {
            assert_eq!(
                get(GPTBOT, "/").from(&range.addr().to_string()).to(&app).await.text,
                "verified",
                "{file:?}"
            );
        }
        assert_eq!(get(GPTBOT, "/").to(&app).await.text, "impostor", "{file:?}");
    }
}

#[test]
fn the_ed25519_vectors_verify_at_their_own_time_only() {
    let vectors = std::fs::read_to_string(data("web-bot-auth-vectors.jsonl")).unwrap();
    let vectors = vectors.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let vectors: Vec<_> = vectors.filter(|vector| vector["key"]["crv"] == "Ed25519").collect();
    assert_eq!(vectors.len(), 4);
    for vector in vectors {
        let config = "verify.keys.Signer = 'keys.json'\n[crawlers.Signer]\nclass = 'ai'\nkeys = ['https://signature-agent.test']";
        let folder = Folder::with(&[
            ("crawlgate.toml", config),
            ("keys.json", &json!({"keys": [vector["key"]]}).to_string()),
        ]);
        let mut headers =
            json!({"signature": vector["signature"], "signature-input": vector["signature_input"]});
        let agent = vector
            .get("signature_agent")
            .inspect(|&agent| headers["signature-agent"] = agent.clone());
        let line = json!({"url": vector["target_url"], "ua": agent.map_or("Signer/1", |_| CHROME), "headers": headers}).to_string();
        let verified = |line: &str, milliseconds: i64| {
            let at = jiff::Timestamp::from_millisecond(milliseconds).unwrap().to_string();
            let ran =
                folder.crawlgate_reading(line, &["explain", "--batch", "--offline", "--at", &at]);
            serde_json::from_str::<Value>(&ran.out).unwrap()["identity"] == "verified"
        };
        let (created, expires) =
            (vector["created_ms"].as_i64().unwrap(), vector["expires_ms"].as_i64().unwrap());
        assert!(verified(&line, created), "{}", vector["id"]);
        assert!(!verified(&line, expires + 1000));
        assert!(!verified(&line.replace("example.com", "example.org"), created));
        assert!(!verified(&line.replace("created=1735689600", "created=1735689599"), created));
    }
}

#[test]
fn a_real_log_is_accounted_for_and_its_googlebots_verified() {
    let config = format!("verify.ranges.Googlebot = {:?}", data("ip-ranges/googlebot.json"));
    let ran = Folder::with(&[("crawlgate.toml", &config)]).crawlgate(&[
        "replay",
        "--json",
        data("access.log").to_str().unwrap(),
    ]);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!((&report["requests"], &report["unreadable"]), (&json!(9_999), &json!(1)));
    assert_eq!(
        (&report["identities"]["verified"], &report["browsers_refused"]),
        (&json!(539), &json!([]))
    );
}
