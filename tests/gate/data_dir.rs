//! What outlives a restart.

use std::os::unix::fs::PermissionsExt;

use crate::support::store::stands;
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
    for (name, mode) in [("", 0o700), ("secret", 0o600), ("shield", 0o600), ("history.lock", 0o600)]
    {
        let file = gate.folder.path("crawlgate-data").join(name).metadata().unwrap();
        assert_eq!(file.permissions().mode() & 0o777, mode);
    }
}

/// The file is the one that the test above left with format 1.
#[tokio::test]
async fn format_1_opens_whole() {
    let file = include_bytes!("stored/shield-1");
    let (name, folder) = (b"http://127.0.0.1:41607", start("").await.stop());
    let at = memchr::memmem::find(file, name).unwrap();
    // Its costs are those of an upstream that is elsewhere now. They are followed by 40 bytes of load.
    let config: toml::Table = folder.read("crawlgate.toml").parse().unwrap();
    let upstream = config["upstream"].as_str().unwrap().as_bytes();
    let (visitors, shield) =
        (&file["crawlgate shield 1 a70ce909\n".len()..at - 1], &file[at + name.len()..]);
    let body = [visitors, &[upstream.len() as u8], upstream, shield].concat();
    let line = format!("crawlgate shield 1 {:08x}\n", crc32fast::hash(&body));
    folder.write("crawlgate-data/shield", [line.as_bytes(), &body].concat());

    let folder = Sidecar::serve(folder).stop();
    let migrated = std::fs::read(folder.path("crawlgate-data/shield")).unwrap();
    assert!(migrated.starts_with(b"crawlgate shield 2 "));
    assert!(memchr::memmem::find(&migrated, &shield[..shield.len() - 40]).is_some(), "no costs");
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
async fn a_deleted_folder_is_made_again_as_soon_as_it_can_be() {
    let folder = start("data_dir = 'disk/data'").await.stop();
    std::fs::rename(folder.path("disk"), folder.path("first")).unwrap();
    std::os::unix::fs::symlink("first", folder.path("disk")).unwrap();
    let gate = Sidecar::serve(folder);
    let pass = earn_pass(&gate).await;
    // In one step the folder is gone, and a file is in its way.
    gate.folder.write("file", "");
    std::fs::rename(gate.folder.path("file"), gate.folder.path("disk")).unwrap();
    gate.logs("cannot write secret").await;
    gate.logs("waits in memory").await;
    eventually("the visitor is known", async || stands(&gate, regular(), "known").await).await;
    std::fs::remove_file(gate.folder.path("disk")).unwrap();
    gate.logs("secret was missing").await;

    let folder = gate.stop();
    assert_eq!(folder.read("gate.err").matches("cannot write secret").count(), 1);
    assert_eq!(folder.path("disk/data").metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_has(&folder.crawlgate(&["report"]).out, &["of people's pages came within"]);
    let gate = Sidecar::serve(folder);
    assert!(stands(&gate, regular(), "known").await && takes(&gate, &pass).await);
}

#[tokio::test]
async fn without_a_writable_folder_the_gate_runs_from_memory_and_says_so() {
    let gate = start("data_dir = 'crawlgate.toml/data'").await;
    gate.logs("the gate runs from memory").await;
    assert!(takes(&gate, &earn_pass(&gate).await).await);
    assert!(!start("data_dir = ''").await.stop().path("crawlgate-data").exists());
}
