#![no_main]

use std::sync::LazyLock;

use crawlgate_fuzz::{BROWSER, decide, gate};

static GATE: LazyLock<crawlgate::Gate> =
    LazyLock::new(|| gate("[[rule]]\nname = 'all'\naction = 'challenge'", ""));

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let cookie = [b"crawlgate_probe=1; crawlgate_pass=", data].concat();
    for target in [&b"/"[..], &[b"/?crawlgate-pass=", data].concat()] {
        let verdict = decide(
            &GATE,
            target,
            &[("user-agent", BROWSER), ("accept", b"text/html"), ("cookie", &cookie)],
        );
        // Neither the site nor a pass is to be had without the key.
        let Some(verdict) = verdict else { continue };
        let response = verdict.response().expect("the gate answers");
        let mut cookies = response.headers().get_all("set-cookie").into_iter();
        assert!(!cookies.any(|cookie| cookie.as_bytes().starts_with(b"crawlgate_pass=")));
    }
});
