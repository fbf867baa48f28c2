//! Which cookies sign a visitor in, and which sites have one shield.

use axum::extract::Request;
use axum::response::AppendHeaders;

use crate::support::store::{metrics, stands};
use crate::support::*;

const SESSION: &str = "wiki_session=7bvtl0mqk2gsdpe9hu4nfrjoi1ac5863";

/// Its site sets the cookies that a request asks for.
async fn start() -> Sidecar {
    let app = axum::Router::new().fallback(async |request: Request| {
        let lines = request.headers().get_all("x-set").iter();
        AppendHeaders(lines.map(|line| ("set-cookie", line.clone())).collect::<Vec<_>>())
    });
    let config = "admin.listen = '127.0.0.1:0'\nshield.sessions = ['*UserID', 'login']";
    Sidecar::before(serve(app).await, config)
}

async fn issue(gate: &Sidecar, client: &str, lines: &[&str]) {
    let mut ask = page_load("/").from(client);
    for line in lines {
        ask.request.headers_mut().append("x-set", line.parse().unwrap());
    }
    ask.via(gate.address).await;
}

async fn trusts(gate: &Sidecar, cookie: &str) -> bool {
    stands(gate, page_load("/").with("cookie", cookie).from("192.0.2.99"), "trusted").await
}

#[tokio::test]
async fn a_short_cookie_marks_a_sign_in_and_only_what_cannot_be_guessed_proves_it() {
    let gate = start().await;
    issue(&gate, "192.0.2.1", &[SESSION]).await;
    issue(&gate, "192.0.2.1", &[SESSION, "wikiUserID=deleted; Max-Age=0"]).await;
    issue(&gate, "192.0.2.1", &[SESSION, "wikiUserID=7; Expires=Thu, 01-Jan-1970 00:00:01 GMT"])
        .await;
    assert!(!trusts(&gate, SESSION).await);

    let guessable = ["wikiUserID=7", "wikiUserName=Administrator2024", "login=administrator"];
    issue(&gate, "192.0.2.1", &[&guessable[..], &[SESSION]].concat()).await;
    assert!(trusts(&gate, SESSION).await);
    assert!(!trusts(&gate, &guessable.join("; ")).await);
}

#[tokio::test]
async fn a_token_serves_two_devices_but_a_word_that_two_are_given_is_nobodys() {
    let gate = start().await;
    issue(&gate, "192.0.2.1", &[SESSION, "login=yes-signed-in"]).await;
    assert!(trusts(&gate, "login=yes-signed-in").await);
    issue(&gate, "192.0.2.2", &[SESSION, "login=yes-signed-in"]).await;
    assert!(trusts(&gate, SESSION).await && !trusts(&gate, "login=yes-signed-in").await);
}

#[tokio::test]
async fn a_cookie_carries_a_known_visitor_to_another_address() {
    let gate = start().await;
    issue(&gate, "192.0.2.1", &[SESSION]).await;
    let visit = |client| page_load("/").with("cookie", SESSION).from(client);
    eventually("it is known", async || stands(&gate, visit("192.0.2.1"), "known").await).await;
    assert!(stands(&gate, visit("198.51.100.1"), "known").await);
    assert!(!stands(&gate, page_load("/").from("198.51.100.2"), "known").await);
}

#[tokio::test]
async fn sites_on_one_upstream_have_one_shield_with_the_lowest_concurrency_in_force() {
    let upstream = serve(site("")).await;
    let config = |lowest, rest| {
        let sites = format!(
            "admin.listen = '127.0.0.1:0'\n[[site]]\nhosts = ['a.example']\nshield.concurrency = 9\n\
             [[site]]\nhosts = ['b.example']\nshield.concurrency = {lowest}\n{rest}"
        );
        Sidecar::config(upstream, &sites)
    };
    let gate = Sidecar::serve(Folder::with(&[("crawlgate.toml", &config(3, ""))]));
    page_load("/").with("host", "a.example").via(gate.address).await;
    let has_limit = async |limit: u32| {
        let metrics = metrics(&gate.folder).await;
        let lines = metrics.lines().filter(|line| line.starts_with("crawlgate_shield_limit{"));
        lines.map(|line| line.rsplit(' ').next().unwrap().parse()).eq([Ok(f64::from(limit))])
    };
    assert!(has_limit(3).await);

    gate.folder.write("crawlgate.toml", config(1, "[[site]]"));
    gate.logs("the edit was not applied").await;
    assert!(has_limit(3).await);
    gate.folder.write("crawlgate.toml", config(2, ""));
    eventually("the edit applies", async || has_limit(2).await).await;
}
