//! Replacing the process without a gap, and running under systemd.

use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Body;
use command_fds::{CommandFdExt, FdMapping};
use futures_util::future::join_all;
use futures_util::{StreamExt, stream};
use http_body_util::BodyExt;
use rustix::process::{Pid, WaitOptions, getpid, set_child_subreaper, waitpid};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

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

/// Runs `crawlgate restart`, while the test's own servers go on.
async fn restart(id: impl ToString) -> Ran {
    let id = id.to_string();
    tokio::task::spawn_blocking(move || Folder::with(&[]).crawlgate(&["restart", &id]))
        .await
        .unwrap()
}

async fn replace(id: impl ToString) -> Successor {
    let Ran { code, out, err } = restart(id).await;
    assert_eq!(code, 0, "{err}");
    Successor(out.split(' ').nth(1).unwrap().to_owned())
}

async fn exits(server: &mut Server) {
    let process = std::cell::RefCell::new(&mut server.0);
    eventually("the process exits", async || process.borrow_mut().try_wait().unwrap().is_some())
        .await;
}

#[tokio::test]
async fn under_load_no_request_fails_and_a_bad_start_leaves_the_old_process_serving() {
    let upstream = serve(site("")).await;
    let (mut gate, stop) = (Sidecar::before(upstream, ""), Arc::new(AtomicBool::new(false)));
    let clients = [1, 50, usize::MAX, usize::MAX]
        .map(|reuses| tokio::spawn(keep_posting(gate.address, reuses, stop.clone())));

    // The second passes `crawlgate check`, but its port is taken.
    for config in ["nonsense", &Sidecar::config(upstream, &format!("admin.listen = '{upstream}'"))]
    {
        gate.folder.write("crawlgate.toml", config);
        let failed = restart(gate.server.0.id()).await;
        assert_eq!(failed.code, 1);
        assert_has(&failed.err, &["the new process did not start"]);
    }
    gate.logs("the new process did not start").await;

    gate.folder.write("crawlgate.toml", Sidecar::config(upstream, "threads = 1"));
    let second = replace(gate.server.0.id()).await;
    let _third = replace(&second.0).await;
    exits(&mut gate.server).await;
    stop.store(true, Relaxed);
    for client in clients {
        client.await.unwrap();
    }
    assert_eq!(get(CURL, "/").via(gate.address).await.status, 200);
}

#[tokio::test]
async fn systemd_passes_a_socket_and_hears_of_readiness_and_of_the_new_process_and_its_death() {
    set_child_subreaper(Some(getpid())).unwrap();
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
    // Frozen, the old process cannot exit and so pass a child on.
    gate.server.signal("STOP");
    assert_eq!(hear(), format!("MAINPID={}\nREADY=1\n", successor.0));
    assert_eq!(get(CURL, "/").via(address).await.status, 200);
    let id = Pid::from_raw(successor.0.parse().unwrap());
    drop(successor);
    let (_, death) = waitpid(id, WaitOptions::empty()).unwrap().unwrap();
    assert_eq!(death.terminating_signal(), Some(9));
}

#[tokio::test]
async fn a_new_process_ends_if_the_old_one_has_stopped_meanwhile() {
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(serve(site("")).await, ""))]);
    let (old, new) = std::os::unix::net::UnixStream::pair().unwrap();
    old.shutdown(std::net::Shutdown::Both).unwrap();
    let mut command = folder.command(BINARY, &["serve", "--offline", "--listen", "127.0.0.1:0"]);
    command.env("CRAWLGATE_HANDOVER", "1").stdin(std::os::fd::OwnedFd::from(new));
    exits(&mut folder.spawn("gate", &mut command)).await;
    assert_has(&folder.read("gate.err"), &["was to replace has ended"]);
}

#[tokio::test]
async fn websockets_and_event_streams_outlast_a_restart_until_they_end_or_the_gate_is_stopped() {
    const UPGRADE: &str = "Connection: upgrade\r\nUpgrade: websocket\r\n";
    let kinds = [(UPGRADE, 101, UPGRADE), ("", 200, "Content-Type: text/event-stream\r\n")];
    let outlasts = async |(offer, status, fields), is_stopped| {
        let (listener, upstream) = listen().await;
        let config =
            Sidecar::config(upstream, "robots.file = 'robots.txt'\nlimits.shutdown_time = '1h'");
        let mut gate =
            Sidecar::serve(Folder::with(&[("crawlgate.toml", &config), ("robots.txt", "")]));
        let connect = async || tokio::net::TcpStream::connect(gate.address).await.unwrap();
        // Connections are accepted in order, so the idle one is the old process's too.
        let (mut idle, mut client) = (connect().await, connect().await);
        let ask = format!("GET / HTTP/1.1\r\nHost: a\r\n{offer}\r\n");
        client.write_all(ask.as_bytes()).await.unwrap();
        let mut origin = ends(listener.accept()).await.unwrap().0;
        read_head(&mut origin).await;
        origin
            .write_all(format!("HTTP/1.1 {status} Yes\r\n{fields}\r\n").as_bytes())
            .await
            .unwrap();
        ends(read_head(&mut client)).await;

        let _new = replace(gate.server.0.id()).await;
        // Its close shows that the old process is draining.
        ends(idle.read_u8()).await.unwrap_err();
        for _ in 0..100 {
            origin.write_all(b"!").await.unwrap();
            while ends(client.read_u8()).await.unwrap() != b'!' {}
        }
        match is_stopped {
            true => gate.server.signal("TERM"),
            false => drop((origin, client)),
        }
        exits(&mut gate.server).await;
    };
    join_all(kinds.iter().flat_map(|kind| [outlasts(*kind, false), outlasts(*kind, true)])).await;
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
