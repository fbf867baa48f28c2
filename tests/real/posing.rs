//! Real browsers are never taken to be posing.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::extract::Request;

use crate::browser::{Browser, FIREFOX_SETTINGS, Group};
use crate::support::*;

const ASKED: [&str; 13] = [
    "/",
    "/style.css",
    "/script.js",
    "/image.png",
    "/frame",
    "/form",
    "/download",
    "/fetch",
    "/put",
    "/beacon",
    "/events",
    "/socket",
    "/last",
];

/// A site with a page that asks for everything, behind a gate on HTTP and HTTPS.
struct Witness {
    gate: Sidecar,
    paths: Arc<Mutex<BTreeSet<String>>>,
    doubted: Arc<Mutex<Vec<String>>>,
}

impl Witness {
    async fn start() -> Self {
        let (paths, doubted) =
            (Arc::<Mutex<BTreeSet<_>>>::default(), Arc::<Mutex<Vec<_>>>::default());
        let (seen, flagged) = (paths.clone(), doubted.clone());
        let app = Router::new().fallback(async move |request: Request| {
            let (path, headers) = (request.uri().path(), request.headers());
            let is_person = headers["crawlgate-class"] == "browser"
                && !headers.contains_key("crawlgate-posing");
            if !is_person && path != "/robots.txt" {
                flagged.lock().unwrap().push(format!("{path} {headers:?}"));
            }
            seen.lock().unwrap().insert(path.to_owned());
            let (kind, body) = match path {
                "/" => ("text/html", include_str!("posing.html")),
                "/worker.js" => (
                    "text/javascript",
                    "onfetch = event => event.respondWith(fetch(event.request))",
                ),
                "/download" => ("application/octet-stream", "a"),
                _ => ("text/plain", ""),
            };
            ([("content-type", kind)], body)
        });
        let config =
            format!("[tls]\nlisten = '{}'\ncert = 'site.crt'\nkey = 'site.key'", free_address());
        let folder =
            Folder::with(&[("crawlgate.toml", &Sidecar::config(serve(app).await, &config))]);
        let mut authority = rcgen::CertificateParams::default();
        authority.is_ca = rcgen::IsCa::Ca(rcgen::BasicConstraints::Unconstrained);
        authority.distinguished_name.push(rcgen::DnType::CommonName, "Test authority");
        let authority =
            rcgen::CertifiedIssuer::self_signed(authority, rcgen::KeyPair::generate().unwrap())
                .unwrap();
        let key = rcgen::KeyPair::generate().unwrap();
        let site =
            rcgen::CertificateParams::new(["site.example".to_owned(), "localhost".to_owned()])
                .unwrap();
        folder.write("site.crt", site.signed_by(&key, &authority).unwrap().pem());
        folder.write("site.key", key.serialize_pem());
        folder.write("authority.crt", authority.pem());
        Self { gate: Sidecar::serve(folder), paths, doubted }
    }

    fn urls(&self, host: &str) -> [String; 2] {
        let tls = announced(&self.gate.folder, "TLS on ").unwrap();
        [("http", self.gate.address), ("https", tls)]
            .map(|(scheme, at)| format!("{scheme}://{host}:{}/", at.port()))
    }

    async fn saw_only_a_person(&self, paths: &[&str]) {
        for path in paths {
            eventually(path, async || self.paths.lock().unwrap().remove(*path)).await;
        }
        assert_eq!(*self.doubted.lock().unwrap(), [""; 0]);
    }

    async fn saw_the_whole_page(&self, url: &str) {
        self.saw_only_a_person(&ASKED).await;
        if url.starts_with("https") {
            self.saw_only_a_person(&["/worker.js"]).await;
        }
    }
}

#[tokio::test]
async fn chromium() {
    let (witness, browser) = (Witness::start().await, Browser::start(&[]).await);
    for url in witness.urls("site.example") {
        browser.open(&url).await;
        witness.saw_the_whole_page(&url).await;
    }
}

#[tokio::test]
async fn firefox() {
    let witness = Witness::start().await;
    let authority = witness.gate.folder.path("authority.crt");
    for url in witness.urls("site.example") {
        let profile = Folder::with(&[("user.js", FIREFOX_SETTINGS)]);
        let trust =
            ["-A", "-d", "sql:.", "-n", "test", "-t", "C,,", "-i", authority.to_str().unwrap()];
        assert_eq!(profile.run("certutil", &trust).code, 0);
        let mut firefox =
            profile.command("firefox-esr", &["--headless", "--no-remote", "--profile", ".", &url]);
        let _firefox = Group::spawn(&profile, "firefox", firefox.env("HOME", profile.path("")));
        witness.saw_the_whole_page(&url).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn lynx() {
    let witness = Witness::start().await;
    for url in witness.urls("localhost") {
        let mut lynx = witness.gate.folder.command("lynx", &["-dump", &url]);
        assert!(lynx.env("SSL_CERT_FILE", "authority.crt").output().unwrap().status.success());
        witness.saw_only_a_person(&["/"]).await;
    }
}
