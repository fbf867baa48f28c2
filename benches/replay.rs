//! How replay scales, on logs where every address and many names are new: `cargo bench --bench replay`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufWriter, Write};
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Instant;

use support::*;

/// Seconds, and peak megabytes.
fn replay(lines: u32) -> (f64, f64) {
    let folder = Folder::with(&[("robots.txt", &format!("{PRIVATE}Crawl-delay: 5"))]);
    let start = Instant::now();
    let mut replay = folder.spawn(
        "replay",
        folder
            .command(BINARY, &["replay", "--json", "--robots", "robots.txt", "-"])
            .stdin(Stdio::piped()),
    );
    let mut input = BufWriter::new(replay.0.stdin.take().unwrap());
    for n in 0..lines {
        let (address, second, invented) =
            (Ipv4Addr::from(0x0b00_0000 + n), n / 200, format!("Crowd{n}Bot/1.0"));
        let agent = [CHROME, CHROME, CHROME, GPTBOT, GOOGLEBOT, &invented, CURL][n as usize % 7];
        let (time, folder) = (
            format!("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60),
            ["a", "b", "private"][n as usize % 3],
        );
        writeln!(input, "{address} - - [01/Mar/2026:{time} +0000] \"GET /{folder}/{n}?x HTTP/1.1\" 200 9000 \"-\" \"{agent}\"").unwrap();
    }
    input.flush().unwrap();
    let peak = replay.memory("VmHWM");
    drop(input);
    assert!(
        replay.0.wait().unwrap().success()
            && folder.read("replay.out").starts_with(&format!("{{\"requests\":{lines},"))
    );
    (start.elapsed().as_secs_f64(), peak)
}

fn main() {
    // The small run brackets the large one, so that a drift in the machine's speed cancels.
    let (before, large, after) = (replay(1_000_000), replay(10_000_000), replay(1_000_000));
    let small = ((before.0 + after.0) / 2.0, before.1);
    println!(
        "time, 10 million lines / 1 million: {:.1} x ({:.1} / {:.1} s; target <= 12)",
        large.0 / small.0,
        large.0,
        small.0
    );
    println!(
        "peak memory while reading: {:.2} x ({:.0} / {:.0} MB; target <= 2)",
        large.1 / small.1,
        large.1,
        small.1
    );
}
