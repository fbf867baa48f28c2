//! How replay scales, on logs where every address and many names are new, and how it compares with
//! GoAccess (Debian's `goaccess`): `cargo bench --bench replay [-- scale|goaccess]`. `--short` takes small logs.

#[path = "../tests/support/mod.rs"]
mod support;
#[path = "support/swarm_log.rs"]
mod swarm_log;
#[path = "support/words.rs"]
mod words;

use std::io::{BufWriter, Write};
use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Instant;

use support::*;
use words::{is_picked, size};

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

/// The best of three runs each, in turns. Our report must say this.
fn compare_with_goaccess(name: &str, log: &[u8], says: &str) {
    let folder = Folder::with(&[("robots.txt", &format!("{PRIVATE}Crawl-delay: 5"))]);
    folder.write("log", log);
    let lines = memchr::memchr_iter(b'\n', log).count();
    let seconds = |program: &str, arguments: &[&str], count: &str| {
        let start = Instant::now();
        let ran = folder.command(program, arguments).stdout(Stdio::piped()).output();
        let (seconds, ran) = (start.elapsed().as_secs_f64(), ran.expect(program));
        let report: serde_json::Value = serde_json::from_slice(&ran.stdout).expect(program);
        assert_eq!(report.pointer(count), Some(&lines.into()), "{program}");
        assert!(program == "goaccess" || report.to_string().contains(says), "no {says}");
        seconds
    };
    let (mut ours, mut theirs) = (f64::MAX, f64::MAX);
    for _ in 0..3 {
        let replay = ["replay", "--json", "--robots", "robots.txt", "log"];
        ours = ours.min(seconds(&MEASURED, &replay, "/requests"));
        let goaccess =
            ["log", "--log-format=COMBINED", "--no-global-config", "--no-progress", "-o", "json"];
        theirs = theirs.min(seconds("goaccess", &goaccess, "/general/valid_requests"));
    }
    println!(
        "speed / GoAccess's, on {lines} lines {name}: {:.1} x ({ours:.2} s against {theirs:.2} s; target >= 2)",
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
            .command(&MEASURED, &["replay", "--json", "--robots", "robots.txt", "-"])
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
    if is_picked("goaccess") {
        let mut log = Vec::new();
        write_log(&mut log, size(500_000, 20_000), 10_000);
        compare_with_goaccess("whose clients and pages recur", &log, "GPTBot");
        let log = swarm_log::with(size(18_000, 1_800), 30);
        compare_with_goaccess("with a swarm", log.as_bytes(), swarm_log::SIGNATURE);
    }
    if is_picked("scale") {
        scale(size(1_000_000, 5_000));
    }
}

fn scale(lines: u32) {
    // The small run brackets the large one, so that a drift in the machine's speed cancels.
    let (before, large, after) = (replay(lines), replay(lines * 10), replay(lines));
    let small = ((before.0 + after.0) / 2.0, before.1);
    println!(
        "time, ten times {lines} lines / once: {:.1} x ({:.1} / {:.1} s; target <= 12)",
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
