//! Those whom a front should protect: people in Chromium, and a developer with git.

use std::net::SocketAddr;
use std::ops::Range;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::time::{sleep, sleep_until};

use crate::browser::Browser;
use crate::gitea::{Gitea, REPOSITORY};
use crate::history::{History, file_name};
use crate::support::{Folder, eventually};

const PAGES_PER_NEWCOMER: usize = 2;

pub trait Visitor {
    /// From the start of one turn to the start of the next.
    const PERIOD: Duration;
    /// An attempt that takes longer has failed.
    const TIMEOUT: Duration;

    /// What comes before an attempt and is not timed.
    async fn prepare(&mut self, number: usize);

    /// Whether it succeeded. It gives up soon after `TIMEOUT`.
    async fn attempt(&self, number: usize) -> bool;
}

pub struct Turn {
    pub due: Instant,
    /// `None` for a failure.
    pub wait: Option<Duration>,
}

/// One attempt a turn. A turn that passes during an attempt gets that attempt's result, since slow
/// attempts would otherwise count for less than fast ones.
pub async fn repeat<V: Visitor>(visitor: &mut V, span: Range<Instant>) -> Vec<Turn> {
    let (mut turns, mut due, mut number) = (Vec::new(), span.start, 0);
    while due < span.end {
        visitor.prepare(number).await;
        sleep_until(due.into()).await;
        let start = Instant::now();
        let wait = visitor.attempt(number).await.then(|| start.elapsed());
        let wait = wait.filter(|wait| *wait <= V::TIMEOUT);
        while due < span.end.min(Instant::now()) {
            turns.push(Turn { due, wait });
            due += V::PERIOD;
        }
        number += 1;
    }
    turns
}

/// A public address in a /24 of its own. `network` is its first byte.
fn address(network: u8, number: usize) -> String {
    format!("{network}.{}.7.7", number % 256)
}

pub struct Person<'a> {
    browser: Browser,
    front: SocketAddr,
    history: &'a History,
    /// How many pages it loads before a stranger takes its place.
    pages: Option<usize>,
    network: u8,
}

impl<'a> Person<'a> {
    /// One visitor, who stays from the calm to the end.
    pub async fn earlier(front: SocketAddr, history: &'a History) -> Self {
        Self::start(front, history, None, 24).await
    }

    /// One short visit after another, each with nothing cached and from a new address.
    pub async fn newcomers(front: SocketAddr, history: &'a History) -> Self {
        Self::start(front, history, Some(PAGES_PER_NEWCOMER), 73).await
    }

    async fn start(
        front: SocketAddr,
        history: &'a History,
        pages: Option<usize>,
        network: u8,
    ) -> Self {
        let browser = Browser::start(&[]).await;
        browser.set_load_timeout(Self::TIMEOUT).await;
        let person = Self { browser, front, history, pages, network };
        person.arrive(0).await;
        // Chromium's first page is slow, which would pass for a calm day's wait.
        eventually("Chromium shows the repository", async || person.attempt(1).await).await;
        person
    }

    /// Becomes a stranger: no cookies, an empty cache and a new address.
    async fn arrive(&self, visit: usize) {
        self.browser.open("about:blank").await;
        for command in
            ["Network.enable", "Network.clearBrowserCookies", "Network.clearBrowserCache"]
        {
            self.browser.devtools(command, json!({})).await;
        }
        let headers = json!({"headers": {"X-Forwarded-For": address(self.network, visit)}});
        self.browser.devtools("Network.setExtraHTTPHeaders", headers).await;
    }

    /// A path, and a selector for what only the right page has.
    fn page(&self, number: usize) -> (String, &'static str) {
        let (file, commits) =
            (file_name(number + usize::from(self.network)), &self.history.commits);
        let commit = &commits[(number + 1) * usize::from(self.network) % commits.len()];
        match number % 5 {
            0 => ("/".to_owned(), ".page-content.home"),
            1 => (REPOSITORY.to_owned(), "#repo-files-table"),
            2 => (format!("{REPOSITORY}/src/branch/main/{file}"), ".code-view .lines-code"),
            3 => (format!("{REPOSITORY}/commit/{commit}"), ".diff-file-box"),
            _ => (format!("{REPOSITORY}/blame/branch/main/{file}"), ".blame-info"),
        }
    }
}

impl Visitor for Person<'_> {
    const PERIOD: Duration = Duration::from_secs(2);
    const TIMEOUT: Duration = Duration::from_secs(5);

    async fn prepare(&mut self, number: usize) {
        if let Some(pages) = self.pages
            && number.is_multiple_of(pages)
        {
            self.arrive(1 + number / pages).await;
        }
    }

    /// Waits through any challenge or page that retries by itself, but never reloads.
    async fn attempt(&self, number: usize) -> bool {
        let (start, (path, selector)) = (Instant::now(), self.page(number));
        let loaded = format!(
            "location.pathname == {path:?} && document.readyState == 'complete' \
             && !!document.querySelector({selector:?}) \
             && performance.getEntriesByType('resource') \
                .every(part => !/[.](css|js)([?]|$)/.test(part.name) || part.responseStatus == 200)"
        );
        self.browser.open(&format!("http://{}{path}", self.front)).await;
        while start.elapsed() < Self::TIMEOUT {
            if self.browser.eval(&loaded).await == true {
                return true;
            }
            sleep(Duration::from_millis(50)).await;
        }
        false
    }
}

/// Takes turns to push a commit, always from one address, and to clone, each time from a new one.
pub struct Developer<'a> {
    gitea: &'a Gitea,
    front: SocketAddr,
    folder: Folder,
}

impl<'a> Developer<'a> {
    pub fn new(front: SocketAddr, gitea: &'a Gitea) -> Self {
        let developer = Self { gitea, front, folder: Folder::with(&[]) };
        let source = gitea.history.folder.path("");
        developer.locally(&["clone", source.to_str().unwrap(), "."]);
        developer
    }

    fn locally(&self, arguments: &[&str]) {
        let identity = ["-c", "user.name=Bench", "-c", "user.email=bench@example.com"];
        let ran = self.folder.run("git", &[&identity, arguments].concat());
        assert_eq!(ran.code, 0, "{}", ran.err);
    }
}

impl Visitor for Developer<'_> {
    const PERIOD: Duration = Duration::from_secs(4);
    const TIMEOUT: Duration = Duration::from_secs(10);

    async fn prepare(&mut self, number: usize) {
        self.folder.write("notes", number.to_string());
        self.locally(&["add", "notes"]);
        self.locally(&["commit", "-m", "Change the notes"]);
    }

    async fn attempt(&self, number: usize) -> bool {
        let (client, action) = if number.is_multiple_of(2) {
            (0, format!("push {} +HEAD:notes", self.gitea.push_url(self.front)))
        } else {
            (number, format!("clone --bare http://{}{REPOSITORY}.git {number}.git", self.front))
        };
        let header = format!("http.extraHeader=X-Forwarded-For: {}", address(98, client));
        let seconds = Self::TIMEOUT.as_secs().to_string();
        let mut git = self.folder.command("timeout", &[&seconds, "git", "-c", &header]);
        git.args(action.split(' ')).env("GIT_TERMINAL_PROMPT", "0");
        tokio::task::spawn_blocking(move || git.output().unwrap().status.success()).await.unwrap()
    }
}
