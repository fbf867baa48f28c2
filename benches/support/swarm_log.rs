//! An access log with a swarm in it.

use std::fmt::Write;
use std::net::Ipv4Addr;

pub const AGENT: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/139.0.0.0 Safari/537.36";
/// What a report must name as the swarm's signature.
pub const SIGNATURE: &str = r#""trait":"Chrome 139 on Windows""#;

/// A reader a second, and for the middle third a swarm at this rate, each from a new address for a new page.
pub fn with(seconds: usize, rate: usize) -> String {
    let (mut log, mut n) = (String::new(), 0);
    for second in 0..seconds {
        let time = jiff::Timestamp::from_second(1_772_359_200 + second as i64).unwrap();
        let time = time.strftime("%d/%b/%Y:%T").to_string();
        let mut line = |target: fn(u32) -> String, agent: &str| {
            n += 1;
            let (address, target) = (Ipv4Addr::from(0x0b00_0001 + n * 502), target(n));
            let request = format_args!("\"GET {target} HTTP/1.1\" 200 9000 \"-\" \"{agent}\"");
            writeln!(log, "{address} - - [{time} +0000] {request}").unwrap();
        };
        let version = 140 + second % 4;
        let reader = format!(
            "Mozilla/5.0 (X11; Linux x86_64; rv:{version}.0) Gecko/20100101 Firefox/{version}.0"
        );
        line(|n| format!("/posts/{}", n % 23), &reader);
        if second * 3 / seconds == 1 {
            (0..rate).for_each(|_| line(|n| format!("/tag/{n}?sort=old"), AGENT));
        }
    }
    log
}
