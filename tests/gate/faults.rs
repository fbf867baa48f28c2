//! Slow, dead and malformed peers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use axum::body::Body;
use axum::{Router, routing};
use http_body_util::BodyExt;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Notify;

use crate::support::*;

const OK: &str = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

async fn sent(gate: &Sidecar, text: &str) -> TcpStream {
    let mut stream = TcpStream::connect(gate.address).await.unwrap();
    stream.write_all(text.as_bytes()).await.unwrap();
    stream
}

async fn gets_closed(mut stream: TcpStream) -> bool {
    tokio::time::timeout(Duration::from_secs(20), stream.read_to_end(&mut Vec::new())).await.is_ok()
}

#[tokio::test]
async fn ambiguous_framing_is_refused_and_never_forwarded() {
    let seen = Seen::default();
    let gate = Sidecar::before(serve(seen.watch(site(""))).await, "limits.header_bytes = 4096");
    let large = format!("X-Large: {}", "a".repeat(5000));
    for (headers, status) in [
        ("Content-Length: 4\r\nTransfer-Encoding: chunked", "400"),
        ("Transfer-Encoding: chunked\r\ncontent-LENGTH: 4", "400"),
        ("Content-Length: 4\r\nContent-Length: 5", "400"),
        ("Content-Length: +5", "400"),
        ("Transfer-Encoding: gzip, chunked", "400"),
        ("Transfer-Encoding: chunked\r\nTransfer-Encoding: chunked", "400"),
        ("Transfer-Encoding : chunked", "400"),
        ("X-A: 1\r\n folded", "400"),
        ("Host: other.example", "400"),
        (&large, "431"),
    ] {
        let answer = raw(gate.address, &format!("POST / HTTP/1.1\r\nHost: a\r\n{headers}\r\n\r\n0\r\n\r\nGET /smuggled HTTP/1.1\r\nHost: a\r\n\r\n")).await;
        assert!(answer.starts_with(&format!("HTTP/1.1 {status}")), "{headers}: {answer}");
    }
    for request in [
        "GET / HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a@b\r\n\r\n",
        "GET x HTTP/1.1\r\nHost: a\r\n\r\n",
    ] {
        assert_has(&raw(gate.address, request).await, &["400"]);
    }
    assert!(seen.all().is_empty());
    assert_has(
        &raw(
            gate.address,
            "POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
        )
        .await,
        &["400"],
    );
}

#[tokio::test]
async fn a_length_beside_chunks_is_refused_wherever_it_stands_in_a_pipeline() {
    let seen = Seen::default();
    let gate = Sidecar::before(serve(seen.watch(site(""))).await, "");
    let chunked = "Host: a\r\nTransfer-Encoding: chunked\r\n";
    let both = format!("POST /both HTTP/1.1\r\n{chunked}Content-Length: 5\r\n\r\n0\r\n\r\n");
    let sound = format!("POST / HTTP/1.1\r\n{chunked}\r\n0\r\n\r\n");
    // Bodies that look like heads are neither refused nor mistaken for the next head.
    let long = sound.repeat(3000);
    for before in [
        "DELETE / HTTP/1.1\r\nHost: a\r\n\r\n".to_owned(),
        "\r\nDELETE / HTTP/1.1\nHost: a\n\n".to_owned(),
        format!("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n{long}", long.len()),
        format!(
            "PUT / HTTP/1.1\r\n{chunked}\r\n{:X};a=b\r\n{both}\r\n0\r\nX: y\r\n\r\n",
            both.len()
        ),
    ] {
        let text = format!("{before}{before}{sound}{before}{both}");
        for late in [0, 10, 40, both.len()] {
            // The end of the last request comes in a read of its own.
            let (start, end) = text.split_at(text.len() - late);
            let mut client = sent(&gate, start).await;
            for _ in 0..4 {
                let head = ends(read_head(&mut client)).await;
                assert_has(&head, &["200 OK"]);
                let length = head.split("content-length: ").nth(1).unwrap().lines().next();
                client.read_exact(&mut vec![0; length.unwrap().parse().unwrap()]).await.unwrap();
            }
            client.write_all(end.as_bytes()).await.unwrap();
            assert_has(&ends(read_head(&mut client)).await, &["400 Bad Request"]);
        }
    }
    assert!(!seen.all().contains(&"/both".to_owned()));
}

#[tokio::test]
async fn a_dead_origin_gives_502_and_a_slow_one_504_but_a_slow_upload_neither() {
    assert_eq!(get(CHROME, "/").via(Sidecar::before(free_address(), "").address).await.status, 502);
    let origin = site("").route("/hang", routing::any(std::future::pending::<()>));
    let seen = Seen::default();
    let gate = Sidecar::before(serve(seen.watch(origin)).await, "limits.upstream_time = '1500ms'");
    let mut upload = sent(&gate, "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 2\r\n\r\na").await;
    eventually("the upload has begun", async || seen.all().contains(&"/".to_owned())).await;
    // The upload pauses while the limit runs out twice.
    assert_eq!(get(CHROME, "/hang").via(gate.address).await.status, 504);
    assert_eq!(get(CHROME, "/hang").method("PUT").body("x").via(gate.address).await.status, 504);
    upload.write_all(b"b").await.unwrap();
    assert_has(&read_head(&mut upload).await, &["200 OK"]);
}

#[tokio::test]
async fn a_response_cut_short_is_never_passed_off_as_whole() {
    for cut in [
        "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf",
        "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
    ] {
        let gate = Sidecar::before(scripted(&[cut]).await.0, "");
        for version in ["1.0", "1.1"] {
            let mut answer = Vec::new();
            let ended = sent(&gate, &format!("GET / HTTP/{version}\r\nHost: a\r\n\r\n"))
                .await
                .read_to_end(&mut answer)
                .await;
            assert_eq!(ended.unwrap_err().kind(), std::io::ErrorKind::ConnectionReset, "{version}");
            assert_has(&String::from_utf8_lossy(&answer), &["200 OK", "half"]);
        }
    }
    let stalls =
        async || Body::from_stream(futures_util::stream::pending::<std::io::Result<String>>());
    let gate = Sidecar::before(
        serve(Router::new().fallback(stalls)).await,
        "limits.upstream_time = '1500ms'",
    );
    assert!(get(CHROME, "/").stream_via(gate.address).await.into_body().collect().await.is_err());
}

#[tokio::test]
async fn only_a_bodyless_idempotent_request_is_repeated_on_a_closed_connection() {
    for (ask, status, requests) in [
        (fetch("/"), 200, 3),
        (fetch("/").method("POST"), 502, 2),
        (fetch("/").method("PUT").body("once"), 502, 2),
    ] {
        let (origin, count) = scripted(&[OK, ""]).await;
        let gate = Sidecar::before(origin, "");
        let mut client = Client::connect(gate.address).await;
        client.send(fetch("/")).await;
        assert_eq!(
            (client.send(ask).await.status, count.load(Ordering::SeqCst)),
            (status, requests)
        );
    }
}

#[tokio::test]
async fn every_way_of_being_slow_has_a_limit() {
    let endless = async || {
        Body::from_stream(futures_util::stream::repeat(Ok::<_, std::convert::Infallible>(
            bytes::Bytes::from(vec![0; 65536]),
        )))
    };
    let limits = "[limits]\nheader_time = '300ms'\nbody_time = '300ms'\nidle_time = '300ms'";
    let gate =
        Sidecar::before(serve(site("").route("/endless", routing::get(endless))).await, limits);
    for start in [
        "",
        "GET / HTTP/1.1\r\nHo",
        "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n",
        "GET / HTTP/1.1\r\nHost: a\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf",
    ] {
        assert!(gets_closed(sent(&gate, start).await).await, "{start}");
    }
    let not_reading = sent(&gate, "GET /endless HTTP/1.1\r\nHost: a\r\n\r\n").await;
    eventually("a client that does not read is dropped", async || {
        not_reading.take_error().unwrap().is_some()
    })
    .await;
}

#[tokio::test]
async fn slow_clients_cannot_starve_others_of_connections_or_descriptors() {
    let upstream = serve(site("")).await;
    for (shell, limit) in [("", "connections = 20"), ("ulimit -n 64;", "")] {
        let folder = Folder::with(&[(
            "crawlgate.toml",
            &Sidecar::config(
                upstream,
                &format!("threads = 2\n[limits]\nheader_time = '1h'\n{limit}"),
            ),
        )]);
        let command = folder.command(
            "sh",
            &["-c", &format!("{shell} exec {BINARY} serve --offline --listen 127.0.0.1:0")],
        );
        let (gate, mut slow) = (Sidecar::start(folder, command), Vec::new());
        for _ in 0..55 {
            slow.push(sent(&gate, "GET / HTTP/1.1\r\nHo").await);
        }
        gate.logs("cannot accept").await;
        eventually("a newcomer is served", async || {
            get(CHROME, "/").via(gate.address).await.status == 200
        })
        .await;
    }
}

#[tokio::test]
async fn sigterm_finishes_requests_in_flight_up_to_a_deadline() {
    let (seen, release) = (Seen::default(), Arc::new(Notify::new()));
    let released = release.clone();
    let origin = Router::new()
        .route("/slow", routing::get(async move || released.notified().await))
        .fallback(std::future::pending::<()>);
    let mut gate = Sidecar::before(serve(seen.watch(origin)).await, "limits.shutdown_time = '3s'");
    let slow = tokio::spawn(fetch("/slow").via(gate.address));
    let (endless, idle) =
        (sent(&gate, "POST /never HTTP/1.0\r\n\r\n").await, sent(&gate, "").await);
    eventually("both are in flight", async || seen.all().len() == 2).await;
    gate.server.signal("TERM");
    assert!(gets_closed(idle).await);
    eventually("it stops listening", async || TcpStream::connect(gate.address).await.is_err())
        .await;
    release.notify_one();
    assert_eq!(slow.await.unwrap().status, 200);
    assert!(gets_closed(endless).await && gate.server.0.wait().unwrap().success());
}

#[tokio::test]
async fn a_half_closed_client_is_answered_and_one_that_has_left_frees_the_site() {
    let (listener, upstream) = listen().await;
    let gate =
        Sidecar::before(upstream, "threads = 1\n[limits]\nbody_time = '1s'\nupstream_time = '1h'");
    let mut client = sent(&gate, "POST / HTTP/1.0\r\n\r\n").await;
    client.shutdown().await.unwrap();
    let mut origin = listener.accept().await.unwrap().0;
    read_head(&mut origin).await;
    origin
        .write_all(b"HTTP/1.1 200 OK\r\nX-Folded : a\r\n b\r\nContent-Length: 0\r\n\r\n")
        .await
        .unwrap();
    assert_has(&read_head(&mut client).await, &["200 OK", "x-folded: a b"]);

    drop(sent(&gate, "POST / HTTP/1.0\r\n\r\n").await);
    assert!(gets_closed(origin).await);
}
