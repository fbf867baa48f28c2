//! The site behind the demo's gate.

use std::io;

use axum::Router;
use axum::response::Html;
use axum::routing::get;
use http::StatusCode;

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

pub fn pages() -> Router {
    let noindex = "<meta name=\"robots\" content=\"noindex\">\n";
    let routes = PAGES.iter().fold(Router::new(), |routes, (path, title, text)| {
        routes.route(path, get(page("", title, text)))
    });
    routes
        .route(
            "/drafts",
            get(page(noindex, "Drafts", "This page's own meta tag keeps crawlers out.")),
        )
        .route("/ranges.txt", get(super::traffic::VERIFIED))
        .route("/robots.txt", get(include_str!("robots.txt")))
        .fallback((StatusCode::NOT_FOUND, page("", "Not found", "The demo site has no such page.")))
}

pub fn mirror() -> Router {
    Router::new().fallback(page(
        "",
        "Prerendered",
        "This comes from a second upstream, for link previews.",
    ))
}

fn page(head: &str, title: &str, text: &str) -> Html<String> {
    Html(
        include_str!("page.html")
            .replace("{head}", head)
            .replace("{title}", title)
            .replace("{text}", text),
    )
}

/// Serves on a free loopback port, and returns the URL.
pub fn start(routes: Router) -> io::Result<String> {
    let runtime = crate::cli::runtime()?;
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))?;
    let url = format!("http://{}", listener.local_addr()?);
    std::thread::spawn(move || runtime.block_on(axum::serve(listener, routes).into_future()));
    Ok(url)
}
