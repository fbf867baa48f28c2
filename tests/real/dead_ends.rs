//! Every strength in Chromium and Firefox, behind nginx with its default buffers: over HTTPS, and over
//! plain HTTP under a name, where browsers send no `Sec-Fetch-*`.

use std::cell::Cell;
use std::time::{Duration, Instant};

use axum::extract::{Path, RawQuery};
use axum::response::Html;
use axum::routing;

use crate::browser::Browser;
use crate::programs::Nginx;
use crate::provenance::{rules, witness};
use crate::support::*;

const STRENGTHS: [&str; 4] = ["redirect", "cookie", "work", "click"];
const SCHEMES: [&str; 2] = ["https", "http"];

struct Trip {
    browser: Browser,
    gate: Sidecar,
    _nginx: Nginx,
    ports: [u16; 2],
    seen: Seen,
    hosts: Cell<u32>,
}

impl Trip {
    async fn with(browser: Browser) -> Self {
        let file = async |Path((_, name)): Path<(String, String)>| {
            let disposition = format!("attachment; filename={}.txt", name.replace(".csv", ""));
            let kind = "application/octet-stream".to_owned();
            ([("content-disposition", disposition), ("content-type", kind)], "the file")
        };
        let save = async |RawQuery(url): RawQuery| {
            Html(format!("<a download href='{}'>go</a>", url.unwrap()))
        };
        let site = witness().route("/{folder}/file/{name}", routing::get(file));
        let seen = Seen::default();
        let site = serve(seen.watch(site.route("/save", routing::get(save)))).await;
        let gate = Sidecar::before(
            site,
            &format!("challenge.difficulty = 6\nshield.mode = 'off'\n{}", rules()),
        );
        let pair = rcgen::generate_simple_self_signed(["site.example".to_owned()]).unwrap();
        let folder = Folder::with(&[
            ("site.crt", &pair.cert.pem()),
            ("site.key", &pair.signing_key.serialize_pem()),
        ]);
        let (https, http) = (free_address(), free_address());
        // The host's name says what this CDN drops.
        let servers = format!(
            "map $host $target {{ ~query $uri; default $request_uri; }}
             map $host $cookies {{ ~cookies ''; default $http_cookie; }}
             map $host $referer {{ ~referer ''; default $http_referer; }}
             server {{ listen {http}; listen {https} ssl; ssl_certificate site.crt; ssl_certificate_key site.key;
                location / {{ proxy_pass http://{}$target; proxy_set_header Host $http_host;
                    proxy_set_header X-Forwarded-Proto $scheme; proxy_set_header X-Forwarded-For $remote_addr;
                    proxy_set_header Cookie $cookies; proxy_set_header Referer $referer; }} }}",
            gate.address
        );
        let _nginx = Nginx::start(folder, http, &servers);
        Self {
            browser,
            gate,
            _nginx,
            ports: [https.port(), http.port()],
            seen,
            hosts: Cell::new(0),
        }
    }

    /// A site that the browser has no cookies of.
    fn fresh(&self, scheme: &str, name: &str) -> String {
        let number = self.hosts.replace(self.hosts.get() + 1);
        format!("{scheme}://{name}{number}.example:{}", self.ports[usize::from(scheme == "http")])
    }

    fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
        SCHEMES.into_iter().flat_map(|scheme| STRENGTHS.map(|strength| (scheme, strength)))
    }

    async fn follow_link(&self, page: &str, url: &str) {
        self.browser.open(&format!("{page}?{url}")).await;
        self.browser.eval("document.links[0].click()").await;
    }

    /// Does what the gate's pages ask until the tab shows this, and gives all that it showed.
    async fn until(&self, wanted: &str) -> String {
        let press = "(() => { const it = document.querySelector('.click button, .confirm #crawlgate');
            if (it && !it.title && document.readyState == 'complete') { it.title = 'pressed'; it.click() } })()";
        let (mut shown, start) = (String::new(), Instant::now());
        loop {
            let text = self.browser.text().await;
            if !shown.ends_with(&text) {
                shown += &text;
            }
            if text.contains(wanted) {
                return shown;
            }
            if start.elapsed() > Duration::from_secs(40) {
                panic!("no {wanted:?} at {:.200}: {shown:.2000}", self.url().await);
            }
            if text.contains("One more step") {
                self.browser.eval(press).await;
            }
            tokio::time::sleep(Duration::from_millis(40)).await;
        }
    }

    async fn url(&self) -> String {
        self.browser.eval("location.href").await.as_str().unwrap_or_default().to_owned()
    }

    /// Opens each strength in a tab of its own, so that their waits overlap.
    async fn all_arrive(&self, schemes: &[&str], host: &str, page: &str) {
        let mut tabs = Vec::new();
        for (scheme, strength) in Self::cases().filter(|case| schemes.contains(&case.0)) {
            let url = format!("{}/{strength}/{scheme}-{host}{page}", self.fresh(scheme, host));
            let tab = self.browser.new_tab().await;
            self.browser.switch_to(&tab).await;
            self.browser.open(&url).await;
            self.browser.eval("document.querySelector('.click button')?.click()").await;
            tabs.push((tab, url));
        }
        for (tab, url) in tabs {
            self.browser.switch_to(&tab).await;
            self.until("seen:").await;
            assert_eq!(self.url().await, url);
        }
    }

    async fn downloads(&self, name: &str) {
        let file = format!("downloads/{name}.txt");
        eventually(&file, async || self.browser.folder.read(&file) == "the file").await;
        let is_it =
            |target: &&String| target.contains(&format!("/file/{name}")) && !target.contains('?');
        assert_eq!(self.seen.all().iter().filter(is_it).count(), 1, "{name}");
    }

    async fn the_site_sees_the_request_as_it_was(&self) {
        for scheme in SCHEMES {
            let other = self.fresh(scheme, "other");
            let seen = async |folder| {
                let root = self.fresh(scheme, "site");
                self.browser.open(&format!("{root}/sign-in")).await;
                let url = format!("{root}/{folder}/page?q=a%20b&r=%C4%8D");
                self.follow_link(&format!("{other}/link"), &url).await;
                self.until("seen:").await;
                assert_eq!(self.url().await, url);
                self.browser.text().await
            };
            let plain = seen("open").await;
            assert_eq!(plain.contains("cross-site"), scheme == "https", "{plain}");
            assert_has(&plain, &[&other, "\"lax=1\""]);
            for strength in STRENGTHS {
                assert_eq!(seen(strength).await, plain, "{scheme} {strength}");
            }
        }
    }

    async fn long_urls_open(&self, lengths: &[usize]) {
        for (scheme, strength) in Self::cases() {
            for length in lengths {
                let start = format!("/{strength}/page?state=");
                let url = format!("{}{start:x<length$}", self.fresh(scheme, "site"));
                self.browser.open(&url).await;
                self.until("seen:").await;
                assert!(self.url().await == url, "{scheme} {strength} {length}");
            }
        }
    }

    async fn attachments_are_saved_and_their_tabs_say_so(&self) {
        let mut tabs = Vec::new();
        for (scheme, strength) in Self::cases() {
            let (root, name) = (self.fresh(scheme, "site"), format!("{scheme}-{strength}"));
            let tab = self.browser.new_tab().await;
            self.browser.switch_to(&tab).await;
            self.follow_link(&format!("{root}/link"), &format!("/{strength}/file/{name}")).await;
            if strength == "click" {
                self.browser.shows("Press the button").await;
                self.browser.press_by_keyboard().await;
            }
            self.downloads(&name).await;
            // A redirect never left the site's page.
            tabs.push((tab, if strength == "redirect" { "go" } else { "look in your downloads" }));
        }
        for (tab, text) in tabs {
            self.browser.switch_to(&tab).await;
            self.browser.shows(text).await;
            assert!(!self.browser.text().await.contains("One moment"));
        }
    }

    async fn download_links_save_the_file(&self) {
        for (scheme, strength) in Self::cases() {
            let (root, name) = (self.fresh(scheme, "site"), format!("saved-{scheme}-{strength}"));
            self.follow_link(&format!("{root}/save"), &format!("/{strength}/file/{name}.csv"))
                .await;
            self.downloads(&name).await;
        }
    }

    /// The button holds all five at the challenge, as a slow network would at any strength.
    async fn five_tabs_keep_their_referer(&self) {
        for scheme in SCHEMES {
            let (root, mut tabs) = (self.fresh(scheme, "site"), Vec::new());
            for number in 0..5 {
                let (tab, other) = (self.browser.new_tab().await, self.fresh(scheme, "other"));
                self.browser.switch_to(&tab).await;
                self.follow_link(&format!("{other}/link"), &format!("{root}/click/{number}")).await;
                self.browser.shows("Press the button").await;
                tabs.push((tab, other));
            }
            for (tab, other) in tabs {
                self.browser.switch_to(&tab).await;
                assert_has(&self.until("seen:").await, &[&other]);
            }
        }
    }

    async fn with_scripts_and_cookies(&self) {
        self.the_site_sees_the_request_as_it_was().await;
        // The last is the longest that nginx takes.
        self.long_urls_open(&[3600, 8177]).await;
        self.download_links_save_the_file().await;
        self.five_tabs_keep_their_referer().await;
        self.attachments_are_saved_and_their_tabs_say_so().await;
        self.all_arrive(&SCHEMES, "site", "?a#part").await;
        assert!(!self.gate.log().contains("seems to drop"));
    }

    async fn behind_a_cdn_that_drops_things(&self) {
        self.all_arrive(&SCHEMES, "query", "").await;
        self.gate.logs("seems to drop queries").await;
        assert!(!self.gate.log().contains("seems to drop cookies"));
        self.browser.open(&format!("{}/redirect/a", self.fresh("https", "cookies"))).await;
        assert_has(&self.until("seen:").await, &["Your browser is fine"]);
        self.gate.logs("seems to drop cookies").await;
        self.all_arrive(&["https"], "cookies", "?a").await;
        self.all_arrive(&["http"], "query-cookies", "").await;
        // Nothing is left to carry an answer.
        for (scheme, strength) in Self::cases().filter(|(_, strength)| *strength != "click") {
            let root = self.fresh(scheme, "query-cookies-referer");
            self.browser.open(&format!("{root}/{strength}/{scheme}")).await;
            self.until("That did not work").await;
        }
    }

    async fn without_scripts(&self) {
        for (scheme, strength) in Self::cases() {
            let root = self.fresh(scheme, "site");
            self.follow_link(&format!("{root}/link"), &format!("/{strength}/{scheme}")).await;
            self.until("seen:").await;
            // The button's page is a step of its own, which now shows the site's.
            if strength != "click" {
                self.browser.back().await;
                self.browser.shows("go").await;
                assert_has(&self.url().await, &["/link?"]);
            }
        }
        let url = format!("{}/cookie/{:x<8000}", self.fresh("https", "site"), "?");
        self.browser.open(&url).await;
        self.until("seen:").await;
        assert!(self.url().await == url);
    }

    async fn without_cookies(&self) {
        self.all_arrive(&SCHEMES, "site", "?a#part").await;
        let (root, other) = (self.fresh("https", "site"), self.fresh("https", "other"));
        self.follow_link(&format!("{other}/link"), &format!("{root}/cookie/page")).await;
        assert_has(&self.until("seen:").await, &["Allow cookies", "come here from another site"]);
        assert!(!self.gate.log().contains("seems to drop"));
    }
}

macro_rules! in_both_browsers {
    ($($test:ident: $blocked:expr,)*) => {
        $(mod $test {
            use super::*;

            #[tokio::test]
            async fn chromium() {
                Trip::with(Browser::start(&$blocked).await).await.$test().await;
            }

            #[tokio::test]
            async fn firefox() {
                Trip::with(Browser::firefox(&$blocked).await).await.$test().await;
            }
        })*
    };
}

in_both_browsers! {
    with_scripts_and_cookies: [],
    behind_a_cdn_that_drops_things: [],
    without_scripts: ["javascript"],
    without_cookies: ["cookies"],
}
