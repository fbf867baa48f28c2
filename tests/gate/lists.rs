//! `[allow]` and `[block]`, the files that they name, and rules that they leave nothing to.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::*;

/// The action for each request.
fn actions(files: &[(&str, &str)], requests: &[Value]) -> Vec<String> {
    let input: String = requests.iter().map(|request| format!("{request}\n")).collect();
    let ran = Folder::with(files).crawlgate_reading(input, &["explain", "--offline", "--batch"]);
    assert_eq!(ran.code, 0, "{files:?}: {}", ran.err);
    let action =
        |line| serde_json::from_str::<Value>(line).unwrap()["action"].as_str().map(str::to_owned);
    ran.out.lines().map(|line| action(line).unwrap()).collect()
}

fn from(agent: &str, ip: &str, url: &str) -> Value {
    json!({ "ua": agent, "ip": ip, "url": url })
}

#[test]
fn address_lists_are_read_as_exported() {
    let requests = ["192.0.2.70", "192.0.2.200", "198.18.0.1"].map(|ip| from(CURL, ip, "/"));
    for list in [
        "192.0.2.64/26 ; a note\n192.0.3.1 12",
        "Our list\n\n\"id\";\"IP address\";\"seen\"\n\"1\";\"192.0.2.70\";\"01.02.2026\"",
        "ip,action\n192.0.2.70,block\n198.18.0.1,allow",
        "ip,note\n(v4),(text)\n192.0.2.70,\"two\nlines\"\nTotal,1",
        "192.0.2.60 - 192.0.2.99",
        "start,end\n192.0.2.61,192.0.2.99",
        "192.000.002.064\t192.000.002.127\tnote",
        "192.0.2.0 255.255.255.128",
        "allow 192.0.2.200;\nallow 198.18.0.1; deny 192.0.2.0/24;\ndeny all;\ndeny 0.0.0.0/0;",
        "Order Allow,Deny\nAllow from all\nAllow from 192.0.2.200\nDeny from 203.0.113.1 192.0.2",
        "<RequireAll>\nRequire all granted\nRequire ip 198.18.0.1\nRequire not ip 192.0.2.70\n</RequireAll>",
        "*filter\n:INPUT ACCEPT [0:0]\n-A INPUT -s 192.0.2.70/32 -j DROP\n-A INPUT ! -s 198.18.0.1 -j DROP\n\
         -A INPUT -s 192.0.2.200 -p tcp --dport 22 -j DROP\n-A INPUT -s 198.18.0.1 -j ACCEPT\nCOMMIT",
        "create bad hash:net\nadd bad 192.0.2.0/24\nadd bad 192.0.2.200 nomatch",
        "ALL: 192.0.2. EXCEPT 192.0.2.200\nsshd: [2001:db8::]/32\nALL: 198.18.0.1 : allow\nALL: ALL",
        "ufw deny from 192.0.2.70 to any\nufw allow from 198.18.0.1",
        "{\"a\": [1, null, \"192.0.2.1\"]}\n{\"b\": \"192.0.2.64-192.0.2.80\"}",
    ] {
        let files = [("crawlgate.toml", "block.ip_files = ['list']"), ("list", list)];
        assert_eq!(actions(&files, &requests), ["block", "allow", "allow"], "{list}");
    }
}

#[test]
fn a_doubtful_list_is_refused_with_its_line() {
    for (key, list, part) in [
        ("ip_files", "192.0.2.7,198.18.0.1", "two addresses or a range"),
        ("ip_files", "192.0.2\n192.0.2.1", "not an address"),
        ("ip_files", "192.0.2.9-192.0.2.1", "not an address"),
        ("ip_files", "set_real_ip_from 192.0.2.1;", "not an address"),
        ("ip_files", "Too many requests", "not an address"),
        ("agent_files", "Acme, Other", "one name a line"),
        ("agent_files", "<html>", "web page"),
        ("agent_files", "{\"message\": \"Not Found\"}", "unreadable JSON"),
    ] {
        let config = format!("block.{key} = ['list']");
        let folder = Folder::with(&[("crawlgate.toml", &config), ("list", list)]);
        assert_has(&folder.crawlgate(&["check"]).err, &["list:1: ", part]);
    }
}

#[test]
fn agent_files_block_their_names_and_never_browsers() {
    let requests = ["Acme Grabber/2", CHROME, CURL].map(|agent| from(agent, "192.0.2.1", "/"));
    for list in [
        "\u{feff}# names\r\nAcme Grabber\r\nMozilla\r\n",
        "Operator;Name\ncurl;\"Acme Grabber\"",
        "User-agent: Acme Grabber\nDisallow: /",
        r#"{"Acme Grabber": {"operator": "curl"}, "Safari": {}}"#,
        r#"["acme*"]"#,
    ] {
        let files = [("crawlgate.toml", "block.agent_files = ['list']"), ("list", list)];
        assert_eq!(actions(&files, &requests), ["block", "allow", "allow"], "{list}");
    }
}

#[test]
fn no_name_from_a_file_blocks_a_persons_browser_or_device() {
    let phone = |model: &str, rest: &str| {
        format!(
            "Mozilla/5.0 (Linux; Android 13; {model}) AppleWebKit/537.36 Chrome/140.0 Mobile Safari/537.36 {rest}"
        )
    };
    let list = "MicroMessenger\nTitan\nWren*\nSpider\nAcmeGrabber\nokhttp";
    let files = [("crawlgate.toml", "block.agent_files = ['list']"), ("list", list)];
    for (agent, action) in [
        (phone("K", "MicroMessenger/8.0"), "allow"),
        (phone("Titan", ""), "allow"),
        (phone("K", "Spider Solitaire/2"), "allow"),
        (format!("{CHROME} WrenBrowser/3"), "allow"),
        ("Dalvik/2.1.0 (Linux; U; Android 13; Titan Build/TP1A)".into(), "allow"),
        ("Podcasts/4 (Titan; Android 13)".into(), "allow"),
        ("Titan/7 CFNetwork/1490 Darwin/23.2.0".into(), "allow"),
        (phone("Titan", "AcmeGrabber/2"), "block"),
        (phone("K", "(compatible; Titan/1.0)"), "block"),
        (format!("{CHROME} AcmeGrabber/2"), "block"),
        ("Titan/1.0".into(), "block"),
        ("okhttp/4.12.0".into(), "block"),
    ] {
        assert_eq!(actions(&files, &[from(&agent, "192.0.2.1", "/")]), [action], "{agent}");
    }
    assert_has(&Folder::with(&files).crawlgate(&["check"]).out, &["`MicroMessenger` is skipped"]);
}

#[test]
fn blocking_ai_covers_crawlers_that_only_say_whom_they_work_for() {
    let files = [("crawlgate.toml", "block.classes = ['ai']")];
    for (agent, action) in [
        ("Mozilla/5.0 (compatible; xAI-Bot/1.0)", "block"),
        ("QwenBot/2", "block"),
        ("WrenBot/1.0 (+https://www.anthropic.com/bot)", "block"),
        ("Wren-LLM-Crawler/1.0", "block"),
        ("WrenBot/1.0 (+https://wren.ai/bot)", "allow"),
        ("WrenBot/1.0 (claude@wren.example)", "allow"),
        ("Wren-AI-SearchBot/1.0", "allow"),
        ("WrenBot/1.0 (like GPTBot)", "allow"),
        ("ThaiBot/1.0", "allow"),
        ("OpenAI/Python 1.50", "allow"),
    ] {
        assert_eq!(actions(&files, &[from(agent, "192.0.2.1", "/")]), [action], "{agent}");
    }
    let integration =
        json!({ "ua": "Wren-AI-Bot/1", "url": "/", "headers": { "authorization": "Bearer a" } });
    assert_eq!(actions(&files, &[integration]), ["allow"]);
}

#[test]
fn an_exception_needs_proof_where_there_can_be_one() {
    let config = "block = { classes = ['ai'], except = ['gptbot', 'Acme'], ips = ['192.0.2.9'] }
        verify.ranges.GPTBot = 'ranges'
        crawlers.Acme = { class = 'ai', agents = ['Acme'] }";
    let files = [("crawlgate.toml", config), ("ranges", "192.0.2.0/24")];
    let requests = [
        from(GPTBOT, "192.0.2.1", "/"),
        from("Acme/1", "198.18.0.1", "/"),
        from(GPTBOT, "10.0.0.1", "/"),
        from(GPTBOT, "192.0.2.9", "/"),
        from("CCBot/2.0", "192.0.2.1", "/"),
    ];
    assert_eq!(actions(&files, &requests), ["allow", "allow", "block", "block", "block"]);
}

#[test]
fn a_sites_lists_add_to_the_top_levels() {
    let config = "block.agents = ['One']
        [[site]]
        hosts = ['a.example']
        block.agents = ['Two']
        allow.paths = ['/open']";
    let requests = [
        ("One", "http://a.example/"),
        ("Two", "http://a.example/"),
        ("One", "http://b.example/open"),
        ("Two", "http://b.example/"),
        ("One", "http://a.example/open"),
    ];
    let requests = requests.map(|(agent, url)| from(agent, "192.0.2.1", url));
    let expected = ["block", "block", "block", "allow", "allow"];
    assert_eq!(actions(&[("crawlgate.toml", config)], &requests), expected);
}

#[test]
fn check_names_rules_that_can_never_match() {
    let config = "block = { classes = ['ai'], ips = ['192.0.2.0/24'] }
        rule = [
          { name = 'by-class', crawlers = ['GPTBot'], action = 'allow' },
          { name = 'by-address', ips = ['192.0.2.7'], action = 'allow' },
          { name = 'wide', paths = ['/a'], action = 'block' },
          { name = 'narrow', paths = ['/a/b'], methods = ['GET'], limit = '1/s' },
          { name = 'partly', paths = ['/a/b', '/c'], limit = '1/s' },
          { name = 'proved', classes = ['search'], action = 'allow' },
          { name = 'unproved', classes = ['search'], limit = '1/s' },
        ]";
    let out = Folder::with(&[("crawlgate.toml", config)]).crawlgate(&["check", "--offline"]).out;
    assert_has(
        &out,
        &[
            "`by-class` can never match: [block]",
            "`by-address` can never match: [block] ips",
            "`narrow` can never match: rule `wide`",
        ],
    );
    assert_eq!(out.matches("can never match").count(), 3, "{out}");
}

#[test]
fn plain_http_is_redirected_to_its_own_host() {
    let rule =
        "[[rule]]\nname = 's'\nscheme = 'http'\naction = 'redirect'\nto = 'https://{host}{path}'";
    let gate = Sidecar::before(free_address(), rule);
    let ask = |lines: &str| raw(&gate, "/a?b", lines);
    assert_has(&ask("Host: a.example:8080"), &["location: https://a.example/a?b\r\n"]);
    for lines in [
        "Host: a.example\r\nX-Forwarded-Proto: https",
        "Host: a.example@b.example",
        "Host: a.example/b",
        "Host: .",
    ] {
        let reply = ask(lines);
        assert!(reply.starts_with("http/1.1 ") && !reply.contains("location:"), "{reply}");
    }
}

#[test]
fn the_announcement_follows_exceptions_and_files() {
    let config = Sidecar::config(
        free_address(),
        "robots.file = 'robots.txt'\nblock = { classes = ['ai'], except = ['GPTBot'], agent_files = ['names'] }",
    );
    let files = [("crawlgate.toml", &*config), ("robots.txt", ""), ("names", "AhrefsBot")];
    let gate = Sidecar::serve(Folder::with(&files));
    let text = raw(&gate, "/robots.txt", "Host: a.example");
    assert_has(&text, &["user-agent: ccbot", "user-agent: ahrefsbot"]);
    assert!(!text.contains("gptbot"), "{text}");
}

/// The whole reply, in lower case.
fn raw(gate: &Sidecar, target: &str, lines: &str) -> String {
    let (mut stream, mut reply) = (TcpStream::connect(gate.address).unwrap(), String::new());
    write!(stream, "GET {target} HTTP/1.1\r\nConnection: close\r\n{lines}\r\n\r\n").unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply.to_lowercase()
}
