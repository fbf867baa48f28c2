//! What the gate adds to a hello-world axum server, on loopback: `cargo bench --bench layer`.
//! Needs Linux and two cores.

#[path = "proxy/connection.rs"]
#[expect(dead_code, reason = "there is no TLS here")]
mod connection;
#[path = "proxy/load.rs"]
#[expect(dead_code, reason = "there is no origin here")]
mod load;
#[path = "proxy/race.rs"]
mod race;
#[path = "support/robots.rs"]
mod robots;
#[path = "../tests/support/mod.rs"]
mod support;
#[path = "proxy/traffic.rs"]
mod traffic;

use std::net::SocketAddr;

use axum::Router;
use axum::routing::get;

const VARIANTS: [&str; 4] =
    ["plain axum", "with gate.layer()", "with gate.wrap()", "with a fixed verdict and no checks"];

/// This program again, as one of the servers.
async fn serve(variant: &str, address: &str) {
    let hello = Router::new().route("/", get(async || "Hello, world!"));
    let gate = crawlgate::Gate::builder()
        .offline()
        .toml("trusted_proxies = ['127.0.0.1']")
        .robots_txt(robots::with_rules(300));
    let gate = gate.build().unwrap();
    let _keeps_statistics = gate.dashboard();
    let any_request = http::Request::new(()).into_parts().0;
    let app = match VARIANTS.iter().position(|known| *known == variant).unwrap() {
        0 => hello,
        1 => hello.layer(gate.layer().unwrap()),
        2 => gate.wrap(hello),
        _ => hello.layer(axum::Extension(gate.decide(&any_request).await)),
    };
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await.unwrap();
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    if let [_, flag, variant, address] = &std::env::args().collect::<Vec<_>>()[..]
        && flag == "--serve"
    {
        return serve(variant, address).await;
    }
    let program = std::env::current_exe().unwrap().display().to_string();
    let servers = VARIANTS.map(|name| {
        let address = support::free_address();
        race::Contestant::start(
            name,
            support::Folder::with(&[]),
            &[&program, "--serve", name, &address.to_string()],
            address,
        )
    });
    support::take_the_other_core();
    let browsers = traffic::workload(
        traffic::BROWSER,
        "/",
        "Sec-Fetch-Dest: document\r\nSec-Fetch-Mode: navigate\r\n",
        "200",
    );
    let race = race::race_alike("A hello-world axum server", &servers, &browsers);
    tokio::task::LocalSet::new().run_until(race).await;
}
