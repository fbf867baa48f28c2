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
        assert!(verdict.is_none_or(|verdict| verdict.status().is_some_and(|status| status != 303)));
    }
});
