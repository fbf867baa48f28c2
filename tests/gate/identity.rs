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

#[tokio::test]
async fn an_address_of_the_same_operator_makes_no_impostor_and_proves_nothing() {
    let folder = Folder::with(&[("own.txt", "198.51.100.1"), ("other.txt", "198.51.100.2")]);
    let config = format!(
        "[verify.ranges]\nGPTBot = {:?}\nOAI-SearchBot = 'http://{}/list'\nbingbot = {:?}",
        folder.path("own.txt"),
        lists(&Seen::default()).await,
        folder.path("other.txt"),
    );
    let app = identities(&config, "");
    assert_eq!(get(GPTBOT, "/").from(REAL).to(&app).await.text, "unverified");
    assert_eq!(get(GPTBOT, "/").from("198.51.100.2").to(&app).await.status, 403);
}

#[tokio::test]
async fn via_excuses_a_claim_unless_a_trusted_proxy_wrote_it() {
    let config = format!(
        "trusted_proxies = ['private', 'fastly']\nverify.ranges.GPTBot = 'http://{}/list'",
        lists(&Seen::default()).await
    );
    let app = identities(&config, "");
    assert_eq!(get(GPTBOT, "/").with("via", "1.1 edge").to(&app).await.text, "unverified");
    for (peer, via, status) in [
        ("10.0.0.1", "1.1 edge", 200),
        ("10.0.0.1", "1.1 edge, 1.1 Caddy", 200),
        ("10.0.0.1", "2.0 Caddy, 1.1 crawlgate", 403),
        ("151.101.1.1", "1.1 varnish", 403),
        ("151.101.1.1", "1.1 edge, 1.1 varnish", 200),
    ] {
        let ask = get(GPTBOT, "/").from(peer).with("x-forwarded-for", "203.0.113.9");
        assert_eq!(ask.with("via", via).to(&app).await.status, status, "{peer} {via}");
    }
}

#[tokio::test]
async fn a_comparison_is_no_claim() {
    let app = gated("block.classes = ['ai']", "User-agent: GPTBot\nDisallow: /");
    for aside in
        ["compatible with GPTBot", "Following GPTBot", "similar to GPTBot", "GPTBot-compatible"]
    {
        assert_eq!(get(&format!("WrenBot/1 ({aside})"), "/").to(&app).await.status, 200, "{aside}");
    }
    for claim in [GPTBOT, "Wren (+https://wren.example/as GPTBot/1.2)"] {
        assert_eq!(get(claim, "/").to(&app).await.status, 403, "{claim}");
    }
}

#[tokio::test]
async fn a_second_hand_list_only_proves_and_the_users_own_disproves() {
    let url = format!("'http://{}/list'", lists(&Seen::default()).await);
    let second_hand = format!("[crawlers.ClaudeBot]\nranges = [{url}]\nsecond_hand = ['ranges']");
    let app = identities(&second_hand, "");
    for agent in ["ClaudeBot/1.0", "Claude-SearchBot/1.0"] {
        assert_eq!(get(agent, "/").from(REAL).to(&app).await.text, "verified");
        assert_eq!(get(agent, "/").to(&app).await.text, "unverified");
        for own in ["verify.ranges.ClaudeBot = URL", "crawlers.ClaudeBot.ranges = [URL]"] {
            let app = identities(&own.replace("URL", &url), "");
            assert_eq!(get(agent, "/").to(&app).await.status, 403, "{own}");
        }
    }
}

#[tokio::test]
async fn a_list_never_locks_out_the_sites_own_network() {
    let folder = Folder::with(&[("l.txt", "10.0.0.0/8\nfc00::/7\n192.0.2.0/24")]);
    let config = format!("[block]\nips = ['10.0.0.9']\nip_files = [{:?}]", folder.path("l.txt"));
    let app = gated(&config, "");
    for (address, status) in [("10.0.0.1", 200), ("fd00::1", 200), ("10.0.0.9", 403), (REAL, 403)] {
        assert_eq!(get(CHROME, "/").from(address).to(&app).await.status, status, "{address}");
    }
}

#[tokio::test]
async fn an_everyday_word_binds_only_the_client_whose_name_it_is() {
    let app = gated("", "User-agent: Code\nUser-agent: Operator\nUser-agent: wrenbot\nDisallow: /");
    for (agent, status) in [
        ("vs-code-plugin/1.0", 200),
        ("acme-operator/v1.0", 200),
        ("Acme QR Code Reader/2.1", 200),
        ("Code Reader/2.1", 200),
        ("Code/1.0", 403),
        ("Operator v2", 403),
        ("Acme/beta Operator/1", 403),
        ("Code-Spider/1", 403),
        ("Mozilla/5.0 (compatible; Operator; +https://a.example)", 403),
        ("acme-wrenbot/1", 403),
    ] {
        assert_eq!(get(agent, "/").to(&app).await.status, status, "{agent}");
    }
}

#[tokio::test]
async fn a_fediverse_fetch_gets_its_document_but_no_page() {
    const ACTIVITY: &str = "application/activity+json";
    let robots = "User-agent: *\nDisallow: /\n\nUser-agent: NamedBot\nDisallow: /";
    let actor = routing::get(async || ([("content-type", ACTIVITY)], "{}"));
    let app = gate("").wrap(site(robots).route("/actor", actor));
    for (agent, accept, path, status) in [
        ("ForumBot/1", ACTIVITY, "/actor", 200),
        ("ForumBot/1", "application/ld+json; profile=\"x\", text/html;q=0.1", "/actor", 200),
        ("ForumBot/1", ACTIVITY, "/", 403),
        ("ForumBot/1", "*/*", "/actor", 403),
        ("NamedBot/1", ACTIVITY, "/actor", 403),
        (GPTBOT, ACTIVITY, "/actor", 403),
    ] {
        let reply = get(agent, path).with("accept", accept).to(&app).await;
        assert_eq!(reply.status, status, "{agent} {accept} {path}");
    }
}

#[tokio::test]
async fn yandex_robots_that_ignore_star_ignore_the_yandex_group_too() {
    let app = gated("", "User-agent: *\nUser-agent: Yandex\nDisallow: /");
    for name in ["YandexDirect", "YandexFavicons", "YandexMarket", "YandexTracker"] {
        let agent = format!("Mozilla/5.0 (compatible; {name}/1.0; +http://yandex.com/bots)");
        assert_eq!(get(&agent, "/").to(&app).await.status, 200, "{name}");
    }
    assert_eq!(get("YandexBot/3.0", "/").to(&app).await.status, 403);
}

#[test]
fn the_catalogue_knows_each_operators_sources() {
    let folder = Folder::with(&[("crawlgate.toml", "")]);
    for (agent, expected) in [
        ("ChatGPT-User/1.0", "chatgpt-connectors.json"),
        ("Storebot-Google/1.0", "special-crawlers.json"),
        ("Mozilla/5.0 (compatible; Yeti/1.1)", "naverbot.json"),
        ("MistralAI-Index/1.0", "mistralai-index-ips.json"),
        ("KimiBot/1.0", "class ai"),
        ("Google-GeminiNotebook", "class assistant"),
    ] {
        let ran = folder.crawlgate(&["explain", "--offline", "--ua", agent, "--ip", REAL, "/"]);
        assert_has(&ran.out, &[expected]);
    }
    assert_has(&folder.crawlgate(&["crawlers", "Google-Agent"]).out, &["signature"]);
}
