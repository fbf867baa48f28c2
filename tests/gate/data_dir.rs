//! What outlives a restart.

use std::os::unix::fs::PermissionsExt;

use crate::support::*;

const CONFIG: &str = "admin.listen = '127.0.0.1:0'\nshield.sessions = ['session']\n\
                      [[rule]]\nname = 'check'\npaths = ['/checked']\naction = 'challenge'";
const SESSION: &str = "session=0123456789abcdef";

async fn start(config: &str) -> Sidecar {
    let app = site("").route("/sign-in", axum::routing::get([("set-cookie", SESSION)]));
    Sidecar::before(serve(app).await, &format!("{config}\n{CONFIG}"))
}

async fn earn_pass(gate: &Sidecar) -> String {
    page_load("/checked")
        .via(gate.address)
        .await
        .answer()
        .via(gate.address)
        .await
        .cookie()
        .to_owned()
}

async fn takes(gate: &Sidecar, pass: &str) -> bool {
    page_load("/checked").with("cookie", pass).via(gate.address).await.status == 200
}

/// Whether the shield takes a request for one of this standing, as the only one so far.
async fn stands(gate: &Sidecar, ask: Ask, standing: &str) -> bool {
    ask.via(gate.address).await;
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    let metrics = get(CURL, "/metrics").with("host", "localhost").via(admin).await.text;
    metrics.contains(&format!("wait_seconds_count{{standing=\"{standing}\"}} 1\n"))
}

fn regular() -> Ask {
    page_load("/").from("192.0.2.1")
}

async fn knows_both(gate: &Sidecar) -> bool {
    stands(gate, regular(), "known").await
        && stands(gate, page_load("/").with("cookie", SESSION).from("192.0.2.3"), "trusted").await
}

#[tokio::test]
async fn passes_and_known_visitors_outlive_a_restart_with_no_setting() {
    let gate = start("").await;
    let pass = earn_pass(&gate).await;
    page_load("/sign-in").from("192.0.2.2").via(gate.address).await;
    eventually("the visitor is known", async || stands(&gate, regular(), "known").await).await;

    let gate = Sidecar::serve(gate.stop());
    assert!(knows_both(&gate).await && takes(&gate, &pass).await);
    for (name, mode) in [("", 0o700), ("secret", 0o600), ("shield", 0o600)] {
        let file = gate.folder.path("crawlgate-data").join(name).metadata().unwrap();
        assert_eq!(file.permissions().mode() & 0o777, mode);
    }
}

/// The file is the one that the test above left with format 1.
#[tokio::test]
async fn format_1_opens_whole() {
    let folder = start("").await.stop();
    folder.write("crawlgate-data/shield", include_bytes!("stored/shield-1"));
    assert!(knows_both(&Sidecar::serve(folder)).await);
}

#[tokio::test]
async fn a_damaged_file_is_set_aside_and_a_later_format_is_left_alone() {
    let folder = start("").await.stop();
    let secret = std::fs::read(folder.path("crawlgate-data/secret")).unwrap();
    folder.write("crawlgate-data/secret", &secret[..secret.len() - 1]);
    folder.write("crawlgate-data/shield", "crawlgate shield 99 0\n");
    let gate = Sidecar::serve(folder);
    gate.logs("secret is damaged").await;
    gate.logs("a later version").await;
    let pass = earn_pass(&gate).await;

    let gate = Sidecar::serve(gate.stop());
    assert!(takes(&gate, &pass).await);
    assert_eq!(gate.folder.read("crawlgate-data/shield"), "crawlgate shield 99 0\n");
    let aside = gate.folder.path("crawlgate-data/secret.damaged-*");
    assert_eq!(glob::glob(aside.to_str().unwrap()).unwrap().count(), 1);
}

#[tokio::test]
async fn without_a_writable_folder_the_gate_runs_from_memory_and_says_so() {
    let gate = start("data_dir = 'crawlgate.toml/data'").await;
    gate.logs("the gate runs from memory").await;
    assert!(takes(&gate, &earn_pass(&gate).await).await);
    assert!(!start("data_dir = ''").await.stop().path("crawlgate-data").exists());
}
