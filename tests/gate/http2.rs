//! HTTP/2 streams that share a connection.

use std::convert::Infallible;

use axum::body::Body;
use axum::{Router, routing};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use http::{Request, Response};
use http_body_util::BodyExt;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const DATA: u8 = 0;
const RESET: u8 = 3;
const GOAWAY: u8 = 7;

async fn connect(gate: &Sidecar) -> SendRequest<Body> {
    let stream = TokioIo::new(TcpStream::connect(gate.address).await.unwrap());
    let mut builder = Builder::new(TokioExecutor::new());
    let handshake = builder.initial_stream_window_size(65_535).handshake(stream);
    let (sender, connection) = handshake.await.unwrap();
    tokio::spawn(connection);
    sender
}

async fn post(mut client: SendRequest<Body>, path: &str, body: Body) -> Response<Body> {
    let request = Request::post(format!("http://a{path}")).body(body).unwrap();
    client.send_request(request).await.unwrap().map(Body::new)
}

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// `POST http://a/`, without a body.
fn request(stream: u32) -> Vec<u8> {
    frame(1, 5, stream, b"\x83\x86\x84\x01\x01a")
}

/// The kind and payload.
async fn read_frame(client: &mut TcpStream) -> (u8, Vec<u8>) {
    let mut head = [0; 9];
    client.read_exact(&mut head).await.unwrap();
    let mut payload = vec![0; u32::from_be_bytes([0, head[0], head[1], head[2]]) as usize];
    client.read_exact(&mut payload).await.unwrap();
    (head[3], payload)
}

fn endless() -> impl futures_util::Stream<Item = Result<Bytes, Infallible>> {
    stream::repeat(Ok(Bytes::from(vec![0; 16_384])))
}

#[tokio::test]
async fn sigterm_lets_a_download_reach_a_client_that_reads_late() {
    const BYTES: usize = 500_000;
    let gate = Sidecar::before(serve(Router::new().fallback(vec![0u8; BYTES])).await, "");
    let mut client = TcpStream::connect(gate.address).await.unwrap();
    let more = frame(8, 0, 0, &(1u32 << 20).to_be_bytes());
    let wide = frame(4, 0, 0, b"\0\x04\0\x10\0\0");
    client.write_all(&[PREFACE, &wide, &more, &request(1)].concat()).await.unwrap();
    let mut got = 0;
    while got == 0 {
        let (kind, payload) = read_frame(&mut client).await;
        got += if kind == DATA { payload.len() } else { 0 };
    }
    gate.server.signal("TERM");
    gate.logs("stopping").await;
    // The answer to the ping that hyper sends with its GOAWAY, after which it closes.
    client.write_all(&frame(6, 1, 0, b"\x0b\x7b\xa2\xf0\x8b\x9b\xfe\x54")).await.unwrap();
    let (ours, theirs) = (client.local_addr().unwrap().port(), gate.address.port());
    let established = format!(":{theirs:04X} 0100007F:{ours:04X} 01");
    eventually("the gate has written all and closed its half", async || {
        !std::fs::read_to_string("/proc/net/tcp").unwrap().contains(&established)
    })
    .await;
    while got < BYTES {
        client.write_all(&more).await.unwrap();
        let (kind, payload) = ends(read_frame(&mut client)).await;
        got += if kind == DATA { payload.len() } else { 0 };
    }
    assert_eq!(got, BYTES);
}

#[tokio::test]
async fn stalled_uploads_block_no_other() {
    let hold = async |_unread: Request<Body>| std::future::pending::<()>().await;
    let origin = site("").route("/stall", routing::post(hold));
    let gate = Sidecar::before(serve(origin).await, "limits.upstream_time = '1h'");
    let client = connect(&gate).await;
    let (count, counted) = tokio::sync::watch::channel(0);
    for count in [count.clone(), count.clone(), count] {
        let upload = endless().inspect(move |_| count.send_modify(|count| *count += 1));
        tokio::spawn(post(client.clone(), "/stall", Body::from_stream(upload)));
    }
    // Until the uploads have stood still for many round trips.
    let mut still = 0;
    while still < 50 {
        let before = *counted.borrow();
        let reply = Reply::read(ends(post(client.clone(), "/", "sent".into())).await).await;
        assert_has(&reply.text, &["\n\nsent"]);
        still = if before == *counted.borrow() { still + 1 } else { 0 };
    }
}

#[tokio::test]
async fn a_page_of_cancelled_streams_leaves_the_connection_open() {
    let gate = Sidecar::before(serve(site("")).await, "");
    let mut client = TcpStream::connect(gate.address).await.unwrap();
    let cancelled =
        |n: u32| [request(2 * n + 1), frame(RESET, 0, 2 * n + 1, &[0, 0, 0, 8])].concat();
    let cancelled: Vec<_> = (0..100).flat_map(cancelled).collect();
    client.write_all(&[PREFACE, &cancelled, &request(201)].concat()).await.unwrap();
    loop {
        let (kind, ..) = ends(read_frame(&mut client)).await;
        assert_ne!(kind, GOAWAY);
        if kind == DATA {
            break;
        }
    }
}

#[tokio::test]
async fn a_paused_download_is_reset_alone() {
    let (listener, upstream) = listen().await;
    let gate = Sidecar::before(upstream, "limits.body_time = '500ms'");
    let client = connect(&gate).await;
    let open = async |head: &str| {
        let reply = tokio::spawn(post(client.clone(), "/", Body::empty()));
        let mut origin = listener.accept().await.unwrap().0;
        read_head(&mut origin).await;
        origin.write_all(format!("HTTP/1.1 200 OK\r\n{head}\r\n").as_bytes()).await.unwrap();
        (origin, reply.await.unwrap().into_body())
    };
    let (mut events, mut listening) = open("Content-Type: text/event-stream\r\n").await;
    let (mut download, paused) = open("").await;
    ends(async { while download.write_all(&[0; 65_536]).await.is_ok() {} }).await;
    assert!(paused.collect().await.is_err());
    events.write_all(b"data: on\n\n").await.unwrap();
    let event = ends(listening.frame()).await.unwrap().unwrap();
    assert_eq!(event.into_data().unwrap(), "data: on\n\n");
}

#[tokio::test]
async fn streams_wait_for_descriptors() {
    let gate = crate::capacity::short_of_descriptors().await;
    let clients = [connect(&gate).await, connect(&gate).await];
    let ask = async |n: usize| post(clients[n % 2].clone(), "/", Body::empty()).await.status();
    assert_eq!(ends(futures_util::future::join_all((0..256).map(ask))).await, [200; 256]);
}

#[tokio::test]
async fn a_full_gate_sends_busy_connections_away_and_finishes_their_streams() {
    let (listener, upstream) = listen().await;
    let gate = Sidecar::before(upstream, "limits.connections = 3\nlimits.upstream_time = '1h'");
    let client = connect(&gate).await;
    let answer = tokio::spawn(post(client.clone(), "/", Body::empty()));
    let mut origin = ends(listener.accept()).await.unwrap().0;
    read_head(&mut origin).await;
    let _others = [connect(&gate).await, connect(&gate).await];
    let ask = || Request::connect("a:1").body(Body::empty()).unwrap();
    eventually("it is sent away", async || client.clone().send_request(ask()).await.is_err()).await;
    origin.write_all(b"HTTP/1.1 204 No Content\r\n\r\n").await.unwrap();
    assert_eq!(ends(answer).await.unwrap().status(), 204);
}
