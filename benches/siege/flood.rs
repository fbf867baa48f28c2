//! A swarm of 500 times a made-up site's capacity, against a gate on one core. The swarm answers no challenge.
//! `--short` sends a small one, which a debug build can answer, though not within the targets.

use std::cell::{Cell, RefCell};
use std::net::SocketAddr;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::response::Html;
use fastrand::Rng;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Semaphore;
use tokio::task::{LocalSet, spawn_local};
use tokio::time::{interval, sleep, sleep_until};

use crate::cores;
use crate::report::{Loads, Row, Share};
use crate::support::audience::{bot, bot_address, play, popular, readers};
use crate::support::browsing::{EASY_WORK, Skill};
use crate::support::{Folder, MEASURED, Sidecar, serve};
use crate::words::size;

// 40 pages a second.
const WORKERS: usize = 4;
const PAGE_TIME: Duration = Duration::from_millis(100);
/// Newcomers a second.
const PEOPLE: f64 = 10.0;
/// Twice as many requests as the gate lets wait. What is due while all are busy is not sent.
const MAX_CONNECTIONS: usize = 4096;

pub const COLUMNS: &[&str] = &[
    "the swarm's requests a second",
    "pages that it got",
    "newcomers served",
    "people who saw a page of ours",
    "p50, calm and siege",
    "p95, calm and siege",
    "the gate's core busy",
    "peak MB",
];

pub async fn run() -> Row {
    let (rate, onset, end) = size((20_000.0, 15.0, 40.0), (500.0, 10.0, 18.0));
    let workers = Arc::new(Semaphore::new(WORKERS));
    let site = Router::new().fallback(async move || {
        // As a real site does, it finishes a page whose client has left.
        let work = tokio::spawn(async move {
            let _worker = workers.acquire().await;
            sleep(PAGE_TIME).await;
        });
        work.await.unwrap();
        Html("<p>A page.</p>")
    });
    let config = Sidecar::config(serve(site).await, &format!("threads = 1\n{EASY_WORK}"));
    let folder = Folder::with(&[("crawlgate.toml", &config)]);
    // This site needs no core, so the gate gets it.
    let gate = cores::on_the_sites(async { Sidecar::serve_with(&MEASURED, folder) }).await;
    let people = readers(PEOPLE, 0.0..end, |random| match random.u8(..10) {
        0 => unread_page(random),
        _ => format!("/posts/{}", popular(random, 100)),
    });

    let (start, address) = (Instant::now(), gate.address);
    let [from, until] = [onset, end].map(|at| start + Duration::from_secs_f64(at));
    let swarm = tokio::task::spawn_blocking(move || {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        LocalSet::new().block_on(&runtime, swarm(address, rate, from, until))
    });
    let busy = async {
        sleep_until(from.into()).await;
        let before = gate.server.cpu();
        sleep_until(until.into()).await;
        (gate.server.cpu() - before).div_duration_f64(until - from)
    };
    let (loads, got, busy) = tokio::join!(play(address, start, &people), swarm, busy);
    let (got, peak) = (got.unwrap(), gate.server.memory("VmHWM"));
    let answered = got.1 as f64 / (end - onset);
    let (calm, siege) = Loads::split(&people, &loads, onset);
    let (slowdown, p95) = siege.against(&calm, 95);
    Row {
        cells: vec![
            format!("{answered:.0} answered of {rate}"),
            got.to_string(),
            siege.served().to_string(),
            siege.saw_our_page().to_string(),
            siege.against(&calm, 50).1,
            p95,
            format!("{:.0}%", busy * 100.0),
            format!("{peak:.0}"),
        ],
        targets: vec![
            ("the swarm reaches 90% of its rate", answered >= 0.9 * rate),
            ("people's p95 is within twice a calm day's", slowdown <= 2.0),
            ("the gate takes under 100 MB", peak < 100.0),
        ],
    }
}

fn unread_page(random: &mut Rng) -> String {
    format!("/history/{:x}", random.u64(..))
}

/// Sends at this rate, whether or not earlier requests were answered. Gives the pages among its answers.
async fn swarm(gate: SocketAddr, rate: f64, from: Instant, until: Instant) -> Share {
    let random = &mut Rng::with_seed(2);
    let render = |(name, value): &(&str, String)| format!("{name}: {value}\r\n");
    let heads: [String; 8] =
        std::array::from_fn(|_| bot(random, Skill::Fetches).headers.iter().map(render).collect());
    let (idle, got) = (Rc::new(RefCell::new(Vec::new())), Rc::new(Cell::new(Share(0, 0))));
    sleep_until(from.into()).await;
    let (mut beat, mut due) = (interval(Duration::from_millis(1)), 0);
    while Instant::now() < until {
        beat.tick().await;
        while (due as f64) < from.elapsed().as_secs_f64() * rate {
            due += 1;
            // Each request under way holds one.
            if Rc::strong_count(&idle) > MAX_CONNECTIONS {
                continue;
            }
            let (page, client, head) = (unread_page(random), bot_address(random), &heads[due % 8]);
            let request = format!(
                "GET {page} HTTP/1.1\r\nhost: {gate}\r\n{head}x-forwarded-for: {client}\r\n\r\n"
            );
            let (idle, got) = (idle.clone(), got.clone());
            spawn_local(async move {
                let kept = idle.borrow_mut().pop();
                let mut stream = match kept {
                    Some(stream) => stream,
                    None => TcpStream::connect(gate).await.ok()?,
                };
                let is_page = ask(&mut stream, &request).await? == 200;
                got.update(|Share(pages, all)| Share(pages + usize::from(is_page), all + 1));
                idle.borrow_mut().push(stream);
                Some(())
            });
        }
    }
    got.get()
}

/// The status of the response, which is read whole. hyper's client would cost as much as the gate.
async fn ask(stream: &mut TcpStream, request: &str) -> Option<u16> {
    stream.write_all(request.as_bytes()).await.ok()?;
    let mut buffer = Vec::with_capacity(4096);
    while stream.read_buf(&mut buffer).await.ok()? > 0 {
        let mut headers = [httparse::EMPTY_HEADER; 32];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(head) = response.parse(&buffer).ok()? else { continue };
        let length = response.headers.iter().find(|header| header.name == "content-length")?;
        if buffer.len() >= head + str::from_utf8(length.value).ok()?.parse::<usize>().ok()? {
            return response.code;
        }
    }
    None
}
