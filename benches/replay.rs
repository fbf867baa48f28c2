//! How replay scales, on logs where every address and many names are new, and how it compares with
//! GoAccess (Debian's `goaccess`): `cargo bench --bench replay`.

#[path = "../tests/support/mod.rs"]
mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Instant;

use support::*;

/// Addresses, pages and invented names repeat after `variety` lines.
fn write_log(log: &mut impl Write, lines: u32, variety: u32) {
    for n in 0..lines {
        let (address, second, invented) = (
            Ipv4Addr::from(0x0b00_0000 + n % variety),
            n / 200,
            format!("Crowd{}Bot/1.0", n % variety),
        );
        let agent = [CHROME, CHROME, CHROME, GPTBOT, GOOGLEBOT, &invented, CURL][n as usize % 7];
        let (time, folder) = (
            format!("{:02}:{:02}:{:02}", second / 3600, second / 60 % 60, second % 60),
            ["a", "b", "private"][n as usize % 3],
        );
        let page = n % variety;
        writeln!(log, "{address} - - [01/Mar/2026:{time} +0000] \"GET /{folder}/{page}?x HTTP/1.1\" 200 9000 \"-\" \"{agent}\"").unwrap();
    }
    log.flush().unwrap();
}

/// The best of three runs each, in turns, on a file where clients and pages recur.
fn compare_with_goaccess() {
    const LINES: u32 = 500_000;
    let folder = Folder::with(&[("robots.txt", &format!("{PRIVATE}Crawl-delay: 5"))]);
    write_log(&mut BufWriter::new(File::create(folder.path("log")).unwrap()), LINES, 10_000);
    let seconds = |program: &str, arguments: &[&str], count: &str| {
        let start = Instant::now();
        let ran = folder.command(program, arguments).stdout(Stdio::piped()).output();
        let (seconds, ran) = (start.elapsed().as_secs_f64(), ran.expect(program));
        let report: serde_json::Value = serde_json::from_slice(&ran.stdout).expect(program);
        assert_eq!(report.pointer(count), Some(&LINES.into()), "{program}");
        seconds
    };
    let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
    for _ in 0..3 {
        let replay = ["replay", "--json", "--robots", "robots.txt", "log"];
        ours = ours.min(seconds(BINARY, &replay, "/requests"));
        let goaccess =
            ["log", "--log-format=COMBINED", "--no-global-config", "--no-progress", "-o", "json"];
        theirs = theirs.min(seconds("goaccess", &goaccess, "/general/valid_requests"));
    }
    println!(
        "speed / GoAccess's: {:.1} x ({ours:.2} s against {theirs:.2} s; target >= 2)",
        theirs / ours
    );
}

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
    write_log(&mut input, lines, lines);
    let peak = replay.memory("VmHWM");
    drop(input);
    assert!(
        replay.0.wait().unwrap().success()
            && folder.read("replay.out").starts_with(&format!("{{\"requests\":{lines},"))
    );
    (start.elapsed().as_secs_f64(), peak)
}

fn main() {
    compare_with_goaccess();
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
