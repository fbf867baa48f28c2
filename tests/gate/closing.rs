//! Connections that ask once and close.

use axum::extract::Path;
use axum::{Router, routing};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

/// Serves one other client on each thread, in which time the gate finds a waiting socket empty, or
/// fills it.
async fn serve_others(gate: &Sidecar, length: usize) {
    for _ in 0..2 {
        assert!(ends(raw(gate.address, &last_request(length))).await.len() > length);
    }
}

fn text_of(length: usize) -> String {
    ('a'..='w').cycle().take(length).collect()
}

/// Its site answers `/N` with N bytes.
async fn sized(seen: &Seen) -> Sidecar {
    let site = Router::new().route("/{length}", routing::any(async |Path(length)| text_of(length)));
    Sidecar::before(serve(seen.watch(site)).await, "threads = 2\nlimits.header_time = '1h'")
}

fn last_request(length: usize) -> String {
    format!("DELETE /{length} HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n")
}

async fn rest_of(mut client: TcpStream) -> String {
    let mut rest = String::new();
    ends(client.read_to_string(&mut rest)).await.unwrap();
    rest
}

#[tokio::test]
async fn a_request_is_answered_however_much_of_it_comes_with_the_connection() {
    let (gate, request) = (sized(&Seen::default()).await, last_request(5));
    for at_once in [0, 1, 24, request.len() - 1, request.len()] {
        let mut client = TcpStream::connect(gate.address).await.unwrap();
        let (start, end) = request.as_bytes().split_at(at_once);
        client.write_all(start).await.unwrap();
        serve_others(&gate, 0).await;
        client.write_all(end).await.unwrap();
        assert_has(&rest_of(client).await, &["200 OK", "\r\n\r\nabcde"]);
    }
}

#[tokio::test]
async fn an_answer_of_any_length_is_whole_before_the_end_even_if_read_late() {
    let gate = sized(&Seen::default()).await;
    for length in [0, 1, 1500, 16_000, 17_000, 100_000, 12 << 20] {
        let mut client = TcpStream::connect(gate.address).await.unwrap();
        client.write_all(last_request(length).as_bytes()).await.unwrap();
        serve_others(&gate, length).await;
        assert_has(&read_head(&mut client).await, &["200 OK"]);
        assert!(rest_of(client).await == text_of(length), "{length}");
    }
}

#[tokio::test]
async fn half_a_request_is_dropped_and_the_one_before_it_answered() {
    let seen = Seen::default();
    let gate = sized(&seen).await;
    for (whole, answers) in [("", 0), ("DELETE /3 HTTP/1.1\r\nHost: a\r\n\r\n", 1)] {
        for half in ["", "DELETE /4 HTTP/1.1\r\nHost: a\r\n"] {
            let mut client = TcpStream::connect(gate.address).await.unwrap();
            client.write_all(format!("{whole}{half}").as_bytes()).await.unwrap();
            client.shutdown().await.unwrap();
            let rest = rest_of(client).await;
            assert_eq!(rest.matches("\r\n\r\nabc").count(), answers, "{whole}{half}: {rest}");
        }
    }
    assert_eq!(seen.all(), ["/3", "/3"]);
}
