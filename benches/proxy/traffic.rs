//! The requests of each workload.

use std::net::Ipv4Addr;
use std::rc::Rc;

use crate::connection::{HOST, Protocol};
use crate::load::Workload;

pub const BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.{n}.0 Safari/537.36";
/// Far more than any contestant's cache of User-Agents holds.
const VARIANTS: u32 = 50_000;

/// `{n}` in the agent and the path differs on each request, as does the client's address.
pub fn workload(agent: &str, path: &str, extra: &str, status: &'static str) -> Rc<Workload> {
    let request = |n: u32| {
        let address = Ipv4Addr::from(0x0b00_0000 + n * 251);
        let head = format!(
            "GET {path} HTTP/1.1\r\nHost: {HOST}\r\nUser-Agent: {agent}\r\nAccept: text/html\r\nAccept-Language: en\r\nX-Forwarded-For: {address}\r\n{extra}\r\n"
        );
        head.replace("{n}", &n.to_string()).into_bytes()
    };
    Rc::new(Workload {
        requests: (0..VARIANTS).map(request).collect(),
        status,
        reconnects: extra.contains("close"),
        rate: None,
        next: 0.into(),
        protocol: Protocol::Plain,
        idle: Default::default(),
    })
}
