//! A swarm that poses as Chrome and asks for blame and commit pages. It keeps no cookies, follows no
//! redirects and loads no assets.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Range;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use http_body_util::BodyExt;
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::{sleep_until, timeout};

use crate::gitea::REPOSITORY;
use crate::history::{FILES, History, file_name};
use crate::support::{Ask, page_load};

const REQUESTS_PER_ADDRESS: usize = 3;
const MAX_CONNECTIONS: usize = 2_000;
const TIMEOUT: Duration = Duration::from_secs(10);
/// The rest of what Chrome sends for a page.
const HEADERS: [(&str, &str); 10] = [
    ("connection", "keep-alive"),
    ("sec-ch-ua", r#""Google Chrome";v="141", "Not?A_Brand";v="8", "Chromium";v="141""#),
    ("sec-ch-ua-mobile", "?0"),
    ("sec-ch-ua-platform", r#""Linux""#),
    ("upgrade-insecure-requests", "1"),
    (
        "accept",
        "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7",
    ),
    ("sec-fetch-site", "none"),
    ("sec-fetch-user", "?1"),
    ("accept-encoding", "gzip, deflate, br, zstd"),
    ("accept-language", "en-US,en;q=0.9"),
];

pub struct Swarm {
    /// Asked for in turn.
    targets: Vec<String>,
}

#[derive(Default)]
pub struct Tally {
    pub sent: usize,
    pub served: usize,
}

impl Swarm {
    pub fn new(history: &History) -> Self {
        let mut random = fastrand::Rng::with_seed(2);
        let pages = |commit: &String| {
            let file = file_name(random.usize(..FILES));
            [
                format!("{REPOSITORY}/blame/commit/{commit}/{file}"),
                format!("{REPOSITORY}/commit/{commit}"),
            ]
        };
        let mut targets: Vec<_> = history.commits.iter().flat_map(pages).collect();
        random.shuffle(&mut targets);
        Self { targets }
    }

    /// Pages a second, from a few connections that each ask again as soon as they are answered.
    pub async fn capacity(&self, site: SocketAddr) -> f64 {
        const CONNECTIONS: usize = 4;
        let start = Instant::now();
        let connection = async |first: usize| {
            let mut served = 0;
            while start.elapsed() < Duration::from_secs(5) {
                let ask = self.ask(site, first + served * CONNECTIONS);
                assert!(fetch(site, ask).await.is_some(), "Gitea fails without a swarm");
                served += 1;
            }
            served
        };
        let served: usize = join_all((0..CONNECTIONS).map(connection)).await.iter().sum();
        served as f64 / start.elapsed().as_secs_f64()
    }

    /// Asks at this rate, whether or not answers come. What is still open at the end is dropped.
    pub async fn flood(&self, front: SocketAddr, rate: f64, span: Range<Instant>) -> Tally {
        let (mut open, mut tally) = (JoinSet::new(), Tally::default());
        let times = (0..).map(|n| span.start + Duration::from_secs_f64(f64::from(n) / rate));
        for due in times.take_while(|due| *due < span.end) {
            sleep_until(due.into()).await;
            while let Some(fetched) = open.try_join_next() {
                tally.served += usize::from(matches!(fetched.unwrap(), Ok(Some(()))));
            }
            if open.len() < MAX_CONNECTIONS {
                open.spawn(timeout(TIMEOUT, fetch(front, self.ask(front, tally.sent))));
                tally.sent += 1;
            }
        }
        tally
    }

    fn ask(&self, host: SocketAddr, number: usize) -> Ask {
        // An odd step scatters the addresses over 11.0.0.0/8 without a repeat.
        let offset = (number / REQUESTS_PER_ADDRESS * 0x9e_3779 % (1 << 24)) as u32;
        let ask = page_load(&self.targets[number % self.targets.len()])
            .with("host", &host.to_string())
            .with("x-forwarded-for", &Ipv4Addr::from(0x0b00_0000 + offset).to_string());
        HEADERS.iter().fold(ask, |ask, (name, value)| ask.with(name, value))
    }
}

/// `Some` if the whole page arrives with status 200. Dropping it closes its connection.
async fn fetch(address: SocketAddr, ask: Ask) -> Option<()> {
    let stream = TokioIo::new(TcpStream::connect(address).await.ok()?);
    let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await.ok()?;
    let exchange = async move {
        let mut response = sender.send_request(ask.request).await.ok()?;
        while let Some(frame) = response.frame().await {
            frame.ok()?;
        }
        (response.status() == 200).then_some(())
    };
    tokio::join!(exchange, connection).0
}
