//! An axum app behind the gate: `cargo run --example axum_app`, then
//!
//!     curl -A GPTBot/1.2 http://127.0.0.1:3000/private/notes

use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;
use crawlgate::{Gate, Verdict};

async fn home(verdict: Verdict) -> String {
    format!("Hello, {} ({})\n", verdict.crawler().unwrap_or("visitor"), verdict.class())
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let router = Router::new()
        .route("/", get(home))
        .route("/private/notes", get(async || "For people only\n"))
        .route("/robots.txt", get(async || "User-agent: *\nDisallow: /private/\n"));

    let gate = Gate::default();
    let app = gate.wrap(router);

    let listener = tokio::net::TcpListener::bind("127.0.0.1:3000").await?;
    println!("listening on http://{}", listener.local_addr()?);
    // Without the connect info, the gate cannot see clients' addresses.
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await?;
    Ok(())
}
