//! A gate that is out of connections or descriptors.

use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::support::*;

/// A gate with 256 descriptors, which is room for 147 clients.
fn limited(upstream: SocketAddr, config: &str) -> Sidecar {
    let config = format!("threads = 2\nlimits.idle_time = '1h'\n{config}");
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(upstream, &config))]);
    let script = format!("ulimit -n 256; exec {BINARY} serve --offline --listen 127.0.0.1:0");
    let command = folder.command("sh", &["-c", &script]);
    Sidecar::start(folder, command)
}

/// Such a gate before a slow page.
pub async fn short_of_descriptors() -> Sidecar {
    let slow =
        Router::new().fallback(async || tokio::time::sleep(Duration::from_millis(300)).await);
    limited(serve(slow).await, "shield.mode = 'off'")
}

async fn sent(gate: &Sidecar, request: &str) -> TcpStream {
    let mut stream = TcpStream::connect(gate.address).await.unwrap();
    stream.write_all(request.as_bytes()).await.unwrap();
    stream
}

async fn serves_a_newcomer(gate: &Sidecar) {
    let ask = || raw(gate.address, "GET /new HTTP/1.0\r\n\r\n");
    let is_served = async || ask().await.contains("200 OK");
    // Less than the shield lets a request wait.
    let served = tokio::time::timeout(Duration::from_secs(45), eventually("served", is_served));
    served.await.expect("it waits in the backlog");
}

#[tokio::test]
async fn an_idle_connection_costs_one_descriptor() {
    let (gate, mut idle) = (limited(serve(site("")).await, "shield.mode = 'off'"), Vec::new());
    gate.logs("256 open files allows 147 of the 16384 [limits] connections").await;
    for _ in 0..110 {
        idle.push(Client::connect(gate.address).await);
        assert_eq!(ends(idle.last_mut().unwrap().send(get(CHROME, "/"))).await.status, 200);
    }
    for client in &mut idle {
        assert_eq!(ends(client.send(get(CHROME, "/"))).await.status, 200);
    }
}

#[tokio::test]
async fn connections_that_are_never_idle_take_turns() {
    const ASK: &str = "HEAD / HTTP/1.1\r\nHost: a\r\n\r\n";
    let (gate, mut swarm) = (limited(serve(site("")).await, "shield.mode = 'off'"), JoinSet::new());
    for _ in 0..200 {
        let mut stream = sent(&gate, ASK).await;
        swarm.spawn(async move {
            while !read_head(&mut stream).await.is_empty() {
                tokio::time::sleep(Duration::from_millis(500)).await;
                let _ = stream.write_all(ASK.as_bytes()).await;
            }
        });
    }
    serves_a_newcomer(&gate).await;
}

#[tokio::test]
async fn the_shields_queue_leaves_room_for_newcomers() {
    let origin = serve(site("").fallback(std::future::pending::<()>)).await;
    let config = "shield.concurrency = 1\n[[rule]]\nname = 'new'\npaths = ['/new']\naction = 'serve'\ntext = 'hi'";
    let (gate, mut swarm) = (limited(origin, config), Vec::new());
    for n in 0..200 {
        let ask = format!("GET /{n} HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 11.0.{n}.1\r\n\r\n");
        swarm.push(sent(&gate, &ask).await);
    }
    serves_a_newcomer(&gate).await;
}

#[tokio::test]
async fn silent_websockets_and_event_streams_leave_room_and_are_never_closed() {
    const UPGRADE: &str = "Connection: upgrade\r\nUpgrade: websocket\r\n";
    for (offer, status, fields) in
        [(UPGRADE, 101, UPGRADE), ("", 200, "Content-Type: text/event-stream\r\n")]
    {
        let ((listener, upstream), (speak, told)) =
            (listen().await, tokio::sync::watch::channel(()));
        tokio::spawn(async move {
            while let Ok((mut stream, _)) = listener.accept().await {
                let mut told = told.clone();
                tokio::spawn(async move {
                    if !read_head(&mut stream).await.starts_with("GET /held") {
                        return stream.write_all(b"HTTP/1.0 200 OK\r\n\r\n").await;
                    }
                    stream
                        .write_all(format!("HTTP/1.1 {status} Yes\r\n{fields}\r\n").as_bytes())
                        .await?;
                    let _ = told.changed().await;
                    stream.write_all(b"news").await
                });
            }
        });
        let (gate, mut held) = (limited(upstream, "shield.mode = 'off'"), Vec::new());
        let open = async |client: &str| {
            let ask = format!("GET /held HTTP/1.1\r\nHost: a\r\n{client}{offer}\r\n");
            let mut stream = sent(&gate, &ask).await;
            (!ends(read_head(&mut stream)).await.starts_with("HTTP/1.1 503")).then_some(stream)
        };
        let [one, other] = [1, 2].map(|n| format!("X-Forwarded-For: 11.0.0.{n}\r\n"));
        // An address gets half of what is left. A proxy that names nobody gets all of it.
        for (client, total) in [(&*one, 28), (&other, 42), ("", 56)] {
            while let Some(stream) = open(client).await {
                held.push(stream);
            }
            assert_eq!(held.len(), total);
        }
        serves_a_newcomer(&gate).await;
        speak.send(()).unwrap();
        for mut stream in held {
            while ends(stream.read_u8()).await.unwrap() != b'n' {}
        }
        eventually("the room is given back", async || open(&one).await.is_some()).await;
    }
}

#[tokio::test]
async fn requests_wait_for_descriptors() {
    let gate = short_of_descriptors().await;
    let ask = async |_| get(CHROME, "/").method("POST").via(gate.address).await.status;
    assert_eq!(ends(join_all((0..140).map(ask))).await, [200; 140]);
}

#[tokio::test]
async fn a_full_gate_is_alive_but_not_ready() {
    let seen = Seen::default();
    let (release, released) = tokio::sync::watch::channel(());
    let held = async move || _ = released.clone().changed().await;
    let origin = serve(seen.watch(Router::new().fallback(held))).await;
    let config = "admin.listen = '127.0.0.1:0'\n[limits]\nconnections = 4\nupstream_time = '1h'\n[shield]\nmode = 'off'";
    let gate = Sidecar::before(origin, config);
    for _ in 0..8 {
        tokio::spawn(get(CHROME, "/").method("POST").via(gate.address));
    }
    eventually("the site is busy", async || seen.all().len() >= 3).await;
    gate.logs("cannot accept").await;
    let admin = announced(&gate.folder, "dashboard on ").unwrap();
    let status = async |path| ends(get(CURL, path).via(admin)).await.status;
    eventually("it is not ready", async || status("/readyz").await == 503).await;
    assert_eq!(status("/healthz").await, 200);
    drop(release);
    eventually("it is ready again", async || status("/readyz").await == 200).await;
}
