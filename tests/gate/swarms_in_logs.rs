//! The swarms that a replay finds, with their signatures and rules.

use serde_json::{Value, json};

use crate::support::*;

const SWARM: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/139.0.0.0 Safari/537.36";
const SECONDS: u32 = 3600;

fn line(second: u32, visitor: u32, target: &str, agent: &str) -> String {
    let [_, a, b, c] = visitor.to_be_bytes();
    let time = jiff::Timestamp::from_second(1_772_359_200 + i64::from(second)).unwrap();
    let time = time.strftime("%d/%b/%Y:%T");
    format!(
        "{}.{c}.{b}.1 - - [{time} +0000] \"GET {target} HTTP/1.1\" 200 9 \"-\" \"{agent}\"\n",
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
    replay(log)
}

fn replay(log: String) -> Vec<Value> {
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

fn assert_page_load_gets(folder: &Folder, agent: &str, target: &str, action: &str) {
    let accept = "Accept: text/html";
    let ran =
        folder.crawlgate(&["explain", "--offline", "--json", "--ua", agent, "-H", accept, target]);
    assert_has(&(ran.out + &ran.err), &[&format!("\"action\":\"{action}\"")]);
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
        assert_page_load_gets(&folder, agent, target, action);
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

/// Ten days with a reader a minute, whose browser is given by the day and a number below 20.
fn days(agent: impl Fn(u32, u32) -> String) -> Vec<Value> {
    let visit = |n: u32| {
        let agent = agent((n + 600) / 1440, n % 20);
        line(n * 60, n, &post(n / 20), &agent) + &line(n * 60, n, "/style.css", &agent)
    };
    replay((0..14_400).map(visit).collect())
}

fn chrome(version: u32) -> String {
    SWARM.replace("139", &version.to_string())
}

#[test]
fn a_fleet_within_the_usual_traffic_is_told_of() {
    let sieges = days(|day, n| match n {
        0..4 if day >= 5 => chrome(139),
        0..12 => chrome(145),
        _ => person(n),
    });
    assert_is_the_swarm(&sieges, false);
    assert_eq!(
        (&sieges[0]["from"], &sieges[0]["takes"]),
        (&json!("2026-03-06T00:00:00Z"), &json!(0.2))
    );
}

#[test]
fn a_new_version_is_no_fleet_though_it_comes_as_a_weekend_ends() {
    let sieges = days(|day, n| match n {
        0..12 if day >= 5 && n < (day - 4) * 4 => chrome(146),
        0..7 => chrome(145),
        7..12 if !(3..5).contains(&day) => chrome(145),
        _ => person(n),
    });
    assert_eq!(sieges, [] as [Value; 0]);
}

#[test]
fn the_rule_for_a_browser_without_a_system_spares_that_browser_on_a_system() {
    let bare = SWARM.replace("Windows NT 10.0; Win64; x64", "Linux");
    let sieges = sieges(1200, |second, n| line(second, n, &post(n), &bare));
    let folder = Folder::with(&[]);
    folder.crawlgate(&["init"]);
    folder.write(
        "blocklist.toml",
        folder.read("blocklist.toml") + sieges[0]["rule"]["toml"].as_str().unwrap(),
    );
    for (agent, action) in [(&*bare, "challenge"), (SWARM, "allow")] {
        assert_page_load_gets(&folder, agent, "/posts/1", action);
    }
}

#[test]
fn a_new_version_is_no_fleet_though_other_browsers_filled_the_week_before() {
    let sieges = days(|day, n| match n {
        0..9 if day >= 7 => chrome(146),
        0..9 if day < 2 || n < 2 => chrome(145),
        _ => person(n),
    });
    assert_eq!(sieges, [] as [Value; 0]);
}
