//! The clients and the origin, kept so lean that together they cannot outwork the proxy.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio::task::spawn_local;

use crate::connection::{Connection, Protocol};

const CLIENTS: u32 = 64;
/// The page that a crowd wants, and the origin's time for it: so long that a crowd is excess.
pub const POPULAR: &str = "/popular";
const POPULAR_TIME: Duration = Duration::from_millis(100);

pub struct Workload {
    /// Sent in turn.
    pub requests: Vec<Vec<u8>>,
    pub status: &'static str,
    pub protocol: Protocol,
    pub reconnects: bool,
    /// Requests a second. Without it, each connection asks again as soon as it is answered.
    pub rate: Option<u32>,
    /// Each round goes on where the last stopped, so that no contestant sees a request again soon.
    pub next: Cell<usize>,
    /// Each contestant's connections outlast a round, so that no handshake is timed by accident.
    pub idle: RefCell<HashMap<SocketAddr, Vec<Connection>>>,
}

/// Answers `/robots.txt`, `/large` with 1 MB, and all else with a 1 KB page. It counts those of `POPULAR`.
pub async fn origin(listener: TcpListener, robots: String, popular: Rc<Cell<usize>>) {
    let response = |kind: &str, body: &str| {
        format!(
            "HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: {kind}\r\nContent-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let page =
        format!("{:1024}", "<p>Some <a href=\"/more\">words</a> of a page.</p>\n".repeat(20));
    let responses = Rc::new([
        response("text/plain", &robots),
        response("image/png", &"x".repeat(1 << 20)),
        response("text/html", &page),
    ]);
    while let Ok((mut stream, _)) = listener.accept().await {
        let (responses, popular) = (responses.clone(), popular.clone());
        spawn_local(async move {
            stream.set_nodelay(true).ok()?;
            let mut buffer = Vec::with_capacity(4096);
            while stream.read_buf(&mut buffer).await.ok()? > 0 {
                if buffer.ends_with(b"\r\n\r\n") {
                    if buffer[b"GET ".len()..].starts_with(POPULAR.as_bytes()) {
                        popular.set(popular.get() + 1);
                        tokio::time::sleep(POPULAR_TIME).await;
                    }
                    let choice = [&b"GET /robots.txt"[..], b"GET /large"]
                        .iter()
                        .position(|start| buffer.starts_with(start));
                    stream.write_all(responses[choice.unwrap_or(2)].as_bytes()).await.ok()?;
                    buffer.clear();
                }
            }
            Some(())
        });
    }
}

/// Offers the workload for a while, and returns each request's latency.
pub async fn round(
    address: SocketAddr,
    workload: &Rc<Workload>,
    length: Duration,
) -> Vec<Duration> {
    let mut idle = workload.idle.borrow_mut().remove(&address).unwrap_or_default();
    while !workload.reconnects && idle.len() < CLIENTS as usize {
        idle.extend(workload.protocol.connect(address).await.for_each_client());
    }
    let (start, gap) = (Instant::now(), workload.rate.map(|rate| Duration::from_secs(1) / rate));
    let spawn = |number| {
        let first = start + gap.unwrap_or_default() * number;
        let period = gap.map(|gap| gap * CLIENTS);
        spawn_local(client(address, idle.pop(), workload.clone(), first..start + length, period))
    };
    let clients: Vec<_> = (0..CLIENTS).map(spawn).collect();
    futures_util::future::join_all(clients).await.into_iter().flat_map(Result::unwrap).collect()
}

/// For one client in a round: a trial's subjects and its controls.
const MAX_REDIRECTS: u32 = 16;

async fn client(
    address: SocketAddr,
    mut kept: Option<Connection>,
    workload: Rc<Workload>,
    span: Range<Instant>,
    period: Option<Duration>,
) -> Vec<Duration> {
    let (mut latencies, mut buffer) = (Vec::new(), vec![0; 128 << 10]);
    let (mut due, mut redirects) = (span.start, 0);
    while due < span.end {
        if period.is_some() {
            tokio::time::sleep_until(due.into()).await;
        }
        let start = Instant::now();
        let mut connection = match kept.take() {
            Some(connection) => connection,
            None => workload.protocol.connect(address).await,
        };
        let turn = workload.next.replace(workload.next.get() + 1);
        let request = &workload.requests[turn % workload.requests.len()];
        // The shield audits a usual that it has just learned, with a few redirects that a browser follows.
        if let Some(answer) = connection.ask(request, &mut buffer, workload.status).await {
            redirects += 1;
            assert!(redirects <= MAX_REDIRECTS, "the load is taken for a swarm");
            let (_, headers) = str::from_utf8(request).unwrap().split_once("\r\n").unwrap();
            let answer = format!("GET {answer} HTTP/1.1\r\nCookie: crawlgate_probe=1\r\n{headers}");
            let mut other = workload.protocol.connect(address).await;
            other.ask(answer.as_bytes(), &mut buffer, "303").await;
        }
        if workload.reconnects {
            connection.closed(&mut buffer).await;
        } else {
            kept = Some(connection);
        }
        let now = Instant::now();
        latencies.push(now - start);
        due = period.map_or(now, |period| due + period);
    }
    workload.idle.borrow_mut().entry(address).or_default().extend(kept);
    latencies
}
