//! Settings from the environment.

use crate::support::*;

/// What the command prints, on both streams.
fn run(config: &str, variables: &[&str], arguments: &[&str]) -> String {
    let ran = Folder::with(&[("crawlgate.toml", config)])
        .run("env", &[variables, &[BINARY], arguments].concat());
    ran.out + &ran.err
}

#[test]
fn a_variable_replaces_its_key_and_leaves_the_rest() {
    let config = "[block]\nagents = ['Old']\nclasses = ['ai']";
    let variables =
        ["CRAWLGATE_BLOCK__AGENTS=One, Two", "CRAWLGATE_OFFLINE=true", "CRAWLGATE_THREADS=2"];
    for (agent, is_blocked) in [("Two", true), (GPTBOT, true), ("Old", false)] {
        let out = run(config, &variables, &["explain", "--ua", agent, "/"]);
        assert_has(&out, &["[block]"]);
        assert_eq!(out.contains("block: 403"), is_blocked, "{out}");
    }
}

#[test]
fn a_flag_wins_and_no_file_is_needed() {
    let (folder, upstream) = (Folder::with(&[]), format!("http://{}", free_address()));
    let mut command = folder.command(BINARY, &["serve", "--offline", "--upstream", &upstream]);
    command.env("CRAWLGATE_UPSTREAM", format!("http://{}", free_address()));
    command.envs([("CRAWLGATE_LISTEN", "127.0.0.1:0"), ("CRAWLGATE_MODE", "observe")]);
    let gate = Sidecar::start(folder, command);
    assert_has(&gate.folder.read("gate.out"), &[&upstream, "in observe mode"]);
}

#[test]
fn other_names_only_warn() {
    let variables = [
        "CRAWLGATE_PORT=tcp://10.0.0.1:80",
        "CRAWLGATE_SERVICE_HOST=10.0.0.1",
        "CRAWLGATE_ADMIN=x",
        "CRAWLGATE_RULE=x",
        "CRAWLGATE_HANDOVER_X=1",
        "CRAWLGATE_MODE=",
    ];
    assert_has(
        &run("", &variables, &["check"]),
        &["CRAWLGATE_PORT is no setting", "valid, with 4 warnings"],
    );
}

#[test]
fn an_error_names_the_variable() {
    for (variable, part) in [
        ("CRAWLGATE_MODE=observ", "`observe`"),
        ("CRAWLGATE_THREADS=many", "whole number"),
        ("CRAWLGATE_OFFLINE=perhaps", "true or false"),
        ("CRAWLGATE_BLOCK__IP_FILES=gone", "cannot read"),
        ("CRAWLGATE_TRAP__DURATION=1h", "missing field `path`"),
    ] {
        let name = variable.split('=').next().unwrap();
        let out = run("# text", &["CRAWLGATE_ALLOW__PATHS=/a", variable], &["check"]);
        assert_has(&out, &[&format!("error: {name}: "), part]);
    }
}
