//! The commands, as a user runs them.

use serde_json::{Value, json};

use crate::support::*;

#[test]
fn init_writes_files_that_check_clean_and_overwrites_nothing() {
    let folder = Folder::with(&[("blocklist.toml", "# mine")]);
    assert_has(
        &folder.crawlgate(&["init"]).out,
        &["wrote ./crawlgate.toml", "kept  ./blocklist.toml"],
    );
    assert_eq!(folder.read("blocklist.toml"), "# mine");
    let ran = folder.crawlgate(&["check", "--robots", "robots.txt"]);
    assert_has(&ran.out, &["name = \"flood\"", "valid, with 0 warnings"]);
}

#[test]
fn the_commented_examples_are_valid_once_switched_on() {
    let folder = Folder::with(&[("drop.txt", "192.0.2.9"), ("robots.json", "{}")]);
    folder.crawlgate(&["init"]);
    for name in ["crawlgate.toml", "blocklist.toml"] {
        let is_code = |text: &str| {
            text.starts_with(['[', '"'])
                || text.split_once(" = ").is_some_and(|(key, _)| !key.contains(' '))
        };
        let switch_on = |line: &str| {
            line.trim().strip_prefix("# ").filter(|text| is_code(text)).unwrap_or(line).to_owned()
        };
        folder.write(name, folder.read(name).lines().map(switch_on).collect::<Vec<_>>().join("\n"));
    }
    let ran = folder.crawlgate(&["check"]);
    assert_has(&(ran.out + &ran.err), &["slow-search", "valid, with 0 warnings"]);
}

#[test]
fn check_lints_robots_txt_and_the_blocklist() {
    let robots = "Disallow: /early\nUser-agent: *\nCrawl-delay: [5]\n\nUser-agent: Mozilla\nDisalow: /a\nAlow: /b\n\
                  Disallow: c\nUser-agent: Google-Extended\n\nUser-agent: Semrush\nDisallow: /\nstray words here\n\
                  Sitemap: https://a.example/s.xml\nContent-Signal: ai-train=no\n";
    let folder = Folder::with(&[
        ("robots.txt", robots),
        ("crawlgate.toml", "block.agents = ['Ahrefs', 'Safari']"),
    ]);
    let ran = folder.crawlgate(&["check", "--robots", "robots.txt"]);
    assert_eq!(ran.code, 0);
    assert_has(
        &ran.out,
        &[
            "line 1: no User-agent line",
            "line 3: `[5]` has no effect",
            "line 5: `Mozilla` binds nobody",
            "line 5: the group of line 2 has no rule",
            "line 6: `Disalow` is read as `Disallow`",
            "line 7: `Alow` is ignored; did you mean `Allow`?",
            "line 8: `c` has no effect",
            "line 9: `Google-Extended` has no User-Agent of its own",
            "line 11: the group of line 9",
            "line 11: `Semrush` does not bind SemrushBot",
            "line 13: not a directive",
            "did you mean `AhrefsBot`?",
            "`Safari` blocks ordinary browsers",
            "with 13 warnings",
        ],
    );
    folder.write("robots.txt", "<!DOCTYPE html>\n<html><body>Not found</body></html>");
    assert_has(&folder.crawlgate(&["check", "--robots", "robots.txt"]).out, &["an HTML page"]);
}

#[test]
fn robots_prints_the_deciding_line_and_exits_by_the_result() {
    let folder = Folder::with(&[("r.txt", PRIVATE)]);
    let ran = folder.crawlgate(&["robots", "r.txt", "Acme", "/", "https://a.example/private/x"]);
    let expected = "allowed\t/\tno line matches\ndisallowed\thttps://a.example/private/x\tline 2: Disallow: /private/\n";
    assert_eq!((ran.code, ran.out.as_str()), (1, expected));
    assert_eq!(folder.crawlgate(&["robots", "r.txt", "AdsBot-Google", "/private/x"]).code, 0);
    assert_eq!(folder.crawlgate(&["robots", "gone.txt", "Acme", "/"]).code, 2);
}

#[test]
fn a_batch_judges_each_line_alone_and_stays_in_step() {
    let folder = Folder::with(&[
        ("r.txt", PRIVATE),
        ("crawlgate.toml", "[[rule]]\nname = 'one'\nlimit = '1/h'"),
    ]);
    let line = json!({"url": "/private/a", "ua": GPTBOT, "ip": "203.0.113.9"});
    let ran = folder.crawlgate_reading(
        format!("{line}\r\nnonsense\n{line}"),
        &["explain", "--batch", "--offline", "--robots", "r.txt"],
    );
    let answers: Vec<Value> =
        ran.out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let expected = json!({"action": "block", "status": 403, "class": "ai", "crawler": "GPTBot", "identity": "unverified", "posing": false,
        "client": "203.0.113.9", "reason": "robots.txt line 2: Disallow: /private/", "enforced": true});
    assert_eq!(
        (&answers[0], &answers[1]["line"], &answers[2], ran.code),
        (&expected, &json!(2), &expected, 1)
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn explain_and_check_ask_the_upstream_for_robots_txt() {
    let folder =
        Folder::with(&[("crawlgate.toml", &Sidecar::config(serve(site(PRIVATE)).await, ""))]);
    let ran = folder.crawlgate(&["explain", "--offline", "--ua", GPTBOT, "/private/a"]);
    assert_has(
        &ran.out,
        &["class ai, GPTBot (OpenAI)", "group `*`, line 2", "block: 403 Forbidden"],
    );
    assert_has(&folder.crawlgate(&["check"]).out, &["1 rules, from the site itself"]);
}

#[tokio::test]
async fn the_demo_does_what_its_tour_says() {
    let folder = Folder::with(&[]);
    let command = folder.command(BINARY, &["demo", "--listen", "127.0.0.1:0"]);
    let demo = Sidecar::start(folder, command);
    for (ask, status, text) in [
        (get(CHROME, "/private/notes"), 200, "Private notes"),
        (get("GPTBot/1.2", "/private/notes"), 403, "line 2"),
        (get("wsmstbot/1.0", "/articles"), 403, "Disallow: /"),
        (get(CURL, "/").from("198.51.100.7"), 403, "[block] ips"),
        (get("CCBot/2.0", "/articles"), 200, "licensed"),
        (get("archive.org_bot", "/"), 302, ""),
        (get("Twitterbot/1.0", "/articles"), 200, "second upstream"),
        (get(CURL, "/articles").with("accept", "text/markdown"), 200, "# Articles"),
        (get("Bytespider", "/articles"), 200, "Further reading"),
        (get("GPTBot/1.2", "/contact"), 200, "[email-removed]"),
        (get(CURL, "/contact"), 200, "mailto:editor%40example.com"),
        (get("GPTBot/1.2", "/drafts"), 403, "noindex"),
    ] {
        let reply = ask.via(demo.address).await;
        assert_has(&format!("{} {}", reply.status, reply.text), &[&status.to_string(), text]);
    }
}

#[test]
fn crawlers_lists_the_catalogue_with_the_users_changes() {
    let config =
        "[crawlers]\ngptbot.class = 'seo'\nQuill = { class = 'feed', operator = 'Quill Ltd' }";
    let folder = Folder::with(&[("crawlgate.toml", config)]);
    assert!(folder.crawlgate(&["crawlers"]).out.lines().count() > 600);
    let words = |word| {
        folder.crawlgate(&["crawlers", word]).out.split_whitespace().collect::<Vec<_>>().join(" ")
    };
    assert_has(&words("openai"), &["GPTBot seo OpenAI ranges gptbot"]);
    assert_has(&words("feed"), &["Quill feed Quill Ltd - quill"]);
    assert_has(&folder.crawlgate(&["explain", "--ua", "Quill/2", "/"]).out, &["class feed, Quill"]);
}

#[test]
fn explain_says_why_there_is_no_robots_txt() {
    let folder =
        Folder::with(&[("crawlgate.toml", &format!("upstream = 'http://{}'", free_address()))]);
    let ran = folder.crawlgate(&["explain", "--ua", "AcmeSpider/1", "/a"]);
    assert_has(&ran.out, &["cannot get robots.txt"]);
}
