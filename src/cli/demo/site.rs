//! The site behind the demo's gate.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::Path;
use axum::response::{Html, Redirect};
use axum::routing::get;
use http::{StatusCode, header};
use tokio::sync::{Notify, Semaphore};

const PAGES: [(&str, &str, &str); 6] = [
    ("/members", "Members", "Your browser has passed a challenge, probably without your noticing."),
    (
        "/",
        "The demo site",
        "You got through. People always do; the terminal shows requests that do not.",
    ),
    ("/articles", "Articles", "Crawlers may read this, at the pace that <em>robots.txt</em> sets."),
    ("/private/notes", "Private notes", "robots.txt disallows this page, so no crawler gets it."),
    ("/search", "Search", "An expensive page. Scripts get five requests a minute."),
    (
        "/contact",
        "Contact",
        "Write to <a href=\"mailto:editor@example.com\">editor@example.com</a>.",
    ),
];

const SWARM: &str = "The site can make 20 <a href=\"/history/1\">history pages</a> a second. This swarm asks \
    for 100, for a minute, under Chrome's name and from a new address each time. Most are browsers \
    that solve challenges. It waits until the demo is ten seconds old. Browse meanwhile, \
    and watch the terminal and the dashboard.</p><form method=\"post\"><button>Start the swarm</button></form><p>";
const WORKERS: usize = 4;
const HISTORY_TIME: Duration = Duration::from_millis(200);

/// `swarm` is notified when the visitor asks for one.
pub fn pages(swarm: Arc<Notify>) -> Router {
    let workers = Arc::new(Semaphore::new(WORKERS));
    let history = async move |Path(number): Path<u32>| {
        let asked = Instant::now();
        let _worker = workers.acquire().await;
        tokio::time::sleep(HISTORY_TIME).await;
        let (time, next) = (asked.elapsed().as_millis(), number.wrapping_add(1));
        page("History", &format!("A costly page, made in {time} ms. <a href=\"{next}\">Older</a>"))
    };
    let start_swarm = async move || {
        swarm.notify_one();
        Redirect::to("/history/1")
    };
    let Html(drafts) = page("Drafts", "This page's own meta tag keeps crawlers out.");
    let noindex = "<meta name=\"robots\" content=\"noindex\">\n<title>";
    let add = |routes: Router, (path, title, text)| routes.route(path, get(page(title, text)));
    (PAGES.into_iter().fold(Router::new(), add))
        .route("/drafts", get(Html(drafts.replacen("<title>", noindex, 1))))
        .route("/history/{number}", get(history))
        .route("/swarm", get(page("A swarm", SWARM)).post(start_swarm))
        .route("/style.css", get(([(header::CONTENT_TYPE, "text/css")], include_str!("style.css"))))
        .route("/ranges.txt", get(super::traffic::VERIFIED))
        .route("/robots.txt", get(include_str!("robots.txt")))
        .fallback((StatusCode::NOT_FOUND, page("Not found", "The demo site has no such page.")))
}

pub fn mirror() -> Router {
    let page = page("Prerendered", "This comes from a second upstream, for link previews.");
    Router::new().fallback(page)
}

fn page(title: &str, text: &str) -> Html<String> {
    Html(include_str!("page.html").replace("{title}", title).replace("{text}", text))
}

/// Serves on a free loopback port, and returns the URL.
pub fn start(routes: Router) -> io::Result<String> {
    let runtime = crate::cli::runtime()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));
    Ok(url)
}
