//! Very many clients, and very many connections.

use std::time::{Duration, Instant};

use futures_util::future::join_all;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::setup::{is_short, network, sidecar, sidecar_under, size};
use crate::support::*;

pub async fn distinct_clients() {
    const CONNECTIONS: u32 = 32;
    let clients = size(5_000_000, 20_000);
    // Each client leaves a lasting debt by name, network and address, and is answered by the gate itself.
    let rules = "[[rule]]\nname = 'probes'\npaths = ['/.env']\nban = '1d'\n\
                 [[rule]]\nname = 'by-name'\npaths = ['/crowd']\nlimit = '1/d'\nper = 'crawler'\n\
                 [[rule]]\nname = 'by-address'\npaths = ['/crowd']\nlimit = '1/d'\naction = 'serve'\ntext = 'hi'";
    let gate = sidecar(serve(site("User-agent: *\nCrawl-delay: 3600")).await, rules);
    get(CURL, "/.env").from("192.0.2.66").via(gate.address).await;
    for _ in 0..3 {
        get(GPTBOT, "/").via(gate.address).await;
    }
    let crowd = async |first: u32| {
        let (mut client, mut mistaken) = (Client::connect(gate.address).await, 0);
        for n in (first..clients).step_by(CONNECTIONS as usize) {
            // One in twenty earns a ban, which in the full run is five times what the list holds.
            let (path, expected) = if n % 20 == 0 { ("/.env", 403) } else { ("/crowd", 200) };
            let ask = get(&format!("Crowd{n}Bot/1.0"), path).from(&network(n));
            match client.send(ask).await.status {
                429 => mistaken += 1,
                status => assert_eq!(status, expected),
            }
        }
        mistaken
    };
    let mistaken: u32 = join_all((0..CONNECTIONS).map(crowd)).await.iter().sum();
    let banned = get(CHROME, "/").from("192.0.2.66").via(gate.address).await.status;
    let (paced, peak) =
        (get(GPTBOT, "/").via(gate.address).await.status, gate.server.memory("VmHWM"));
    println!(
        "{clients} networks and User-Agents: {mistaken} taken for another, peak {peak:.0} MB; then the banned address gets {banned}, the paced crawler {paced}"
    );
    // A full table tells a new key from 8 others by 31 bits, so about one run in 15 has a pair alike.
    assert!(mistaken <= 2);
    assert!(peak <= 128.0 && (banned, paced) == (403, 429));
}

pub async fn idle_and_slow_connections() {
    let (idle_count, slow_count) = size((10_000, 1_000), (1_000, 100));
    // Too few for two descriptors a connection.
    let limit = format!("--nofile={}", (idle_count + slow_count) * 7 / 4);
    let config = size("", "[limits]\nheader_time = '20m'\nbody_time = '20m'\nidle_time = '20m'");
    let gate = sidecar_under(&["prlimit", &limit], serve(site("")).await, config);
    let (mut idle, mut slow) = (Vec::new(), Vec::new());
    // Each is another client. One that made them all would rank behind the slow uploads in the shield.
    let mut addresses = (0..).map(network);
    for address in addresses.by_ref().take(idle_count) {
        let mut client = Client::connect(gate.address).await;
        assert_eq!(client.send(fetch("/").from(&address)).await.status, 200);
        idle.push((client, address));
    }
    for (n, address) in addresses.by_ref().take(slow_count).enumerate() {
        let mut stream = TcpStream::connect(gate.address).await.unwrap();
        let start = match n % 2 {
            0 => "GET / HTTP/1.1\r\nX-Slow: ".to_owned(),
            _ => format!(
                "POST / HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: {address}\r\nContent-Length: 9999\r\n\r\n"
            ),
        };
        stream.write_all(start.as_bytes()).await.unwrap();
        slow.push(stream);
    }
    let mut times = Vec::new();
    for _ in 0..10 {
        for stream in &mut slow {
            stream.write_all(b"x").await.unwrap();
        }
        for address in addresses.by_ref().take(size(200, 10)) {
            let start = Instant::now();
            assert_eq!(fetch("/").from(&address).via(gate.address).await.status, 200);
            times.push(start.elapsed());
            tokio::time::sleep(Duration::from_millis(4)).await;
        }
    }
    times.sort();
    let memory = gate.server.memory("VmRSS");
    for (client, address) in &mut idle {
        assert_eq!(client.send(fetch("/").from(address)).await.status, 200);
    }
    let (count, p99) = (times.len(), times[times.len() * 99 / 100]);
    println!(
        "{idle_count} idle and {slow_count} slow connections: all {count} normal requests served, p99 {p99:.1?}, {memory:.0} MB"
    );
}

pub async fn idle_websockets() {
    // The first ones reuse memory that was freed after the start.
    let (uncounted, count) = size((2_000, 3_000), (100, 200));
    let (listener, upstream) = listen().await;
    let gate = sidecar(upstream, "");
    let upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\n\r\n";
    let offer = format!("GET / HTTP/1.1\r\nHost: a\r\n{upgrade}");
    let consent = format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}");
    let (mut open, mut before) = (Vec::new(), 0.0);
    while open.len() <= uncounted + count {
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
        echo_byte(&mut client, &mut site).await;
        if open.len() == uncounted {
            before = gate.server.memory("VmRSS");
        }
        open.push((client, site));
    }
    let each = (gate.server.memory("VmRSS") - before) * 1024.0 / count as f64;
    for (client, site) in &mut open {
        echo_byte(client, site).await;
    }
    println!("{count} idle WebSockets: {each:.1} KB each");
    // A few hundred are lost in the allocator's steps.
    assert!(is_short() || each <= 16.0);
}

async fn echo_byte(client: &mut TcpStream, site: &mut TcpStream) {
    client.write_u8(1).await.unwrap();
    let message = site.read_u8().await.unwrap();
    site.write_u8(message).await.unwrap();
    assert_eq!(client.read_u8().await.unwrap(), 1);
}
