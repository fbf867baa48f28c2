//! A simulated browser, cheap enough to run by the thousand.

use std::collections::{BTreeMap, HashSet};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Mutex;
use std::time::{Duration, Instant};

use axum::body::Body;
use http::Request;
use http_body_util::BodyExt;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::time::{sleep, timeout};

use super::Reply;

/// A page that is not whole by then has failed.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// A setting under which a proof of work takes no CPU. Its solver sleeps for `WORK` instead.
pub const EASY_WORK: &str = "challenge.difficulty = 4";
/// Assumed for the default difficulty: 2^17 hashes at half a million a second.
const WORK: Duration = Duration::from_millis(260);
/// Reading a page and pressing its button.
const CLICK: Duration = Duration::from_secs(1);
/// Where browsers give up on redirects.
const MAX_STEPS: usize = 20;

/// Each does what those before it do.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Skill {
    /// One request, with no cookies.
    Fetches,
    /// Keeps cookies, follows redirects and our pages' links, solves proofs of work and loads parts.
    RunsScripts,
    Clicks,
}

pub struct Visitor {
    pub address: Ipv4Addr,
    pub skill: Skill,
    /// Those of a page load, in order.
    pub headers: Vec<(&'static str, String)>,
    /// Whether it asks the site for styles and scripts, which a CDN might serve.
    pub loads_parts: bool,
    cookies: Mutex<BTreeMap<String, String>>,
    cache: Mutex<HashSet<String>>,
}

/// What came of opening a page.
#[derive(Clone, Copy, Debug, Default)]
pub struct Load {
    /// Until the page and its parts were whole, less the time to click. `None` if they never were.
    pub wait: Option<Duration>,
    /// Also by a redirect, which nobody sees.
    pub was_challenged: bool,
    pub saw_our_page: bool,
}

impl Visitor {
    pub fn new(address: Ipv4Addr, skill: Skill, headers: Vec<(&'static str, String)>) -> Self {
        let (cookies, cache) = Default::default();
        Self { address, skill, headers, loads_parts: skill > Skill::Fetches, cookies, cache }
    }

    /// Waits through challenges and pages that try again, but never reloads.
    pub async fn open(&self, front: SocketAddr, target: &str, referer: Option<&str>) -> Load {
        let mut tab = Tab {
            visitor: self,
            front,
            connection: None,
            referer: referer.map(str::to_owned),
            load: Load::default(),
            clicking: Duration::ZERO,
        };
        let start = Instant::now();
        if let Ok(Some(())) = timeout(PATIENCE, tab.open(target)).await {
            tab.load.wait = Some(start.elapsed() - tab.clicking);
        }
        tab.load
    }
}

struct Tab<'a> {
    visitor: &'a Visitor,
    front: SocketAddr,
    connection: Option<SendRequest<Body>>,
    /// One on this site is a path.
    referer: Option<String>,
    load: Load,
    clicking: Duration,
}

impl Tab<'_> {
    async fn open(&mut self, target: &str) -> Option<()> {
        let (mut target, mut form) = (target.to_owned(), None);
        for _ in 0..MAX_STEPS {
            let reply = self.send(&target, "document", form.take()).await?;
            if reply.status == 200 {
                self.referer = Some(target);
                return self.load_parts(&reply.text).await;
            }
            self.load.saw_our_page |= reply.status == 429;
            self.load.was_challenged |=
                reply.status == 429 || reply.header("location").contains("crawlgate-pass");
            if self.visitor.skill == Skill::Fetches {
                return None;
            }
            let next = match reply.status {
                301..=308 => reply.header("location").to_owned(),
                429 => {
                    self.referer = Some(target.clone());
                    let next;
                    (next, form) = self.answer(&reply, &target).await?;
                    next
                }
                _ => return None,
            };
            target = self.on_this_site(&next)?;
        }
        None
    }

    /// Where a page of ours leads, and the form to post there.
    async fn answer(&mut self, page: &Reply, target: &str) -> Option<(String, Option<String>)> {
        if let Some(bits) = page.attribute("data-bits") {
            sleep(WORK).await;
            return Some((page.worked(bits.parse().unwrap()), None));
        }
        if let Some((seconds, next)) = page.header("refresh").split_once("; url=") {
            sleep(Duration::from_secs(seconds.parse().unwrap())).await;
            return Some((next.to_owned(), None));
        }
        let Some(form) = tags(&page.text, &["form"]).next() else {
            return Some((tags(&page.text, &["a"]).find_map(|a| attribute(a, "href"))?, None));
        };
        if self.visitor.skill < Skill::Clicks {
            return None;
        }
        sleep(CLICK).await;
        self.clicking += CLICK;
        let fields = tags(&page.text, &["input", "button"])
            .filter_map(|tag| attribute(tag, "name").zip(attribute(tag, "value")));
        let body =
            url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Some((attribute(form, "action").unwrap_or(target.to_owned()), Some(body)))
    }

    async fn load_parts(&mut self, page: &str) -> Option<()> {
        if !self.visitor.loads_parts {
            return Some(());
        }
        let part = |tag: &str| match attribute(tag, "rel").as_deref() {
            Some("stylesheet") => Some(("style", self.on_this_site(&attribute(tag, "href")?)?)),
            _ => Some(("script", self.on_this_site(&attribute(tag, "src")?)?)),
        };
        let parts: Vec<_> = tags(page, &["link", "script"]).filter_map(part).collect();
        for (kind, target) in parts {
            if !self.visitor.cache.lock().unwrap().contains(&target) {
                (self.send(&target, kind, None).await?.status == 200).then_some(())?;
                self.visitor.cache.lock().unwrap().insert(target);
            }
        }
        Some(())
    }

    fn on_this_site(&self, url: &str) -> Option<String> {
        let target = url.strip_prefix(&format!("http://{}", self.front)).unwrap_or(url);
        (target.starts_with('/') && !target.starts_with("//")).then(|| target.to_owned())
    }

    fn request(&self, target: &str, kind: &str, form: Option<String>) -> Request<Body> {
        let origin = format!("http://{}", self.front);
        let (site, referer) = match &self.referer {
            None => ("none", None),
            Some(path) if path.starts_with('/') => ("same-origin", Some(origin.clone() + path)),
            Some(url) => ("cross-site", Some(url.clone())),
        };
        let mut request = Request::get(target).header("host", self.front.to_string());
        for (name, value) in &self.visitor.headers {
            let value = match (*name, kind) {
                ("sec-fetch-site", _) => site,
                (_, "document") => value,
                ("sec-fetch-user" | "upgrade-insecure-requests", _) => continue,
                ("sec-fetch-dest", _) => kind,
                ("sec-fetch-mode", _) => "no-cors",
                ("accept", "style") => "text/css,*/*;q=0.1",
                ("accept", _) => "*/*",
                _ => value,
            };
            request = request.header(*name, value);
        }
        let cookies: Vec<_> = self.visitor.cookies.lock().unwrap().values().cloned().collect();
        for (name, value) in [
            ("referer", referer),
            ("cookie", (!cookies.is_empty()).then(|| cookies.join("; "))),
            ("origin", form.is_some().then_some(origin)),
            ("content-type", form.is_some().then(|| "application/x-www-form-urlencoded".into())),
            ("content-length", form.as_ref().map(|form| form.len().to_string())),
            ("x-forwarded-for", Some(self.visitor.address.to_string())),
        ] {
            if let Some(value) = value {
                request = request.header(name, value);
            }
        }
        let method = if form.is_some() { "POST" } else { "GET" };
        request.method(method).body(form.unwrap_or_default().into()).unwrap()
    }

    /// Only a page's body is kept.
    async fn send(&mut self, target: &str, kind: &str, form: Option<String>) -> Option<Reply> {
        let is_open = match &mut self.connection {
            Some(connection) => connection.ready().await.is_ok(),
            None => false,
        };
        if !is_open {
            let stream = TcpStream::connect(self.front).await.ok()?;
            stream.set_nodelay(true).ok()?;
            let (sender, connection) = handshake(TokioIo::new(stream)).await.ok()?;
            tokio::spawn(connection);
            self.connection = Some(sender);
        }
        let request = self.request(target, kind, form);
        let (head, body) = self.connection.as_mut()?.send_request(request).await.ok()?.into_parts();
        if self.visitor.skill > Skill::Fetches {
            let lines = head.headers.get_all("set-cookie").iter();
            lines.for_each(|line| self.keep_cookie(line.to_str().unwrap()));
        }
        let body = body.collect().await.ok()?;
        let bytes = if kind == "document" { body.to_bytes() } else { Default::default() };
        let text = String::from_utf8_lossy(&bytes).into_owned();
        Some(Reply { status: head.status.as_u16(), headers: head.headers, bytes, text })
    }

    fn keep_cookie(&self, line: &str) {
        let pair = line.split(';').next().unwrap();
        let name = pair.split('=').next().unwrap().to_owned();
        let mut cookies = self.visitor.cookies.lock().unwrap();
        match line.contains("Max-Age=0") {
            true => cookies.remove(&name),
            false => cookies.insert(name, pair.to_owned()),
        };
    }
}

/// The start tags with one of these names, and attributes.
fn tags<'a>(html: &'a str, names: &'a [&str]) -> impl Iterator<Item = &'a str> {
    let has_name =
        |tag: &str, name: &str| tag.strip_prefix(name).is_some_and(|t| t.starts_with(' '));
    let tags = html.split('<').filter(move |tag| names.iter().any(|name| has_name(tag, name)));
    tags.filter_map(|tag| tag.split('>').next())
}

fn attribute(tag: &str, name: &str) -> Option<String> {
    let mut rest = tag.split_once(&format!(" {name}="))?.1.chars();
    let quote = rest.next()?;
    Some(html_escape::decode_html_entities(rest.as_str().split(quote).next()?).into_owned())
}
