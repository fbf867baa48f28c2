//! What a client chooses (its Host, name, method and spelling) buys it nothing.

use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::Html;
use axum::{Router, routing};

use crate::support::*;

const SLOW: &str = "[[rule]]\nname = 'crawler-pace'\nlimit = '1/h'\n";
const DELAY: &str = "User-agent: *\nCrawl-delay: 3600\n";

async fn statuses<const N: usize>(app: &Router, asks: [Ask; N]) -> Vec<u16> {
    let mut statuses = Vec::new();
    for ask in asks {
        statuses.push(ask.to(app).await.status);
    }
    statuses
}

#[tokio::test(start_paused = true)]
async fn invented_hosts_are_judged_by_the_sites_copy_and_cause_few_fetches() {
    let seen = Seen::default();
    let guard = "[[rule]]\nname = 'guard'\nlimit = '1/h'\nburst = 1";
    let app = gate(guard).wrap(seen.watch(site(PRIVATE)));
    assert_eq!(get(GPTBOT, "/private/a").to(&app).await.status, 403);
    assert_eq!(page_load("/private/a").to(&app).await.status, 200);
    for n in 0..100 {
        for host in [format!("site.example:{n}"), format!("{n}.example")] {
            assert_eq!(page_load("/private/a").with("host", &host).to(&app).await.status, 429);
            assert_eq!(get(GPTBOT, "/private/a").with("host", &host).to(&app).await.status, 403);
        }
    }
    assert_eq!(seen.all().iter().filter(|target| *target == "/robots.txt").count(), 20);
}

#[tokio::test(start_paused = true)]
async fn other_hosts_do_not_replace_the_sites_copy_or_bind_a_verified_search_engine() {
    let by_host = async |headers: HeaderMap| match headers["host"].as_bytes() {
        b"site.example" => (StatusCode::OK, PRIVATE),
        b"broken.example" => (StatusCode::BAD_GATEWAY, ""),
        b"open.example" => (StatusCode::OK, "User-agent: *\nDisallow:"),
        _ => (StatusCode::NOT_FOUND, ""),
    };
    let folder = Folder::with(&[("google.txt", "192.0.2.1")]);
    let app = gate(&format!("verify.ranges.Googlebot = {:?}", folder.path("google.txt")))
        .wrap(Router::new().route("/robots.txt", routing::get(by_host)).fallback(echo));
    let hosts = ["none.example", "site.example", "open.example", "gone.example", "broken.example"];
    let asks = hosts.map(|host| get(GPTBOT, "/private/a").with("host", host));
    assert_eq!(statuses(&app, asks).await, [200, 403, 200, 200, 403]);
    let real = get(GOOGLEBOT, "/private/a").from("192.0.2.1").with("host", "broken.example");
    assert_eq!(real.to(&app).await.status, 200);
}

#[tokio::test]
async fn a_malformed_host_gets_400_however_the_gate_runs() {
    let policy = "mode = 'observe'\n[forward_auth]\nlisten = '127.0.0.1:0'\nproxy = 'caddy'";
    let sidecar = Sidecar::before(serve(site("")).await, policy);
    let auth = announced(&sidecar.folder, "forward-auth on ").unwrap();
    let app = gated("allow.paths = ['/']", "");
    let bad = [
        "a.example:]",
        "a.example:80:80",
        "a.example:x",
        ":80",
        "[::1",
        "[a]",
        "[::1]a",
        "u@a",
        "a/b",
        "a b",
        "a%2eb",
    ];
    let good =
        ["a.example", "A_b.example.:8080", "a.example:", "[::1]", "[::1]:80", "192.0.2.1:80"];
    for (hosts, expected) in [(&bad[..], [400; 3]), (&good[..], [200, 200, 204])] {
        for host in hosts {
            let question =
                get(CURL, "/auth").with("x-forwarded-uri", "/").with("x-forwarded-method", "GET");
            let statuses = [
                get(CURL, "/").with("host", host).to(&app).await.status,
                get(CURL, "/").with("host", host).via(sidecar.address).await.status,
                question.with("x-forwarded-host", host).via(auth).await.status,
            ];
            assert_eq!(statuses, expected, "{host}");
        }
    }
    for chain in ["a.example, b.example", "a.example,b.example"] {
        let question =
            get(CURL, "/auth").with("x-forwarded-uri", "/").with("x-forwarded-method", "GET");
        assert_eq!(question.with("x-forwarded-host", chain).via(auth).await.status, 204, "{chain}");
    }
    let (mut twice, mut no_text) = (get(CURL, "/"), get(CURL, "/"));
    twice.request.headers_mut().append("host", HeaderValue::from_static("b.example"));
    no_text.request.headers_mut().insert("host", HeaderValue::from_bytes(b"a:\xff").unwrap());
    assert_eq!(statuses(&app, [twice, no_text]).await, [400, 400]);
}

#[tokio::test]
async fn a_path_is_refused_if_any_common_server_reads_it_as_a_refused_one() {
    let rule = "[[rule]]\nname = 'closed'\npaths = ['/private/']\naction = 'block'";
    let (by_rule, by_robots) = (gated(rule, ""), gated("", PRIVATE));
    for (path, status) in [
        ("/a%5cb/../private/", 403),
        ("/a%2fb/../private/", 403),
        ("/a/../private//../x", 403),
        ("/a%5c..%5cprivate/", 403),
        ("/a%2fb\\..\\private/", 403),
        ("/a/../private/%2e%2e/x", 403),
        ("/private;a=b/x", 403),
        ("/a/..;/private/", 403),
        ("//host/private/", 403),
        ("/private%2f../x", 403),
        ("/a%2fb/../private%2fx", 403),
        ("/api/team%2Fprivate/files", 200),
        ("/web/https://a.example//private/", 200),
        ("/a;b/private/?/../../private/", 200),
    ] {
        assert_eq!(get(CHROME, path).to(&by_rule).await.status, status, "{path}");
        assert_eq!(get(GPTBOT, path).to(&by_robots).await.status, status, "{path}");
    }
}

#[tokio::test]
async fn a_pattern_that_spells_out_parameters_allows_just_those() {
    let asks = || ["/a;v=1", "/a", "/a;v=1/..;/b"].map(|path| get(GPTBOT, path));
    let by_robots = gated("", "User-agent: *\nDisallow: /\nAllow: /a;v=1");
    let by_list = gated("allow.paths = ['/a;v=1']\nblock.classes = ['ai']", "");
    assert_eq!(statuses(&by_robots, asks()).await, [200, 403, 403]);
    assert_eq!(statuses(&by_list, asks()).await, [200, 403, 403]);
}

#[tokio::test]
async fn an_allowed_parameter_opens_no_other_spelling_of_a_refused_path() {
    let app = gated("", "User-agent: *\nDisallow: /private/\nAllow: /*;v=1");
    let paths =
        ["/a;v=1", "/private/a;v=1", "//private/a;v=1", "/private%2fa;v=1", "/private\\a;v=1"];
    let asks = paths.map(|path| get(GPTBOT, path));
    assert_eq!(statuses(&app, asks).await, [200, 403, 403, 403, 403]);
}

#[tokio::test]
async fn neither_a_new_name_nor_another_method_earns_a_new_pace() {
    for app in [gated(SLOW, ""), gated("robots.burst = 1", DELAY)] {
        let names = [
            get("OneBot/1", "/").from("192.0.2.1"),
            get("TwoBot/1", "/").from("192.0.2.2"),
            get("ThreeBot/1", "/").from("198.51.100.1"),
            get(GPTBOT, "/").from("192.0.2.1"),
        ];
        assert_eq!(statuses(&app, names).await, [200, 429, 200, 200]);
        let posts = [GPTBOT, CURL, CURL].map(|agent| get(agent, "/a.css").method("POST"));
        assert_eq!(statuses(&app, posts).await, [429, 200, 200]);
    }
}

#[tokio::test]
async fn an_asset_that_turns_out_to_be_a_page_is_charged() {
    let routes = Router::new()
        .route("/robots.txt", routing::get(DELAY))
        .route("/real.css", routing::get(([("content-type", "text/css")], "a{}")))
        .route("/lost.css", routing::get((StatusCode::NOT_FOUND, Html("<p>Not found"))))
        .fallback(Html("<p>A page"));
    let app = gate("robots.burst = 1").wrap(routes);
    let paths = ["/real.css", "/a.php/x.css", "/b.php/x.js", "/", "/real.css", "/lost.css"];
    let asks = paths.map(|path| get(GPTBOT, path));
    assert_eq!(statuses(&app, asks).await, [200, 200, 429, 429, 200, 404]);
    let reply = get(GPTBOT, "/c.css").to(&app).await;
    assert!(reply.header("retry-after").parse::<u32>().unwrap() > 3000);
}

#[tokio::test]
async fn unverified_search_claims_are_paced_by_network_and_verified_ones_never() {
    let folder = Folder::with(&[("google.txt", "192.0.2.1")]);
    let ranges = format!("verify.ranges.Googlebot = {:?}\n", folder.path("google.txt"));
    for (change, second) in [
        ("", 429),
        ("unless = { crawlers = ['GPTBot'] }", 429),
        ("per = 'site'", 429),
        ("per = 'ip'\nban = '1h'", 429),
        ("classes = ['ai']", 200),
        ("unless = { classes = ['search', 'ads'] }", 200),
        ("enabled = false", 200),
    ] {
        let app = gated(&format!("{ranges}{SLOW}{change}"), "");
        let asks = [
            get(BINGBOT, "/").from("192.0.2.7"),
            get("AdsBot-Google", "/").from("192.0.2.8"),
            get(CHROME, "/").from("192.0.2.8"),
            get(BINGBOT, "/").from("198.51.100.1"),
            get(GOOGLEBOT, "/").from("192.0.2.1"),
            get(GOOGLEBOT, "/").from("192.0.2.1"),
            get(BINGBOT, "/").from("10.0.0.1"),
            get(BINGBOT, "/").from("10.0.0.1"),
        ];
        let expected = [200, second, 200, 200, 200, 200, 200, 200];
        assert_eq!(statuses(&app, asks).await, expected, "{change}");
    }
}

#[tokio::test]
async fn only_a_bare_acme_token_is_open_to_all() {
    let app = gated("block.classes = ['tool']", "");
    let asks = ["LoqXcYV8q5ONbJQxbmR7SCTNo3-_", "", "a?s=b", "a/b", "index.php", "a%2fb", "a;b"]
        .map(|rest| get(CURL, &format!("/.well-known/acme-challenge/{rest}")));
    assert_eq!(statuses(&app, asks).await, [200, 403, 403, 403, 403, 403, 403]);
}
