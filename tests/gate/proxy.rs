//! What the sidecar tells the site and its owner.

use std::process::Stdio;

use crate::support::*;

#[tokio::test]
async fn the_site_gets_the_request_unchanged_with_the_verdict() {
    let gate = Sidecar::before(serve(site("")).await, "");
    let ask = get(GPTBOT, "//a/../b%2f?q=%zz").method("POST").body("payload").from("203.0.113.9");
    let reply = ask
        .with("crawlgate-identity", "verified")
        .with("crawlgate_class", "browser")
        .via(gate.address)
        .await;
    assert_has(
        &reply.text,
        &[
            "POST //a/../b%2f?q=%zz HTTP/1.1\n",
            "host: site.example\n",
            "crawlgate-class: ai\n",
            "crawlgate-crawler: GPTBot\n",
            "crawlgate-identity: unverified\n",
            "x-forwarded-for: 203.0.113.9, 127.0.0.1\n",
            "x-real-ip: 203.0.113.9\n",
            "\n\npayload",
        ],
    );
    assert_eq!(reply.text.matches("crawlgate").count(), 3);
    assert_has(
        &gate.folder.read("gate.out"),
        &["configuration: crawlgate.toml", "robots.txt: the site itself", "rules: "],
    );
}

#[tokio::test]
async fn a_refusal_is_logged_with_its_reason_and_client_text_stays_text() {
    let gate = Sidecar::before(serve(site(PRIVATE)).await, "");
    raw(gate.address, "GET /private/a?token=secret HTTP/1.0\r\nUser-Agent: GPTBot \" status=200 \u{9b}31m\r\n\r\n").await;
    gate.logs("robots.txt line 2: Disallow: /private/").await;
    assert_has(&gate.log(), &["GPTBot \\\" status=200 \\u009b31m"]);
    assert!(!gate.log().contains("secret"));
}

#[tokio::test]
async fn a_log_that_nobody_reads_blocks_no_request() {
    let folder = Folder::with(&[(
        "crawlgate.toml",
        &Sidecar::config(free_address(), "block.classes = ['tool']"),
    )]);
    let address = free_address();
    let mut command =
        folder.command(BINARY, &["serve", "--offline", "--listen", &address.to_string()]);
    let _gate = Server(command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap());
    eventually("it listens", async || std::net::TcpStream::connect(address).is_ok()).await;
    for _ in 0..600 {
        assert_eq!(get(&"x".repeat(500), "/").via(address).await.status, 403);
    }
}

#[tokio::test]
async fn an_untrusted_proxy_in_front_gets_one_hint() {
    let config = format!("upstream = 'http://{}'\nblock.classes = ['ai']", serve(site("")).await);
    let gate = Sidecar::serve(Folder::with(&[("crawlgate.toml", &config)]));
    for agent in [CHROME, CHROME, GPTBOT] {
        get(agent, "/").from("203.0.113.9").via(gate.address).await;
    }
    gate.logs("[block] classes").await;
    assert_eq!(gate.log().matches("`trusted_proxies`").count(), 1);
}
