//! The formats, wrappers and compressions of logs that replay reads.

use std::io::Write;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use serde_json::{Value, json};

use crate::support::*;

const REST: &str =
    r#"[01/Mar/2026:10:00:00 +0100] "GET /private/a?b HTTP/1.1" 200 1000 "-" "GPTBot/1.2 (x)""#;

/// The same request in each; `LINE` is the combined line.
const FORMATS: &str = r#"web-1   | LINE
\e[36mweb_1  |\e[0m 2026-03-01T09:00:05.1Z LINE
[pod/web-0/nginx] LINE
2026-03-01T09:00:05.1Z stdout F LINE
Mar  1 09:00:05 10.0.0.7 nginx[12]: LINE
2026-03-01T09:00:05+00:00 10.0.0.7 nginx: LINE
<190>Mar  1 09:00:05 10.0.0.7 nginx: LINE
<190>1 2026-03-01T09:00:05Z 10.0.0.7 nginx 12 - [origin ip="10.0.0.7"] LINE
10.0.0.7:443 LINE
access.log.1: LINE
10.0.0.7 (198.51.100.4) - - REST
198.51.100.4 (10.0.0.7) - - REST
198.51.100.4, 10.0.0.9 - - REST
10.0.0.9 - - REST "198.51.100.4"
198.51.100.4 a.example - REST
198.51.100.4 - [198.51.100.4] - - REST 90 0.250 [web-80] [] 10.0.0.7:80 1000 0.250 200 ab12
LINE 7 "web@docker" "http://10.0.0.7:80" 250ms
{"msec":"1772355600.000","remote_addr":"198.51.100.4","upstream":{"ip":"10.0.0.7"},"request":"GET /private/a?b HTTP/2.0","body_bytes_sent":"1000","http_user_agent":"GPTBot/1.2 (x)"}
web | {"ts":1772355600000.5,"size":1000.0,"request":{"remote_ip":"10.0.0.7","client_ip":"198.51.100.4","method":"GET","uri":"/private/a?b","headers":{"User-Agent":["GPTBot/1.2 (x)"]}}}
{"EdgeStartTimestamp":1772355600000000000,"ClientIP":"198.51.100.4","OriginIP":"10.0.0.7","ClientRequestMethod":"GET","ClientRequestURI":"/private/a?b","EdgeResponseBytes":1000,"ClientRequestUserAgent":"GPTBot/1.2 (x)"}
{"timestamp":"2026-03-01T09:00:00+0000","client_ip":"198.51.100.4","url":"/private/a?b","request_method":"GET","request_user_agent":"GPTBot/1.2 (x)","response_body_size":1000}
{"timestamp":"2026-03-01T09:00:00Z","httpRequest":{"requestMethod":"GET","requestUrl":"https://a.example/private/a?b","responseSize":"1000","userAgent":"GPTBot/1.2 (x)","remoteIp":"198.51.100.4","serverIp":"10.0.0.7","latency":"0.25s"}}
{"@timestamp":"2026-03-01T09:00:00Z","message":"x","source":{"ip":"198.51.100.4"},"host":{"ip":"10.0.0.7"},"url.path":"/private/a","url.query":"b","http":{"request":{"method":"GET"},"response":{"body":{"bytes":1000}}},"user_agent":{"original":"GPTBot/1.2 (x)"}}
{"start_time":"2026-03-01T09:00:00Z","method":"GET","path":"/private/a?b","bytes_sent":1000,"user_agent":"GPTBot/1.2 (x)","downstream_remote_address":"10.0.0.9:4000","x_forwarded_for":"198.51.100.4","upstream_host":"10.0.0.7:80"}
#Software: IIS\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-bytes\n2026-03-01 09:00:00 10.0.0.7 GET /private/a b 198.51.100.4 GPTBot/1.2+(x) 1000
#Fields: date time sc-bytes c-ip cs-method cs-uri-stem cs(User-Agent) cs-uri-query\n2026-03-01\t09:00:00\t1000\t198.51.100.4\tGET\t/private/a\tGPTBot/1.2%20(x)\tb
h2 2026-03-01T09:00:00.1Z app/lb/1 198.51.100.4:4000 10.0.0.7:80 0.0 0.25 0.0 200 200 90 1000 "GET https://a.example:443/private/a?b HTTP/2.0" "GPTBot/1.2 (x)" - -
2026-03-01T09:00:00.1Z lb 198.51.100.4:4000 10.0.0.7:80 0.0 0.25 0.0 200 200 90 1000 "GET http://a.example:80/private/a?b HTTP/1.1" "GPTBot/1.2 (x)" - -
Mar  1 09:00:05 lb haproxy[1]: 198.51.100.4:4000 [01/Mar/2026:09:00:00.655] in~ web/a 0/0/0/250/250 200 1000 - - ---- 1/1/1/1/0 0/0 {a.example|GPTBot/1.2 (x)} {text/html} "GET /private/a?b HTTP/1.1"
[01/Mar/2026:09:00:00 +0000] - 200 200 - GET https a.example "/private/a?b" [Client 198.51.100.4] [Length 1000] [Gzip -] [Sent-to 10.0.0.7] "GPTBot/1.2 (x)" "-"
[01/Mar/2026:09:00:00 +0000] 200 - GET https a.example "/private/a?b" [Client 198.51.100.4] [Length 1000] [Gzip -] "GPTBot/1.2 (x)" "-"
[2026-03-01T09:00:00.1Z] "GET /private/a?b HTTP/1.1" 200 - 0 1000 251 250 "198.51.100.4" "GPTBot/1.2 (x)" "ab12" "a.example" "10.0.0.7:80"
[2026-03-01T09:00:00.1Z] "GET /private/a?b HTTP/1.1" 200 - via_upstream - "-" 0 1000 251 250 "-" "GPTBot/1.2 (x)" "ab12" "a.example" "10.0.0.7:80" inbound|80|| 127.0.0.6:4001 10.0.0.7:80 198.51.100.4:4000 - default
{":authority":"a.example","bytes_sent":1000,"downstream_remote_address":"198.51.100.4:4000","method":"GET","start_time":"2026-03-01T09:00:00Z","user-agent":"GPTBot/1.2 (x)","x-envoy-origin-path":"/private/a?b","x-forwarded-for":"192.0.2.1,198.51.100.4"}
{"date":"2026-03-01","time":"09:00:00","c-ip":"198.51.100.4","cs-method":"GET","cs-uri-stem":"/private/a","cs-uri-query":"b","cs(User-Agent)":"GPTBot/1.2%20(x)","sc-bytes":"1000"}
{"date":"2026-03-01","time":"09:00:00","s-ip":"10.0.0.7","c-ip":"198.51.100.4","cs-method":"GET","cs-uri-stem":"/private/a","cs-uri-query":"b","cs(User-Agent)":"GPTBot/1.2+(x)","sc-bytes":"1000"}
{"msec":"1772355600","remote_addr":"198.51.100.4","real_ip":"192.0.2.1","request":"GET /private/a?b HTTP/2.0","bytes":1000,"agent":"GPTBot/1.2 (x)"}
{"msec":"1772355600","remote_addr":"10.0.0.9","real_ip":"198.51.100.4","request":"GET /private/a?b HTTP/2.0","bytes":1000,"agent":"GPTBot/1.2 (x)"}"#;

fn combined() -> String {
    format!("198.51.100.4 - - {REST}")
}

fn logs() -> Vec<String> {
    let line = combined();
    let (start, end) = line.split_at(13);
    let written = FORMATS.lines().map(|format| {
        let format = format.replace("\\e", "\x1b").replace("\\n", "\n").replace("\\t", "\t");
        format.replace("LINE", &line).replace("REST", REST)
    });
    let time = "2026-03-01T09:00:05Z";
    let wrapped = [
        json!({"log": format!("{line}\n"), "stream": "stdout", "time": time}).to_string(),
        json!({"MESSAGE": line, "_HOSTNAME": "10.0.0.7"}).to_string(),
        format!("{time} stdout P {start}\n{time} stderr F \n{time} stdout F {end}"),
    ];
    written.chain(wrapped).collect()
}

fn run(log: impl AsRef<[u8]>, options: &[&str]) -> Ran {
    let config = "robots.file = 'robots.txt'\ntrusted_proxies = ['10.0.0.9']";
    let folder = Folder::with(&[("crawlgate.toml", config), ("robots.txt", PRIVATE), ("log", "")]);
    folder.write("log", log);
    folder.crawlgate(&[&["replay", "--json", "log"], options].concat())
}

fn report(log: impl AsRef<[u8]>, options: &[&str]) -> Value {
    let ran = run(log, options);
    serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{}", ran.err))
}

fn assert_is_the_request(log: &str, options: &[&str]) {
    let report = report(log, options);
    assert_eq!(
        (&report["actions"], &report["unreadable"], &report["saved_bytes"]),
        (&json!({"block": 1}), &json!(0), &json!(1000)),
        "{log}"
    );
    assert_has(&report["violations"].to_string(), &["GPTBot", "198.51.100.4 /private/a?b"]);
    assert_has(report["from"].as_str().unwrap(), &["2026-03-01T09:00:00"]);
}

#[test]
fn every_kind_of_log_gives_the_same_request() {
    logs().iter().for_each(|log| assert_is_the_request(log, &[]));
}

#[test]
fn cloudfronts_escapes_are_undone_once() {
    let (stem, query, agent) = ("/%2570rivate/%7Ea%20%FF", "b=%252525", "Acme%20GPTBot/1.2");
    let text = format!(
        "#Fields: date time c-ip cs-method cs-uri-stem cs-uri-query cs(User-Agent)\n\
         2026-03-01\t09:00:00\t198.51.100.4\tGET\t{stem}\t{query}\t{agent}"
    );
    let json = json!({"timestamp": "1772355600", "c-ip": "198.51.100.4", "cs-method": "GET",
        "cs-uri-stem": stem, "cs-uri-query": query, "cs(User-Agent)": agent});
    for log in [text, json.to_string()] {
        let violations = report(log, &[])["violations"].to_string();
        assert_has(&violations, &["\"GPTBot\"", " /%70rivate/~a%20%FF?b=%2525 "]);
    }
}

#[test]
fn log_format_describes_any_other() {
    let log = "10.0.0.7, 10.0.0.8 198.51.100.4 01/Mar/2026:09:00:00 +0000 GET https://a.example/private/a?b 1000|GPTBot/1.2 (x)";
    let (start, end) = (
        "$upstream_addr $remote_addr $time_local $request_method ",
        "$scheme://$host$uri$is_args$args ${bytes_sent}|$http_user_agent",
    );
    for format in [format!("{start}{end}"), format!("log_format main '{start}'\n  '{end}';")] {
        assert_is_the_request(log, &["--log-format", &format]);
        assert_is_the_request(&format!("web-1  | {log}"), &["--log-format", &format]);
        assert_has(&run(combined(), &["--log-format", &format]).err, &["does not fit"]);
    }
    assert_has(&run(log, &["--log-format", start]).err, &["needs $request or $request_uri"]);
}

#[test]
fn compressions_encodings_and_line_ends_change_nothing() {
    let text = format!("{0}\n{0}\n", combined());
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(text.as_bytes()).unwrap();
    for log in [
        bzip2.finish().unwrap(),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        include_bytes!("stored/access.log.xz").to_vec(),
        text.replace('\n', "\r").into_bytes(),
    ] {
        let report = report(log.repeat(2), &[]);
        assert_eq!((&report["requests"], &report["unreadable"]), (&json!(4), &json!(0)));
    }
    let utf16 =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    assert_eq!(report(utf16, &[])["requests"], 2);
}

#[test]
fn a_doubtful_client_is_never_taken_silently() {
    for start in ["192.0.2.1 198.51.100.4", "192.0.2.1 (198.51.100.4)", "10.0.0.7 x 198.51.100.4"] {
        assert_has(&run(format!("{start} - - {REST}"), &[]).err, &["several addresses"]);
    }
    for (log, note) in [
        (format!("10.0.0.7 - - {REST} \"198.51.100.4\""), "trusted_proxies"),
        (format!("10.0.0.7 - - {REST}"), "private addresses"),
        (format!("10.0.0.7:80 crawl.example - - {REST}"), "no client address"),
    ] {
        assert_has(&report(log, &[])["notes"].to_string(), &[note]);
    }
}

#[test]
fn default_logs_without_agents_say_so() {
    for log in [
        r#"192.0.2.1 - - [01/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 5 "-" "-" 1 "web@docker" "http://10.0.0.7:80" 3ms"#,
        r#"{"StartUTC":"2026-03-01T09:00:00Z","ClientHost":"192.0.2.1","RequestMethod":"GET","RequestPath":"/","msg":""}"#,
        r#"192.0.2.1:4000 [01/Mar/2026:09:00:00.655] in web/a 0/0/0/2/2 200 5 - - ---- 1/1/1/1/0 0/0 "GET / HTTP/1.1""#,
    ] {
        assert_has(&run(log, &[]).err, &["no User-Agent field"]);
    }
}

#[test]
fn the_decision_log_says_what_it_leaves_out_and_who_was_posing() {
    let line = |action: &str, posing: bool| {
        format!(
            "2026-03-01T09:00:00.000Z {action} client=\"192.0.2.1\" posing={posing} method=\"GET\" path=\"/\" ua=\"{CHROME}\" reason=\"\" bytes=1\n"
        )
    };
    let all = line("block", true) + &line("allow", false);
    assert_has(&report(line("block", true), &[])["notes"].to_string(), &["not all traffic"]);
    assert!(!report(&all, &[])["notes"].to_string().contains("not all traffic"));
    let folder = Folder::with(&[(
        "crawlgate.toml",
        "[[rule]]\nname = 'a'\nposing = true\naction = 'block'",
    )]);
    let ran = folder.crawlgate_reading(all, &["replay", "--json", "-"]);
    let report: Value = serde_json::from_str(&ran.out).unwrap();
    assert_eq!(report["actions"], json!({"allow": 1, "block": 1}));
}

#[test]
fn no_damaged_line_stops_a_replay() {
    let mut runner = TestRunner::deterministic();
    let edit =
        (any::<prop::sample::Index>(), 0..12usize, "[] \"\\\\{}|:,.$%/é€\x1b\t0-9ex\\[-]{0,4}");
    let edits = prop::collection::vec(edit, 1..4);
    for sound in logs() {
        let mut log = format!("{sound}\n");
        for _ in 0..500 {
            let mut letters: Vec<char> = sound.chars().collect();
            for (place, length, text) in edits.new_tree(&mut runner).unwrap().current() {
                let start = place.index(letters.len());
                letters.splice(start..letters.len().min(start + length), text.chars());
            }
            log.extend(letters.into_iter().chain(['\n']));
        }
        let formats = [
            &[][..],
            &[
                "--log-format",
                "$remote_addr - $remote_user [$time_local] \"$request\" $status $size \"$a\" \"$http_user_agent\"",
            ],
        ];
        for options in formats {
            let ran = run(format!("{}\n{log}", combined()), options);
            assert_eq!(ran.code, 0, "{sound}: {}", ran.err);
        }
    }
}
