//! What the parts share: their sizes, the gate, and a person's browser.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};

use crate::support::*;

pub fn is_short() -> bool {
    std::env::args().any(|argument| argument == "--short")
}

pub fn size<T>(full: T, short: T) -> T {
    if is_short() { short } else { full }
}

pub fn sidecar(upstream: SocketAddr, config: &str) -> Sidecar {
    sidecar_under(&["env"], upstream, config)
}

/// `wrapper` is a command that becomes the program that follows it.
pub fn sidecar_under(wrapper: &[&str], upstream: SocketAddr, config: &str) -> Sidecar {
    let folder = Folder::with(&[("crawlgate.toml", &Sidecar::config(upstream, config))]);
    let mut command = folder.command(wrapper[0], &wrapper[1..]);
    command.args([&MEASURED, "serve", "--offline", "--listen", "127.0.0.1:0"]);
    Sidecar::start(folder, command)
}

/// A public address in a /24 of its own, since uncatalogued names in one share a budget.
/// The first 1.29 million hold no CDN's range, whose addresses are never banned.
pub fn network(number: u32) -> String {
    Ipv4Addr::from(0x1800_0001 + (number << 8)).to_string()
}

/// How many requests the history has.
pub async fn recorded(gate: &Sidecar, wrapper: &[&str]) -> Option<u64> {
    let mut command = gate.folder.command(wrapper[0], &wrapper[1..]);
    command.args([&MEASURED, "report", "--json", "--since", "366d"]);
    // It asks the site for robots.txt, and the site runs on this thread.
    let report = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    serde_json::from_slice::<serde_json::Value>(&report.stdout).ok()?["requests"].as_u64()
}

/// It keeps cookies and follows redirects, so it passes a trial as a person does, without seeing it.
pub struct Browser<'a> {
    gate: SocketAddr,
    address: String,
    cookies: RefCell<BTreeMap<String, String>>,
    /// Counts requests as the history does, which leaves out the answers to challenges.
    sent: &'a Cell<u64>,
}

impl<'a> Browser<'a> {
    pub fn new(gate: &Sidecar, address: &str, sent: &'a Cell<u64>) -> Self {
        Self { gate: gate.address, address: address.into(), cookies: RefCell::default(), sent }
    }

    pub async fn open(&self, target: &str) -> Reply {
        self.follow(page_load(target)).await
    }

    pub async fn follow(&self, mut ask: Ask) -> Reply {
        for _ in 0..10 {
            let reply = self.send(ask).await;
            if reply.header("location").is_empty() {
                return reply;
            }
            ask = page_load(reply.header("location"));
        }
        panic!("{} is redirected without end", self.address)
    }

    pub async fn send(&self, mut ask: Ask) -> Reply {
        let cookies: Vec<_> = self.cookies.borrow().values().cloned().collect();
        if !cookies.is_empty() {
            ask = ask.with("cookie", &cookies.join("; "));
        }
        let is_answer = ask.request.uri().to_string().contains("crawlgate-pass");
        self.sent.update(|sent| sent + u64::from(!is_answer));
        let reply = ask.from(&self.address).via(self.gate).await;
        for line in reply.headers.get_all("set-cookie") {
            let cookie = line.to_str().unwrap().split(';').next().unwrap();
            match cookie.split_once('=').unwrap() {
                (name, "") => self.cookies.borrow_mut().remove(name),
                (name, _) => self.cookies.borrow_mut().insert(name.into(), cookie.into()),
            };
        }
        reply
    }
}
