//! A gate that outlives a runtime, as one shared between `#[tokio::test]`s does.

use axum::Router;
use futures_util::FutureExt;
use tokio::net::UdpSocket;
use tokio::runtime::{Builder, Runtime};

use crate::support::*;

fn runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// Starts a request, and drops the runtime before any task that it spawned has run.
fn abandon(request: Ask, app: &Router) {
    runtime().block_on(async { request.to(app).now_or_never() });
}

#[test]
fn a_lost_robots_fetch_is_retried() {
    let app = gated("", PRIVATE);
    abandon(get(GPTBOT, "/"), &app);
    assert_eq!(runtime().block_on(get(GPTBOT, "/private/").to(&app)).status, 403);
}

#[test]
fn a_lost_list_fetch_is_retried() {
    let lasting = runtime();
    let server = lasting.block_on(serve(Router::new().fallback(async || "192.0.2.66")));
    let app = gated(&format!("block.ip_files = ['http://{server}/']"), "");
    abandon(get(CHROME, "/"), &app);
    lasting.block_on(eventually("the list applies", async || {
        get(CHROME, "/").from("192.0.2.66").to(&app).await.status == 403
    }));
}

#[test]
fn a_lost_dns_lookup_is_retried() {
    let socket = std::net::UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_nonblocking(true).unwrap();
    let server = || UdpSocket::from_std(socket.try_clone().unwrap()).unwrap();
    let app = gated(&format!("verify.dns = ['{}']", socket.local_addr().unwrap()), "");
    let claim = || get("YandexBot/3.0", "/").from("192.0.2.5").to(&app);
    let mut packet = [0; 512];
    runtime().block_on(async {
        let server = server();
        tokio::join!(claim(), ends(server.recv(&mut packet))).1.unwrap();
    });
    runtime().block_on(async {
        let server = server();
        tokio::spawn(async move {
            while let Ok((length, client)) = server.recv_from(&mut packet).await {
                // The query, flagged as an answer: no such name.
                packet[2..4].copy_from_slice(&[0x81, 0x83]);
                server.send_to(&packet[..length], client).await.unwrap();
            }
        });
        eventually("the claim is disproved", async || claim().await.status == 403).await;
    });
}
