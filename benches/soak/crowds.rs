//! Very many clients, and very many connections.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::support::*;

pub async fn five_million_clients() {
    const CLIENTS: u32 = 5_000_000;
    const CONNECTIONS: u32 = 32;
    // Each client leaves a lasting debt in two tables, and is answered by the gate itself.
    let rules = "[[rule]]\nname = 'probes'\npaths = ['/.env']\nban = '1d'\n\
                 [[rule]]\nname = 'by-name'\npaths = ['/crowd']\nlimit = '1/d'\nper = 'crawler'\n\
                 [[rule]]\nname = 'by-address'\npaths = ['/crowd']\nlimit = '1/d'\naction = 'serve'\ntext = 'hi'";
    let gate = Sidecar::before(serve(site("User-agent: *\nCrawl-delay: 3600")).await, rules);
    get(CURL, "/.env").from("192.0.2.66").via(gate.address).await;
    for _ in 0..3 {
        get(GPTBOT, "/").via(gate.address).await;
    }
    let crowd = async |first: u32| {
        let mut client = Client::connect(gate.address).await;
        for n in (first..CLIENTS).step_by(CONNECTIONS as usize) {
            // One in twenty earns a ban, which is five times what the list holds.
            let (path, address) = (
                if n % 20 == 0 { "/.env" } else { "/crowd" },
                Ipv4Addr::from(0x0b00_0000 + n).to_string(),
            );
            let status =
                client.send(get(&format!("Crowd{n}Bot/1.0"), path).from(&address)).await.status;
            assert_eq!(status, if n % 20 == 0 { 403 } else { 200 });
        }
    };
    join_all((0..CONNECTIONS).map(crowd)).await;
    let banned = get(CHROME, "/").from("192.0.2.66").via(gate.address).await.status;
    let (paced, peak) =
        (get(GPTBOT, "/").via(gate.address).await.status, gate.server.memory("VmHWM"));
    println!(
        "{CLIENTS} addresses and User-Agents: peak {peak:.0} MB; then the banned address gets {banned}, the paced crawler {paced}"
    );
    assert!(peak <= 128.0 && (banned, paced) == (403, 429));
}

pub async fn idle_and_slow_connections() {
    let gate = Sidecar::before(serve(site("")).await, "");
    let (mut idle, mut slow) = (Vec::new(), Vec::new());
    for _ in 0..10_000 {
        let mut client = Client::connect(gate.address).await;
        assert_eq!(client.send(get(CHROME, "/")).await.status, 200);
        idle.push(client);
    }
    for n in 0..1_000 {
        let mut stream = TcpStream::connect(gate.address).await.unwrap();
        let start = [
            "GET / HTTP/1.1\r\nX-Slow: ",
            "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9999\r\n\r\n",
        ][n % 2];
        stream.write_all(start.as_bytes()).await.unwrap();
        slow.push(stream);
    }
    let mut times = Vec::new();
    for _ in 0..10 {
        for stream in &mut slow {
            stream.write_all(b"x").await.unwrap();
        }
        for _ in 0..200 {
            let start = Instant::now();
            assert_eq!(get(CHROME, "/").via(gate.address).await.status, 200);
            times.push(start.elapsed());
            tokio::time::sleep(Duration::from_millis(4)).await;
        }
    }
    times.sort();
    let memory = gate.server.memory("VmRSS");
    for client in &mut idle {
        assert_eq!(client.send(get(CHROME, "/")).await.status, 200);
    }
    let (count, p99) = (times.len(), times[times.len() * 99 / 100]);
    println!(
        "10,000 idle and 1,000 slow connections: all {count} normal requests served, p99 {p99:.1?}, {memory:.0} MB"
    );
}

pub async fn idle_websockets() {
    // The first ones reuse memory that was freed after the start.
    const UNCOUNTED: usize = 2_000;
    const COUNT: usize = 3_000;
    let (listener, upstream) = listen().await;
    let gate = Sidecar::before(upstream, "");
    let upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n";
    let offer = format!("GET / HTTP/1.1\r\nHost: a\r\n{upgrade}");
    let consent = format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}");
    let (mut open, mut before) = (Vec::new(), 0.0);
    while open.len() <= UNCOUNTED + COUNT {
        let mut client = TcpStream::connect(gate.address).await.unwrap();
        client.write_all(offer.as_bytes()).await.unwrap();
        let mut site = loop {
            let mut site = listener.accept().await.unwrap().0;
            if read_head(&mut site).await.contains("websocket") {
                break site;
            }
        };
        site.write_all(consent.as_bytes()).await.unwrap();
        assert_has(&read_head(&mut client).await, &["101"]);
        client.write_u8(1).await.unwrap();
        let message = site.read_u8().await.unwrap();
        site.write_u8(message).await.unwrap();
        assert_eq!(client.read_u8().await.unwrap(), 1);
        if open.len() == UNCOUNTED {
            before = gate.server.memory("VmRSS");
        }
        open.push((client, site));
    }
    let each = (gate.server.memory("VmRSS") - before) * 1024.0 / COUNT as f64;
    println!("{COUNT} idle WebSockets: {each:.1} KB each");
    assert!(each <= 16.0);
}
