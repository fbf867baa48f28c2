//! The clients and the origin, kept so lean that together they cannot outwork the proxy.

use std::cell::Cell;
use std::net::SocketAddr;
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_local;

const CONNECTIONS: u32 = 64;

pub struct Workload {
    /// Sent in turn.
    pub requests: Vec<Vec<u8>>,
    pub status: &'static str,
    pub reconnects: bool,
    /// Requests a second. Without it, each connection asks again as soon as it is answered.
    pub rate: Option<u32>,
    /// Each round goes on where the last stopped, so that no contestant sees a request again soon.
    pub next: Cell<usize>,
}

/// Answers `/robots.txt`, `/large` with 1 MB, and all else with a 1 KB page.
pub async fn origin(listener: TcpListener, robots: String) {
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
        let responses = responses.clone();
        spawn_local(async move {
            stream.set_nodelay(true).ok()?;
            let mut buffer = Vec::with_capacity(4096);
            while stream.read_buf(&mut buffer).await.ok()? > 0 {
                if buffer.ends_with(b"\r\n\r\n") {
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
    let (start, gap) = (Instant::now(), workload.rate.map(|rate| Duration::from_secs(1) / rate));
    let spawn = |number| {
        let first = start + gap.unwrap_or_default() * number;
        let period = gap.map(|gap| gap * CONNECTIONS);
        spawn_local(client(address, workload.clone(), first..start + length, period))
    };
    let clients: Vec<_> = (0..CONNECTIONS).map(spawn).collect();
    futures_util::future::join_all(clients).await.into_iter().flat_map(Result::unwrap).collect()
}

async fn client(
    address: SocketAddr,
    workload: Rc<Workload>,
    span: Range<Instant>,
    period: Option<Duration>,
) -> Vec<Duration> {
    let (mut latencies, mut buffer, mut kept) = (Vec::new(), vec![0; 128 << 10], None);
    let mut due = span.start;
    while due < span.end {
        if period.is_some() {
            tokio::time::sleep_until(due.into()).await;
        }
        let start = Instant::now();
        let mut stream = match kept.take() {
            Some(stream) => stream,
            None => TcpStream::connect(address).await.unwrap(),
        };
        let turn = workload.next.replace(workload.next.get() + 1);
        stream.write_all(&workload.requests[turn % workload.requests.len()]).await.unwrap();
        read_response(&mut stream, &mut buffer, workload.status).await;
        if workload.reconnects {
            while stream.read(&mut buffer).await.is_ok_and(|length| length > 0) {}
        } else {
            kept = Some(stream);
        }
        let now = Instant::now();
        latencies.push(now - start);
        due = period.map_or(now, |period| due + period);
    }
    latencies
}

async fn read_response(stream: &mut TcpStream, buffer: &mut [u8], status: &str) {
    let mut read = async |space: &mut [u8]| {
        Some(stream.read(space).await.unwrap()).filter(|&length| length > 0).expect("closed early")
    };
    let mut filled = 0;
    let head = loop {
        filled += read(&mut buffer[filled..]).await;
        if let Some(end) = memmem::find(&buffer[..filled], b"\r\n\r\n") {
            break end + 4;
        }
    };
    assert!(
        buffer[9..].starts_with(status.as_bytes()),
        "{}",
        String::from_utf8_lossy(&buffer[..filled.min(600)])
    );
    let digits = memmem::find(&buffer[..head], b"ength: ")
        .map(|at| buffer[at + 7..].iter().take_while(|byte| byte.is_ascii_digit()));
    match digits
        .map(|digits| digits.fold(0, |length, digit| length * 10 + usize::from(digit - b'0')))
    {
        Some(length) => {
            while filled < head + length {
                filled += read(buffer).await;
            }
        }
        None if status == "204" => {}
        None => {
            while !buffer[..filled].ends_with(b"\r\n0\r\n\r\n") {
                filled += read(&mut buffer[filled..]).await;
            }
        }
    }
}
