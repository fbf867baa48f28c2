//! What a whole decision costs: `cargo bench --bench decision`. Needs Linux.

#[path = "support/robots.rs"]
mod robots;
mod support;

use std::hint::black_box;
use std::net::{Ipv4Addr, SocketAddr};

use crawlgate::{Action, Gate, Robots};
use futures_util::FutureExt;
use http::request::Parts;
use support::{compare, report};

const CRAWLER: &str = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)";
const BROWSER: &str = "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/141.0.{n}.0 Safari/537.36";
/// Every check runs, and no limit runs out.
const ROOMY: &str = "[[rule]]\nname = 'crawler-pace'\nlimit = '1000000000/s'\n";

fn path(n: usize) -> String {
    match n % 4 {
        0 if n.is_multiple_of(256) => format!("/section3/page-{n}.html"),
        0 => format!("/shop1/category-{n}/item"),
        1 => format!("/articles/2026/a-title-of-usual-length-{n}?page=2"),
        _ => format!("/products/category/item-{n}"),
    }
}

struct Traffic(Vec<Parts>);

impl Traffic {
    fn new(agent: &str) -> Self {
        let request = |n: usize| {
            let request = http::Request::get(path(n))
                .header("host", "site.example")
                .header("accept", "text/html")
                .header("accept-language", "en-US,en;q=0.9")
                .header(
                    "sec-ch-ua",
                    r#""Google Chrome";v="141", "Not?A_Brand";v="8", "Chromium";v="141""#,
                )
                .header("sec-fetch-dest", "document")
                .header("sec-fetch-mode", "navigate");
            let request = request.header("user-agent", agent.replace("{n}", &n.to_string()));
            request.extension(address(n)).body(()).unwrap().into_parts().0
        };
        Self((0..256).map(request).collect())
    }

    /// Each request comes from another address.
    fn decide(&mut self, gate: &Gate, n: usize) -> Action {
        let request = &mut self.0[n % 256];
        *request.extensions.get_mut().unwrap() = address(n);
        black_box(gate.decide(request).now_or_never().expect("nothing is awaited")).action()
    }
}

fn address(n: usize) -> SocketAddr {
    (Ipv4Addr::from(0x0b00_0000 + (n as u32).wrapping_mul(2_654_435_761) % 0x5000_0000), 4000)
        .into()
}

fn gate(config: &str, rules: usize) -> Gate {
    let gate = Gate::builder()
        .offline()
        .toml(format!("{config}\n{ROOMY}"))
        .robots_txt(robots::with_rules(rules))
        .build()
        .unwrap();
    let _keeps_statistics = gate.dashboard();
    gate
}

fn deciding(gate: Gate, agent: &str) -> impl FnMut(usize) + use<> {
    let mut traffic = Traffic::new(agent);
    move |n| _ = traffic.decide(&gate, n)
}

fn main() {
    report("decision: browser", deciding(gate("", 300), BROWSER));
    // An app's name at the end stops the checks for posing at their first step.
    let unchecked = deciding(gate("", 300), &format!("{BROWSER} A"));
    compare(
        "decision: browser, checked for posing / not",
        "<= 300 ns more",
        deciding(gate("", 300), BROWSER),
        unchecked,
    );
    report("decision: crawler, 300 rules", deciding(gate("", 300), CRAWLER));
    let at_5000 = || deciding(gate("", 5000), CRAWLER);
    compare("decision: 5,000 rules / 10", "<= 3", at_5000(), deciding(gate("", 10), CRAWLER));
    let theirs = texting_robots::Robot::new("GPTBot", robots::with_rules(5000).as_bytes()).unwrap();
    let paths: Vec<_> = (0..256).map(path).collect();
    let texting = |n: usize| _ = black_box(theirs.allowed(&paths[n % 256]));
    compare("5,000 rules: texting_robots / a whole decision", ">= 20", texting, at_5000());
    matchers();
    blocklists();
}

fn blocklists() {
    let folder = tempfile::tempdir().unwrap();
    let with_ranges = |count: usize| {
        let mut random = fastrand::Rng::with_seed(1);
        // Spread over the addresses that the traffic comes from, yet few enough to let most through.
        let mut line = |n: usize| match n % 10 {
            0 => format!("2001:db8:{:x}:{:x}::/64\n", random.u16(..), random.u16(..)),
            _ => format!("{}/31\n", Ipv4Addr::from(random.u32(0x0b00_0000..0x5b00_0000))),
        };
        let file = folder.path().join(format!("{count}.txt"));
        std::fs::write(&file, (0..count).map(&mut line).collect::<String>()).unwrap();
        deciding(gate(&format!("block.ip_files = [{file:?}]"), 300), BROWSER)
    };
    compare("decision: a million ranges / ten", "<= 2", with_ranges(1_000_000), with_ranges(10));
    println!(
        "peak memory, a million ranges included: {:.0} MB (target <= 150)",
        support::memory("VmHWM")
    );
}

fn matchers() {
    let (text, paths) = (robots::with_rules(300), (0..256).map(path).collect::<Vec<_>>());
    let urls: Vec<_> = paths.iter().map(|path| format!("http://site.example{path}")).collect();
    let ours = Robots::parse(text.clone());
    let theirs = |n: usize| {
        robotstxt::DefaultMatcher::default().one_agent_allowed_by_robots(
            &text,
            "GPTBot",
            &urls[n % 256],
        )
    };
    assert!((0..256).all(|n| theirs(n) == ours.allows("GPTBot", &paths[n])));
    compare(
        "match, 300 rules: robotstxt / crawlgate",
        ">= 100",
        |n| _ = black_box(theirs(n)),
        |n| _ = black_box(ours.allows("GPTBot", &paths[n % 256])),
    );

    let stars = &Robots::parse(format!("User-agent: *\nDisallow: /{}*b\n", "*a".repeat(500)));
    let against_stars = |length: usize| {
        let path = format!("/{}", "a".repeat(length));
        move |_| assert!(stars.allows("GPTBot", black_box(&path)))
    };
    compare("500 stars: 8 KB path / 1 KB path", "<= 8", against_stars(8000), against_stars(1000));
}
