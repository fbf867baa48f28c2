//! Web Bot Auth.

use axum::{Router, routing};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use ring::signature::{Ed25519KeyPair, KeyPair};

use crate::support::*;

fn key() -> (Ed25519KeyPair, String) {
    let key = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
    let jwk = format!(
        r#"{{"crv":"Ed25519","kty":"OKP","x":"{}"}}"#,
        URL_SAFE_NO_PAD.encode(key.public_key())
    );
    (key, jwk)
}

/// Signed for site.example, valid from and until so many seconds from now.
fn signed(directory: &str, from: i64, until: i64) -> Ask {
    let ((key, jwk), now) = (key(), jiff::Timestamp::now().as_second());
    let id = URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, jwk.as_bytes()));
    let (created, expires) = (now + from, now + until);
    let input = format!(
        r#"("@authority" "@path" "signature-agent");created={created};expires={expires};keyid="{id}";tag="web-bot-auth""#
    );
    let base = format!(
        "\"@authority\": site.example\n\"@path\": /\n\"signature-agent\": \"{directory}\"\n\"@signature-params\": {input}"
    );
    get(CHROME, "/")
        .with("signature-agent", &format!("\"{directory}\""))
        .with("signature-input", &format!("s={input}"))
        .with("signature", &format!("s=:{}:", STANDARD.encode(key.sign(base.as_bytes()))))
}

async fn directory(seen: &Seen) -> String {
    let keys = routing::get(async || format!(r#"{{"keys": [{}]}}"#, key().1));
    format!(
        "http://{}",
        serve(
            seen.watch(Router::new().route("/.well-known/http-message-signatures-directory", keys))
        )
        .await
    )
}

#[tokio::test]
async fn a_signature_identifies_an_agent_under_a_browsers_name() {
    let (stranger_saw, known) = (Seen::default(), directory(&Seen::default()).await);
    let config = format!("[crawlers.Shopper]\nclass = 'assistant'\nkeys = ['{known}']");
    let who =
        async |verdict: crawlgate::Verdict| format!("{} {}", verdict.class(), verdict.identity());
    let app = gate(&config).wrap(Router::new().fallback(who));
    assert_eq!(signed(&known, -5, 300).to(&app).await.text, "assistant verified");

    let mut altered = signed(&known, -5, 300);
    *altered.request.uri_mut() = "/other".parse().unwrap();
    for worthless in [
        altered,
        signed(&known, -300, -5),
        signed(&known, 3000, 3300),
        signed(&known, -5, 300).with("host", "other.example"),
        signed(&known, -5, 300).with("signature", "s=:AAAA:"),
        signed(&directory(&stranger_saw).await, -5, 300),
    ] {
        assert_eq!(worthless.to(&app).await.text, "browser unverified");
    }
    assert!(stranger_saw.all().is_empty());

    let blocking = gated(&format!("block.classes = ['assistant']\n{config}"), "");
    assert_eq!(signed(&known, -5, 300).to(&blocking).await.status, 403);
}

/// Whether a request verifies whose second signature covers `q`, with these fields added to the key.
async fn verifies(target: &str, key_fields: &str) -> bool {
    let ((key, jwk), now) = (key(), jiff::Timestamp::now().as_second());
    let id = URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, jwk.as_bytes()));
    let keys = format!(r#"{{"keys": [{{{key_fields}, {}]}}"#, &jwk[1..]);
    let folder = Folder::with(&[("keys.json", &keys)]);
    let config = format!("verify.keys.Google-Agent = {:?}", folder.path("keys.json"));
    let who = async |verdict: crawlgate::Verdict| verdict.identity().to_string();
    let app = gate(&config).wrap(Router::new().fallback(who));
    let input = format!(
        r#"("@authority" "@query-param";name="q" "signature-agent");created={now};expires={};keyid="{id}";tag="web-bot-auth""#,
        now + 300
    );
    let agents = r#"a="https://other.example", b="https://agent.bot.goog""#;
    let base = format!(
        "\"@authority\": site.example\n\"@query-param\";name=\"q\": a%20b%2B\n\"signature-agent\": {agents}\n\"@signature-params\": {input}"
    );
    let signature = STANDARD.encode(key.sign(base.as_bytes()));
    let ask = get(CHROME, target)
        .with("signature-agent", agents)
        .with("signature-input", &format!("a={input}, b={input}"))
        .with("signature", &format!("a=:AAAA:, b=:{signature}:"));
    ask.to(&app).await.text == "verified"
}

#[tokio::test]
async fn a_later_signature_may_cover_a_query_parameter() {
    assert!(verifies("/?x=1&q=a+b%2b", r#""kid": "short""#).await);
    for other in ["/?q=a", "/?q=a+b%2b&q=c", "/"] {
        assert!(!verifies(other, r#""kid": "short""#).await, "{other}");
    }
}

#[tokio::test]
async fn a_key_proves_nothing_once_it_has_expired() {
    let now = jiff::Timestamp::now().as_second();
    assert!(verifies("/?q=a+b%2b", &format!(r#""exp": {}"#, now + 300)).await);
    assert!(!verifies("/?q=a+b%2b", &format!(r#""exp": {}"#, now - 300)).await);
}
