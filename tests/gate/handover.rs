//! Replacing the process without a gap, and running under systemd.

use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Body;
use command_fds::{CommandFdExt, FdMapping};
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;

use crate::support::*;

/// Posts until told to stop, with no retry. It reconnects when the gate says so, and after `reuses`.
async fn keep_posting(gate: std::net::SocketAddr, reuses: usize, stop: Arc<AtomicBool>) {
    while !stop.load(Relaxed) {
        let mut client = Client::connect(gate).await;
        for _ in (0..reuses).take_while(|_| !stop.load(Relaxed)) {
            let reply = client.send(get(CURL, "/").method("POST").body("a")).await;
            assert_eq!(reply.status, 200);
            if reply.header("connection") == "close" {
                break;
            }
        }
    }
}

#[tokio::test]
async fn under_load_no_request_fails_and_a_bad_start_leaves_the_old_process_serving() {
    let upstream = serve(site("")).await;
    let (mut gate, stop) = (Sidecar::before(upstream, ""), Arc::new(AtomicBool::new(false)));
    let clients = [1, 50, usize::MAX, usize::MAX]
        .map(|reuses| tokio::spawn(keep_posting(gate.address, reuses, stop.clone())));

    gate.folder.write("crawlgate.toml", "nonsense");
    gate.server.signal("USR2");
    gate.logs("the new process did not start").await;

    gate.folder.write("crawlgate.toml", Sidecar::config(upstream, "threads = 1"));
    gate.server.signal("USR2");
    let second = Successor::number(&gate, 0).await;
    second.signal("USR2");
    let _third = Successor::number(&gate, 1).await;
    ends(async {
        while gate.server.0.try_wait().unwrap().is_none() {
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    })
    .await;
    stop.store(true, Relaxed);
    for client in clients {
        client.await.unwrap();
    }
    assert_eq!(get(CURL, "/").via(gate.address).await.status, 200);
}

#[tokio::test]
async fn systemd_passes_a_socket_and_hears_of_readiness_and_of_the_new_process() {
    let config = Sidecar::config(serve(site("")).await, "");
    let folder = Folder::with(&[("crawlgate.toml", &config)]);
    let (socket, systemd) = (
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
        UnixDatagram::bind(folder.path("notify")).unwrap(),
    );
    let address = socket.local_addr().unwrap();
    let mut command =
        folder.command("sh", &["-c", "LISTEN_PID=$$ exec $0 serve --offline", BINARY]);
    command
        .env("LISTEN_FDS", "1")
        .env("NOTIFY_SOCKET", folder.path("notify"))
        .env("STATE_DIRECTORY", folder.path("state"));
    command.fd_mappings(vec![FdMapping { parent_fd: socket.into(), child_fd: 3 }]).unwrap();
    let gate = Sidecar::start(folder, command);
    systemd.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    let hear = || {
        let mut message = [0; 100];
        let length = systemd.recv(&mut message).unwrap();
        String::from_utf8_lossy(&message[..length]).into_owned()
    };
    assert_eq!((hear(), gate.address), ("READY=1\n".to_owned(), address));
    assert!(gate.folder.path("state/secret").exists());

    gate.server.signal("USR2");
    let successor = Successor::number(&gate, 0).await;
    assert_eq!(hear(), format!("MAINPID={}\nREADY=1\n", successor.0));
    assert_eq!(get(CURL, "/").via(address).await.status, 200);
}

#[tokio::test]
async fn an_open_event_stream_does_not_hold_the_exit() {
    let app = axum::Router::new().fallback(async || {
        let events =
            stream::iter([Ok::<_, std::io::Error>("data: 1\n\n")]).chain(stream::pending());
        ([("content-type", "text/event-stream")], Body::from_stream(events))
    });
    let mut gate = Sidecar::before(serve(app).await, "limits.shutdown_time = '1h'");
    let events = fetch("/events").stream_via(gate.address).await.into_body();
    gate.server.signal("TERM");
    assert_eq!(ends(events.collect()).await.unwrap().to_bytes(), "data: 1\n\n");
    assert!(gate.server.0.wait().unwrap().success());
}
