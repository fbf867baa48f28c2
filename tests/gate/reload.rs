//! Edits to a running gate.

use crate::support::*;

#[tokio::test]
async fn edits_apply_bad_edits_do_not_and_counters_stay() {
    let config = Sidecar::config(
        serve(site("")).await,
        "include = ['d/*.toml']\nrobots.file = 'robots.txt'\n[[rule]]\nname = 'once'\npaths = ['/once']\nlimit = '1/h'\n",
    );
    let gate = Sidecar::serve(Folder::with(&[("crawlgate.toml", &config), ("robots.txt", "")]));
    let status = async |agent, path| get(agent, path).via(gate.address).await.status;
    assert_eq!(status(CURL, "/once").await, 200);

    gate.folder.write("d/new.toml", "block.agents = ['Titan']");
    eventually("a new include applies", async || status("Titan/1", "/").await == 403).await;
    gate.folder.write("robots.txt", PRIVATE);
    eventually("robots.txt applies", async || status(GPTBOT, "/private/").await == 403).await;
    assert_eq!(get(GPTBOT, "/robots.txt").via(gate.address).await.text, PRIVATE);

    gate.folder.write("d/new.toml", "block.agnets = []");
    gate.logs("new.toml:1: unknown key `agnets`").await;
    assert_eq!(status("Titan/1", "/").await, 403);
    gate.folder.write("d/new.toml", "");
    eventually("the mended file applies", async || status("Titan/1", "/").await == 200).await;

    gate.folder.write("crawlgate.toml", format!("threads = 7\nblock.agents = ['Wren']\n{config}"));
    gate.logs("`threads` changed, which waits for a restart").await;
    eventually("the rest applies", async || status("Wren/1", "/").await == 403).await;
    assert_eq!(status(CURL, "/once").await, 429);
}

#[tokio::test]
async fn sighup_reloads() {
    let gate = Sidecar::before(serve(site("")).await, "");
    gate.server.signal("HUP");
    gate.logs("configuration reloaded").await;
    assert_eq!(get(CHROME, "/").via(gate.address).await.status, 200);
}

#[tokio::test]
async fn a_dashboard_keeps_its_token_while_its_old_listener_is_open() {
    let upstream = serve(site("")).await;
    let gate =
        Sidecar::before(upstream, "admin = { listen = '0.0.0.0:0', token = '0123456789abcdef' }");
    gate.folder.write("crawlgate.toml", Sidecar::config(upstream, ""));
    gate.logs("the edit was not applied").await;
    assert_has(&gate.log(), &["needs a token"]);
}
