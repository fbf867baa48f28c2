//! Configuration files, good and bad.

use crate::support::*;

#[test]
fn a_bad_configuration_gets_file_line_cause_and_suggestion() {
    for (config, line, parts) in [
        ("\nupstrem = 'x'", 2, &["unknown key `upstrem`", "did you mean `upstream`?"][..]),
        ("[block]\nclasses = [\n 'ai',\n 'sea',\n]", 4, &["unknown class `sea`", "`seo`"]),
        ("[block]\nips = ['1.2.3']", 2, &["not an address", "203.0.113.0/24"]),
        ("[block]\nagents = 'Acme'", 2, &["list in brackets"]),
        ("[block]\nagents = [“Acme”]", 2, &["curly quotes"]),
        ("[block]\nagents = ['a|b']", 2, &["regular expression"]),
        ("[block]\nip_files = ['gone.txt']", 2, &["cannot read", "gone.txt"]),
        ("[allow]\npaths = ['healthz']", 2, &["start it with /"]),
        ("[allow]\nmode = 'observe'", 2, &["move it above"]),
        ("include = ['gone.toml']", 1, &["cannot read"]),
        ("upstream = 'localhost:3000'", 1, &["http://127.0.0.1:3000"]),
        ("[rule]\nname = 'a'", 1, &["[[rule]]"]),
        ("[[rule]]\nname = 'a'\nlimit = '5 a minute'", 3, &["not a rate", "30/m"]),
        ("[[rule]]\nname = 'a'\naction = 'blok'", 3, &["did you mean `block`?"]),
        ("[[rule]]\nname = 'flod'\nburst = 5", 1, &["the rule `flood`"]),
        ("[[rule]]\naction = 'block'", 1, &["no name"]),
        ("[[rule]]\nname = 'a'\nlimit = '1/s'\n[[rule]]\nname = 'a'", 4, &["two rules"]),
    ] {
        let folder = Folder::with(&[("crawlgate.toml", config)]);
        for command in ["check", "serve"] {
            let ran = folder.crawlgate(&[command]);
            assert_eq!(ran.code, 1, "{config}");
            assert_has(&ran.err, &[&format!("crawlgate.toml:{line}: "), "help: "]);
            assert_has(&ran.err, parts);
        }
    }
}

#[test]
fn a_bad_line_of_a_list_or_an_include_is_named() {
    let folder = Folder::with(&[
        ("crawlgate.toml", "block.ip_files = ['l.txt']"),
        ("l.txt", "# c\r\n192.0.2.1\r\noops\r\n"),
    ]);
    assert_has(&folder.crawlgate(&["check"]).err, &["l.txt:3: `oops`"]);
    let folder = Folder::with(&[
        ("crawlgate.toml", "include = ['a.toml']"),
        ("a.toml", "\nmode = 'observe'"),
    ]);
    assert_has(&folder.crawlgate(&["check"]).err, &["a.toml:2: `mode`", "main configuration"]);
}

#[tokio::test]
async fn files_as_people_save_them_add_up() {
    let folder = Folder::with(&[
        (
            "etc/gate.toml",
            "\u{feff}offline = true\r\ninclude = ['d/*.toml', 'gate.toml']\r\nblock.classes = [' AI ']",
        ),
        (
            "etc/d/a.toml",
            "[block]\r\nips = [' 192.0.2.77/25 ']\r\nip_files = ['drop.txt']\r\nagents = [' Titan ']",
        ),
        ("etc/d/.#a.toml", "an editor's lock file"),
        ("etc/d/drop.txt", "\u{feff}; header\r\n\r\n  198.51.100.7  # one\r\n2001:db8::/48 ; SBL1"),
    ]);
    let app = crawlgate::Gate::from_file(folder.path("etc/gate.toml")).unwrap().wrap(site(""));
    for ask in [
        get(GPTBOT, "/"),
        get("titan/1", "/"),
        get(CHROME, "/").from("192.0.2.1"),
        get(CHROME, "/").from("::ffff:198.51.100.7"),
        get(CHROME, "/").from("2001:db8::9"),
    ] {
        assert_eq!(ask.to(&app).await.status, 403);
    }
    assert_eq!(get(CHROME, "/").from("192.0.2.200").to(&app).await.status, 200);
}

#[test]
fn what_is_valid_but_hardly_meant_gets_a_warning() {
    for (config, warning) in [
        ("block.agents = ['GPTBot, ClaudeBot']", "read as one name"),
        ("block.agents = ['Google-Extended']", "no User-Agent of its own"),
        ("block.agents = ['bot']", "blocks search engines"),
        ("block.ips = ['203.0.113.5/2']", "large part of the internet"),
        ("allow.ips = ['203.0.113.5/2']", "[allow] ips holds"),
        ("[[rule]]\nname = 'a'\nips = ['::/0']\naction = 'block'", "large part of the internet"),
        (
            "[[rule]]\nname = 'a'\nagents = ['Mozilla']\naction = 'block'",
            "blocks ordinary browsers",
        ),
        ("trusted_proxies = ['0.0.0.0/0']", "trusts everyone"),
        (
            "[[site]]\nhosts = ['a.example']\n[[site.rule]]\nname = 'a'\ncrawlers = ['GPTBot/1.0']\naction = 'block'",
            "no crawler's name",
        ),
        ("[[rule]]\nname = 'a'\npaths = ['/admin/.*']\naction = 'block'", "start with a dot"),
        ("[[rule]]\nname = 'a'\nidentity = ['unverified']\naction = 'block'", "blocks people"),
        ("[[rule]]\nname = 'a'\nclasses = ['search']\naction = 'allow'", "cannot be verified"),
    ] {
        assert_has(
            &Folder::with(&[("crawlgate.toml", config)]).crawlgate(&["check"]).out,
            &[warning, "with 1 warning"],
        );
    }
    let looping = Folder::with(&[("crawlgate.toml", "upstream = 'http://localhost:8080'")]);
    assert_has(&looping.crawlgate(&["check", "--robots", "crawlgate.toml"]).err, &["would loop"]);
}
