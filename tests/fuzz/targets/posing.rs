#![no_main]

use std::sync::LazyLock;

use crawlgate_fuzz::{BROWSER, decide, gate};

const NAMES: [&str; 7] = [
    "user-agent",
    "sec-ch-ua",
    "accept-language",
    "accept",
    "via",
    "sec-fetch-dest",
    "x-forwarded-proto",
];

static GATE: LazyLock<crawlgate::Gate> = LazyLock::new(|| {
    gate(
        "trusted_proxies = ['10.0.0.1']\n[[rule]]\nname = 'a'\nposing = false\naction = 'block'",
        "",
    )
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut headers: Vec<_> = NAMES.into_iter().zip(data.split(|&byte| byte == b'\n')).collect();
    let chrome = [b"Mozilla/5.0 (KHTML, like Gecko) Chrome/", headers[0].1].concat();
    for agent in [headers[0].1, BROWSER, &chrome] {
        headers[0].1 = agent;
        // The refusal's page reads the languages.
        decide(&GATE, b"/", &headers).map(|verdict| verdict.response());
    }
});
