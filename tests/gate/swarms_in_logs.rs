//! The swarms that a replay finds, with their signatures and rules.

use serde_json::{Value, json};

use crate::support::*;

const SWARM: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/139.0.0.0 Safari/537.36";
const SECONDS: u32 = 3600;

fn line(second: u32, visitor: u32, target: &str, agent: &str) -> String {
    let [_, a, b, c] = visitor.to_be_bytes();
    let (minute, second) = (second / 60, second % 60);
    format!(
        "{}.{c}.{b}.1 - - [01/Mar/2026:10:{minute:02}:{second:02} +0000] \"GET {target} HTTP/1.1\" 200 9 \"-\" \"{agent}\"\n",
        11 + a
    )
}

fn person(n: u32) -> String {
    format!("Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0", 140 + n % 4)
}

fn post(n: u32) -> String {
    format!("/posts/{}", n % 20)
}

/// An hour of a blog with a reader every 10 s, and for 20 minutes ten more visits a second.
fn sieges(start: u32, visit: impl Fn(u32, u32) -> String) -> Vec<Value> {
    let mut log = String::new();
    for second in 0..SECONDS {
        if second % 10 == 0 {
            log += &line(second, second, &post(second / 10), &person(second / 10));
        }
        if (start..start + 1200).contains(&second) {
            log.extend((0..10).map(|n| visit(second, SECONDS + second * 10 + n)));
        }
    }
    let ran = Folder::with(&[]).crawlgate_reading(log, &["replay", "--json", "-"]);
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{}", ran.err));
    report["sieges"].as_array().unwrap().clone()
}

fn assert_is_the_swarm(sieges: &[Value], proven: bool) {
    let [siege] = sieges else { panic!("{sieges:?}") };
    let first = &siege["signature"][0];
    assert_eq!(
        (&siege["proven"], &first["trait"]),
        (&json!(proven), &json!("Chrome 139 on Windows"))
    );
    assert!(first["share"].as_f64() > Some(0.95), "{first}");
    assert!(siege["rule"]["meets_usual"].as_f64().unwrap() < 0.1, "{}", siege["rule"]);
}

#[test]
fn a_swarm_is_found_on_the_blogs_own_pages_and_from_the_logs_start() {
    for start in [0, 1200] {
        assert_is_the_swarm(&sieges(start, |second, n| line(second, n, &post(n), SWARM)), true);
    }
}

#[test]
fn a_swarms_rule_can_be_pasted_twice_and_challenges_only_its_signature() {
    let sieges = sieges(1200, |second, n| line(second, n, &format!("/tag/{n}"), SWARM));
    assert_is_the_swarm(&sieges, true);
    let folder = Folder::with(&[]);
    folder.crawlgate(&["init"]);
    let rule = sieges[0]["rule"]["toml"].as_str().unwrap();
    for file in ["crawlgate.toml", "blocklist.toml"] {
        folder.write(file, folder.read(file) + rule + rule);
    }
    for (agent, target, action) in [
        (SWARM, "/tag/1", "challenge"),
        (SWARM, "/posts/1", "allow"),
        (&person(0), "/tag/1", "allow"),
    ] {
        let accept = "Accept: text/html";
        let ran = folder.crawlgate(&[
            "explain",
            "--offline",
            "--json",
            "--ua",
            agent,
            "-H",
            accept,
            target,
        ]);
        assert_has(&(ran.out + &ran.err), &[&format!("\"action\":\"{action}\"")]);
    }
}

#[test]
fn a_lasting_fleet_of_whole_browsers_is_told_of_as_unproven() {
    let visit = |second, n| {
        line(second, n, &format!("/tag/{n}"), SWARM) + &line(second, n, "/style.css", SWARM)
    };
    assert_is_the_swarm(&sieges(1200, visit), false);
}

#[test]
fn a_crowd_is_no_swarm_though_the_log_has_no_parts() {
    assert_eq!(
        sieges(1200, |second, n| line(second, n, "/news/hit", &person(n))),
        [] as [Value; 0]
    );
}
