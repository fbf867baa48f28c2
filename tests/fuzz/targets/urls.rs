#![no_main]

use std::sync::LazyLock;

use crawlgate_fuzz::{BROWSER, gate, serve};

static GATE: LazyLock<crawlgate::Gate> = LazyLock::new(|| {
    gate(&format!("data_dir = {:?}", std::env::temp_dir().join("crawlgate-fuzz")), "")
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    for agent in [BROWSER, b"curl/8"] {
        serve(&GATE, &[b"/", data].concat(), agent);
    }
});
