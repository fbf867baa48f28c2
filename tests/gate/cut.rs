//! Responses that are cut, which an HTTP/1.0 client must not take for whole.

use std::io::ErrorKind;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};

use crate::support::*;

const HALF: &str = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n";

#[tokio::test]
async fn the_shutdown_deadline_resets_and_logs_each_response_in_flight() {
    let (listener, upstream) = listen().await;
    let config = "threads = 2\nlimits.shutdown_time = '100ms'\nlog.decisions = 'all'";
    let (mut gate, mut open) = (Sidecar::before(upstream, config), Vec::new());
    for _ in 0..20 {
        let mut client = TcpStream::connect(gate.address).await.unwrap();
        client.write_all(b"POST /unfinished HTTP/1.0\r\n\r\n").await.unwrap();
        let mut origin = listener.accept().await.unwrap().0;
        read_head(&mut origin).await;
        origin.write_all(HALF.as_bytes()).await.unwrap();
        read_head(&mut client).await;
        open.push((client, origin));
    }
    gate.server.signal("TERM");
    assert!(gate.server.0.wait().unwrap().success());
    assert_eq!(gate.log().matches("/unfinished").count(), 20, "{}", gate.log());
    for (client, _) in &mut open {
        let ended = client.read_to_end(&mut Vec::new()).await;
        assert_eq!(ended.unwrap_err().kind(), ErrorKind::ConnectionReset);
    }
}

#[tokio::test]
async fn a_unix_listener_resets_a_cut_response_and_closes_a_whole_one() {
    let (listener, upstream) = listen().await;
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(upstream, ""))]);
    let path = folder.path("gate.sock");
    let arguments = ["serve", "--offline", "--listen", &format!("unix:{}", path.display())];
    let _gate = folder.spawn("gate", &mut folder.command(BINARY, &arguments));
    eventually("it listens", async || UnixStream::connect(&path).await.is_ok()).await;
    for length in [0, 1, 300_000] {
        for (rest, fault) in [("", Some(ErrorKind::ConnectionReset)), ("0\r\n\r\n", None)] {
            let mut client = UnixStream::connect(&path).await.unwrap();
            let head = format!("POST / HTTP/1.0\r\nContent-Length: {length}\r\n\r\n");
            client.write_all(head.as_bytes()).await.unwrap();
            let mut origin = listener.accept().await.unwrap().0;
            read_head(&mut origin).await;
            let (body, mut got) = (Vec::from_iter((0..length).map(|n| n as u8)), vec![0; length]);
            tokio::try_join!(client.write_all(&body), origin.read_exact(&mut got)).unwrap();
            assert!(got == body);
            client.shutdown().await.unwrap();
            let answer = HALF.replacen("\r\n", "\r\nConnection: close\r\n", 1) + rest;
            origin.write_all(answer.as_bytes()).await.unwrap();
            drop(origin);
            let ended = ends(client.read_to_end(&mut Vec::new())).await;
            assert_eq!(ended.err().map(|error| error.kind()), fault, "{length}");
        }
    }
}
