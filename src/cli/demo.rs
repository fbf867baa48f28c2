//! `crawlgate demo`

use std::convert::Infallible;
use std::io::{self, Write};
use std::process::ExitCode;

use axum::body::Body;
use clap::Args;
use http::{HeaderValue, Request, Response, StatusCode, header};

use super::Outcome;
use crate::config::settings::Listen;
use crate::config::{Recipe, Root};
use crate::gate::Gate;
use crate::server;

const CONFIG: &str = include_str!("demo/crawlgate.toml");
const ROBOTS: &str = include_str!("demo/robots.txt");
const PAGE: &str = include_str!("demo/page.html");
const TOUR: &str = include_str!("demo/tour.txt");

#[derive(Args)]
pub struct Options {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: Listen,
}

pub fn run(options: Options) -> Outcome {
    let _log = super::serve::start_log();
    let recipe = Recipe {
        root: Root::Text(CONFIG.to_owned()),
        listen: Some(options.listen),
        ..Recipe::default()
    };
    let site = tower::service_fn(|request| async move { Ok::<_, Infallible>(page(&request)) });
    server::run(&Gate::start(recipe)?, site, |address| {
        let tour = TOUR.replace("{url}", &format!("http://{address}"));
        let _ = writeln!(io::stdout(), "{tour}\nlistening on {address}");
    })?;
    Ok(ExitCode::SUCCESS)
}

fn page(request: &Request<Body>) -> Response<Body> {
    let html = |title: &str, text: &str| {
        ("text/html; charset=utf-8", PAGE.replace("{title}", title).replace("{text}", text))
    };
    let mut status = StatusCode::OK;
    let (content_type, body) = match request.uri().path() {
        "/robots.txt" => ("text/plain", ROBOTS.to_owned()),
        "/" => html(
            "The demo site",
            "You got through. People always do; the terminal shows requests that do not.",
        ),
        "/articles" => {
            html("Articles", "Crawlers may read this, at the pace that robots.txt sets.")
        }
        "/private/notes" => {
            html("Private notes", "robots.txt disallows this page, so no crawler gets it.")
        }
        "/search" => html("Search", "An expensive page. Scripts get five requests a minute."),
        "/contact" => html(
            "Contact",
            "Write to <a href=\"mailto:editor@example.com\">editor@example.com</a>.",
        ),
        _ => {
            status = StatusCode::NOT_FOUND;
            html("Not found", "The demo site has no such page.")
        }
    };
    let mut response = Response::new(Body::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}
