//! Every way of running the gate decides alike.

use serde_json::{Value, json};

use crate::support::*;

const POLICY: &str = "robots.file = 'robots.txt'\nverify.ranges.GPTBot = 'gptbot.txt'\nallow.paths = ['/healthz']\n\
    block.ips = ['198.51.100.0/24']\n\
    [[rule]]\nname = 'moved'\nclasses = ['feed']\naction = 'redirect'\nto = '/feed'\n\
    [[rule]]\nname = 'members'\npaths = ['/members']\naction = 'challenge'\n\
    [forward_auth]\nlisten = '127.0.0.1:0'\nproxy = 'caddy'";

#[tokio::test]
async fn layer_proxy_forward_auth_explain_and_replay_decide_alike() {
    let config = Sidecar::config(serve(site("")).await, POLICY);
    let gate = Sidecar::serve(Folder::with(&[
        ("crawlgate.toml", &config),
        ("robots.txt", PRIVATE),
        ("gptbot.txt", "192.0.2.1"),
    ]));
    let (folder, auth) = (&gate.folder, announced(&gate.folder, "forward-auth on ").unwrap());
    let layer = crawlgate::Gate::builder()
        .file(folder.path("crawlgate.toml"))
        .offline()
        .build()
        .unwrap()
        .layer()
        .unwrap();
    let app = site("").layer(layer);
    for (agent, client, path, action, status) in [
        (CHROME, "192.0.2.9", "/private/a", "allow", 200),
        (GPTBOT, "192.0.2.1", "/", "allow", 200),
        (GPTBOT, "192.0.2.1", "/x/../private/a", "block", 403),
        (GPTBOT, "192.0.2.2", "/", "block", 403),
        ("EmailCollector/1.0", "192.0.2.9", "/", "block", 403),
        (CURL, "198.51.100.1", "/", "block", 403),
        (CURL, "198.51.100.1", "/healthz", "allow", 200),
        ("Miniflux/2.2", "192.0.2.9", "/", "redirect", 302),
        (CHROME, "192.0.2.9", "/members", "challenge", 429),
    ] {
        let ask = |target| get(agent, target).from(client).with("accept", "text/html");
        let decided = ask("/auth")
            .with("x-forwarded-uri", path)
            .with("x-forwarded-method", "GET")
            .via(auth)
            .await
            .status;
        let explained = folder.crawlgate(&[
            "explain",
            "--offline",
            "--json",
            "--ua",
            agent,
            "--ip",
            client,
            "-H",
            "Accept: text/html",
            path,
        ]);
        let explained: Value = serde_json::from_str(&explained.out).unwrap();
        let statuses = [
            ask(path).to(&app).await.status,
            ask(path).via(gate.address).await.status,
            if decided == 204 { 200 } else { decided },
            explained["status"].as_u64().unwrap_or(200) as u16,
        ];
        let log = format!(
            "{client} - - [01/Mar/2026:10:00:00 +0000] \"GET {path} HTTP/1.1\" 200 1 \"-\" \"{agent}\""
        );
        let replayed: Value =
            serde_json::from_str(&folder.crawlgate_reading(log, &["replay", "--json", "-"]).out)
                .unwrap();
        assert_eq!(
            (statuses, &explained["action"], &replayed["actions"]),
            ([status; 4], &json!(action), &json!({action: 1})),
            "{agent} {path}"
        );
    }
}

#[tokio::test]
async fn forward_auth_sees_no_answer_so_accept_frees_no_crawler() {
    let config = Sidecar::config(serve(site("")).await, POLICY);
    let files =
        [("crawlgate.toml", &*config), ("robots.txt", PRIVATE), ("gptbot.txt", "192.0.2.1")];
    let gate = Sidecar::serve(Folder::with(&files));
    let ask = get("ForumBot/1", "/auth")
        .with("accept", "application/activity+json")
        .with("x-forwarded-uri", "/private/a")
        .with("x-forwarded-method", "GET");
    let reply = ask.via(announced(&gate.folder, "forward-auth on ").unwrap()).await;
    assert_eq!(reply.status, 403);
    assert_has(&reply.text, &["Disallow: /private/"]);
}
