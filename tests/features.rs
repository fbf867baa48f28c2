//! What a build does with and without each Cargo feature. CI also runs this with none.

use std::net::SocketAddr;

use axum::body::{Body, to_bytes};
use axum::extract::{ConnectInfo, Request};
use axum::response::{Html, IntoResponse};
use axum::{Router, routing};
use crawlgate::{Gate, Identity};
use http::{HeaderMap, StatusCode};
use tower::ServiceExt;

const GPTBOT: &str = "Mozilla/5.0 (compatible; GPTBot/1.2; +https://openai.com/gptbot)";
const PAGE: &str = "<p>ada@site.example</p>";

fn gate(config: &str) -> Result<Gate, crawlgate::Error> {
    Gate::builder().offline().robots_txt("").toml(config).build()
}

fn request(agent: &str, path: &str) -> Request {
    let peer = ConnectInfo(SocketAddr::from(([203, 0, 113, 9], 1)));
    let request = Request::get(path).header("user-agent", agent).extension(peer);
    request.header("accept-encoding", "zstd, br").body(Body::empty()).unwrap()
}

#[test]
fn a_setting_that_needs_a_missing_feature_says_which() {
    let rule = |keys: &str| format!("[[rule]]\nname = 'mine'\n{keys}");
    let (html, dns) = (cfg!(feature = "html"), cfg!(feature = "dns"));
    for (feature, is_built, config) in [
        ("markdown", cfg!(feature = "markdown"), &*rule("action = 'markdown'")),
        ("html", html, &rule("emails = 'obfuscate'")),
        ("html", html, "robots.meta = true"),
        ("html", html, "[[site]]\nhosts = ['site.example']\nrobots.meta = true"),
        ("dns", dns, "verify.dns = ['127.0.0.1:53']"),
        ("dns", dns, "crawlers.OwnBot = { class = 'search', dns = ['own.example'] }"),
        ("dns", dns, "block = { classes = ['search'], except = ['YandexBot'] }"),
        ("dns", dns, &rule("classes = ['search']\nidentity = ['unverified']\naction = 'block'")),
        ("dns", dns, &rule("unless.identity = ['verified']\nlimit = '1/s'")),
        ("dns", dns, &rule("classes = ['search']\naction = 'allow'")),
        ("dns", dns, &rule("unless.crawlers = ['YandexBot']\npaths = ['/a']\naction = 'block'")),
        ("https", cfg!(feature = "https"), "block.ip_files = ['https://127.0.0.1/list']"),
    ] {
        let error = gate(config).err().map(|error| error.to_string());
        let names_it = error.as_ref().map(|error| error.contains(&format!("`{feature}` feature")));
        assert_eq!(names_it, (!is_built).then_some(true), "{config}: {error:?}");
    }
    let error = gate("geo.databases = ['Cargo.toml']").unwrap_err().to_string();
    assert_eq!(error.contains("`geo` feature"), !cfg!(feature = "geo"), "{error}");
}

#[test]
fn these_settings_need_no_feature() {
    for config in [
        "robots.meta = false",
        "block = { classes = ['ai'], except = ['GPTBot'] }",
        "[[rule]]\nname = 'mine'\nclasses = ['ai']\nidentity = ['unverified']\naction = 'block'",
        "[[rule]]\nname = 'mine'\nidentity = ['impostor']\naction = 'decoy'",
        "history.keep = '7d'\nadmin.hosts = ['site.example']",
    ] {
        assert_eq!(gate(config).err().map(|error| error.to_string()), None, "{config}");
    }
}

#[tokio::test]
async fn a_search_engine_that_only_dns_could_prove_is_served() {
    let folder = tempfile::tempdir().unwrap();
    let list = folder.path().join("ranges.txt");
    std::fs::write(&list, "198.51.100.0/24").unwrap();
    let gate = gate(&format!("crawlers.Googlebot.ranges = [{list:?}]")).unwrap();
    for agent in
        ["Mozilla/5.0 (compatible; Googlebot/2.1)", "Mozilla/5.0 (compatible; YandexBot/3.0)"]
    {
        let verdict = gate.decide(&request(agent, "/").into_parts().0).await;
        assert_eq!((verdict.identity(), verdict.status()), (Identity::Unverified, None), "{agent}");
    }
}

/// The page as a Zstandard frame with one raw block, or as Brotli with one uncompressed meta-block.
fn encoded(coding: &str) -> impl IntoResponse + use<> {
    let (size, page) = (PAGE.len() as u32, PAGE.as_bytes());
    let body = match coding {
        "zstd" => {
            let block = (size << 3 | 1).to_le_bytes();
            [&[0x28, 0xb5, 0x2f, 0xfd, 0x20, size as u8], &block[..3], page].concat()
        }
        _ => [&((size - 1) << 4 | 1 << 20).to_le_bytes()[..3], page, &[3]].concat(),
    };
    ([("content-encoding", coding.to_owned())], Html(body))
}

#[tokio::test]
async fn no_page_goes_out_unscrubbed_for_want_of_a_coding() {
    for (coding, is_built) in [("zstd", cfg!(feature = "zstd")), ("br", cfg!(feature = "brotli"))] {
        let negotiated = async move |headers: HeaderMap| match headers["accept-encoding"]
            .to_str()
            .unwrap()
            .contains(coding)
        {
            true => encoded(coding).into_response(),
            false => Html(PAGE).into_response(),
        };
        let site = Router::new()
            .route("/negotiated", routing::get(negotiated))
            .route("/always", routing::get(async move || encoded(coding)));
        let app = gate("").unwrap().wrap(site);
        for (path, is_served) in [("/negotiated", true), ("/always", is_built)] {
            let response = app.clone().oneshot(request(GPTBOT, path)).await.unwrap();
            let (status, body) = (response.status(), to_bytes(response.into_body(), 1 << 20).await);
            let text = String::from_utf8(body.unwrap().into()).unwrap();
            assert_eq!(status, if is_served { StatusCode::OK } else { StatusCode::BAD_GATEWAY });
            assert_eq!(text.starts_with("<p>"), is_served, "{coding} {path}: {text}");
            assert!(!text.contains("ada@"), "{coding} {path}: {text}");
        }
    }
}
