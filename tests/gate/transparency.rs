//! The known traps of a proxy, one by one.

use std::convert::Infallible;
use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::Request;
use axum::{Router, routing};
use bytes::Bytes;
use http::{HeaderMap, StatusCode};
use http_body::Frame;
use http_body_util::{BodyExt, StreamBody};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener, UnixStream};

use crate::support::*;

async fn echoing() -> Sidecar {
    Sidecar::before(serve(site(PRIVATE)).await, "")
}

async fn closing(gate: SocketAddr, line: &str, rest: &str) -> String {
    raw(gate, &format!("{line} HTTP/1.1\r\nHost: site.example\r\nConnection: close\r\n{rest}"))
        .await
}

#[tokio::test]
async fn hop_by_hop_headers_go_both_ways_but_cannot_take_ours_or_the_host() {
    let gate = echoing().await;
    let hops = "Connection: x-one, host\r\nConnection: X-Two, crawlgate-class, x-forwarded-for\r\nX-One: 1\r\nX-Two: 2\r\nKeep-Alive: 5\r\n\r\n";
    let answer = closing(gate.address, "GET /", hops).await;
    assert_has(
        &answer,
        &["host: site.example", "crawlgate-class: tool", "x-forwarded-for: 127.0.0.1"],
    );
    assert!(!["x-one", "x-two", "keep-alive"].iter().any(|name| answer.contains(name)), "{answer}");

    let origin = scripted(&["HTTP/1.0 200 OK\r\nConnection: x-hop\r\nX-Hop: 1\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2\r\n\r\nold"]).await;
    let reply = get(CHROME, "/").via(Sidecar::before(origin.0, "").address).await;
    assert_eq!(
        (
            reply.text.as_str(),
            reply.header("x-hop"),
            reply.headers.get_all("set-cookie").iter().count()
        ),
        ("old", "", 2)
    );
}

#[tokio::test]
async fn untrusted_forwarding_headers_are_never_passed_on() {
    let gate = Sidecar::serve(Folder::with(&[(
        "crawlgate.toml",
        &format!("upstream = 'http://{}'", serve(site("")).await),
    )]));
    let names = [
        "x-forwarded-for",
        "x-forwarded-host",
        "x-forwarded-proto",
        "x-forwarded-port",
        "x-real-ip",
        "forwarded",
        "x_forwarded_for",
        "cf-connecting-ip",
    ];
    let text = names
        .iter()
        .fold(get(CURL, "/"), |ask, name| ask.with(name, "forged"))
        .via(gate.address)
        .await
        .text;
    assert!(!text.contains("forged"), "{text}");
    assert_has(
        &text,
        &[
            "x-forwarded-for: 127.0.0.1\n",
            "x-forwarded-proto: http\n",
            "x-forwarded-host: site.example\n",
        ],
    );
}

#[tokio::test]
async fn old_and_odd_requests_arrive_whole() {
    let gate = echoing().await;
    assert_has(
        &raw(gate.address, "GET /old HTTP/1.0\r\n\r\n").await,
        &["HTTP/1.0 200", "GET /old HTTP/1.1"],
    );
    assert_has(
        &closing(gate.address, "GET /", "Transfer-Encoding: chunked\r\n\r\n4\r\nbody\r\n0\r\n\r\n")
            .await,
        &["\n\nbody"],
    );
    assert_has(&closing(gate.address, "OPTIONS *", "\r\n").await, &["OPTIONS * HTTP/1.1"]);
    let elsewhere = Seen::default();
    let other = serve(elsewhere.watch(site(""))).await;
    assert_has(
        &closing(gate.address, &format!("GET //{other}/x"), "\r\n").await,
        &[&format!("GET //{other}/x ")],
    );
    // The target's host is the one judged, so the site must not also get the header's.
    let absolute = closing(gate.address, &format!("GET http://{other}/x"), "\r\n").await;
    assert_has(&absolute, &["GET /x ", &format!("\nhost: {other}")]);
    assert!(!absolute.contains("site.example"), "{absolute}");
    assert_has(&closing(gate.address, &format!("CONNECT {other}"), "\r\n").await, &["405"]);
    assert!(elsewhere.all().is_empty());
}

#[tokio::test]
async fn http2_becomes_proper_http1() {
    let gate = echoing().await;
    let stream = TokioIo::new(TcpStream::connect(gate.address).await.unwrap());
    let (mut sender, connection) =
        hyper::client::conn::http2::handshake(TokioExecutor::new(), stream).await.unwrap();
    tokio::spawn(connection);
    let request = Request::post("http://h2.example/a?b")
        .header("host", "other.example")
        .header("host", "third.example")
        .header("cookie", "a=1")
        .header("cookie", "b=2")
        .body(Body::from("sent"));
    let reply =
        Reply::read(sender.send_request(request.unwrap()).await.unwrap().map(Body::new)).await;
    assert_has(
        &reply.text,
        &["POST /a?b HTTP/1.1\n", "\nhost: h2.example\n", "cookie: a=1; b=2\n", "\n\nsent"],
    );
    assert!(!reply.text.contains("other.example") && !reply.text.contains("third.example"));
}

#[tokio::test]
async fn trailers_pass_both_ways() {
    let mirror = async |request: Request| {
        let trailers = request.into_body().collect().await.unwrap().trailers().cloned().unwrap();
        assert!(!trailers.contains_key("x-real-ip"));
        let frames =
            [Frame::data(Bytes::from("data")), Frame::trailers(trailers)].map(Ok::<_, Infallible>);
        ([("trailer", "x-sum")], Body::new(StreamBody::new(futures_util::stream::iter(frames))))
    };
    let gate = Sidecar::before(serve(Router::new().route("/", routing::post(mirror))).await, "");
    let rest = "TE: trailers\r\nTrailer: x-sum, x-real-ip\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nx-sum: 42\r\nx-real-ip: 1.1.1.1\r\n\r\n";
    assert_has(&closing(gate.address, "POST /", rest).await, &["data\r\n0\r\nx-sum: 42\r\n"]);
}

#[tokio::test]
async fn continue_is_sent_only_when_the_gate_and_the_site_want_the_body() {
    let origin = site("").route("/full", routing::post(StatusCode::PAYLOAD_TOO_LARGE));
    let gate = Sidecar::before(serve(origin).await, "block.agents = ['Titan']");
    for (path, agent, first) in [("/", "Titan", "403"), ("/full", CURL, "413"), ("/", CURL, "100")]
    {
        let mut stream = TcpStream::connect(gate.address).await.unwrap();
        let head = format!(
            "POST {path} HTTP/1.1\r\nHost: a\r\nUser-Agent: {agent}\r\nExpect: 100-continue\r\nContent-Length: 4\r\nConnection: close\r\n\r\n"
        );
        stream.write_all(head.as_bytes()).await.unwrap();
        assert!(
            read_head(&mut stream).await.starts_with(&format!("HTTP/1.1 {first}")),
            "{path} {agent}"
        );
        if first == "100" {
            stream.write_all(b"body").await.unwrap();
            let mut rest = String::new();
            stream.read_to_string(&mut rest).await.unwrap();
            assert_has(&rest, &["200 OK", "\n\nbody"]);
        }
    }
}

#[tokio::test]
async fn only_websockets_are_tunnelled_and_only_after_a_101() {
    let upgrade = async |mut request: Request| {
        let protocol = request.headers().get("upgrade").cloned().unwrap_or("h2c".parse().unwrap());
        let upgraded = hyper::upgrade::on(&mut request);
        tokio::spawn(async move {
            let (mut from, mut to) = tokio::io::split(TokioIo::new(upgraded.await.ok()?));
            tokio::io::copy(&mut from, &mut to).await.ok()
        });
        (
            StatusCode::SWITCHING_PROTOCOLS,
            HeaderMap::from_iter([(http::header::UPGRADE, protocol)]),
            [("connection", "upgrade")],
        )
    };
    let origin = serve(site(PRIVATE).route("/ws", routing::get(upgrade))).await;
    let gate = Sidecar::before(origin, "limits.idle_time = '100ms'");
    let offer =
        |path, protocol| get(CHROME, path).with("connection", "Upgrade").with("upgrade", protocol);
    let response = offer("/ws", "WebSocket").stream_via(gate.address).await;
    assert_eq!(response.status(), 101);
    let mut tunnel = TokioIo::new(hyper::upgrade::on(response).await.unwrap());
    // The tunnel outlasts later connections that are closed for being idle.
    for _ in 0..3 {
        assert_has(
            &ends(raw(gate.address, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")).await,
            &["200 OK"],
        );
    }
    tunnel.write_u32(7).await.unwrap();
    assert_eq!(tunnel.read_u32().await.unwrap(), 7);

    assert_eq!(offer("/ws", "h2c").via(gate.address).await.status, 502);
    let patient = Sidecar::before(origin, "");
    let mut client = Client::connect(patient.address).await;
    assert_eq!(client.send(offer("/plain", "websocket")).await.status, 200);
    assert_eq!(client.send(get("AcmeBot", "/private/a")).await.status, 403);
}

#[tokio::test]
async fn events_stream_at_once_and_may_pause() {
    let (listener, upstream) = listen().await;
    let limits = "[limits]\nupstream_time = '1500ms'\nbody_time = '1500ms'\nidle_time = '1500ms'";
    let gate = Sidecar::before(upstream, limits);
    let ask = || get(CHROME, "/").method("DELETE");
    let response = tokio::spawn(ask().stream_via(gate.address));
    let mut origin = ends(listener.accept()).await.unwrap().0;
    read_head(&mut origin).await;
    origin.write_all(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n\r\n").await.unwrap();
    let mut body = response.await.unwrap().into_body();
    for (timeouts, expected) in [(0, "data: 0\n\n"), (2, "data: 1\n\n")] {
        // The stream pauses while requests that the site never accepts run out of time.
        for _ in 0..timeouts {
            assert_eq!(ask().via(gate.address).await.status, 504);
        }
        origin.write_all(expected.as_bytes()).await.unwrap();
        assert_eq!(body.frame().await.unwrap().unwrap().into_data().unwrap(), expected);
    }
}

#[tokio::test]
async fn unix_sockets_work_on_both_sides() {
    let folder = Folder::with(&[(
        "crawlgate.toml",
        "listen = 'unix:gate.sock'\nupstream = 'unix:app.sock'\ntrusted_proxies = ['unix']",
    )]);
    tokio::spawn(
        axum::serve(UnixListener::bind(folder.path("app.sock")).unwrap(), site(PRIVATE))
            .into_future(),
    );
    drop(std::os::unix::net::UnixListener::bind(folder.path("gate.sock")).unwrap());
    let _gate = folder.spawn("gate", &mut folder.command(BINARY, &["serve", "--offline"]));
    eventually("it replaces the stale socket", async || {
        folder.read("gate.out").contains("listening on unix:")
    })
    .await;
    let mut client =
        Client::over(UnixStream::connect(folder.path("gate.sock")).await.unwrap()).await;
    assert_has(
        &client.send(get(CURL, "/").from("192.0.2.1")).await.text,
        &["x-real-ip: 192.0.2.1"],
    );
    assert_eq!(client.send(get(GPTBOT, "/private/")).await.status, 403);
}

#[tokio::test]
async fn the_proxy_protocol_is_read_from_trusted_peers_only() {
    let upstream = serve(site("")).await;
    let request = "GET / HTTP/1.0\r\nX-Forwarded-For: 198.51.100.1\r\n\r\n";
    let v1 = format!("PROXY TCP4 192.0.2.7 192.0.2.1 4000 80\r\n{request}");
    let v2 = format!(
        "\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x0b\x01\x02\x03\x0b\0\0\x01\x10\0\0\x50{request}"
    );
    let gate = Sidecar::before(upstream, "proxy_protocol = true");
    assert_has(&raw(gate.address, &v1).await, &["x-forwarded-for: 192.0.2.7\n"]);
    assert_has(&raw(gate.address, &v2).await, &["x-forwarded-for: 11.1.2.3\n"]);
    assert_eq!(raw(gate.address, request).await, "");

    let config = format!(
        "upstream = 'http://{upstream}'\nproxy_protocol = true\ntrusted_proxies = ['10.0.0.1']"
    );
    let wary = Sidecar::serve(Folder::with(&[("crawlgate.toml", &config)]));
    assert_has(&raw(wary.address, &v1).await, &["400"]);
}
