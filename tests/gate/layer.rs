//! Mounting the gate in an axum app.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::{Html, IntoResponse, Response};
use axum::{Extension, Router, routing};
use crawlgate::{Gate, Mode, Verdict};
use tower::ServiceExt;

use crate::support::*;

const ROBOTS: &str = "User-agent: *\nDisallow: /api/\nDisallow: /app/\nDisallow: /admin\n";

async fn auth(request: Request, next: Next) -> Response {
    match request.headers().contains_key("cookie") {
        true => next.run(request).await,
        false => StatusCode::UNAUTHORIZED.into_response(),
    }
}

fn app() -> Router {
    let who = async |verdict: Verdict| format!("{} {:?}", verdict.class(), verdict.crawler());
    let action = async |Extension(verdict): Extension<Verdict>| verdict.action().to_string();
    Router::new()
        .route("/", routing::get(who))
        .route("/admin", routing::get(action).layer(middleware::from_fn(auth)))
        .nest("/api", Router::new().route("/items", routing::get(action)))
        .fallback(async || Html("<!doctype html><html>single page</html>"))
}

fn with_robots() -> crawlgate::Builder {
    Gate::builder().offline().robots_txt(ROBOTS)
}

#[tokio::test]
async fn both_ways_of_mounting_cover_every_kind_of_route() {
    let layered = app().layer(with_robots().build().unwrap().layer().unwrap());
    let wrapped = gate("").wrap(app().route("/robots.txt", routing::get(async || ROBOTS)));
    for app in [layered, wrapped] {
        assert_eq!(get(GPTBOT, "/").to(&app).await.text, "ai Some(\"GPTBot\")");
        assert_eq!(get(GPTBOT, "/robots.txt").to(&app).await.text, ROBOTS);
        for (path, for_people) in [("/api/items", 200), ("/admin", 401), ("/app/deep/link", 200)] {
            assert_eq!(get(GPTBOT, path).to(&app).await.status, 403, "{path}");
            assert_eq!(get(CHROME, path).to(&app).await.status, for_people, "{path}");
        }
        assert_eq!(get(CHROME, "/admin").with("cookie", "s=1").to(&app).await.text, "allow");
    }
}

#[tokio::test]
async fn a_layer_inside_nest_judges_the_whole_path() {
    let layer = with_robots().build().unwrap().layer().unwrap();
    let app =
        Router::new().nest("/api", Router::new().route("/items", routing::get(echo)).layer(layer));
    assert_eq!(get(GPTBOT, "/api/items").to(&app).await.status, 403);
}

#[tokio::test]
async fn routes_share_one_budget() {
    let gate = with_robots().toml("[[rule]]\nname = 'all'\nlimit = '1/h'").build().unwrap();
    let app = app().layer(gate.layer().unwrap());
    assert_eq!(get(CURL, "/").to(&app).await.status, 200);
    assert_eq!(get(CURL, "/api/items").to(&app).await.status, 429);
}

#[test]
fn a_layer_without_robots_txt_names_the_fix() {
    assert_has(
        &Gate::default().layer().unwrap_err().to_string(),
        &["gate.wrap(router)", "[robots] file"],
    );
}

#[tokio::test]
async fn a_single_page_fallback_or_a_login_in_place_of_robots_txt_refuses_nobody() {
    assert_eq!(get(GPTBOT, "/app/x").to(&gate("").wrap(app())).await.status, 200);
    let app = gate("").wrap(site(ROBOTS).layer(middleware::from_fn(auth)));
    assert_eq!(get(GPTBOT, "/app/x").with("cookie", "s=1").to(&app).await.status, 200);
}

#[tokio::test]
async fn without_connect_info_nobody_shares_a_built_in_bucket() {
    let app = gated("[[rule]]\nname = 'flood'\nlimit = '1/h'\nburst = 1", "");
    for _ in 0..3 {
        assert_eq!(app.clone().oneshot(get(CHROME, "/").request).await.unwrap().status(), 200);
    }
}

#[tokio::test]
async fn observe_mode_decides_but_changes_nothing() {
    let app = app().layer(with_robots().mode(Mode::Observe).build().unwrap().layer().unwrap());
    let reply = get(GPTBOT, "/api/items").to(&app).await;
    assert_eq!((reply.status, reply.text.as_str()), (200, "block"));
}

#[tokio::test]
async fn without_connect_info_limits_per_address_are_skipped() {
    let app = gated("rule = [{ name = 'slow', limit = '1/h' }]", "");
    for _ in 0..3 {
        assert_eq!(app.clone().oneshot(get(CHROME, "/").request).await.unwrap().status(), 200);
    }
    assert_eq!(get(CHROME, "/").to(&app).await.status, 200);
    assert_eq!(get(CHROME, "/").to(&app).await.status, 429);
}

#[tokio::test]
async fn a_handler_can_be_tested_without_a_gate() {
    let verdict = Verdict::allowing(crawlgate::Class::Seo)
        .with_crawler("AcmeBot", crawlgate::Identity::Verified);
    assert_eq!(
        get(CURL, "/").to(&app().layer(Extension(verdict))).await.text,
        "seo Some(\"AcmeBot\")"
    );
}
