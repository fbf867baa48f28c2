//! A site: its URLs, what they cost, and how it behaves when it has too much to do.

use std::cell::{Cell, RefCell};

use super::chance::{any, chance, often, some, spread, word};
use super::clock::{now, sleep};
use crate::engine::shield::arrival::Answer;

const BACKLOG: usize = 511;
const FILE_COST: f64 = 0.002;
pub const LONG_POLL: f64 = 4.0;
const HANG: f64 = 30.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Urls {
    Forge,
    Catalogue,
    /// Every page is costly.
    Blog,
    /// Plain articles and talks beside a costly blog, as in the real log.
    Homepage,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Serving {
    Queues,
    /// It has no queue, and slows down for everyone.
    SharesCores,
    /// It sends its head first, and then works.
    Streams,
    /// It answers 503 once as many wait as it has workers.
    Sheds,
}

/// Where a page's styles and images come from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Files {
    Workers,
    /// A web server sends them at once, however busy the workers are.
    WebServer,
    /// The gate sees no part of a page.
    Cdn,
}

#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub urls: Urls,
    pub workers: usize,
    /// Seconds for a costly page. Others take a tenth.
    pub costly: f64,
    pub serving: Serving,
    pub files: Files,
}

pub fn is_file(target: &str) -> bool {
    let extension = target.rsplit_once('.').map_or("", |(_, extension)| extension);
    matches!(extension, "css" | "js" | "png" | "jpg" | "jpeg" | "gif" | "ico" | "svg")
        || matches!(extension, "ttf" | "woff")
}

impl Site {
    /// In costly pages a second.
    pub fn capacity(&self) -> f64 {
        self.workers as f64 / self.costly
    }

    fn cost(&self, target: &str) -> f64 {
        let marks: &[&str] = match self.urls {
            Urls::Forge => &["/report/", "/blame/", "/commit/", "diff="],
            Urls::Catalogue => &["/report/", "/browse?", "/similar"],
            Urls::Blog => &["/report/", "/post/"],
            Urls::Homepage => &["/blog/"],
        };
        if target.starts_with("/thumb/") {
            self.costly / 4.0
        } else if is_file(target) {
            FILE_COST
        } else if marks.iter().any(|mark| target.contains(mark)) {
            self.costly
        } else {
            self.costly / 10.0
        }
    }

    /// Any page, most likely one that nobody has read.
    pub fn page(&self, is_costly: bool) -> String {
        let slug = || format!("{}-{}", word(), word());
        let repo = || format!("/team/repo{}", fastrand::u8(..40));
        let topic = || format!("Topic_{}", fastrand::u16(..500));
        let commit = || format!("{:032x}{:08x}", fastrand::u128(..), fastrand::u32(..));
        match (self.urls, is_costly, fastrand::u8(..12)) {
            (Urls::Blog, ..) => format!("/post/{}/", slug()),
            (Urls::Forge, true, ..4) => format!("{}/blame/{}/src/main.c", repo(), commit()),
            (Urls::Forge, true, ..8) => format!("{}/commit/{}", repo(), commit()),
            (Urls::Forge, true, _) => {
                format!("/index.php?title={}&diff={}", topic(), fastrand::u32(..1_000_000))
            }
            (Urls::Forge, false, ..3) => repo(),
            (Urls::Forge, false, ..6) => format!("{}/issues/{}", repo(), fastrand::u16(..900)),
            (Urls::Forge, false, ..9) => format!("/wiki/{}", topic()),
            (Urls::Forge, false, _) => format!("/index.php?title={}", topic()),
            (Urls::Catalogue, true, ..6) => {
                let keys = ["author", "genre", "shelf", "lang", "format", "sort", "era"];
                let keys = some(fastrand::usize(1..5), &keys);
                let facets: Vec<_> = keys.iter().map(|key| format!("{key}={}", word())).collect();
                format!("/browse?{}", facets.join("&"))
            }
            (Urls::Catalogue, true, _) => format!("/{}/similar", slug()),
            (Urls::Catalogue, false, ..6) => "/browse".into(),
            (Urls::Catalogue, false, _) => format!("/{}", slug()),
            (Urls::Homepage, true, ..6) => format!("/blog/geekery/{}.html", slug()),
            (Urls::Homepage, true, _) => format!("/blog/tags/{}", word()),
            (Urls::Homepage, false, _) => {
                format!("/{}/{}/", any(&["articles", "projects", "presentations"]), slug())
            }
        }
    }
}

/// A site at work. It finishes what it has begun, even if the client has left.
pub struct Server {
    pub site: Site,
    pub slowdown: Cell<f64>,
    pub search_hangs: Cell<bool>,
    popular: Vec<String>,
    present: Cell<usize>,
    /// When each worker will have done all that is queued for it.
    free_at: RefCell<Vec<f64>>,
}

impl Server {
    pub fn new(site: Site) -> Self {
        let pages = (0..200).map(|_| site.page(chance(0.15)));
        Self {
            site,
            slowdown: Cell::new(1.0),
            search_hangs: Cell::new(false),
            popular: ["/".into()].into_iter().chain(pages).collect(),
            present: Cell::new(0),
            free_at: RefCell::new(vec![0.0; site.workers]),
        }
    }

    /// A page that a person wants: mostly one that others read too.
    pub fn wanted(&self) -> String {
        if chance(0.7) { often(&self.popular) } else { self.site.page(chance(0.5)) }
    }

    /// What the page takes when the site has nothing else to do.
    pub fn own_time(&self, target: &str) -> f64 {
        if target == "/poll" { LONG_POLL } else { self.site.cost(target) * self.slowdown.get() }
    }

    /// The answer, and the seconds of a worker that went into it.
    pub async fn answer(&self, target: &str) -> (Answer, f64) {
        let Site { workers, serving, files, .. } = self.site;
        let is_data =
            ["/api/", "/poll", ".git/", ".atom", "flav="].iter().any(|m| target.contains(m));
        let answer = if is_data || is_file(target) { Answer::Content } else { Answer::Page };
        if files == Files::WebServer && is_file(target) && !target.starts_with("/thumb/") {
            sleep(FILE_COST / 4.0).await;
            return (answer, 0.0);
        }
        if self.present.get() >= if serving == Serving::Sheds { 2 * workers } else { BACKLOG } {
            return (Answer::Failed, 0.0);
        }
        if target == "/poll" || self.search_hangs.get() && target.starts_with("/search") {
            sleep(if target == "/poll" { LONG_POLL } else { HANG }).await;
            return (answer, 0.0);
        }
        let work = self.own_time(target) * spread(0.25);
        self.present.update(|present| present + 1);
        if serving == Serving::SharesCores {
            self.share_cores(work).await;
        } else {
            sleep(self.queue(work) - now()).await;
        }
        self.present.update(|present| present - 1);
        (answer, work)
    }

    /// When the work will be done.
    fn queue(&self, work: f64) -> f64 {
        let mut free_at = self.free_at.borrow_mut();
        let first = free_at.iter_mut().min_by(|a, b| a.total_cmp(b)).unwrap();
        *first = first.max(now()) + work;
        *first
    }

    async fn share_cores(&self, mut work: f64) {
        while work > 0.0 {
            let crowding = (self.present.get() as f64 / self.site.workers as f64).max(1.0);
            let slice = work.min(0.02).min(0.25 / crowding);
            sleep(slice * crowding).await;
            work -= slice;
        }
    }
}
