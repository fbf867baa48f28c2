//! Copies, through the sidecar and `Gate::wrap`, before a site that tries to make them leak.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_compression::tokio::bufread::{GzipDecoder, GzipEncoder};
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};
use futures_util::future::join_all;
use futures_util::stream::{self, StreamExt};
use http::{HeaderName, StatusCode};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::support::*;

const OWN_ADDRESS: &str = "192.88.99.1";
const ROBOTS: &str =
    "User-agent: GPTBot\nDisallow: /closed\n\nUser-agent: SlowBot\nCrawl-delay: 60\n";
const MODIFIED: &str = "Mon, 01 Jan 2024 00:00:00 GMT";

type Page = (u16, Vec<(&'static str, &'static str)>, &'static str);

/// Its pages show the request. A test can give a path a status, headers or a text.
struct Site {
    workers: Semaphore,
    pages: Mutex<HashMap<String, Page>>,
    /// The targets that the gate asked for by itself.
    fetched: Mutex<Vec<String>>,
}

async fn all(mut reader: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut bytes = Vec::new();
    reader.read_to_end(&mut bytes).await.unwrap();
    bytes
}

async fn answer(State(site): State<Arc<Site>>, request: Request) -> Response {
    let (path, headers) = (request.uri().path().to_owned(), request.headers().clone());
    let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
    let is_own = header("x-forwarded-for").contains(OWN_ADDRESS);
    site.fetched.lock().unwrap().extend(is_own.then(|| request.uri().to_string()));
    let page = site.pages.lock().unwrap().get(&path).cloned();
    let (mut status, extra, text) = page.unwrap_or((200, Vec::new(), ""));
    let chunk = || io::Result::Ok(vec![b'a'; 1 << 16]);
    let mut body = Body::from(format!("<p>{text} jo@x.example\n{}</p>", echo(request).await));
    match &*path {
        "/robots.txt" => return ROBOTS.into_response(),
        "/crowd" => {
            let _worker = site.workers.acquire().await.unwrap();
            sleep(Duration::from_millis(250)).await;
        }
        "/office" if !header("x-forwarded-for").starts_with("13.") => status = 403,
        // A caller that its proxy has not named is a local one.
        _ if path.strip_prefix("/local/").is_some_and(|name| header(name).is_empty()) => {
            body = "for local callers".into();
        }
        "/gzip" if header("accept-encoding").contains("gzip") => {
            let zipped = all(GzipEncoder::new(&b"<p>jo@x.example</p>"[..])).await;
            return ([("content-type", "text/html"), ("content-encoding", "gzip")], zipped)
                .into_response();
        }
        "/signed-in" if is_own => return (Extension(crawlgate::SignedIn), body).into_response(),
        "/large" => body = Body::from_stream(stream::repeat_with(chunk).take(33)),
        "/own/endless" if is_own => body = Body::from_stream(stream::repeat_with(chunk)),
        "/own/stalls" if is_own => {
            body = Body::from_stream(stream::iter([chunk()]).chain(stream::pending()))
        }
        "/own/breaks" if is_own => {
            body = Body::from_stream(stream::iter([chunk(), Err(io::Error::other("cut"))]))
        }
        "/own/hangs" if is_own => std::future::pending().await,
        "/own/panics" if is_own => std::panic::resume_unwind(Box::new(())),
        "/own/fails" if is_own => status = 500,
        "/own/cookie" if is_own => return [("set-cookie", "id=1")].into_response(),
        "/own/varies" if is_own => return [("vary", "accept-language")].into_response(),
        "/own/coding" if is_own => return [("content-encoding", "br")].into_response(),
        _ => {}
    }
    let usual = [("content-type", "text/html"), ("etag", "\"v1\""), ("last-modified", MODIFIED)];
    let mut response = (StatusCode::from_u16(status).unwrap(), usual, body).into_response();
    for (name, value) in extra {
        response.headers_mut().append(HeaderName::from_static(name), value.parse().unwrap());
    }
    response
}

/// A gate before the site.
struct Front {
    site: Arc<Site>,
    address: SocketAddr,
    sidecar: Option<Sidecar>,
    visitors: AtomicU32,
    /// From the hook: each record's path, whether it was a copy, and whether it was charged the site's time.
    records: Arc<Mutex<Vec<(String, bool, bool)>>>,
}

fn is_copy(reply: &Reply) -> bool {
    reply.headers.contains_key("age")
}

impl Front {
    async fn new(is_sidecar: bool, config: &str) -> Arc<Self> {
        let site = Arc::new(Site {
            workers: Semaphore::new(2),
            pages: <_>::default(),
            fetched: <_>::default(),
        });
        let app = Router::new().fallback(answer).with_state(site.clone());
        let records = Arc::<Mutex<Vec<_>>>::default();
        let (address, sidecar) = if is_sidecar {
            let sidecar = Sidecar::before(serve(app).await, config);
            (sidecar.address, Some(sidecar))
        } else {
            let records = records.clone();
            let gate = crawlgate::Gate::builder()
                .toml(format!("trusted_proxies = ['127.0.0.1']\n{config}"));
            let gate = gate.offline().on_finish(move |record| {
                records.lock().unwrap().push((
                    record.path(),
                    record.is_copy(),
                    record.site_time().is_some(),
                ));
            });
            (serve(gate.build().unwrap().wrap(app)).await, None)
        };
        Arc::new(Self { site, address, sidecar, visitors: 0.into(), records })
    }

    /// Asks for one slow page at five times the site's capacity until dropped, for two minutes at most.
    fn crowd(self: &Arc<Self>) -> JoinSet<()> {
        let (front, mut crowd) = (self.clone(), JoinSet::new());
        crowd.spawn(async move {
            let mut requests = JoinSet::new();
            for n in 0..4800 {
                let front = front.clone();
                requests.spawn(async move { drop(front.ask(fetch("/crowd")).await) });
                sleep(Duration::from_millis(if n < 20 { 0 } else { 25 })).await;
            }
        });
        crowd
    }

    fn set(
        &self,
        path: &str,
        status: u16,
        headers: &[(&'static str, &'static str)],
        text: &'static str,
    ) {
        self.site.pages.lock().unwrap().insert(path.to_owned(), (status, headers.to_vec(), text));
    }

    fn fetches(&self, target: &str) -> usize {
        self.site.fetched.lock().unwrap().iter().filter(|fetched| *fetched == target).count()
    }

    /// As a new visitor.
    async fn ask(&self, ask: Ask) -> Reply {
        let n = self.visitors.fetch_add(1, Relaxed);
        let address = format!("11.{}.{}.1", n % 250, n / 250);
        let ask = ask.with("x-visitor-ip", &address).with("forwarded", &format!("for={address}"));
        ends(ask.from(&address).via(self.address)).await
    }

    /// Asks until the answer is a copy.
    async fn copy(&self, ask: impl Fn() -> Ask) -> Reply {
        let copy = Mutex::new(None);
        eventually(&format!("a copy for {:?}", ask().request), async || {
            let reply = self.ask(ask()).await;
            is_copy(&reply) && copy.lock().unwrap().replace(reply).is_none()
        })
        .await;
        copy.into_inner().unwrap().unwrap()
    }

    /// Has more visitors ask than it takes to make a copy, while another page has one. Gives the last answer.
    async fn no_copy(&self, ask: impl Fn() -> Ask) -> Reply {
        let mut last = None;
        for _ in 0..4 {
            self.copy(|| fetch("/crowd")).await;
            let reply = last.insert(self.ask(ask()).await);
            assert!(!is_copy(reply), "{:?} got {reply:?}", ask().request);
        }
        last.unwrap()
    }

    /// The answer to one request for a page that has a copy.
    async fn beside_copy(&self, ask: Ask) -> Reply {
        let path = ask.request.uri().path().to_owned();
        self.copy(|| fetch(&path)).await;
        self.ask(ask).await
    }
}

/// Runs a test during a crowd, through both kinds of gate.
async fn in_a_crowd(config: &str, test: impl AsyncFn(&Front)) {
    let run = async |is_sidecar| {
        let front = Front::new(is_sidecar, config).await;
        let _crowd = front.crowd();
        front.copy(|| fetch("/crowd")).await;
        test(&front).await;
    };
    tokio::join!(run(true), run(false));
}

#[tokio::test]
async fn a_copy_shows_nothing_of_any_visitor_and_goes_to_no_one_with_credentials() {
    in_a_crowd("", async |front| {
        let revealing = || {
            let names = ["referer", "accept-language", "x-unheard-of", "x-original-url", "x-forwarded-server"];
            let ask = fetch("/me?utm_source=secret&fbclid=secret").with("cookie", "crawlgate_pass=secret");
            names.iter().fold(ask, |ask, name| ask.with(name, "secret"))
        };
        let copy = front.copy(revealing).await;
        assert_has(&copy.text, &["GET /me HTTP", &format!("x-forwarded-for: {OWN_ADDRESS}\n")]);
        for word in ["secret", ": 11.", "127.0.0.1", "Chrome", "cookie"] {
            assert!(!copy.text.contains(word), "{word} in {}", copy.text);
        }
        let credentials = "cookie authorization x-api-key private-token remote-user remote-groups remote_user \
            x-forwarded-email x-forwarded-preferred-username x-auth-request-user cf-access-jwt-assertion \
            x-amzn-oidc-data x-ms-client-principal sec-username x-userid x-uid x-ssl-client-dn x-shared-secret";
        for name in credentials.split(' ') {
            let reply = front.beside_copy(fetch("/me").with(name, "id=ann")).await;
            assert!(!is_copy(&reply) && reply.text.contains("id=ann"), "{name}: {reply:?}");
        }
        for cookie in ["ann", "crawlgate_pass=1; id=ann", "crawlgate_pass=1; ann"] {
            assert_has(&front.beside_copy(fetch("/me").with("cookie", cookie)).await.text, &["ann"]);
        }
        front.no_copy(|| fetch("/mine").with("cookie", "id=ann")).await;
        assert_eq!(front.fetches("/mine"), 0);
    })
    .await;
}

#[tokio::test]
async fn the_gate_is_taken_for_no_insider() {
    in_a_crowd("allow.ips = ['14.0.0.0/8']", async |front| {
        eventually("the gate asks for the office's page", async || {
            for insider in ["13.0.0.1", "13.0.1.1"] {
                assert_eq!(fetch("/office").from(insider).via(front.address).await.status, 200);
            }
            front.fetches("/office") > 0
        })
        .await;
        assert_eq!(front.no_copy(|| fetch("/office")).await.status, 403);
        for name in ["x-forwarded-for", "x-real-ip", "cf-connecting-ip", "true-client-ip"] {
            let copy = front.copy(|| fetch(&format!("/local/{name}")).with(name, "11.0.0.1")).await;
            assert_has(&copy.text, &[&format!("{name}: {OWN_ADDRESS}\n")]);
        }
        assert!(!is_copy(&fetch("/crowd").from("14.0.0.1").via(front.address).await));
        if front.sidecar.is_none() {
            front.no_copy(|| fetch("/signed-in")).await;
            assert_eq!(front.fetches("/signed-in"), 1);
        }
    })
    .await;
}

#[tokio::test]
async fn what_the_site_keeps_from_caches_has_no_copy_and_vary_holds() {
    in_a_crowd("", async |front| {
        let controls = [
            "private",
            "No-Store",
            "no-cache",
            "max-age=0",
            "public, private=\"x\"",
            "max-age=9; private",
        ];
        let varies = ["*", "Accept, *", "X-Forwarded-For", "CF-Connecting-IP", "Crawlgate-Class"];
        let others = [
            ("set-cookie", "id=1"),
            ("pragma", "no-cache"),
            ("expires", "0"),
            ("cdn-cache-control", "no-store"),
        ];
        let headers = controls.map(|value| ("cache-control", value)).into_iter();
        for (n, header) in
            headers.chain(varies.map(|value| ("vary", value))).chain(others).enumerate()
        {
            let path = format!("/kept/{n}");
            front.set(&path, 200, &[("cache-control", "public"), header], "");
            assert_eq!(front.no_copy(|| fetch(&path)).await.status, 200);
            assert_eq!(front.fetches(&path), 0, "{header:?}");
        }
        for status in [203, 302, 404] {
            front.set("/status", status, &[("cache-control", "max-age=60")], "");
            assert_eq!(front.no_copy(|| fetch("/status")).await.status, status);
        }

        let firefox = "Mozilla/5.0 (X11; Linux x86_64; rv:143.0) Gecko/20100101 Firefox/143.0";
        for (name, values) in [("accept-language", ["de", "fr"]), ("user-agent", [CHROME, firefox])]
        {
            let path = format!("/vary/{name}");
            front.set(&path, 200, &[("vary", "Cookie"), ("vary", name)], "");
            for value in values.repeat(2) {
                let copy = front.copy(|| fetch(&path).with(name, value)).await;
                assert_has(&copy.text, &[&format!("{name}: {value}\n")]);
            }
            assert_has(&front.ask(fetch(&path).with("cookie", "id=ann")).await.text, &["id=ann"]);
        }
        front.set("/vary/other", 200, &[("vary", "X-Plan")], "");
        assert_has(
            &front.no_copy(|| fetch("/vary/other").with("x-plan", "gold")).await.text,
            &["gold"],
        );
        assert!(!front.copy(|| fetch("/vary/other")).await.text.contains("gold"));
        assert_has(
            &front.beside_copy(fetch("/vary/other").with("x-plan", "gold")).await.text,
            &["gold"],
        );
        // Many sites answer these without saying so.
        for (name, value) in [("origin", "https://a.example"), ("accept", "application/json, */*")]
        {
            assert_has(&front.beside_copy(fetch("/unsaid").with(name, value)).await.text, &[value]);
        }
    })
    .await;
}

#[tokio::test]
async fn no_client_plants_anything_in_the_copy_that_others_get() {
    in_a_crowd("", async |front| {
        let headers = [
            ("host", "planted.example"),
            ("host", "site.example:6666"),
            ("host", "SITE.example."),
            ("x-forwarded-host", "planted.example"),
            ("x-forwarded-port", "6666"),
            ("x-forwarded-prefix", "/planted"),
            ("x-forwarded-proto", "https"),
            ("origin", "https://planted.example"),
        ];
        for (n, (name, value)) in headers.into_iter().enumerate() {
            let path = format!("/page/{n}");
            assert_has(&front.copy(|| fetch(&path).with(name, value)).await.text, &[value]);
            assert!(!front.copy(|| fetch(&path)).await.text.contains(value), "{name}");
        }
        for target in
            ["//a", "/%61", "/A", "/a/", "/b/../a", "/a;x", "/a?", "/a?x", "/a?x&y", "/a?y&x", "/a"]
        {
            assert_has(&front.copy(|| fetch(target)).await.text, &[&format!("GET {target} HTTP")]);
        }
        assert_has(
            &front.copy(|| fetch("/b?utm_a=1&x=2&gclid=3")).await.text,
            &["GET /b?x=2 HTTP"],
        );
    })
    .await;
}

#[tokio::test]
async fn the_gate_uses_up_no_one_time_link_and_a_withdrawn_page_goes() {
    in_a_crowd("", async |front| {
        // Mail scanners look at it first, and then its owner loads it twice.
        front.no_copy(|| fetch("/once").method("HEAD")).await;
        for _ in 0..2 {
            assert_eq!(fetch("/once").from("13.0.0.1").via(front.address).await.status, 200);
        }
        front.set("/once", 410, &[], "");
        assert_eq!(front.no_copy(|| fetch("/once")).await.status, 410);
        assert_eq!(front.fetches("/once"), 0);

        let changes =
            [("/deleted", 404, "public"), ("/hidden", 200, "private"), ("/edited", 200, "public")];
        join_all(changes.map(async |(path, status, control)| {
            front.copy(|| fetch(path)).await;
            front.set(path, status, &[("cache-control", control)], "changed");
            eventually(path, async || {
                let reply = front.ask(fetch(path)).await;
                assert!(reply.header("age").parse().unwrap_or(0) <= 5, "{reply:?}");
                reply.text.contains("changed")
            })
            .await;
        }))
        .await;
        assert_eq!(front.no_copy(|| fetch("/deleted")).await.status, 404);
        front.no_copy(|| fetch("/hidden")).await;
    })
    .await;
}

#[tokio::test]
async fn a_copy_comes_after_every_rule_and_is_rewritten() {
    in_a_crowd("block.ips = ['14.0.0.0/8']", async |front| {
        assert_eq!(fetch("/crowd").from("14.0.0.1").via(front.address).await.status, 403);
        let is_refused = async || front.beside_copy(get(GPTBOT, "/closed")).await.status == 403;
        eventually("robots.txt binds", is_refused).await;
        let slow = || get("Mozilla/5.0 (compatible; SlowBot/1.0)", "/crowd").from("13.0.0.1");
        assert!(is_copy(&slow().via(front.address).await));
        eventually("the pace binds", async || slow().via(front.address).await.status == 429).await;

        assert_has(&front.copy(|| get(GPTBOT, "/crowd")).await.text, &["[email-removed]"]);
        assert_has(&front.copy(|| fetch("/crowd")).await.text, &["jo@x.example"]);
        for (agent, page) in [(CHROME, "<p>jo@x.example</p>"), (GPTBOT, "<p>[email-removed]</p>")] {
            let copy = front
                .copy(|| {
                    fetch("/gzip").with("user-agent", agent).with("accept-encoding", "br, gzip")
                })
                .await;
            assert_eq!(copy.header("content-encoding"), "gzip");
            assert_eq!(all(GzipDecoder::new(&*copy.bytes)).await, page.as_bytes());
        }
    })
    .await;
}

#[tokio::test]
async fn codings_heads_ranges_and_conditions_are_answered_rightly_or_passed_on() {
    in_a_crowd("", async |front| {
        front.copy(|| fetch("/gzip").with("accept-encoding", "gzip")).await;
        for codings in ["identity", "br", "gzip;q=0"] {
            let copy = front.copy(|| fetch("/gzip").with("accept-encoding", codings)).await;
            assert_eq!(copy.header("content-encoding"), "");
        }
        let whole = front.copy(|| fetch("/page")).await;
        let head = front.copy(|| fetch("/page").method("HEAD")).await;
        assert_eq!(
            (head.header("content-length"), &*head.text),
            (&*whole.bytes.len().to_string(), "")
        );
        for (name, value, status) in [
            ("if-none-match", "\"v0\", W/\"v1\"", 304),
            ("if-none-match", "\"v0\"", 200),
            ("if-modified-since", MODIFIED, 304),
            ("if-modified-since", "Sun, 31 Dec 2023 00:00:00 GMT", 200),
        ] {
            let copy = front.copy(|| fetch("/page").with(name, value)).await;
            assert_eq!((copy.status, copy.text.is_empty()), (status, status == 304), "{value}");
        }
        for (name, value) in
            [("range", "bytes=0-1"), ("if-match", "\"v0\""), ("if-unmodified-since", MODIFIED)]
        {
            assert_has(&front.beside_copy(fetch("/page").with(name, value)).await.text, &[name]);
        }
        assert_has(&front.beside_copy(fetch("/page").method("POST")).await.text, &["POST /page"]);
        eventually("it ages", async || front.copy(|| fetch("/page")).await.header("age") != "0")
            .await;

        if front.sidecar.is_none() {
            let records = front.records.lock().unwrap().clone();
            let copies =
                || records.iter().filter(|(path, is_copy, _)| path == "/crowd" && *is_copy);
            let charged = copies().filter(|(.., is_charged)| *is_charged).count();
            assert!((1..=front.fetches("/crowd")).contains(&charged) && charged < copies().count());
        }
    })
    .await;
}

#[tokio::test]
async fn a_fetch_that_goes_wrong_strands_nobody_and_leaves_no_copy() {
    in_a_crowd("", async |front| {
        let goes_wrong = async |fault| {
            let path = format!("/own/{fault}");
            eventually(&path, async || {
                front.no_copy(|| fetch(&path)).await.status == 200 && front.fetches(&path) > 0
            })
            .await;
            for reply in join_all((0..5).map(|_| front.ask(fetch(&path)))).await {
                assert!(reply.status == 200 && !is_copy(&reply), "{fault}: {reply:?}");
            }
        };
        for fault in ["fails", "panics", "breaks", "endless", "cookie", "varies", "coding"] {
            goes_wrong(fault).await;
        }
        assert_eq!(front.no_copy(|| fetch("/large")).await.bytes.len(), 33 << 16);
        join_all(["hangs", "stalls"].map(goes_wrong)).await;
    })
    .await;
}

#[tokio::test]
async fn an_edit_shows_at_once_on_a_calm_day_and_soon_after_a_crowd() {
    let run = async |is_sidecar| {
        let front = Front::new(is_sidecar, "").await;
        let edits_show = async || {
            let mut shown = true;
            for text in ["first", "second", "third", "fourth"] {
                front.set("/post", 200, &[], text);
                let reply = front.ask(fetch("/post")).await;
                shown &= reply.text.contains(text) && !is_copy(&reply);
            }
            shown
        };
        assert!(edits_show().await);
        assert_eq!(front.fetches("/post"), 0);
        let crowd = front.crowd();
        front.copy(|| fetch("/post")).await;
        drop(crowd);
        eventually("the copies end", async || {
            sleep(Duration::from_secs(1)).await;
            edits_show().await
        })
        .await;
    };
    tokio::join!(run(true), run(false));
}

#[tokio::test]
async fn copies_can_be_turned_off() {
    let run = async |is_sidecar| {
        let off = Front::new(is_sidecar, "shield.copies = false").await;
        let on = Front::new(is_sidecar, "").await;
        let _crowds = (off.crowd(), on.crowd());
        for path in ["/1", "/2", "/3"] {
            on.copy(|| fetch(path)).await;
        }
        assert!(!join_all((0..4).map(|_| off.ask(fetch("/crowd")))).await.iter().any(is_copy));
        assert_eq!(off.fetches("/crowd"), 0);
    };
    tokio::join!(run(true), run(false));
}

#[tokio::test]
async fn the_gate_names_its_address_in_the_header_that_the_proxy_in_front_uses() {
    for (name, named) in [("x-visitor-ip", ""), ("forwarded", "for=")] {
        in_a_crowd(&format!("client_header = '{name}'"), async |front| {
            let copy = front.copy(|| fetch(&format!("/local/{name}"))).await;
            assert_has(&copy.text, &[&format!("{name}: {named}{OWN_ADDRESS}")]);
        })
        .await;
    }
}

#[tokio::test]
async fn a_copy_takes_no_forwarding_header_past_the_sidecar_for_a_client_that_is_no_proxy() {
    let front = Front::new(true, "").await;
    let _crowd = front.crowd();
    eventually("a copy", async || {
        let n = front.visitors.fetch_add(1, Relaxed);
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 1, 1 + n as u8 % 250], 0).into()).unwrap();
        let mut client = Client::over(socket.connect(front.address).await.unwrap()).await;
        let reply = client.send(fetch("/page").with("x-forwarded-host", "inner.example")).await;
        assert!(!reply.text.contains("inner.example"), "{reply:?}");
        is_copy(&reply) && reply.text.contains(&format!("x-forwarded-for: {OWN_ADDRESS}\n"))
    })
    .await;
}
