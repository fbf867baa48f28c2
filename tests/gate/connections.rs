//! Connections that are shared, reused and full.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::*;

const EMPTY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

/// A gate before a bare listener, with one client and an idle connection to the site.
async fn after_one_request() -> (Sidecar, TcpListener, TcpStream, TcpStream) {
    let (listener, upstream) = listen().await;
    let gate = Sidecar::before(upstream, "threads = 1\nlimits.upstream_time = '1h'");
    let mut client = TcpStream::connect(gate.address).await.unwrap();
    client.write_all(b"DELETE /first HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
    let mut origin = listener.accept().await.unwrap().0;
    read_head(&mut origin).await;
    origin.write_all(EMPTY).await.unwrap();
    assert_has(&read_head(&mut client).await, &["200 OK"]);
    (gate, listener, client, origin)
}

#[tokio::test]
async fn busy_clients_each_get_their_own_answers() {
    let gate = Sidecar::before(serve(site(PRIVATE)).await, "threads = 1");
    let visit = async |number: usize| {
        let mut client = Client::connect(gate.address).await;
        for turn in 0..30 {
            let target = format!("/{number}/{turn}/{}", "x".repeat(turn * 700));
            let ask = match turn % 3 {
                0 => get(CHROME, &target).method("POST").body("sent"),
                _ => get(CHROME, &target),
            };
            assert_has(&client.send(ask).await.text, &[&format!(" {target} ")]);
        }
    };
    ends(futures_util::future::join_all((0..40).map(visit))).await;
}

#[tokio::test]
async fn pipelined_answers_arrive_whole_and_in_order_through_a_full_socket() {
    const COUNT: usize = 1500;
    let seen = Seen::default();
    let filled = async |uri: http::Uri| format!("[{uri}]{}", "x".repeat(7000));
    let site = seen.watch(axum::Router::new().fallback(filled));
    let site = site.route("/unwatched", axum::routing::get(""));
    let gate = Sidecar::before(serve(site).await, "threads = 1");
    let mut client = TcpStream::connect(gate.address).await.unwrap();
    let ask = |n| format!("DELETE /{n} HTTP/1.1\r\nHost: a\r\n\r\n");
    let (mut reading, mut writing) = client.split();
    let asks: String = (0..COUNT).map(ask).collect();
    let read_late = async {
        // Until the gate has stopped for want of room: its one thread serves only others.
        let mut asked = 0;
        while asked == 0 || asked < seen.all().len() {
            asked = seen.all().len();
            for _ in 0..10 {
                assert_eq!(get(CHROME, "/unwatched").via(gate.address).await.status, 200);
            }
        }
        let (mut text, last) = (Vec::new(), format!("[/{}]{}", COUNT - 1, "x".repeat(7000)));
        while !text.ends_with(last.as_bytes()) {
            assert!(reading.read_buf(&mut text).await.unwrap() > 0);
        }
        String::from_utf8(text).unwrap()
    };
    let (written, text) =
        ends(async { tokio::join!(writing.write_all(asks.as_bytes()), read_late) }).await;
    written.unwrap();
    let bodies = text.split("HTTP/1.1 200 OK").filter_map(|answer| answer.split_once("\r\n\r\n"));
    let expected = (0..COUNT).map(|n| format!("[/{n}]{}", "x".repeat(7000)));
    assert!(bodies.map(|(_, body)| body).eq(expected));
}

#[tokio::test]
async fn an_idle_connection_that_the_site_closes_is_let_go_and_not_used() {
    let (_gate, listener, mut client, mut origin) = after_one_request().await;
    origin.shutdown().await.unwrap();
    assert_eq!(ends(origin.read(&mut [0])).await.unwrap(), 0);

    client.write_all(b"POST /second HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
    let mut origin = ends(listener.accept()).await.unwrap().0;
    assert_has(&read_head(&mut origin).await, &["POST /second"]);
}

#[tokio::test]
async fn a_repeated_request_is_the_same_to_the_byte() {
    let (_gate, listener, mut client, mut origin) = after_one_request().await;
    let cookie = "c".repeat(20_000);
    let ask = format!(
        "DELETE /a%2f?b={{}} HTTP/1.1\r\nHost: a\r\nX: 1\r\nX: é\r\nY:\r\nCookie: {cookie}\r\n\r\n"
    );
    client.write_all(ask.as_bytes()).await.unwrap();
    let first = read_head(&mut origin).await;
    assert_has(&first, &["DELETE /a%2f?b={} ", "x: é", "crawlgate-class: tool", &cookie]);
    drop(origin);
    let mut origin = ends(listener.accept()).await.unwrap().0;
    assert_eq!(read_head(&mut origin).await, first);
}

#[tokio::test]
async fn an_upload_goes_on_while_nobody_reads_the_answer() {
    const BYTES: usize = 24 << 20;
    let (_gate, _listener, mut client, mut origin) = after_one_request().await;
    let (data, length) = (vec![b'x'; BYTES], format!("Content-Length: {BYTES}\r\n\r\n"));
    client.write_all(format!("PUT / HTTP/1.1\r\nHost: a\r\n{length}").as_bytes()).await.unwrap();
    read_head(&mut origin).await;
    origin.write_all(format!("HTTP/1.1 200 OK\r\n{length}").as_bytes()).await.unwrap();
    let ((mut reading, mut writing), mut got) = (origin.split(), vec![0; BYTES]);
    let upload = async { tokio::try_join!(client.write_all(&data), reading.read_exact(&mut got)) };
    let answer = async {
        writing.write_all(&data).await.unwrap();
        std::future::pending::<()>().await;
    };
    tokio::select! {
        uploaded = ends(upload) => assert!(uploaded.is_ok()),
        () = answer => {}
    }
}

#[tokio::test]
async fn no_request_goes_behind_an_upload_that_the_site_answered_without_reading() {
    const BYTES: usize = 24 << 20;
    let (gate, listener, client, mut origin) = after_one_request().await;
    let (mut reading, mut writing) = client.into_split();
    let head = format!("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: {BYTES}\r\n\r\n");
    tokio::spawn(
        async move { writing.write_all(&[head.into(), vec![b'x'; BYTES]].concat()).await },
    );
    read_head(&mut origin).await;
    origin.write_all(EMPTY).await.unwrap();
    assert_has(&ends(read_head(&mut reading)).await, &["200 OK"]);

    tokio::spawn(get(CHROME, "/other").method("DELETE").via(gate.address));
    let mut fresh = ends(listener.accept()).await.unwrap().0;
    assert!(read_head(&mut fresh).await.starts_with("DELETE /other "));
}

#[tokio::test]
async fn a_long_download_arrives_whole_and_leaves_its_connection_fit_for_more() {
    let (_gate, _listener, mut client, mut origin) = after_one_request().await;
    let data: Vec<_> = (0..1_000_000u32).map(|n| (n % 251) as u8).collect();
    let answer = [b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n", &data[..]].concat();
    for _ in 0..2 {
        client.write_all(b"DELETE / HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
        ends(read_head(&mut origin)).await;
        let mut got = vec![0; data.len()];
        let read = async {
            read_head(&mut client).await;
            client.read_exact(&mut got).await
        };
        ends(async { tokio::try_join!(origin.write_all(&answer), read) }).await.unwrap();
        assert!(got == data);
    }
}

#[tokio::test]
async fn a_response_head_may_have_96_kib() {
    for (bytes, status) in [(98_000, "200"), (98_400, "502"), (100_000, "502"), (200_000, "502")] {
        let (_gate, _listener, mut client, mut origin) = after_one_request().await;
        client.write_all(b"POST / HTTP/1.1\r\nHost: a\r\n\r\n").await.unwrap();
        ends(read_head(&mut origin)).await;
        let head = format!("HTTP/1.1 200 OK\r\nX: {}\r\n\r\n", "x".repeat(bytes));
        let _ = ends(origin.write_all(head.as_bytes())).await;
        assert_eq!(&ends(read_head(&mut client)).await[9..12], status, "{bytes}");
    }
}
