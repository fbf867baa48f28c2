//! Proving crawlers by published ranges.

use axum::{Router, routing};

use crate::support::*;

const REAL: &str = "192.0.2.10";

async fn lists(seen: &Seen) -> std::net::SocketAddr {
    let list = routing::get(
        async || r#"{"creationTime": "2020-01-01", "prefixes": [{"ipv4Prefix": "192.0.2.0/28"}]}"#,
    );
    serve(seen.watch(Router::new().route("/list", list))).await
}

fn identities(config: &str, robots: &str) -> Router {
    let robots = robots.to_owned();
    let site = Router::new().route("/robots.txt", routing::get(async || robots));
    gate(config)
        .wrap(site.fallback(async |verdict: crawlgate::Verdict| verdict.identity().to_string()))
}

#[tokio::test]
async fn a_list_is_fetched_once_on_first_need_and_settles_claims() {
    let seen = Seen::default();
    let server = lists(&seen).await;
    let config = format!(
        "[verify.ranges]\nGPTBot = 'http://{server}/list'\nClaude-User = 'http://{server}/list'"
    );
    let app = identities(&config, "");
    get(CHROME, "/").to(&app).await;
    assert!(seen.all().is_empty());
    assert_eq!(get(GPTBOT, "/").from(REAL).to(&app).await.text, "verified");
    assert_has(&get(GPTBOT, "/").to(&app).await.text, &["rule impostors"]);
    for excused in [
        get(GPTBOT, "/").from("10.0.0.1"),
        get(GPTBOT, "/").with("x-forwarded-for", REAL),
        get("Claude-User/1.0", "/"),
    ] {
        assert_eq!(excused.to(&app).await.text, "unverified");
    }
    assert_eq!(seen.all().len(), 1);
}

#[tokio::test]
async fn a_dead_list_server_makes_no_impostors() {
    let app = identities(&format!("verify.ranges.GPTBot = 'http://{}/list'", free_address()), "");
    assert_eq!(get(GPTBOT, "/").to(&app).await.text, "unverified");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_list_over_a_week_old_proves_but_no_longer_disproves() {
    let config = format!("verify.ranges.GPTBot = 'http://{}/list'", lists(&Seen::default()).await);
    let folder = Folder::with(&[("crawlgate.toml", &config)]);
    let after = |days: i64, ip| {
        let at = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(24 * days)).to_string();
        folder
            .crawlgate(&["explain", "--offline", "--at", &at, "--ua", GPTBOT, "--ip", ip, "/"])
            .out
    };
    assert_has(&after(6, "203.0.113.9"), &["does not list the address\n", "rule impostors"]);
    assert_has(&after(8, "203.0.113.9"), &["over a week old", " unverified"]);
    assert_has(&after(8, REAL), &["lists the address", " verified"]);
}

#[tokio::test]
async fn an_impostor_cannot_spend_the_real_crawlers_budget_or_privilege() {
    let config = format!(
        "verify.ranges.GPTBot = 'http://{}/list'\n[[rule]]\nname = 'impostors'\nenabled = false\n\
         [[rule]]\nname = 'partner'\ncrawlers = ['GPTBot']\npaths = ['/private/']\naction = 'allow'",
        lists(&Seen::default()).await,
    );
    let app = identities(&config, &format!("{PRIVATE}Crawl-delay: 3600"));
    for status in [200, 200, 200, 429] {
        assert_eq!(get(GPTBOT, "/").to(&app).await.status, status);
    }
    assert_eq!(get(GPTBOT, "/").from(REAL).to(&app).await.status, 200);
    assert_eq!(get(GPTBOT, "/private/a").from(REAL).to(&app).await.status, 200);
    assert_eq!(get(GPTBOT, "/private/a").from("10.0.0.1").to(&app).await.status, 403);
}

#[tokio::test]
async fn a_blocklist_url_applies_survives_reloads_and_keeps_its_token() {
    let seen = Seen::default();
    let gate =
        gate(&format!("block.ip_files = ['http://{}/list?token=secret']", lists(&seen).await));
    let app = gate.wrap(site(""));
    eventually("the list applies", async || {
        get(CHROME, "/").from(REAL).to(&app).await.status == 403
    })
    .await;
    gate.reload().unwrap();
    assert_has(
        &get(CHROME, "/").from(REAL).to(&app).await.text,
        &["[block] ip_files: a published list\n"],
    );
    assert_eq!(seen.all().len(), 1);
}

#[tokio::test]
async fn named_proxies_and_other_headers() {
    for (trusted, header, value, peer) in [
        ("Cloudflare", "CF-Connecting-IP", REAL, "162.158.1.1"),
        ("fastly", "X-Forwarded-For", REAL, "151.101.1.1"),
        ("private", "X-Real-IP", REAL, "172.17.0.1"),
        ("private", "Forwarded", "for=192.0.2.10;proto=https", "::1"),
    ] {
        let app = gated(
            &format!(
                "trusted_proxies = ['{trusted}']\nclient_header = '{header}'\nblock.ips = ['{REAL}']"
            ),
            "",
        );
        assert_eq!(
            get(CHROME, "/").from(peer).with(header, value).to(&app).await.status,
            403,
            "{trusted}"
        );
        assert_eq!(get(CHROME, "/").with(header, value).to(&app).await.status, 200, "{trusted}");
    }
}

#[test]
fn evidence_that_would_accuse_everyone_is_refused() {
    let folder =
        Folder::with(&[("crawlgate.toml", "verify.ranges.GPTBot = 'l.txt'"), ("l.txt", "")]);
    assert_has(&folder.crawlgate(&["check"]).err, &["crawlgate.toml:1: l.txt lists nothing"]);
    folder.write("crawlgate.toml", "verify.ranges.Goglebot = 'l.txt'");
    assert_has(&folder.crawlgate(&["check"]).err, &["did you mean `Googlebot`?"]);
}

#[tokio::test]
async fn a_name_under_unless_needs_proof_where_browsers_are_not_excused() {
    let list = lists(&Seen::default()).await;
    let config = format!(
        "verify.ranges.Googlebot = 'http://{list}/list'\n[[rule]]\nname = 'paid'\nunless.crawlers = ['Googlebot']\naction = 'block'"
    );
    let app = gated(&config, "");
    assert_eq!(get(GOOGLEBOT, "/").from(REAL).to(&app).await.status, 200);
    assert_eq!(get(GOOGLEBOT, "/").to(&app).await.status, 403);
}

#[tokio::test]
async fn a_request_that_has_to_wait_is_charged_once() {
    let list = lists(&Seen::default()).await;
    let app = gated(
        &format!(
            "verify.ranges.GPTBot = 'http://{list}/list'\n[[rule]]\nname = 'flood'\nlimit = '1/h'\nburst = 2"
        ),
        "",
    );
    for status in [200, 200, 429] {
        assert_eq!(get(GPTBOT, "/").from(REAL).to(&app).await.status, status);
    }
}
